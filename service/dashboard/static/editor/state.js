// Holds what the editor knows of its project, and tells the other modules when that changes.

import { request } from "../api.js";
import { byId } from "../dom.js";

export const projectId = byId("editor").dataset.project;
export const projectUrl = `/v1/projects/${projectId}`;

export const state = {
  project: null,
  job: null,
  overview: null,
  chapters: [],
  checks: [],
  cast: [],
  // A long chapter is shown a page at a time. These describe the page that is open.
  chapterId: null,
  offset: 0,
  total: 0,
  lines: [],
  // The cursor is a line's id and the index of one of its sentences.
  cursor: { id: null, sentence: 0 },
};

const events = new EventTarget();

export function emit(name, detail) {
  events.dispatchEvent(new CustomEvent(name, { detail }));
}

export function on(names, listener) {
  for (const name of names.split(" ")) events.addEventListener(name, ({ detail }) => listener(detail));
}

export const lineById = (id) => state.lines.find((line) => line.id === id);
export const currentLine = () => lineById(state.cursor.id);
export const currentChapter = () => state.chapters.find(({ id }) => id === state.chapterId);
export const chapterTitle = (chapter) => chapter.title || `Chapter ${chapter.number ?? ""}`.trim();

// A path that does not begin with /v1 is within the project.
export function send(method, path, body) {
  const url = path.startsWith("/v1") ? path : projectUrl + path;
  if (body === undefined) return request(method, url);
  return request(method, url, JSON.stringify(body), { "Content-Type": "application/json" });
}

export async function call(method, path, body) {
  const response = await send(method, path, body);
  return response.status === 204 ? null : response.json();
}

export async function everyPage(path) {
  const items = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await call("GET", cursor ? `${path}?cursor=${cursor}` : path);
    items.push(...page.data);
    cursor = page.next_cursor;
  }
  return items;
}

// This keeps values in the browser, under a prefix.
export function storeIn(storage, prefix) {
  return {
    get: (name) => JSON.parse(storage.getItem(prefix + name)),
    set: (name, value) => storage.setItem(prefix + name, JSON.stringify(value)),
    remove: (name) => storage.removeItem(prefix + name),
    names: () => Object.keys(storage).filter((key) => key.startsWith(prefix)).map((key) => key.slice(prefix.length)),
  };
}

export const preferences = storeIn(localStorage, "rhapsode/");
export const remembered = storeIn(localStorage, `rhapsode/${projectId}/`);
