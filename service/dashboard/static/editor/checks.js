// Lists what a person should check, moves from one item to the next, and settles each.

import { toast } from "../actions.js";
import { byId, element } from "../dom.js";
import { withoutFlags } from "../wording.js";
import { announce, button, onClick, redraw, reporting } from "./drawing.js";
import { changeLine, done } from "./edits.js";
import { plainText } from "./markup.js";
import { resolveNote } from "./notes.js";
import { closeDrawer } from "./panels.js";
import { openPronunciation } from "./pronunciation.js";
import { goToLine, reloadLine } from "./script.js";
import { call, chapterTitle, currentLine, emit, on, state } from "./state.js";

const LISTED_AT_ONCE = 100;
const KINDS = {
  failed: "Failed",
  flagged: "Flagged take",
  conflict: "Overruled edit",
  note: "Note",
  speaker: "Doubtful speaker",
  reading: "Doubtful reading",
  name: "Unknown name",
};

const filter = byId("check-kind");
const shownChecks = () => state.checks.filter(({ kind }) => !filter.value || kind === filter.value);
const badge = (kind) => element("span.badge", { "data-kind": kind }, KINDS[kind]);
const compare = ([chapter, position], other) => chapter - other[0] || position - other[1];

// A long book has thousands of items, so the list shows one page of them, which begins here.
let first = 0;

export async function visit(check) {
  if (check.line) await goToLine(check.line, (check.sentence ?? 1) - 1);
  announce(`${KINDS[check.kind]}. ${check.message}`);
  closeDrawer();
}

// It goes round from the end of the book to its start.
export async function stepCheck(step) {
  const checks = shownChecks().filter(({ line }) => line);
  const place = currentLine()?.place ?? [-1, 0];
  if (!checks.length) return toast(state.overview?.is_complete ? "There is nothing to check." : "The book is still being read.");
  const ordered = step > 0 ? checks : checks.toReversed();
  await visit(ordered.find((check) => step * compare(check.place, place) > 0) ?? ordered[0]);
}

function forget(check) {
  state.checks = state.checks.filter((each) => each.id !== check.id);
  emit("checks");
}

async function dismiss(check) {
  await call("PUT", `/checks/${check.id}/dismissal`);
  done({ label: `passing “${check.word}”`, request: ["DELETE", `/checks/${check.id}/dismissal`] });
}

async function acceptTake(check) {
  const line = currentLine();
  const { row, segment, take } = line.sentences[check.sentence - 1].rendered;
  const review = (action) => ["POST", `/v1/jobs/${line.job}/review`, { action, row, segment, take }];
  await call(...review("accept"));
  done({ label: "accepting the take", request: review("flag") });
  await reloadLine(line.id);
}

async function dismissConflict(check) {
  await call("DELETE", `/conflicts/${check.id}`);
  emit("edited");
}

const confirmSpeaker = () => changeLine(currentLine(), { speaker: currentLine().speaker }, "confirming the speaker");

// A failed line has no entry, since only an edit or another render can settle it.
const SETTLEMENTS = {
  flagged: ["Accept the take", acceptTake],
  speaker: ["That is right", confirmSpeaker],
  reading: ["Sounds right", dismiss],
  name: ["Sounds right", dismiss],
  conflict: ["Dismiss", dismissConflict],
  note: ["Resolve", (check) => resolveNote(check.id)],
};

async function settle(check) {
  await SETTLEMENTS[check.kind][1](check);
  forget(check);
}

const settleButton = (check) => SETTLEMENTS[check.kind] && button(SETTLEMENTS[check.kind][0], () => settle(check));
const checksOfLine = () => state.checks.filter(({ line, kind }) => line === state.cursor.id && kind !== "note");

export async function settleFirstCheck() {
  const check = checksOfLine().find(({ kind }) => SETTLEMENTS[kind]);
  if (check) await settle(check);
}

