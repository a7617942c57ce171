// Lists the characters, auditions voices on their own words, and renames and merges them.

import { toast } from "../actions.js";
import { byId, element, fill } from "../dom.js";
import { counted } from "../wording.js";
import { button, colourOf, isNarration, onClick, onSubmit, redraw, reporting, showDialog } from "./drawing.js";
import { done } from "./edits.js";
import { plainText } from "./markup.js";
import { stop, tryOut } from "./player.js";
import { call, on, state } from "./state.js";

const dialog = byId("character-dialog");
const { name: nameBox, voice: voiceBox } = byId("character-form").elements;
const voiceList = byId("character-voices");
const nameOf = ({ speaker }) => speaker ?? "Narration";

let character;
let voices = [];

function draw() {
  const names = state.cast.map(({ speaker }) => speaker).filter(Boolean);
  redraw(byId("speaker-names"), names, () => names.map((value) => element("option", { value })));
  redraw(byId("cast-list"), state.cast, () =>
    state.cast.map((each) =>
      element(
        `li.item.character${isNarration(each.speaker) ? "" : `.${colourOf(each.speaker)}`}`,
        {},
        element(
          "button.entry.grow-name",
          { type: "button", "data-key": nameOf(each), "aria-haspopup": "dialog", onclick: reporting(() => openCharacter(each)) },
          element("span.item", {}, element("strong", { dir: "auto" }, nameOf(each)), element("span.muted", {}, counted(each.line_count, "line"))),
          element("span.muted", {}, each.voice ?? "No voice"),
        ),
        button("Hear", () => tryOut(each.sample_line, {}), { "aria-label": `Hear ${nameOf(each)}` }),
      ),
    ),
  );
}

async function openCharacter(chosen) {
  character = chosen;
  byId("character-title").textContent = nameOf(chosen);
  byId("character-sample").textContent = plainText(chosen.sample_text);
  nameBox.value = chosen.speaker ?? "";
  nameBox.closest("label").hidden = isNarration(chosen.speaker);
  voiceBox.value = "";
  voiceBox.placeholder = chosen.voice ?? "";
  byId("character-own-voices").hidden = !chosen.own_voice_line_count;
  byId("character-own-voices").textContent = `In ${counted(chosen.own_voice_line_count, "line")}, the line's own voice wins over this one.`;
  describeChange();
  drawVoices();
  showDialog(dialog);
  const { uploaded_voices: own, stock_voices: stock } = await call("GET", "/v1/audio/voices");
  voices = [...own.filter(({ status }) => status !== "failed").map(({ name }) => ({ name, model: "Your voice" })), ...stock];
  drawVoices();
}

// It lists the voices that match what is typed, or else those in the character's language.
function drawVoices() {
  const familyOf = (voice) => voice?.language?.split(/[-_]/)[0];
  const own = voices.find(({ name }) => name === character.voice);
  const typed = voiceBox.value.trim().toLowerCase();
  const isSearch = typed && !voices.some(({ name }) => name.toLowerCase() === typed);
  const isShown = (voice) =>
    isSearch ? voice.name.toLowerCase().includes(typed) : !familyOf(own) || !voice.language || familyOf(voice) === familyOf(own);
  // Those of the same engine come first, since they sound most alike and need no other model.
  const shown = voices.filter(isShown).toSorted((one, other) => (other.model === own?.model) - (one.model === own?.model));
  fill(voiceList, shown.map(voiceOption));
  voiceList.value = voiceBox.value.trim() || character.voice;
}

function voiceOption({ name, model }) {
  const speakers = state.cast.filter(({ voice }) => voice === name).map(nameOf);
  const users = speakers.length > 2 ? counted(speakers.length, "speaker") : speakers.join(" and ");
  return element("option", { value: name }, `${name} · ${users ? `used by ${users}` : model}`);
}

function audition() {
  const voice = voiceBox.value.trim();
  return tryOut(character.sample_line, voice ? { voice } : {});
}

function mergesInto() {
  const typed = nameBox.value.trim().toLowerCase();
  return state.cast.find(({ speaker }) => speaker !== character.speaker && speaker?.toLowerCase() === typed);
}

function describeChange() {
  const other = mergesInto();
  byId("character-save").textContent = other ? "Merge" : "Save";
  fill(
    byId("character-effect"),
    other
      ? `${counted(character.line_count, "line")} will go to ${other.speaker}.`
      : "To merge this character into another, choose that one's name.",
  );
}

onSubmit("character-form", async () => {
  const { speaker } = character;
  const name = nameBox.value.trim();
  const voice = voiceBox.value.trim();
  const change = { ...(name && name !== speaker && { name }), ...(voice && { voice }) };
  if (Object.keys(change).length) {
    const { undo, line_count: lines } = await call("PATCH", "/speakers", { speaker, ...change });
    done({ label: `the change to ${nameOf(character)}`, request: ["PATCH", "/speakers", undo] });
    toast(change.name ? `${counted(lines, "line")} went to ${name}.` : `${nameOf(character)} now has the voice ${voice}.`);
  }
  dialog.close();
});

nameBox.addEventListener("input", describeChange);
dialog.addEventListener("close", stop);
voiceBox.addEventListener("input", drawVoices);
voiceList.addEventListener("change", () => (voiceBox.value = voiceList.value));
onClick("audition-voice", audition);
on("cast", draw);
