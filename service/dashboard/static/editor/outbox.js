// Keeps each edit of a line in the browser until the service has it, so that a lost connection or
// a reload loses nothing. An edit that would overwrite another person's waits for a decision.

import { byId, element } from "../dom.js";
import { announce, button, redraw } from "./drawing.js";
import { call, emit, on, projectId, storeIn } from "./state.js";

// Under a line's id is { version, base, changes }. `base` has the values that `changes` replaces.
const edits = storeIn(localStorage, `rhapsode/${projectId}/edit/`);

let sending = Promise.resolve();
let isDelayed = false;

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export const pendingChanges = (id) => edits.get(id)?.changes;

// Returns whether the service has the edit. It throws if the service finds the edit invalid.
export async function queueEdit(base, changes) {
  const earlier = edits.get(base.id);
  const replaced = Object.fromEntries(Object.keys(changes).map((name) => [name, base[name]]));
  edits.set(base.id, {
    version: earlier?.version ?? base.version,
    base: { ...replaced, ...earlier?.base },
    changes: { ...earlier?.changes, ...changes },
  });
  emit("outbox");
  await sendEdits();
  const refusal = edits.get(base.id)?.refusal;
  if (refusal?.status !== 400) return !edits.get(base.id);
  discard(base.id);
  throw new Error(refusal.message);
}

export function sendEdits() {
  sending = sending.then(async () => {
    for (const id of edits.names()) await sendEdit(id);
    isDelayed = edits.names().length > 0;
    emit("outbox");
  });
  return sending;
}

async function sendEdit(id) {
  const edit = edits.get(id);
  if (!edit || edit.theirs || edit.refusal) return;
  try {
    const line = await call("PATCH", `/lines/${id}`, { ...edit.changes, version: edit.version }).catch((error) => {
      if (error.code !== "line_changed") throw error;
      return rebase(id, edit);
    });
    if (line) settle(line, edit);
  } catch (error) {
    // Any other error may pass, so the edit is sent again later.
    if ([400, 404].includes(error.status)) update(id, { refusal: { status: error.status, message: error.message } });
  }
}

// A change to other fields is no conflict. Nor is our own edit, if only its response was lost.
async function rebase(id, { base, changes }) {
  const theirs = await call("GET", `/lines/${id}`);
  const clashes = Object.keys(changes).some((name) => ![base[name], changes[name]].some((own) => isSame(own, theirs[name])));
  if (!clashes) return call("PATCH", `/lines/${id}`, { ...changes, version: theirs.version });
  update(id, { theirs });
  return null;
}

function settle(line, sent) {
  const latest = edits.get(line.id);
  if (isSame(latest?.changes, sent.changes)) edits.remove(line.id);
  else if (latest) update(line.id, { version: line.version, base: { ...latest.base, ...sent.changes } });
  emit("saved", line);
}

function update(id, fields) {
  if (edits.get(id)) edits.set(id, { ...edits.get(id), ...fields });
}

function discard(id) {
  edits.remove(id);
  emit("outbox");
  emit("edited");
}

function keepMine(id, { changes, theirs }) {
  edits.remove(id);
  return queueEdit(theirs, changes);
}

function noticeOf([id, edit]) {
  const { changes, theirs, refusal } = edit;
  const shown = (label, values) =>
    element("p", {}, element("span.muted", {}, label), element("bdi", {}, Object.keys(changes).map((name) => described(name, values[name])).join(" · ")));
  return element(
    "div.notice.warn.stack",
    { role: "alert" },
    element("strong", {}, refusal ? `Your edit was not saved. ${refusal.message}` : "Someone else changed this line while you were editing it."),
    theirs && shown("Theirs: ", theirs),
    shown("Yours: ", changes),
    element(
      "div.toolbar",
      {},
      theirs && button("Keep mine", () => keepMine(id, edit)),
      button(theirs ? "Keep theirs" : "Discard mine", () => discard(id)),
    ),
  );
}

function described(name, value) {
  if (name === "takes") return `take ${Object.values(value ?? { first: 1 }).join(", ")}`;
  return name === "text" ? value : `${name} ${value ?? "not set"}`;
}

on("outbox", () => {
  const all = edits.names().map((id) => [id, edits.get(id)]);
  const stuck = all.filter(([, edit]) => edit.theirs || edit.refusal);
  redraw(byId("conflicts"), stuck, () => stuck.map(noticeOf));
  const isUnsaved = isDelayed && all.length > 0;
  const text = isUnsaved ? `${all.length} not saved yet` : all.length ? "Saving…" : "All edits saved";
  if (isUnsaved && byId("save-state").textContent !== text) announce(text);
  byId("save-state").textContent = text;
  byId("save-state").classList.toggle("unsaved", isUnsaved);
});
