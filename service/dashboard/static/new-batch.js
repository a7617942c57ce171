// Gathers manuscripts that are dropped or chosen, and uploads them in order as one batch.

import { filledFields, newKey, request } from "./api.js";
import { byId, element, fill } from "./dom.js";
import { counted, messageParts } from "./wording.js";

const LISTED_FILES = 200;
const LISTED_NAMES = 5;
const TITLE_CHARACTERS = 200;
const REFUSED_ALONE = [400, 413, 415];
const JSON_BODY = { "Content-Type": "application/json" };
const SUFFIXES = byId("chooser").accept.split(",");
const byPath = new Intl.Collator(undefined, { numeric: true }).compare;

const form = byId("new-batch");
// Each value has the `file` and its idempotency `key`, and later `isSent` or a `refusal`.
const manuscripts = new Map();
const leftOut = new Set();
// The batch has a failed job for each of these paths, until a file of that path is uploaded.
const reported = new Set();
const batchKey = newKey();

let batchId = null;
let options = null;
let isSending = false;

const inOrder = () => [...manuscripts].sort(([a], [b]) => byPath(a, b));
const sentCount = () => [...manuscripts.values()].filter(({ isSent }) => isSent).length;

function add(found) {
  for (const [path, file] of found) {
    const name = file.name.toLowerCase();
    // Word keeps a lock file, named ~$..., beside each document that is open.
    if (name.startsWith(".") || name.startsWith("~$")) continue;
    if (!SUFFIXES.some((suffix) => name.endsWith(suffix) && name !== `manifest${suffix}`)) leftOut.add(path);
    else manuscripts.set(freePath(path, file), { file, key: newKey() });
  }
  const more = leftOut.size > LISTED_NAMES ? ` and ${leftOut.size - LISTED_NAMES} more` : "";
  byId("left-out").textContent = `These are left out, since they cannot be read as manuscripts: ${[...leftOut].slice(0, LISTED_NAMES).join(", ")}${more}.`;
  byId("left-out").hidden = !leftOut.size;
  show();
}

// Files from different folders may share a name. The same file, added twice, is kept once.
function freePath(path, file) {
  for (let number = 1; ; number++) {
    const numbered = number === 1 ? path : `${path} (${number})`;
    const { file: known, refusal } = manuscripts.get(numbered) ?? {};
    if (!known || refusal || (known.size === file.size && known.lastModified === file.lastModified)) return numbered;
  }
}

async function* filesIn(entry) {
  if (entry.isFile) {
    yield [entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))];
    return;
  }
  if (entry.name.startsWith(".") || entry.name === "__MACOSX") return;
  const reader = entry.createReader();
  // A folder is listed in parts, and an empty part is the end.
  for (let part; (part = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of part) yield* filesIn(child);
  }
}

async function droppedFiles({ items }) {
  // The items are emptied once the event is over, so they are read before anything is awaited.
  const dropped = [...items].filter(({ kind }) => kind === "file").map((item) => item.webkitGetAsEntry() ?? item.getAsFile());
  const found = [];
  for (const each of dropped) {
    if (each instanceof File) found.push([each.name, each]);
    else for await (const pair of filesIn(each)) found.push(pair);
  }
  return found;
}

function fileRow([path, { isSent, refusal }]) {
  const remove = () => {
    manuscripts.delete(path);
    show();
  };
  const state = refusal ? element("span.remark.bad", {}, messageParts(refusal)) : element("span.muted", {}, isSent ? "Uploaded" : "Not uploaded yet");
  return element("tr", {},
    element("td.name", {}, element("span.title", { dir: "auto" }, path)),
    element("td.state", {}, state),
    element("td.actions", {}, !isSent && !isSending && !reported.has(path) && element("button.small", { type: "button", onclick: remove, "aria-label": `Remove ${path}` }, "Remove")),
  );
}

function show() {
  const all = inOrder();
  const sent = sentCount();
  const refusedFirst = all.toSorted(([, a], [, b]) => Boolean(b.refusal) - Boolean(a.refusal));
  fill(byId("files").querySelector("tbody"), refusedFirst.slice(0, LISTED_FILES).map(fileRow));
  byId("files").querySelector(".rest").textContent = all.length > LISTED_FILES ? `And ${counted(all.length - LISTED_FILES, "more file")}.` : "";
  byId("files").hidden = !all.length;
  byId("uploading").hidden = !isSending;
  byId("uploading").querySelector("progress").value = sent / (all.length || 1);
  byId("uploading").querySelector("span").textContent = `Uploaded ${sent.toLocaleString()} of ${all.length.toLocaleString()}. Keep this page open.`;
  byId("open-batch").hidden = isSending || !(sent || reported.size);
  byId("options").disabled = isSending || sent > 0;
  byId("choose").disabled = isSending;
  byId("start").disabled = isSending || all.length === sent;
  byId("start").textContent = sent && !isSending ? "Upload the rest" : `Start rendering${all.length ? ` ${counted(all.length, "title")}` : ""}`;
}

