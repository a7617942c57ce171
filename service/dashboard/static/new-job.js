// Shows a book's dry run each time that its form changes, and starts the job.

import { filledFields, request } from "./api.js";

const LISTED_ROWS = 200;
const byId = (id) => document.getElementById(id);
const form = byId("new-job");
const isBook = form.dataset.kind === "book";
// Back and Forward refill the form, but not the cast's inputs, which this script makes.
const cast = new Map(history.state?.cast);

let latestRequest = 0;
let idempotencyKey = newKey();

function newKey() {
  return crypto.getRandomValues(new BigUint64Array(2)).join("-");
}

function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

function fields() {
  const sent = filledFields(form);
  if (cast.size) sent.append("cast", JSON.stringify(Object.fromEntries(cast)));
  return sent;
}

function showProblem(error) {
  const problem = byId("problem");
  problem.hidden = !error;
  problem.classList.toggle("outage", Boolean(error?.isOutage));
  problem.querySelector("p").textContent = error?.message ?? "";
  const rows = (error?.rows ?? []).slice(0, LISTED_ROWS).map(({ row, column, message }) => {
    const place = [row && `Row ${row}`, column && `column ${column}`].filter(Boolean).join(", ");
    return element("li", { textContent: place ? `${place}: ${message}` : message });
  });
  problem.querySelector("ul").replaceChildren(...rows);
}

function castRow([speaker, parts]) {
  const row = byId("cast-row").content.cloneNode(true);
  const [name, lines, voice] = row.querySelectorAll("td");
  const voices = parts.map((part) => part.voice).join(", ");
  name.textContent = speaker ?? "Lines with no speaker";
  lines.textContent = parts.reduce((sum, part) => sum + part.lines, 0).toLocaleString();
  if (speaker === null) {
    voice.textContent = voices;
    return row;
  }
  const input = element("input", { value: cast.get(speaker) ?? "", placeholder: voices });
  input.setAttribute("list", "voice-names");
  input.setAttribute("aria-label", `Voice of ${speaker}`);
  input.dataset.speaker = speaker;
  voice.append(input);
  return row;
}

function chapterRow(chapter, index) {
  const row = byId("chapter-row").content.cloneNode(true);
  const [, lines, length] = row.querySelectorAll("td");
  row.querySelector(".title").textContent = chapter.title || `Chapter ${index + 1}`;
  row.querySelector(".muted").textContent = chapter.lines[0]?.text.slice(0, 200) ?? "";
  lines.textContent = chapter.lines.length.toLocaleString();
  length.textContent = duration(chapter.estimated_seconds);
  return row;
}

function showScript(script) {
  const render = script.render_seconds;
  byId("figure-length").textContent = duration(script.estimated_seconds);
  byId("figure-render").textContent = render == null ? "No pace yet" : duration(render);
  byId("figure-chapters").textContent = script.chapters.length.toLocaleString();
  byId("figure-cached").textContent = `${Math.floor((100 * script.cached_segments) / script.segments)}%`;
  byId("warnings").replaceChildren(
    ...script.warnings.map((text) => element("p", { className: "notice warn", textContent: text })),
  );
  // Rebuilding the table would interrupt someone who is typing a voice.
  if (!byId("cast").contains(document.activeElement)) {
    const speakers = [...Map.groupBy(script.cast, (part) => part.speaker)];
    byId("cast").tBodies[0].replaceChildren(...speakers.slice(0, LISTED_ROWS).map(castRow));
  }
  const chapters = script.chapters.slice(0, LISTED_ROWS).map(chapterRow);
  byId("chapter-list").tBodies[0].replaceChildren(...chapters);
  byId("script").hidden = false;
  byId("hint").hidden = true;
}

async function preview() {
  const thisRequest = ++latestRequest;
  const sent = fields();
  if (!sent.has("file")) return;
  sent.append("dry_run", "true");
  byId("preview").setAttribute("aria-busy", "true");
  const [script, error] = await request("POST", "/v1/books", sent)
    .then((response) => response.json())
    .then((result) => [result, null], (failure) => [null, failure]);
  if (thisRequest !== latestRequest) return;
  byId("preview").removeAttribute("aria-busy");
  byId("start").disabled = error !== null;
  showProblem(error);
  if (script) showScript(script);
}

form.addEventListener("change", ({ target }) => {
  const { speaker } = target.dataset;
  idempotencyKey = newKey();
  if (speaker !== undefined && target.value.trim()) cast.set(speaker, target.value.trim());
  else cast.delete(speaker);
  if (target.name === "file") {
    cast.clear();
    byId("script").hidden = byId("start").disabled = true;
    byId("hint").hidden = false;
  }
  history.replaceState({ cast: [...cast] }, "");
  if (isBook) preview();
});

addEventListener("pageshow", () => {
  idempotencyKey = newKey();
  if (isBook) preview();
});

document.addEventListener("reconnected", () => {
  if (!byId("problem").matches(".outage")) return;
  showProblem(null);
  if (isBook) preview();
});

// In a book's form, Enter confirms a field. Only the button starts hours of work.
form.addEventListener("keydown", (event) => {
  if (isBook && event.key === "Enter" && event.target.matches("input:not([type=file])")) {
    event.preventDefault();
    event.target.dispatchEvent(new Event("change", { bubbles: true }));
  }
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  byId("start").setAttribute("aria-busy", "true");
  try {
    const headers = { "Idempotency-Key": idempotencyKey };
    const response = await request("POST", isBook ? "/v1/books" : "/v1/jobs", fields(), headers);
    location.assign(`/admin/jobs/${(await response.json()).id}`);
  } catch (error) {
    showProblem(error);
  } finally {
    byId("start").removeAttribute("aria-busy");
  }
});
