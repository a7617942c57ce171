// Makes the buttons and forms of every page work. Text only ever goes in through textContent.

import { refresh } from "./live.js";

const TOAST_MS = 5000;
const csrfToken = document.querySelector("meta[name=csrf-token]").content;
const bulk = document.getElementById("bulk");

let toastTimer;

export async function call(method, url, body, headers = {}) {
  const options = { method, body, headers: { "X-CSRF-Token": csrfToken, ...headers } };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The service did not answer, or the file has changed. Check, then try again.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `The service answered ${response.status}. Try again.`;
  throw Object.assign(new Error(message), { rows: error?.errors });
}

export function filledFields(form, submitter) {
  const fields = new FormData();
  for (const [name, value] of new FormData(form, submitter)) {
    if (value instanceof File ? value.name : value) fields.append(name, value);
  }
  return fields;
}

// An error stays until it is clicked or replaced, since it says what to do.
export function toast(message, isError = false) {
  const element = document.getElementById("toast");
  element.textContent = message;
  element.classList.toggle("bad", isError);
  clearTimeout(toastTimer);
  if (!isError) toastTimer = setTimeout(() => (element.textContent = ""), TOAST_MS);
}

const pending = new WeakSet();

async function act(button, action) {
  if (pending.has(button) || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  const then = button.dataset.then;
  pending.add(button);
  button.setAttribute("aria-busy", "true");
  try {
    toast((await action()) ?? "");
    if (then) location.assign(then);
    else await refresh();
  } catch (error) {
    toast(error.message, true);
  } finally {
    pending.delete(button);
    button.removeAttribute("aria-busy");
  }
}

async function copy(button) {
  // The clipboard is closed to a page on plain HTTP, except on localhost.
  if (!navigator.clipboard) return getSelection().selectAllChildren(button.previousElementSibling);
  await navigator.clipboard.writeText(button.dataset.copy);
  return "Copied.";
}

function showSelection() {
  if (!bulk) return;
  const boxes = [...document.querySelectorAll("input[name=job]")];
  const count = boxes.filter((box) => box.checked).length;
  const all = document.querySelector("[data-pick-all]");
  if (all) {
    all.checked = count === boxes.length;
    all.indeterminate = count > 0 && !all.checked;
  }
  if (!count) bulk.reset();
  bulk.hidden = !count;
  bulk.querySelector("output").value = bulk.elements.everything?.checked ? "All" : count;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const { post, delete: remove, copy: text } = button?.dataset ?? {};
  if (post) act(button, async () => void (await call("POST", post)));
  if (remove) act(button, async () => void (await call("DELETE", remove)));
  if (text) act(button, () => copy(button));
  if (target.id === "toast") toast("");
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!form.dataset.action) return;
  event.preventDefault();
  act(submitter, async () => {
    const response = await call("POST", form.dataset.action, filledFields(form, submitter));
    if (form === bulk || "reset" in form.dataset) form.reset();
    return form.dataset.done ?? (await response.json()).message;
  });
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-pick-all]")) {
    for (const box of document.querySelectorAll("input[name=job]")) box.checked = target.checked;
  }
  showSelection();
});
document.addEventListener("refreshed", showSelection);

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[aria-keyshortcuts='/']");
  if (event.key === "Escape") toast("");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

// One player at a time.
document.addEventListener(
  "play",
  ({ target }) => document.querySelectorAll("audio").forEach((a) => a === target || a.pause()),
  true,
);
