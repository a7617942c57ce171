// Changes, splits and merges lines, and undoes any change that was made in this tab.

import { toast } from "../actions.js";
import { byId } from "../dom.js";
import { announce, onClick } from "./drawing.js";
import { pendingChanges, queueEdit, sendEdits } from "./outbox.js";
import { play } from "./player.js";
import { goToLine, moveTo, reloadLine, reloadPage } from "./script.js";
import { call, currentLine, emit, lineById, projectId, state, storeIn } from "./state.js";

const KEPT_STEPS = 100;
const SETTINGS = ["text", "speaker", "voice", "model", "speed", "seed", "language", "instructions", "pause", "takes", "skipped"];

const tab = storeIn(sessionStorage, `rhapsode/${projectId}/`);
const steps = () => tab.get("undo") ?? [];
const valuesOf = (line, names) => Object.fromEntries(names.map((name) => [name, line[name]]));
const codePoints = (text) => [...text].length;

function keep(all) {
  tab.set("undo", all.slice(-KEPT_STEPS));
  byId("undo").disabled = !all.length;
  byId("undo").title = all.length ? `Undo ${all.at(-1).label}` : "";
}

// A step has a `label`, and says how to undo itself with a `request`, an `edit`, or both.
export function done(step) {
  keep([...steps(), step]);
  if (!pendingChanges(step.edit?.id)) announce(`Done: ${step.label}.`);
  emit("edited");
}

// `base` is the line as the person saw it. With `hear`, what has changed is played at once.
export async function changeLine(base, changes, label, { hear = false } = {}) {
  const heard = new Set(lineById(base.id)?.sentences.map(({ take }) => take));
  const isSaved = await queueEdit(base, changes);
  const undoing = { id: base.id, base: changes, changes: valuesOf(base, Object.keys(changes)) };
  const wasGuess = "speaker" in changes && base.speaker_confidence !== null && !base.edited.length;
  done({ label, edit: undoing, wasGuess });
  if (isSaved) await reloadLine(base.id);
  if (isSaved && hear && state.cursor.id === base.id) {
    moveTo(base.id, Math.max(0, currentLine().sentences.findIndex(({ take }) => !heard.has(take))), { isPlayback: true });
    play({ onlyLine: true });
  }
}

// Splitting and merging cannot wait in the outbox, since the service makes the new line's id.
async function saved(id) {
  await sendEdits();
  if (pendingChanges(id)) throw new Error("This line has an edit that is not saved yet. Try again once it is.");
  await reloadLine(id);
  return lineById(id);
}

export async function splitLine(id, before) {
  const line = await saved(id);
  if (!line.text.startsWith(before)) throw new Error("The line has just changed. Choose the place again.");
  const [first, second] = (await call("POST", `/lines/${id}/split`, { at: codePoints(before), version: line.version })).data;
  done({
    label: "the split",
    request: ["POST", `/lines/${id}/merge`, {}],
    expects: [valuesOf(first, ["id", "text"]), valuesOf(second, ["id", "text"])],
    edit: { id, changes: valuesOf(line, ["text", "pause"]) },
  });
  await reloadPage();
  await goToLine(second.id);
}

export async function mergeLine(id) {
  const line = await saved(id);
  const [next] = (await call("GET", `/lines?cursor=${id}&limit=1`)).data;
  const merged = await call("POST", `/lines/${id}/merge`, { version: line.version });
  done({
    label: "the merge",
    request: ["POST", `/lines/${id}/split`, { at: codePoints(line.text.trimEnd()) }],
    expects: [valuesOf(merged, ["id", "text"])],
    edit: { id, changes: valuesOf(line, ["pause", "takes"]) },
    newLine: valuesOf(next, SETTINGS),
  });
  await reloadPage();
}

export async function revertLine(id) {
  const line = await saved(id);
  if (!confirm("Go back to the manuscript for this line, and for any that it was split or merged with?\n\nThis cannot be undone.")) return;
  await call("POST", `/lines/${id}/revert`, { version: line.version });
  emit("edited");
  await reloadPage();
}

export async function undo() {
  const step = steps().at(-1);
  if (!step) return toast("There is nothing to undo.");
  keep(steps().slice(0, -1));
  try {
    await reverse(step);
  } catch (error) {
    if (!error.status && !error.isFinal) keep([...steps(), step]); // It can be tried again.
    throw error;
  }
  toast(`Undid ${step.label}.`);
  emit("edited");
  await reloadPage();
  if (step.edit) await goToLine(step.edit.id);
}

// Setting the old speaker again would confirm it. Only a revert makes it a guess once more.
async function restoreGuess({ id, base }) {
  const { edited, skipped, speaker, version } = await call("GET", `/lines/${id}`);
  if (edited.join() !== "speaker" || skipped || speaker !== base.speaker) return false;
  await call("POST", `/lines/${id}/revert`, { version });
  return true;
}

async function reverse({ request, expects = [], edit, newLine, wasGuess }) {
  if (wasGuess && (await restoreGuess(edit))) return;
  for (const { id, text } of expects) {
    if ((await call("GET", `/lines/${id}`)).text === text) continue;
    throw Object.assign(new Error("Someone has changed the line since, so this cannot be undone."), { isFinal: true });
  }
  const result = request && (await call(...request));
  if (newLine) await queueEdit(result.data[1], newLine);
  // No line has version 0, so the outbox compares the fields and finds anyone's later change.
  if (edit) await queueEdit(result?.data?.[0] ?? result ?? { ...edit.base, id: edit.id, version: 0 }, edit.changes);
}

onClick("undo", undo);
keep(steps());