function showProblem(message) {
  fill(byId("problem"), messageParts(message));
  byId("problem").hidden = !message;
}

function postBook(file, fields, headers) {
  const body = new FormData();
  for (const [name, value] of [...options, ["file", file], ...Object.entries(fields)]) body.append(name, value);
  return request("POST", "/v1/books", body, headers);
}

// A wrong option would fail every title, so the options are first tried on one sentence.
function checkOptions() {
  const sample = new File(["A sentence."], "sample.txt");
  return postBook(sample, { dry_run: "true", title: "A title", author: "An author" });
}

async function describeBatch(size) {
  if (!batchId) {
    // The body is always the same, so that a lost response can be asked for again.
    const headers = { ...JSON_BODY, "Idempotency-Key": batchKey };
    batchId = (await (await request("POST", "/v1/batches", "{}", headers)).json()).id;
    byId("open-batch").href = `/admin/batches/${batchId}`;
  }
  const body = JSON.stringify({ title: byId("batch-title").value.trim() || undefined, size });
  await request("PATCH", `/v1/batches/${batchId}`, body, JSON_BODY);
}

// Returns why this file alone is refused, if it is. Any other failure stops the upload.
async function uploadOne(path, { file, key }) {
  try {
    await postBook(file, { batch: batchId, batch_entry: path }, { "Idempotency-Key": key });
    return null;
  } catch (error) {
    if (REFUSED_ALONE.includes(error.status)) return error.message;
    const isReadable = await file.slice(0, 1).arrayBuffer().catch(() => null);
    if (isReadable) throw error;
    return "The file cannot be read. It may have been changed or moved since it was chosen.";
  }
}

// Without a failed job, the batch and its summary would lack the title in silence.
async function reportRefusal(path, manuscript) {
  const title = [...manuscript.file.name.replace(/\.[^.]*$/, "")].slice(0, TITLE_CHARACTERS).join("");
  const body = JSON.stringify({ name: path, title, message: manuscript.refusal });
  await request("POST", `/v1/batches/${batchId}/refusals`, body, JSON_BODY);
  reported.add(path);
}

async function send() {
  if (!sentCount()) await checkOptions();
  await describeBatch(manuscripts.size);
  for (const [path, manuscript] of inOrder().filter(([, { isSent }]) => !isSent)) {
    manuscript.refusal = await uploadOne(path, manuscript);
    manuscript.isSent = !manuscript.refusal;
    if (manuscript.refusal && !reported.has(path)) await reportRefusal(path, manuscript);
    show();
  }
  const refused = manuscripts.size - sentCount();
  if (!refused) return;
  const others = sentCount() ? " The others are being rendered." : "";
  throw new Error(`${counted(refused, "file")} could not be uploaded, and will be listed as failed.${others}`);
}

// A key stands for one request, and the first file may have been stored with the earlier options.
byId("options").addEventListener("change", () => {
  for (const manuscript of manuscripts.values()) manuscript.key = newKey();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (isSending) return;
  if (!sentCount()) options = [...filledFields(form)];
  isSending = true;
  showProblem("");
  show();
  const error = await send().then(() => null, (failure) => failure);
  isSending = false;
  if (!error) return location.replace(`/admin/batches/${batchId}`);
  showProblem(error.message);
  show();
});

// Enter confirms a field. Only the button starts hours of work.
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input:not([type=file])")) event.preventDefault();
});

form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

byId("choose").addEventListener("click", () => byId("chooser").click());
byId("chooser").addEventListener("change", ({ target }) => {
  add([...target.files].map((file) => [file.name, file]));
  target.value = "";
});

// A drop anywhere counts, since a browser would otherwise leave the page to show the file.
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (event.target.matches?.("input[type=file]")) return;
    event.preventDefault();
    byId("drop-zone").classList.toggle("is-dragged-over", name === "dragover");
    if (name !== "drop" || isSending) return;
    droppedFiles(event.dataTransfer).then(add, () => showProblem("What was dropped cannot be read. Check that you can open it."));
  });
}

addEventListener("beforeunload", (event) => isSending && event.preventDefault());
