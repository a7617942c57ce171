// Binds the keys, and lists them in the help dialog.

import { byId, element, fill } from "../dom.js";
import { settleFirstCheck, stepCheck } from "./checks.js";
import { onClick, reporting, showDialog } from "./drawing.js";
import { undo } from "./edits.js";
import { hearLine, toggleSkipped } from "./inspector.js";
import { closeDrawer, showPanel } from "./panels.js";
import { stepSpeed, togglePlaying } from "./player.js";
import { openPronunciation } from "./pronunciation.js";
import { stepLine, stepSentence, turnChapter } from "./script.js";
import { currentLine, preferences } from "./state.js";
import { anotherTake } from "./takes.js";

const focus = (id) => () => byId(id).focus();
const showHelp = () => showDialog(byId("keys-dialog"));
const lettersSwitch = byId("letter-keys");

function search() {
  showPanel("search");
  byId("search-text").select();
}

// Each has the key as the browser names it, the key as the help shows it, and what it does.
const KEYS = [
  [" ", "Space", "Play or pause", togglePlaying],
  ["ArrowDown", "↓", "Next line", () => stepLine(1)],
  ["ArrowUp", "↑", "Previous line", () => stepLine(-1)],
  ["ArrowRight", "→", "Next sentence", () => stepSentence(1)],
  ["ArrowLeft", "←", "Previous sentence", () => stepSentence(-1)],
  ["]", "]", "Next chapter", () => turnChapter(1)],
  ["[", "[", "Previous chapter", () => turnChapter(-1)],
  ["+", "+", "Play faster", () => stepSpeed(1)],
  ["-", "−", "Play slower", () => stepSpeed(-1)],
  ["h", "H", "Hear this line", hearLine],
  ["n", "N", "Next item to check", () => stepCheck(1)],
  ["p", "P", "Previous item to check", () => stepCheck(-1)],
  ["a", "A", "Accept this item", settleFirstCheck],
  ["Enter", "Enter", "Edit the line's text", focus("line-text")],
  ["s", "S", "Change its speaker", () => byId("line-speaker").select()],
  ["w", "W", "Fix a word's pronunciation", () => openPronunciation()],
  ["t", "T", "Hear another take of the sentence", anotherTake],
  ["x", "X", "Skip or restore the line", toggleSkipped],
  ["c", "C", "Leave a note", focus("note-text")],
  ["Control+z", "Ctrl Z", "Undo", undo],
  ["/", "/", "Search", search],
  ["?", "?", "Show these keys", showHelp],
];

function isForTheTarget({ target, key }) {
  if (target.type === "range") return key.length > 1;
  if (target.closest("input, textarea, select")) return true;
  if (target.closest("button, a, summary") && [" ", "Enter"].includes(key)) return true;
  return key.startsWith("Arrow") && target.closest("#sidebar") !== null;
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || document.querySelector("dialog[open]") || !currentLine()) return;
  if (event.key === "Escape") {
    closeDrawer();
    return byId(currentLine().id).focus();
  }
  // Some keyboards type [ and ] with AltGr, which the browser reports as Control and Alt.
  const isChord = (event.ctrlKey || event.metaKey) && !event.altKey;
  const key = event.key.length === 1 ? event.key.toLowerCase().replace("=", "+") : event.key;
  const [, , , action] = KEYS.find(([own]) => own === (isChord ? `Control+${key}` : key)) ?? [];
  const isLetter = !isChord && key.length === 1 && key !== " ";
  if (!action || isForTheTarget(event) || (isLetter && !lettersSwitch.checked)) return;
  if ((event.altKey && !isLetter) || (event.shiftKey && !isLetter)) return;
  event.preventDefault();
  reporting(action)();
});

fill(byId("key-list"), KEYS.map(([, shown, meaning]) => element("div", {}, element("dt", {}, element("kbd", {}, shown)), element("dd", {}, meaning))));
lettersSwitch.checked = preferences.get("letter-keys") ?? true;
lettersSwitch.addEventListener("change", () => preferences.set("letter-keys", lettersSwitch.checked));
onClick("show-keys", showHelp);
