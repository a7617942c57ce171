// Loads the open page of the script, and moves the cursor through the book.

import { byId } from "../dom.js";
import { announce } from "./drawing.js";
import { plainText } from "./markup.js";
import { pendingChanges } from "./outbox.js";
import { call, currentLine, emit, lineById, on, remembered, state } from "./state.js";

export const PAGE_LINES = 200;

// These are the lines as the service has them. `state.lines` also shows the edits that it lacks.
let stored = [];
let latestRequest = 0;
let isOpening = false;

const fetchPage = (query) => call("GET", `/script?${new URLSearchParams({ limit: PAGE_LINES, ...query })}`);

function show(lines) {
  stored = lines;
  state.lines = lines.map((line) => {
    const changes = pendingChanges(line.id);
    if (!changes) return line;
    const text = changes.text ?? line.text;
    return { ...line, ...changes, isUnsaved: true, sentences: text === line.text ? line.sentences : [] };
  });
  emit("lines");
}

// `query` names a chapter and an offset, or a line. It returns false if a later call overtook it.
async function open(query) {
  const thisRequest = ++latestRequest;
  isOpening = true;
  byId("page").setAttribute("aria-busy", "true");
  try {
    const page = await fetchPage(query);
    if (thisRequest !== latestRequest) return false;
    Object.assign(state, { chapterId: page.chapter_id, offset: page.offset, total: page.total });
    show(page.data);
    emit("opened");
    return true;
  } finally {
    if (thisRequest === latestRequest) {
      isOpening = false;
      byId("page").removeAttribute("aria-busy");
    }
  }
}

export async function reloadPage() {
  if (isOpening || !state.chapterId) return;
  const thisRequest = ++latestRequest;
  const index = state.lines.indexOf(currentLine());
  const page = await fetchPage({ chapter: state.chapterId, offset: state.offset });
  if (thisRequest !== latestRequest) return;
  state.total = page.total;
  show(page.data);
  if (!currentLine()) moveTo((state.lines[index] ?? state.lines.at(-1))?.id);
}

// This is quicker than the whole page, so an edit is heard sooner.
export async function reloadLine(id) {
  const [fresh] = (await fetchPage({ line: id, limit: 1 })).data;
  if (!isOpening) latestRequest++;
  show(stored.map((line) => (line.id === fresh.id ? fresh : line)));
}

// `how` may have `focus`, and `isPlayback` if the player moves the cursor.
export function moveTo(id = null, sentence = 0, how = {}) {
  state.cursor = { id, sentence };
  if (id) remembered.set("cursor", state.cursor);
  if (id) history.replaceState(null, "", `#${id}`);
  emit("cursor", how);
}

export async function goToLine(id, sentence = 0, how = { focus: true }) {
  if (!lineById(id) && !(await open({ line: id }))) return;
  moveTo((lineById(id) ?? state.lines[0])?.id, sentence, how);
}

export async function openChapter(chapter, offset = 0, how = {}) {
  if (!(await open({ chapter, offset }))) return false;
  moveTo(state.lines.at(how.atEnd ? -1 : 0)?.id, 0, how);
  return true;
}

// A line's number counts from 1 within its chapter.
export const numberOf = (line) => state.offset + state.lines.indexOf(line) + 1;

export async function goToNumber(number) {
  const offset = PAGE_LINES * Math.floor((number - 1) / PAGE_LINES);
  if (offset !== state.offset && !(await open({ chapter: state.chapterId, offset }))) return;
  moveTo((state.lines[number - 1 - offset] ?? state.lines.at(-1))?.id);
}

export async function turnChapter(step, how = { focus: true }) {
  const chapter = state.chapters[state.chapters.findIndex(({ id }) => id === state.chapterId) + step];
  if (!chapter) return false;
  const lastPage = PAGE_LINES * Math.floor(Math.max(0, chapter.line_count - 1) / PAGE_LINES);
  return openChapter(chapter.id, how.atEnd ? lastPage : 0, how);
}

// It goes on into the next chapter, and returns false at either end of the book.
export function turnPage(step, how = { focus: true }) {
  const offset = state.offset + step * PAGE_LINES;
  const where = { ...how, atEnd: step < 0 };
  return offset >= 0 && offset < state.total ? openChapter(state.chapterId, offset, where) : turnChapter(step, where);
}

export async function stepLine(step) {
  const line = state.lines[state.lines.indexOf(currentLine()) + step];
  if (line) moveTo(line.id, 0, { focus: true });
  else await turnPage(step);
}

export async function stepSentence(step) {
  const { id, sentence } = state.cursor;
  const next = currentLine()?.sentences[sentence + step];
  if (next) {
    announce(plainText(next.text)); // The focus stays on the line, so nothing else would be read out.
    return moveTo(id, sentence + step);
  }
  await stepLine(step);
  if (step < 0 && state.cursor.id !== id) moveTo(state.cursor.id, Math.max(0, currentLine().sentences.length - 1));
}

// A link to a line wins over the place where this browser stopped.
export async function openWhereStopped() {
  const last = remembered.get("cursor");
  const id = location.hash.startsWith("#line_") ? location.hash.slice(1) : last?.id;
  try {
    if (id) return await goToLine(id, id === last?.id ? last.sentence : 0, {});
  } catch (error) {
    if (![400, 404].includes(error.status)) throw error;
  }
  await openChapter(state.chapters[0].id);
}

on("outbox", () => show(stored));
on("saved", (saved) => {
  const withSaved = (line) => ({ ...line, ...saved, sentences: saved.text === line.text ? line.sentences : [] });
  stored = stored.map((line) => (line.id === saved.id ? withSaved(line) : line));
});
