// Draws the open page as a book, and keeps the cursor's sentence lit and in view.

import { byId, element, fill } from "../dom.js";
import { button, colourOf, isNarration, redraw } from "./drawing.js";
import { piecesOf, wordsOf } from "./markup.js";
import { PAGE_LINES, moveTo, turnChapter, turnPage } from "./script.js";
import { chapterTitle, currentChapter, on, state } from "./state.js";

// For this long after a person has scrolled, playback leaves the page where they put it.
const READING_MS = 4000;
const MARKED_CHECKS = ["reading", "name"];

const page = byId("page");
const scroller = byId("reader");
const folded = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

let scrolledAt = -Infinity;

function textNodes(text, doubtfulWords) {
  return piecesOf(text).map(({ word, tag, ipa, respelling, isItalic }) => {
    if (tag) return element("span.tag", { "data-tag": tag });
    if (ipa || respelling) return element("span.fixed", { title: `Said as ${respelling ?? `/${ipa}/`}` }, word);
    return isItalic ? element("em", {}, word) : withDoubts(word, doubtfulWords);
  });
}

function withDoubts(text, doubtfulWords) {
  const doubts = doubtfulWords.length ? wordsOf(text).filter(({ word }) => doubtfulWords.includes(word)) : [];
  const marked = doubts.map(({ word, start }, index) => [
    text.slice(doubts[index - 1]?.end ?? 0, start),
    element("span.doubt", {}, word),
  ]);
  return [marked, text.slice(doubts.at(-1)?.end ?? 0)];
}

function lineElement(line, namesSpeaker, checks) {
  const { speaker } = line;
  const words = checks.filter(({ kind }) => MARKED_CHECKS.includes(kind)).map(({ word }) => word);
  const isDoubtful = checks.some(({ kind }) => kind === "speaker") && line.speaker_confidence !== null;
  const sentences = line.sentences.length ? line.sentences : [{ text: line.text }];
  const remark = (kind, text) => element(`span.remark-${kind}`, {}, element("span.sr-only", {}, ` (${text})`));
  const made = element(
    "span.line",
    { id: line.id, tabindex: -1, "data-key": line.id },
    namesSpeaker && element(`span.speaker${isDoubtful ? ".doubtful" : ""}`, {}, speaker, isDoubtful ? "?" : "", element("span.sr-only", {}, ": ")),
    sentences.map(({ text, rendered }, index) =>
      element(`span.sentence.${rendered?.status ?? "unrendered"}`, { "data-sentence": index }, textNodes(text, words)),
    ),
    line.skipped && remark("skipped", "skipped"),
    (line.changed || line.isUnsaved) && currentChapter()?.job && remark("changed", "changed since the last render"),
    sentences.some(({ rendered }) => ["flagged", "failed"].includes(rendered?.status)) && remark("flagged", "its take needs checking"),
    line.notes.length > 0 && remark("note", "has a note"),
  );
  if (!isNarration(speaker)) made.classList.add("speech", colourOf(speaker));
  made.classList.toggle("skipped", line.skipped);
  return made;
}

function paragraphs(checksByLine) {
  const groups = [[]];
  for (const line of state.lines) {
    groups.at(-1).push(line);
    if (!line.continues) groups.push([]);
  }
  const title = folded(currentChapter()?.title ?? "");
  return groups.filter((lines) => lines.length).map((lines, index) => {
    const speakers = lines.map(({ speaker }) => (isNarration(speaker) ? null : speaker));
    const isNew = (at) => speakers[at] !== null && speakers[at] !== speakers.slice(0, at).findLast(Boolean);
    const opening = index < 3 && !state.offset && !speakers[0] && folded(lines[0].text);
    const isHeading = opening && (title.startsWith(opening) || title.endsWith(opening));
    return element(
      isHeading ? "p.chapter-heading" : "p",
      { dir: "auto" },
      lines.map((line, at) => [lineElement(line, isNew(at), checksByLine.get(line.id) ?? []), " "]),
    );
  });
}

function drawPage() {
  const shown = new Set(state.lines.map(({ id }) => id));
  const checks = state.checks.filter(({ line }) => shown.has(line));
  redraw(page, [state.lines, checks, currentChapter()?.job], () => paragraphs(Map.groupBy(checks, ({ line }) => line)));
  markCursor();
  drawPager();
}

function drawPager() {
  const index = state.chapters.indexOf(currentChapter());
  const end = state.offset + state.lines.length;
  const next = state.chapters[index + 1];
  redraw(byId("earlier"), state.offset, () => state.offset > 0 && button("Earlier in this chapter", () => turnPage(-1)));
  redraw(byId("later"), [state.offset, end, state.total, next?.id], () => [
    state.total > PAGE_LINES && element("span.muted", {}, `Lines ${(state.offset + 1).toLocaleString()} to ${end.toLocaleString()} of ${state.total.toLocaleString()}`),
    end < state.total
      ? button("Later in this chapter", () => turnPage(1))
      : next && button(`Next: ${chapterTitle(next)}`, () => turnChapter(1)),
  ]);
}

function markCursor() {
  const line = state.cursor.id && byId(state.cursor.id);
  const sentence = line?.querySelector(`[data-sentence="${state.cursor.sentence}"]`);
  for (const old of page.querySelectorAll("[aria-current]")) {
    old.removeAttribute("aria-current");
    old.tabIndex = -1;
  }
  page.querySelector(".lit")?.classList.remove("lit");
  line?.setAttribute("aria-current", "true");
  line?.setAttribute("tabindex", "0");
  sentence?.classList.add("lit");
  return sentence ?? line;
}

function keepInView(target, isSmooth) {
  const [own, view] = [target, scroller].map((each) => each.getBoundingClientRect());
  if (own.top > view.top + 24 && own.bottom < view.bottom - view.height / 5) return;
  const mayAnimate = isSmooth && !matchMedia("(prefers-reduced-motion)").matches;
  scroller.scrollBy({ top: own.top - view.top - view.height / 3, behavior: mayAnimate ? "smooth" : "instant" });
}

on("lines checks chapters", drawPage);
on("opened", () => scroller.scrollTo(0, 0));
on("cursor", ({ focus, isPlayback, isClick }) => {
  const target = markCursor();
  if (!target) return;
  if (focus) target.closest(".line").focus({ preventScroll: true });
  if (!isClick && !(isPlayback && performance.now() - scrolledAt < READING_MS)) keepInView(target, isPlayback);
});

for (const name of ["wheel", "touchmove"]) {
  scroller.addEventListener(name, () => (scrolledAt = performance.now()), { passive: true });
}

function moveToTarget({ target }) {
  const line = target.closest(".line");
  const sentence = Number(target.closest(".sentence")?.dataset.sentence ?? 0);
  if (line) moveTo(line.id, sentence, { isClick: true, focus: true });
}

// Pressing the mouse saves a field, which draws the page again, and then no click would follow.
page.addEventListener("mouseup", (event) => event.button === 0 && event.detail < 2 && moveToTarget(event));
// A click that no mouse made comes from a screen reader or from voice control.
page.addEventListener("click", (event) => event.detail === 0 && moveToTarget(event));

export function showInPlaceOfPage(title, ...children) {
  redraw(page, [title, children.map(String)], () => element("div.empty", {}, element("h3", {}, title), children));
  fill(byId("later"));
}
