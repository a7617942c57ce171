// Makes the buttons and forms of every page work. Text only ever goes in through textContent.
//
// A form whose values belong to what the page lists needs autocomplete="off". Without it, Back and
// Forward refill its fields by position, although other jobs or lines may be there by then.

import { filledFields, request, signOut } from "./api.js";
import { leaveFor, liveUrl, refresh } from "./live.js";
import { withoutFlags } from "./wording.js";

const TOAST_MS = 5000;
const toastElement = document.getElementById("toast");
const pending = new WeakSet();

let toastTimer;

// A toast with a tone ("warn" or "bad") stays until it is clicked or replaced.
export function toast(message, tone = "") {
  toastElement.textContent = message;
  toastElement.className = `toast ${tone}`;
  clearTimeout(toastTimer);
  if (!tone) toastTimer = setTimeout(() => toast(""), TOAST_MS);
}

export function toastError(error) {
  toast(withoutFlags(error.message), error.isOutage ? "bad outage" : "bad");
}

// Runs what a button does, once at a time, and then brings the page up to date.
export async function runAction(button, action) {
  if (pending.has(button)) return;
  pending.add(button);
  button.setAttribute("aria-busy", "true");
  toast("");
  await action().catch(toastError);
  await refresh();
  pending.delete(button);
  button.removeAttribute("aria-busy");
}

export function onSubmit(selector, send) {
  document.addEventListener("submit", (event) => {
    const { target: form, submitter } = event;
    if (!form.matches(selector)) return;
    event.preventDefault();
    runAction(submitter, () => send(filledFields(form, submitter), form, submitter));
  });
}

async function callRoute(method, url, { confirm: question, done = "", then }) {
  if (question && !confirm(question)) return;
  await request(method, url);
  toast(done);
  if (then) leaveFor(then);
}

async function copy(button) {
  // The clipboard is closed to a page on plain HTTP, except on localhost.
  if (!navigator.clipboard) return getSelection().selectAllChildren(button.previousElementSibling);
  await navigator.clipboard.writeText(button.dataset.copy);
  toast("Copied.");
}

// The second click of a double click may land on a button that the first one has put there.
document.addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button:not([data-repeatable])")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const data = button?.dataset ?? {};
  if (data.post) runAction(button, () => callRoute("POST", data.post, data));
  if (data.delete) runAction(button, () => callRoute("DELETE", data.delete, data));
  if (data.copy) runAction(button, () => copy(button));
  if (target.id === "sign-out") runAction(button, () => signOut().then(() => leaveFor("/admin")));
  if (target.id === "toast") toast("");
});

// A line stays where it is once it has been decided, so that the next never takes its place.
onSubmit("[data-review]", async (fields, form) => {
  const position = form.dataset.review;
  if (!liveUrl.searchParams.has("keep", position)) liveUrl.searchParams.append("keep", position);
  const response = await request("POST", location.pathname, fields);
  form.reset();
  toast((await response.json()).message);
});

document.addEventListener("reconnected", () => {
  if (!toastElement.matches(".outage")) return;
  toast("The service is answering again. Check whether your last action took effect.");
});

// A page that the browser has kept whole comes back with a search that was typed but not applied.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) document.querySelector("form[role=search]")?.reset();
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[aria-keyshortcuts='/']");
  if (event.key === "Escape") toast("");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

// Only one player plays at a time.
document.addEventListener(
  "play",
  ({ target }) => document.querySelectorAll("audio").forEach((a) => a === target || a.pause()),
  true,
);
