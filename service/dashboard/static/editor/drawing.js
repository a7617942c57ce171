// Has what the editor's panels share: redrawing a list, buttons, dialogs and announcements.

import { toast, toastError } from "../actions.js";
import { byId, element, fill } from "../dom.js";
import { remembered } from "./state.js";

const SPEAKER_COLOURS = 8;
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const drawn = new WeakMap();
const speakersMet = remembered.get("speakers") ?? [];

// It builds the children again only if the data has changed. Focus stays on the same `data-key`.
export function redraw(container, data, build) {
  const json = JSON.stringify(data);
  if (drawn.get(container) === json) return;
  drawn.set(container, json);
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  fill(container, build());
  if (!focused) return;
  const same = container.querySelector(`[data-key="${CSS.escape(focused.dataset.key ?? "")}"]`);
  if (same) same.focus({ preventScroll: true });
  else document.querySelector(".line[aria-current]")?.focus({ preventScroll: true });
}

// Returns a function that runs the action, and shows its error if it has one.
export function reporting(action) {
  return async (...values) => {
    try {
      await action(...values);
    } catch (error) {
      toastError(error);
    }
  };
}

export function button(label, action, { classes = "small", ...attributes } = {}) {
  const own = { type: "button", "data-key": attributes["aria-label"] ?? label, onclick: reporting(action) };
  return element(`button.${classes}`, { ...own, ...attributes }, label);
}

export function onClick(id, action) {
  byId(id).addEventListener("click", reporting(action));
}

export function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    reporting(action)(event);
  });
}

// All that is outside a modal dialog is dimmed and hidden from screen readers, so errors move in.
export function showDialog(dialog) {
  toast("");
  dialog.append(byId("toast"));
  dialog.addEventListener("close", () => document.body.append(byId("toast")), { once: true });
  dialog.showModal();
}

// This tells a screen reader of something that others can see.
export function announce(message) {
  byId("announcer").textContent = message;
}

export const shownDate = (iso) => DATE_FORMAT.format(new Date(iso));

// Speakers get their colours in the order in which they are met, so those in one scene differ.
export function colourOf(speaker) {
  const name = speaker.toLowerCase();
  if (!speakersMet.includes(name)) {
    speakersMet.push(name);
    remembered.set("speakers", speakersMet);
  }
  return `hue-${speakersMet.indexOf(name) % SPEAKER_COLOURS}`;
}

export const isNarration = (speaker) => !speaker || speaker.toLowerCase() === "narrator";
