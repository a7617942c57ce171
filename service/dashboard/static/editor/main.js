// Starts the editor, and keeps it current with renders and with other people's edits.

import { toastError } from "../actions.js";
import { element } from "../dom.js";
import "./cast.js";
import "./chapters.js";
import "./keys.js";
import { sendEdits } from "./outbox.js";
import { showInPlaceOfPage } from "./page.js";
import { showPanel } from "./panels.js";
import "./position.js";
import "./render.js";
import { openWhereStopped, reloadPage } from "./script.js";
import "./search.js";
import "./settings.js";
import { call, emit, everyPage, on, state } from "./state.js";

const POLL_MS = 2000;
// A note, a sign-off or a render's progress changes no revision, so all is read again this often.
const IDLE_REFRESH_MS = 30000;
const RENDERING_REFRESH_MS = 6000;
// After an edit, the service first has the new line to say.
const AFTER_EDIT_MS = 400;

let shownVersion;
let refreshedAt = 0;
let isStale = true;
let wake = () => {};

async function readProject() {
  const project = await call("GET", "");
  state.job = project.job && (await call("GET", `/v1/jobs/${project.job}?outputs=false`));
  state.project = project;
  emit("project");
}

async function openBook() {
  if (!state.project.line_count) {
    const explanation = state.job?.ended_at ? "Send a corrected manuscript under Settings." : "It opens here as soon as that is done.";
    return showInPlaceOfPage(state.job?.ended_at ? "The manuscript has not been read" : "The manuscript is being read", element("p", {}, explanation));
  }
  state.chapters = await everyPage("/chapters");
  emit("chapters");
  await openWhereStopped();
}

// The service reads a long book a few chapters at a time, until the overview is complete.
async function readOverview() {
  state.overview = await call("GET", `/overview?first=${state.chapterId}`);
  state.chapters = state.overview.chapters;
  emit("chapters");
  const isFirst = !state.cast.length;
  if (!state.overview.is_complete) isStale = true;
  if (!state.overview.is_complete && !isFirst) return;
  state.checks = await everyPage("/checks");
  emit("checks");
  state.cast = (await call("GET", "/speakers")).data;
  emit("cast");
}

async function refresh() {
  await sendEdits();
  await readProject();
  const { project, job } = state;
  const version = [project.revision, job?.id, job?.status, job?.proof.flagged].join();
  const isDue = Date.now() - refreshedAt > (job && !job.ended_at ? RENDERING_REFRESH_MS : IDLE_REFRESH_MS);
  if (version === shownVersion && !isDue && !isStale) return;
  const isOnlyReading = version === shownVersion && state.overview?.is_complete === false;
  isStale = false;
  if (!state.chapterId) await openBook();
  else if (!isOnlyReading) await reloadPage().catch((error) => (error.status === 404 ? openBook() : Promise.reject(error)));
  if (state.chapterId) await readOverview();
  [shownVersion, refreshedAt] = [version, Date.now()];
}

async function keepCurrent() {
  let lastMessage;
  for (;;) {
    let hasFailed = false;
    try {
      if (!document.hidden || !state.project) await refresh();
      lastMessage = null;
    } catch (error) {
      // The project is gone or the sign-in has ended, and the page that loads will say so.
      if (error.status === 401 || error.code === "project_not_found") return location.reload();
      if (!error.isOutage && error.message !== lastMessage) toastError(error);
      [lastMessage, hasFailed, isStale] = [error.message, true, true];
    }
    if (!isStale || hasFailed || document.hidden) {
      await new Promise((resolve) => setTimeout((wake = resolve), POLL_MS));
    }
    if (state.overview?.is_complete !== false) await new Promise((resolve) => setTimeout(resolve, AFTER_EDIT_MS));
  }
}

on("edited", () => {
  [isStale, shownVersion] = [true, null];
  wake();
});

addEventListener("hashchange", () => state.chapterId && openWhereStopped().catch(toastError));

const panel = new URLSearchParams(location.search).get("panel");
if (panel === "checks") showPanel(panel);
keepCurrent();
