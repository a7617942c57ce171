// Runs the dialog in which one word's pronunciation is heard and fixed.

import { toast } from "../actions.js";
import { byId, element, fill } from "../dom.js";
import { counted } from "../wording.js";
import { button, onClick, reporting, showDialog } from "./drawing.js";
import { changeLine, done } from "./edits.js";
import { saveText } from "./inspector.js";
import { withFix, wordsOf } from "./markup.js";
import { tryOut } from "./player.js";
import { reloadLine } from "./script.js";
import { call, currentLine, everyPage, state } from "./state.js";

const dialog = byId("word-dialog");
const form = byId("word-form");
const { word: wordControl, respelling: respellingBox, lexicon: lexiconBox } = form.elements;

let line;
let words = [];
let selected = null;

const chosenWord = () => words[wordControl.selectedIndex];

// Returns the index of the sentence that has this place in the line's text.
function sentenceAt(place) {
  let end = 0;
  return Math.max(0, line.sentences.findIndex(({ text }) => (end += text.length) > place));
}

// The text between slashes is IPA, as in a dictionary.
function chosenFix() {
  const typed = respellingBox.value.trim();
  const ipa = typed ? /^\/(.+)\/$/.exec(typed)?.[1] : form.querySelector("[name=reading]:checked")?.value;
  return ipa ? { ipa } : typed ? { respelling: typed } : {};
}

function hear(fix) {
  return tryOut(line.id, { text: withFix(line.text, chosenWord(), fix) }, sentenceAt(chosenWord().start));
}

// `wanted` has a `word` of the cursor's line. Without it, the word that was last selected is taken.
export async function openPronunciation(wanted) {
  const box = byId("line-text");
  const inBox = box.selectionStart < box.selectionEnd ? box.selectionStart : null;
  await saveText();
  line = currentLine();
  words = wordsOf(line.text);
  if (!words.length) throw new Error("This line has no words.");
  const doubt = state.checks.find((check) => check.line === line.id && check.word)?.word;
  const { word, occurrence = 0 } = wanted ?? (selected?.id === line.id ? selected : { word: doubt });
  const found = (!wanted && inBox !== null && words.find(({ end }) => end > inBox)) || words.filter((each) => each.word === word)[occurrence];
  fill(wordControl, words.map((each) => element("option", { selected: each === found }, each.word)));
  showDialog(dialog);
  (found ? respellingBox : wordControl).focus();
  const [lexicons] = await Promise.all([everyPage("/v1/lexicons"), describeWord()]);
  fill(byId("lexicon-names"), lexicons.map(({ name }) => element("option", { value: name })));
}

async function describeWord() {
  const own = chosenWord();
  const index = sentenceAt(own.start);
  const earlier = words.filter((each) => each.word === own.word && each.start < own.start && !each.ipa && !each.respelling && sentenceAt(each.start) === index);
  const guessed = line.sentences[index]?.readings.filter(({ word }) => word === own.word)[earlier.length]?.name;
  respellingBox.value = own.respelling ?? "";
  byId("word-error").hidden = byId("readings").hidden = byId("remove-fix").hidden = true;
  for (const count of form.querySelectorAll("[data-count]")) count.textContent = "counting…";
  const about = await call("GET", `/pronunciation?${new URLSearchParams({ word: own.word, line: line.id })}`);
  if (own !== chosenWord()) return;
  const isFixedHere = Boolean(own.ipa || own.respelling);
  const fix = isFixedHere ? own : (about.fix ?? {});
  const isReading = about.readings.some(({ ipa }) => ipa === fix.ipa);
  respellingBox.value ||= fix.respelling ?? (fix.ipa && !isReading ? `/${fix.ipa}/` : "");
  form.elements.scope.value = about.fix && !isFixedHere ? (about.fix.lexicon ? "lexicon" : "book") : form.elements.scope.value;
  lexiconBox.value ||= about.fix?.lexicon ?? "";
  byId("remove-fix").hidden = !isFixedHere && !about.fix;
  byId("remove-fix").onclick = () => apply({}, isFixedHere ? "here" : about.fix.lexicon ? "lexicon" : "book");
  for (const count of form.querySelectorAll("[data-count]")) count.textContent = counted(about.line_count, "line");
  byId("readings").hidden = !about.readings.length;
  fill(
    byId("reading-list"),
    about.readings.map(({ name, ipa }) =>
      element(
        "div.item",
        {},
        element(
          "label.checkbox.grow-name",
          {},
          element("input", { type: "radio", name: "reading", value: ipa, checked: fix.ipa ? ipa === fix.ipa : name === guessed }),
          name,
          element("span.muted", {}, `/${ipa}/`),
        ),
        button("Hear", () => hear({ ipa }), { "aria-label": `Hear it as ${name}` }),
      ),
    ),
  );
}

async function save(fix, scope) {
  const own = chosenWord();
  const label = `the pronunciation of “${own.word}”`;
  if (scope === "here") return changeLine(line, { text: withFix(line.text, own, fix) }, label, { hear: true });
  const lexicon = scope === "lexicon" ? lexiconBox.value.trim() : null;
  if (lexicon === "") throw new Error("Name the lexicon. If it does not exist, it will be made.");
  const { previous, line_count: lines } = await call("PUT", "/pronunciation", { word: own.word, ...fix, lexicon });
  done({ label, request: ["PUT", "/pronunciation", { word: own.word, respelling: previous?.respelling, ipa: previous?.ipa, lexicon }] });
  toast(`That changes ${counted(lines, "line")} of this book.`);
  // A fix in the line itself would win over the new entry.
  if (own.ipa || own.respelling) await changeLine(line, { text: withFix(line.text, own, {}) }, label);
  else await reloadLine(line.id);
  tryOut(line.id, {}, sentenceAt(own.start));
}

async function apply(fix, scope) {
  try {
    await save(fix, scope);
    dialog.close();
  } catch (error) {
    Object.assign(byId("word-error"), { hidden: false, textContent: error.message });
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const fix = chosenFix();
  if (fix.ipa || fix.respelling) apply(fix, form.elements.scope.value);
  else Object.assign(byId("word-error"), { hidden: false, textContent: "Type how the word is to be said." });
});

form.addEventListener("input", ({ target }) => {
  if (target.name === "reading") respellingBox.value = "";
  if (target === lexiconBox) form.elements.scope.value = "lexicon";
});

// A tap on a button may clear the selection, so the word is noted as soon as it is selected.
function noteSelection() {
  const selection = getSelection();
  const range = selection.rangeCount ? selection.getRangeAt(0) : null;
  const within = range?.startContainer.parentElement?.closest(".line");
  if (!within) return;
  const [first] = wordsOf(range.toString());
  const before = new Range();
  before.setStartBefore(within.querySelector(".sentence"));
  before.setEnd(range.startContainer, range.startOffset);
  const occurrence = wordsOf(before.toString()).filter(({ word }) => word === first?.word).length;
  selected = first ? { id: within.id, word: first.word, occurrence } : null;
}

function openSelection({ target }) {
  noteSelection();
  return target.closest(".sentence") && selected && openPronunciation(selected);
}

document.addEventListener("selectionchange", noteSelection);
byId("page").addEventListener("dblclick", reporting(openSelection));
wordControl.addEventListener("change", reporting(describeWord));
onClick("hear-respelling", () => hear(chosenFix()));
onClick("pronounce", () => openPronunciation());
