// Puts figures and the service's messages into the words that the pages use.

const LISTED_ROWS = 3;
const OPTION_LABELS = JSON.parse(document.querySelector("meta[name=option-labels]").content);
// A command in backticks is left alone. A flag may have an example of its value after it.
const COMMAND_OR_FLAG = /`[^`]*`|(?<=\s)(--[a-z-]*[a-z])(?: ([\w-]+=\S*[^\s.,]|\d+(?:-\d+)?))?/g;

export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

export function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

// The service's messages name flags of the command line. A page has fields in their place.
export function withoutFlags(message) {
  return message.replace(COMMAND_OR_FLAG, (whole, flag, value) => {
    if (flag === "--cast") return "its voice box in the cast";
    if (!Object.hasOwn(OPTION_LABELS, flag)) return whole;
    return `${value ? `${value} in ` : ""}the option “${OPTION_LABELS[flag]}”`;
  });
}

// Returns an error's message with its first few rows.
export function errorText(message, rows = []) {
  const listed = rows.slice(0, LISTED_ROWS).map(({ row, message: own }) => (row ? `Row ${row}: ${own}` : own));
  return withoutFlags([message, ...listed, rows.length > LISTED_ROWS ? "…" : ""].join(" ").trim());
}
