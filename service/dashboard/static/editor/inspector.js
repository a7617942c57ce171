// Shows the cursor's line in the side panel, where its text and settings are changed.

import { byId } from "../dom.js";
import { onClick, reporting } from "./drawing.js";
import { changeLine, mergeLine, revertLine, splitLine } from "./edits.js";
import { play } from "./player.js";
import { moveTo, numberOf } from "./script.js";
import { currentLine, lineById, on, projectId, state, storeIn } from "./state.js";

const FIELDS = ["speaker", "voice", "speed", "pause"];

// Under a line's id is { text, base }: what has been typed and not saved, and the line before it.
const drafts = storeIn(localStorage, `rhapsode/${projectId}/draft/`);
const textBox = byId("line-text");
const controlOf = (name) => byId(`line-${name}`);

// This has the line as it was when someone began to type in each field, so that another person's
// change to that field is noticed.
const bases = new Map();

let shownId = null;

function draw() {
  const line = currentLine();
  const isSameLine = line?.id === shownId;
  shownId = line?.id;
  byId("line-panel").hidden = !line;
  if (!line) return;
  if (!isSameLine) byId("inspector").scrollTo(0, 0);
  const draft = drafts.get(line.id);
  const text = draft?.text ?? line.text;
  if (textBox.value !== text) textBox.value = text;
  for (const name of FIELDS) {
    if (!isSameLine || controlOf(name) !== document.activeElement) bases.delete(name);
    const value = String(line[name] ?? "");
    if (!bases.has(name) && controlOf(name).value !== value) controlOf(name).value = value;
  }
  controlOf("voice").placeholder = line.spoken_by ?? "";
  controlOf("speed").placeholder = state.project.options.speed ?? 1;
  byId("line-number").textContent = `Line ${numberOf(line).toLocaleString()}`;
  byId("line-changed").hidden = !(line.changed && line.job);
  byId("line-draft").hidden = !draft;
  byId("hear").textContent = draft ? "Save and hear" : "Hear the line";
  byId("skip").textContent = line.skipped ? "Restore" : "Skip";
  byId("revert").disabled = !line.edited.length && !line.skipped;
  byId("merge").disabled = numberOf(line) === state.total;
  showNotice("line-error", line.error);
  showNotice("line-overtaken", draft && draft.base.text !== line.text && !line.isUnsaved && `Someone else has just changed this line to: ${line.text}`);
  showNotice("line-original", line.original_text && `In the manuscript: ${line.original_text}`);
}

function showNotice(id, text) {
  byId(id).hidden = !text;
  if (text && byId(id).textContent !== text) byId(id).textContent = text;
}

// Returns whether there was anything to save.
export async function saveText({ hear = false } = {}) {
  const id = shownId;
  const draft = drafts.get(id);
  if (!draft) return false;
  drafts.remove(id);
  try {
    await changeLine(draft.base, { text: draft.text }, "the change of text", { hear });
  } catch (error) {
    if (!error.isOutage) drafts.set(id, draft);
    draw();
    throw error;
  }
  return true;
}

export function hearLine() {
  moveTo(state.cursor.id, 0, { isPlayback: true });
  return play({ onlyLine: true });
}

async function saveAndHear() {
  if (!(await saveText({ hear: true }))) await hearLine();
}

export function toggleSkipped() {
  const line = currentLine();
  return changeLine(line, { skipped: !line.skipped }, line.skipped ? "restoring the line" : "skipping the line");
}

// It splits at the text box's caret if that is within the text, and else before the lit sentence.
async function split() {
  const { id, sentences } = currentLine();
  const caret = textBox.selectionStart;
  const lit = sentences.slice(0, state.cursor.sentence).map(({ text }) => text).join("");
  const before = caret > 0 && caret < textBox.value.length ? textBox.value.slice(0, caret) : lit;
  if (!before) throw new Error("Click the sentence that is to begin the new line, or put the caret there in the text box.");
  await saveText();
  await splitLine(id, before);
}

textBox.addEventListener("input", () => {
  const { id, version, text } = drafts.get(shownId)?.base ?? lineById(shownId);
  if (textBox.value === text) drafts.remove(id);
  else drafts.set(id, { text: textBox.value, base: { id, version, text } });
  draw();
});

textBox.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    drafts.remove(shownId);
    draw();
  } else if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    reporting(saveAndHear)();
  }
});

// Leaving the box saves it. Leaving the window does not, and the button that saves also plays.
textBox.addEventListener("blur", ({ relatedTarget }) => {
  if (document.hasFocus() && relatedTarget?.id !== "hear") reporting(saveText)();
});
byId("hear").addEventListener("blur", reporting(() => saveText()));

for (const name of FIELDS) {
  const control = controlOf(name);
  const save = () => {
    if (!control.reportValidity()) return;
    const typed = control.value.trim();
    const value = typed === "" ? null : control.type === "number" ? Number(typed) : typed;
    const base = bases.get(name) ?? lineById(shownId);
    bases.delete(name);
    return changeLine(base, { [name]: value }, `the change of ${name}`, { hear: name !== "pause" });
  };
  control.addEventListener("input", () => bases.has(name) || bases.set(name, lineById(shownId)));
  control.addEventListener("change", reporting(save));
}

onClick("hear", saveAndHear);
onClick("split", split);
onClick("merge", () => mergeLine(shownId));
onClick("skip", toggleSkipped);
onClick("revert", () => revertLine(shownId));
// A draft that came back after a reload has no focus to lose, so leaving its line saves it.
on("cursor", () => shownId !== state.cursor.id && reporting(saveText)());
on("lines cursor", draw);