function heardWords({ diff, heard }) {
  if (!diff.length) return heard;
  return diff.map(([kind, expected, said]) =>
    kind === "same" ? `${said} ` : [expected && element("del", {}, expected), " ", said && element("ins", {}, said), " "],
  );
}

function drawLineChecks() {
  const checks = checksOfLine();
  const sentences = currentLine()?.sentences ?? [];
  redraw(byId("line-checks"), [checks, sentences], () =>
    checks.map((check) => {
      const rendered = check.kind === "flagged" && sentences[check.sentence - 1]?.rendered;
      return element(
        "li.check",
        { "data-kind": check.kind },
        badge(check.kind),
        element("p", {}, withoutFlags(check.message)),
        rendered?.heard && element("p", { dir: "auto" }, element("span.muted", {}, "Heard: "), heardWords(rendered)),
        element(
          "div.toolbar",
          {},
          settleButton(check),
          check.word && button("Fix it…", () => openPronunciation(check), { "aria-label": `Fix “${check.word}”` }),
        ),
      );
    }),
  );
}

function checkItem(check, index, checks) {
  const chapter = check.chapter_id !== checks[index - 1]?.chapter_id && state.chapters.find(({ id }) => id === check.chapter_id);
  return element(
    "li",
    {},
    chapter && element("h3.list-heading", { dir: "auto" }, chapterTitle(chapter)),
    element(
      "button.entry",
      { type: "button", "data-key": check.id, "aria-current": check.line === state.cursor.id && "true", onclick: reporting(() => visit(check)) },
      element("span.item", {}, badge(check.kind), element("strong", { dir: "auto" }, check.word ?? check.speaker)),
      element("span.excerpt", { dir: "auto" }, check.kind === "note" ? check.message : plainText(check.text)),
    ),
    !check.line && element("p.orphan", {}, element("span.muted", {}, "Its line is gone. "), settleButton(check)),
  );
}

function drawList() {
  const checks = shownChecks();
  const counts = Map.groupBy(state.checks, ({ kind }) => kind);
  if (first >= checks.length) first = 0;
  byId("check-count").textContent = state.checks.length ? state.checks.length.toLocaleString() : "";
  for (const option of filter.options) {
    const count = option.value ? (counts.get(option.value)?.length ?? 0) : state.checks.length;
    option.textContent = `${KINDS[option.value] ?? "Everything"} (${count.toLocaleString()})`;
  }
  if (byId("panel-checks").hidden) return;
  const listed = checks.slice(first, first + LISTED_AT_ONCE);
  const later = checks.length - first - listed.length;
  const current = listed.findIndex(({ line }) => line === state.cursor.id);
  const isComplete = state.overview?.is_complete;
  redraw(byId("check-list"), [listed, first, later, current, isComplete], () => [
    first > 0 && element("li.rest", {}, button(`${first.toLocaleString()} earlier`, () => turnList(-1))),
    listed.map(checkItem),
    later > 0 && element("li.rest", {}, button(`${later.toLocaleString()} more`, () => turnList(1))),
    !isComplete && element("li.rest", {}, "The book is still being read…"),
    isComplete && !checks.length && element("li.empty", {}, element("h3", {}, "Nothing to check"), element("p", {}, "Flagged takes, failed lines, doubts and notes appear here.")),
  ]);
}

function turnList(step) {
  first += step * LISTED_AT_ONCE;
  drawList();
  [...byId("check-list").querySelectorAll(".entry")].at(step > 0 ? 0 : -1).focus();
}

function followCursor({ isPlayback }) {
  const current = shownChecks().findIndex(({ line }) => line === state.cursor.id);
  if (current >= 0 && !isPlayback) first = current - (current % LISTED_AT_ONCE);
  drawList();
  if (!isPlayback) byId("check-list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

filter.append(...["", ...Object.keys(KINDS)].map((value) => element("option", { value })));
filter.addEventListener("change", drawList);
onClick("next-check", () => stepCheck(1));
on("checks cursor lines", drawLineChecks);
on("checks panel", drawList);
on("cursor", followCursor);
