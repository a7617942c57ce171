// Draws a book's dry run on the New job page: its figures, its cast, its chapters and its errors.

import { byId, element, fill } from "./dom.js";
import { duration, messageParts } from "./wording.js";

const LISTED_ROWS = 200;
const OWN_DETAILS = [
  "title", "author", "narrator", "subtitle", "series", "series_number", "publisher", "isbn", "date", "description",
  "copyright", "language",
];

export function showFigures(script) {
  const render = script.render_seconds;
  byId("figure-length").textContent = duration(script.estimated_seconds);
  byId("figure-render").textContent = render == null ? "Not known" : duration(render);
  byId("figure-chapters").textContent = script.chapters.length.toLocaleString();
  byId("figure-cached").textContent = `${Math.floor((100 * script.cached_segments) / script.segments)}%`;
  fill(byId("warnings"), script.warnings.map((text) => element("p.notice.warn", {}, messageParts(text))));
}

// A field that is left empty gets the book's own value, so that is its placeholder.
export function showDetails(form, script) {
  for (const name of OWN_DETAILS) form.elements[name].placeholder = script?.[name] ?? "";
}

export function showErrorRows(errors) {
  listRows(byId("problem").querySelector("ul"), errors, "errors", ({ row, column, message }) => {
    const place = [row && `Row ${row}`, column && `column ${column}`].filter(Boolean).join(", ");
    return element("li", {}, place && `${place}: `, messageParts(message));
  });
}

// `chosenVoice` gives what has been typed for a speaker.
export function showCast(parts, chosenVoice) {
  const speakers = [...Map.groupBy(parts, (part) => part.speaker)].sort(([, a], [, b]) => linesOf(b) - linesOf(a));
  listRows(byId("cast").tBodies[0], speakers, "speakers", ([speaker, own]) => {
    const voicesOf = (some) => [...new Set(some.map((part) => part.voice))].join(", ");
    const free = own.filter((part) => !part.is_set_by_rows);
    const fixed = own.filter((part) => part.is_set_by_rows);
    const box = element("input", {
      value: chosenVoice(speaker),
      placeholder: voicesOf(free),
      list: "voice-names",
      "aria-label": `Voice of ${speaker}`,
      "data-speaker": speaker,
    });
    return element(
      "tr",
      {},
      element("td.name", { dir: "auto" }, speaker ?? "Lines with no speaker"),
      element("td.num", { "data-label": "Lines" }, linesOf(own).toLocaleString()),
      element(
        "td.wide",
        {},
        free.length > 0 && (speaker === null ? element("span", {}, voicesOf(free)) : box),
        fixed.length > 0 &&
          element("p.muted", {}, `${voicesOf(fixed)}, which the manuscript sets for ${linesOf(fixed).toLocaleString()} of the lines`),
      ),
    );
  });
}

// Credits come with their option, and cannot be ticked. They are chapter 0 and the last.
export function ownNumbers(chapters) {
  const numbers = chapters.map(({ number }) => number);
  return numbers[0] === 0 ? numbers.slice(1, -1) : numbers;
}

export function showChapters(chapters, isTicked) {
  const own = new Set(ownNumbers(chapters));
  const box = (number) =>
    element("input", { type: "checkbox", checked: isTicked(number), "data-chapter": number, "aria-label": `Render chapter ${number}` });
  listRows(byId("chapter-list").tBodies[0], chapters, "chapters", ({ number, title, lines, estimated_seconds }) =>
    element(
      "tr",
      {},
      element("td.select", {}, own.has(number) && box(number)),
      element("td.num.narrow", {}, own.has(number) && number),
      element(
        "td.name",
        {},
        element("span.title", { dir: "auto" }, title || `Chapter ${number}`),
        element("span.muted", { dir: "auto" }, lines.find(({ text }) => text !== title)?.text.slice(0, 200)),
      ),
      element("td.num", { "data-label": "Lines" }, lines.length.toLocaleString()),
      element("td.num", { "data-label": "Length" }, duration(estimated_seconds)),
    ),
  );
}

function linesOf(parts) {
  return parts.reduce((sum, part) => sum + part.lines, 0);
}

// A long list shows its first rows, with a note and a button for the rest.
function listRows(list, items, noun, rowOf, limit = LISTED_ROWS) {
  const showAll = () => listRows(list, items, noun, rowOf, Infinity);
  fill(list, items.slice(0, limit).map(rowOf));
  fill(
    (list.closest("table") ?? list).nextElementSibling,
    items.length > limit && [
      `These are the first ${limit} of ${items.length.toLocaleString()} ${noun}. `,
      element("button.small", { type: "button", onclick: showAll }, `Show all ${noun}`),
    ],
  );
}
