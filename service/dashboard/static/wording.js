// Puts figures and the service's messages into the words that the pages use.

import { element } from "./dom.js";

const LISTED_ROWS = 3;
const IS_ADMIN = document.documentElement.hasAttribute("data-admin");
const OPTION_LABELS = JSON.parse(document.querySelector("meta[name=option-labels]").content);
// A command in backticks is left alone. A flag may have an example of its value after it.
const COMMAND_OR_FLAG = /`[^`]*`|(?<=\s)(--[a-z-]*[a-z])(?: ([\w-]+=\S*[^\s.,]|\d+(?:-\d+)?))?/g;
// These offer a command for what the page has a button or a panel for.
const COMMAND_ASIDE = /(?: Listen in the dashboard, or see| See) `rhapsode (?:review|projects) [^`]*`\.|, and so does `[^`]*`/g;
const HOW_TO_START_A_WORKER = / \(start one with `[^`]*`\)/g;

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
  const forReader = IS_ADMIN ? message : message.replace(HOW_TO_START_A_WORKER, "");
  // The cast is the one option that is not a single field.
  const reworded = forReader.replace(COMMAND_ASIDE, "").replace("with --cast NAME=VOICE", "a voice in the cast");
  return reworded.replace(COMMAND_OR_FLAG, (whole, flag, value) => {
    if (!Object.hasOwn(OPTION_LABELS, flag)) return whole;
    return `${value ? `${value} in ` : ""}the option “${OPTION_LABELS[flag]}”`;
  });
}

// Returns the same as children for an element, with what is in backticks set as code.
export function messageParts(message) {
  return withoutFlags(message).split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
}

// Returns an error's message with its first few rows.
export function errorText(message, rows = []) {
  const listed = rows.slice(0, LISTED_ROWS).map(({ row, message: own }) => (row ? `Row ${row}: ${own}` : own));
  return withoutFlags([message, ...listed, rows.length > LISTED_ROWS ? "…" : ""].join(" ").trim());
}
