// Finds text anywhere in the book.

import { byId, element, fill } from "../dom.js";
import { counted } from "../wording.js";
import { button, reporting } from "./drawing.js";
import { plainText } from "./markup.js";
import { closeDrawer } from "./panels.js";
import { goToLine, moveTo } from "./script.js";
import { call, chapterTitle, lineById, state } from "./state.js";

const TYPING_MS = 250;
const box = byId("search-text");

let latestRequest = 0;
let timer;

async function visit(id, match) {
  await goToLine(id);
  const sentence = lineById(id)?.sentences.findIndex(({ text }) => plainText(text).includes(match));
  if (sentence > 0) moveTo(id, sentence);
  closeDrawer();
}

function matchItem({ line, chapter_id: chapterId, before, match, after }, index, all) {
  const chapter = chapterId !== all[index - 1]?.chapter_id && state.chapters.find(({ id }) => id === chapterId);
  return element(
    "li",
    {},
    chapter && element("h3.list-heading", { dir: "auto" }, chapterTitle(chapter)),
    element("button.entry", { type: "button", onclick: reporting(() => visit(line, match)) }, element("span", { dir: "auto" }, before, element("mark", {}, match), after)),
  );
}

async function search(earlier = [], cursor = null) {
  const thisRequest = ++latestRequest;
  const q = box.value.trim();
  const page = q ? await call("GET", `/search?${new URLSearchParams({ q, ...(cursor && { cursor }) })}`) : { data: [] };
  if (thisRequest !== latestRequest) return;
  const matches = [...earlier, ...page.data];
  byId("search-count").textContent = q ? `Found in ${counted(page.total, "line")}` : "";
  fill(
    byId("search-list"),
    matches.map(matchItem),
    page.next_cursor && element("li.rest", {}, button("Show more", () => search(matches, page.next_cursor))),
  );
}

box.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(reporting(search), TYPING_MS);
});

async function goToFirstMatch() {
  clearTimeout(timer);
  await search();
  byId("search-list").querySelector(".entry")?.click();
}

box.addEventListener("keydown", ({ key }) => key === "Enter" && reporting(goToFirstMatch)());
