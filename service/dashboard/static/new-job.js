// Shows a book's dry run each time that its form changes, and starts the job.

import { filledFields, newKey, request } from "./api.js";
import { ownNumbers, showCast, showChapters, showDetails, showErrorRows, showFigures } from "./book-preview.js";
import { byId, fill } from "./dom.js";
import { messageParts } from "./wording.js";

// These narrow or recast a book. Its outline, which lists all that can be chosen, is without them.
const NOT_IN_OUTLINE = ["chapters", "cast", "per_row"];

const form = byId("new-job");
const isBook = form.dataset.kind === "book";
// Back and Forward refill the form, but not the cast's inputs, which this script makes.
const cast = new Map(history.state?.cast);

let outline = null;
let isOutlineCurrent = false;
let ticked = new Set();
let latestRequest = 0;
let previewedFile;
let idempotencyKey = newKey();
let tryAgain = preview;

// The cast outlives a manuscript, so only the speakers that this one has are sent.
function fields() {
  const sent = filledFields(form);
  const voices = (outline?.cast ?? []).map(({ speaker }) => [speaker, chosenVoice(speaker)]);
  const chosen = voices.filter(([, voice]) => voice);
  if (chosen.length) sent.append("cast", JSON.stringify(Object.fromEntries(chosen)));
  return sent;
}

function chosenVoice(speaker) {
  return cast.get(speaker?.toLowerCase());
}

function showProblem(error, retry = preview) {
  const problem = byId("problem");
  tryAgain = retry;
  problem.hidden = !error;
  problem.classList.toggle("outage", Boolean(error?.isOutage));
  fill(problem.querySelector("p"), messageParts(error?.message ?? ""));
  showErrorRows(error?.rows ?? []);
  byId("try-again").hidden = error?.status === 400;
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  const field = error?.param && form.elements[error.param];
  field?.setAttribute("aria-invalid", "true");
  field?.closest("details")?.setAttribute("open", "");
}

function showHint(heading) {
  byId("hint").querySelector("h3").textContent = heading;
}

async function dryRun(sent) {
  sent.append("dry_run", "true");
  return (await request("POST", "/v1/books", sent)).json();
}

async function readBook(isLatest) {
  let whole = null;
  if (!isOutlineCurrent) {
    const sent = fields();
    for (const name of NOT_IN_OUTLINE) sent.delete(name);
    whole = await dryRun(sent);
    if (!isLatest()) return null;
    outline = whole;
    isOutlineCurrent = true;
    ticked = new Set(ownNumbers(whole.chapters));
    // Rebuilding the table would interrupt someone who is typing a voice.
    if (!byId("cast").contains(document.activeElement)) showCast(whole.cast, chosenVoice);
    showChapters(whole.chapters, (number) => ticked.has(number));
    showDetails(form, whole);
    byId("script").hidden = false;
    byId("hint").hidden = true;
  }
  const sent = fields();
  return whole && !NOT_IN_OUTLINE.some((name) => sent.has(name)) ? whole : dryRun(sent);
}

async function preview() {
  const thisRequest = ++latestRequest;
  const isLatest = () => thisRequest === latestRequest;
  previewedFile = form.elements.file?.files[0];
  if (!previewedFile) return;
  showHint("Reading the file…");
  byId("preview").setAttribute("aria-busy", "true");
  const [script, error] = await readBook(isLatest).then((result) => [result], (failure) => [null, failure]);
  if (!isLatest()) return;
  byId("preview").removeAttribute("aria-busy");
  byId("start").disabled = error?.status === 400;
  showProblem(error);
  if (!script) return showHint("The manuscript cannot be shown yet");
  showFigures(script);
  if (!form.elements.per_row.checked) showTicks(ownNumbers(script.chapters));
}

function showTicks(numbers) {
  ticked = new Set(numbers);
  for (const box of form.querySelectorAll("[data-chapter]")) box.checked = ticked.has(Number(box.dataset.chapter));
  byId("every-chapter").checked = ticked.size === ownNumbers(outline.chapters).length;
  byId("every-chapter").indeterminate = ticked.size > 0 && !byId("every-chapter").checked;
}

// Writes the ticked chapters into their field, as in 1-3,7.
function tick(box) {
  const all = ownNumbers(outline.chapters);
  const own = Number(box.dataset.chapter);
  const numbers = all.filter((number) => (own && number !== own ? ticked.has(number) : box.checked));
  showTicks(numbers);
  const firsts = numbers.filter((number) => !ticked.has(number - 1));
  const lasts = numbers.filter((number) => !ticked.has(number + 1));
  const ranges = firsts.map((first, at) => (first === lasts[at] ? first : `${first}-${lasts[at]}`));
  form.elements.chapters.value = numbers.length === all.length ? "" : ranges.join(",");
}

function refuseNoChapters() {
  latestRequest++;
  byId("preview").removeAttribute("aria-busy");
  byId("start").disabled = true;
  showProblem({ message: "No chapter is ticked. Tick those to render.", status: 400 });
}

form.addEventListener("change", ({ target }) => {
  const speaker = target.dataset.speaker?.toLowerCase();
  idempotencyKey = newKey();
  if (!isBook) return;
  if (speaker !== undefined) {
    cast.set(speaker, target.value.trim());
    history.replaceState({ cast: [...cast] }, "");
  } else if (target.closest("#chapter-list")) {
    tick(target);
    if (!ticked.size) return refuseNoChapters();
  } else if (!NOT_IN_OUTLINE.includes(target.name)) {
    isOutlineCurrent = false;
  }
  if (target.name === "file") {
    showHint("Choose a manuscript");
    byId("script").hidden = true;
    byId("hint").hidden = false;
    showDetails(form, null);
  }
  preview();
});

addEventListener("pageshow", () => {
  idempotencyKey = newKey();
  for (const section of form.querySelectorAll("details")) {
    section.open ||= [...section.querySelectorAll("[name]:not([type=checkbox])")].some((each) => each.value);
  }
  preview();
});

// A browser sends no event when it puts a file back after Back, or when the same file is chosen again.
setInterval(() => {
  const { file } = form.elements;
  if (file?.files[0] !== previewedFile) file.dispatchEvent(new Event("change", { bubbles: true }));
}, 500);

byId("try-again").addEventListener("click", () => tryAgain());

document.addEventListener("reconnected", () => {
  if (!byId("problem").matches(".outage")) return;
  showProblem(null);
  preview();
});

// In a book's form, Enter confirms a field. Only the button starts hours of work.
form.addEventListener("keydown", (event) => {
  if (isBook && event.key === "Enter" && event.target.matches("input:not([type=file])")) {
    event.preventDefault();
    event.target.dispatchEvent(new Event("change", { bubbles: true }));
  }
});

// A browser cannot point to an invalid field in a section that is closed.
form.addEventListener("invalid", ({ target }) => target.closest("details")?.setAttribute("open", ""), true);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  byId("start").setAttribute("aria-busy", "true");
  try {
    if (isBook && !isOutlineCurrent && cast.size) await readBook(() => true);
    const headers = { "Idempotency-Key": idempotencyKey };
    const response = await request("POST", isBook ? "/v1/books" : "/v1/jobs", fields(), headers);
    location.assign(`/admin/jobs/${(await response.json()).id}`);
  } catch (error) {
    showProblem(error, () => form.requestSubmit());
  } finally {
    byId("start").removeAttribute("aria-busy");
  }
});
