// Shows how far into its chapter the cursor is, on a slider that also moves it.

import { byId } from "../dom.js";
import { reporting } from "./drawing.js";
import { goToNumber, numberOf } from "./script.js";
import { currentLine, on, state } from "./state.js";

const slider = byId("position");

let isSliding = false;

function clockTime(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const padded = (count) => String(count).padStart(2, "0");
  return hours ? `${hours}:${padded(minutes)}:${padded(rest)}` : `${minutes}:${padded(rest)}`;
}

function describe() {
  const text = `Line ${slider.valueAsNumber.toLocaleString()} of ${state.total.toLocaleString()}`;
  const seconds = isSliding ? null : currentLine().sentences[state.cursor.sentence]?.rendered?.start_seconds;
  slider.setAttribute("aria-valuetext", text);
  byId("position-text").textContent = Number.isFinite(seconds) ? `${text} · ${clockTime(seconds)}` : text;
}

function draw() {
  if (isSliding || !currentLine()) return;
  slider.max = state.total;
  slider.value = numberOf(currentLine());
  describe();
}

slider.addEventListener("input", () => {
  isSliding = true;
  describe();
});

slider.addEventListener("change", reporting(() => {
  isSliding = false;
  return goToNumber(slider.valueAsNumber);
}));

// A thumb that is let go where it began sends no change.
slider.addEventListener("pointerup", () => (isSliding = false));

on("lines cursor", draw);
