// Shows what has changed since the last render, starts the next, and follows it.

import { request } from "../api.js";
import { byId, element } from "../dom.js";
import { counted, duration, errorText, withoutFlags } from "../wording.js";
import { visit } from "./checks.js";
import { button, onClick, redraw } from "./drawing.js";
import { saveText } from "./inspector.js";
import { sendEdits } from "./outbox.js";
import { call, emit, on, projectUrl, state } from "./state.js";

const LISTED_AS_CHECKS = ["failed", "flagged_line", "doubtful_speaker", "edit_conflict"];

const renderButton = byId("render");

let isStarting = false;

function whatToRender() {
  const { project, overview, job } = state;
  if (!project.line_count) return job && !job.ended_at ? null : "Try again";
  if (overview?.is_complete && overview.changed_lines) return `Render ${counted(overview.changed_lines, "changed line")}`;
  if (!project.changed && (!job || ["failed", "cancelled"].includes(job.status))) return "Render again";
  return (overview?.needs_render ?? project.changed) ? "Render the changes" : null;
}

function whyNothingToRender() {
  if (!state.overview?.is_complete) return "Reading the book…";
  return state.project.options.chapters ? "Chosen chapters up to date" : "Up to date";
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
    { href: page, title: job.waiting_for && withoutFlags(`Waiting for ${job.waiting_for}`) },
    element("progress.running", { value: fraction, "aria-label": "Progress of the render" }),
    job.waiting_for || job.parked ? "The render is waiting" : progress,
  );
}

// A job names a failed line by its row, which the editor does not show. The list to check has it.
function drawFailure(error) {
  const isOfLines = error?.code === "render_failed" && error.errors.length > 0;
  const failed = isOfLines ? state.checks.filter(({ kind }) => kind === "failed") : [];
  const count = new Set(failed.map(({ line }) => line)).size;
  const isFixed = isOfLines && !count && state.overview?.needs_render;
  byId("job-error").hidden = !error || isFixed;
  redraw(byId("job-error"), [error, failed], () =>
    count
      ? [element("p", {}, `${counted(count, "line")} failed in the last render. Edit or skip ${count > 1 ? "them" : "it"}, or render again.`), button("Show", () => visit(failed[0]))]
      : error && errorText(error.message, isOfLines ? [] : error.errors),
  );
}

function reasonNotice({ code, message }) {
  const dismiss = () => call("DELETE", `/v1/jobs/${state.job.id}/attention/${code}`).then(() => emit("edited"));
  return element("div.notice.warn.justified", {}, element("p", {}, withoutFlags(message)), button("Dismiss", dismiss));
}

function draw() {
  const { project, job } = state;
  const label = whatToRender();
  byId("book-title").textContent = project.title;
  renderButton.textContent = isStarting ? "Starting…" : (label ?? whyNothingToRender());
  renderButton.disabled = isStarting || !label;
  renderButton.hidden = !label && !job.ended_at;
  redraw(byId("job-state"), [job, label], () => job && jobState(job, !label));
  drawFailure(job?.error);
  const reasons = job?.attention.filter(({ code }) => !LISTED_AS_CHECKS.includes(code)) ?? [];
  redraw(byId("job-attention"), [job?.id, reasons], () => reasons.map(reasonNotice));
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
on("project chapters checks", draw);
