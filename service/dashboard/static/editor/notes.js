// Shows, adds and resolves the notes on the cursor's line.

import { byId, element } from "../dom.js";
import { button, onSubmit, redraw, shownDate } from "./drawing.js";
import { done } from "./edits.js";
import { reloadLine } from "./script.js";
import { call, currentLine, on, preferences, projectId, state, storeIn } from "./state.js";

const drafts = storeIn(localStorage, `rhapsode/${projectId}/note/`);
const box = byId("note-text");
const nameBox = byId("note-author");

export async function resolveNote(id) {
  const { line, text, by } = await call("DELETE", `/notes/${id}`);
  done({ label: "resolving the note", request: ["POST", `/lines/${line}/notes`, { text, by }] });
}

function draw() {
  const line = currentLine();
  if (!line) return;
  const draft = drafts.get(line.id) ?? "";
  if (box.value !== draft) box.value = draft;
  nameBox.hidden = !draft || Boolean(preferences.get("name"));
  redraw(byId("notes"), line.notes, () =>
    line.notes.map(({ id, text, by, at }) =>
      element(
        "li.note",
        {},
        element("p", { dir: "auto" }, text),
        element("div.item", {}, element("span.muted.grow-name", {}, `${by}, ${shownDate(at)}`), button("Resolve", () => resolveNote(id))),
      ),
    ),
  );
}

box.addEventListener("input", () => {
  drafts.set(state.cursor.id, box.value);
  draw();
});

onSubmit("note-form", async () => {
  const { id } = currentLine();
  if (nameBox.value.trim()) preferences.set("name", nameBox.value.trim());
  const note = await call("POST", `/lines/${id}/notes`, { text: box.value, by: preferences.get("name") });
  drafts.remove(id);
  done({ label: "the note", request: ["DELETE", `/notes/${note.id}`] });
  await reloadLine(id);
});

on("lines cursor", draw);
