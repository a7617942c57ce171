// Shows what has changed since the last render, starts the next, and follows it.

import { request } from "../api.js";
import { byId, element } from "../dom.js";
import { counted, duration, errorText } from "../wording.js";
import { onClick, redraw } from "./drawing.js";
import { saveText } from "./inspector.js";
import { sendEdits } from "./outbox.js";
import { emit, on, projectUrl, state } from "./state.js";

const renderButton = byId("render");

let isStarting = false;

function whatToRender() {
  const { project, overview, job } = state;
  if (!project.line_count) return job && !job.ended_at ? null : "Try again";
  if (overview?.is_complete && overview.changed_lines) return `Render ${counted(overview.changed_lines, "changed line")}`;
  if (overview?.needs_render ?? project.changed) return "Render the changes";
  return !job || ["failed", "cancelled"].includes(job.status) ? "Render again" : null;
}

function whyNothingToRender() {
  const { project, overview, job } = state;
  if (!overview?.is_complete) return "Reading the book…";
  if (!job.ended_at) return "Nothing else to render";
  return project.options.chapters ? "The chosen chapters are up to date" : "Up to date";
}

function jobState(job, isCurrent) {
  const page = `/admin/jobs/${job.id}`;
  const { fraction, eta_seconds: eta } = job.progress;
  if (job.status === "succeeded") {
    const download = { href: `/v1/jobs/${job.id}/zip`, title: !isCurrent && "The last render, without the changes since" };
    return [element("a.button", { href: page }, "Files"), element(isCurrent ? "a.button.primary" : "a.button", download, "Download")];
  }
  if (job.ended_at) return element(`a.badge.${job.status}`, { href: page }, `The last render ${job.status === "failed" ? "failed" : "was cancelled"}`);
  const progress = `Rendering ${Math.floor(100 * fraction)}%${eta ? `, ${duration(eta)} left` : ""}`;
  return element(
    "a.rendering",
    { href: page, title: job.waiting_for && `Waiting for ${job.waiting_for}` },
    element("progress.running", { value: fraction, "aria-label": "Progress of the render" }),
    job.waiting_for || job.parked ? "The render is waiting" : progress,
  );
}

function draw() {
  const { project, job } = state;
  const label = whatToRender();
  byId("book-title").textContent = project.title;
  renderButton.textContent = isStarting ? "Starting…" : (label ?? whyNothingToRender());
  renderButton.disabled = isStarting || !label;
  redraw(byId("job-state"), [job, label], () => job && jobState(job, !label));
  byId("job-error").hidden = !job?.error;
  redraw(byId("job-error"), job?.error, () => job?.error && errorText(job.error.message, job.error.errors));
  for (const part of document.querySelectorAll("#sidebar, .transport")) part.inert = !project.line_count;
}

export async function render() {
  if (renderButton.disabled) return;
  isStarting = true;
  draw();
  try {
    await saveText();
    await sendEdits();
    // A second try after a lost response then finds the job that the first one made.
    const key = `${state.project.id}-after-${state.job?.id}-${state.project.revision}`;
    state.job = await (await request("POST", `${projectUrl}/render`, undefined, { "Idempotency-Key": key })).json();
    state.overview &&= { ...state.overview, changed_lines: 0, needs_render: false };
    emit("edited");
  } finally {
    isStarting = false;
    draw();
  }
}

onClick("render", render);
on("project chapters", draw);
