// Lists the takes of the cursor's sentence, so that they can be compared and one can be chosen.

import { byId, element } from "../dom.js";
import { button, onClick, redraw } from "./drawing.js";
import { changeLine } from "./edits.js";
import { plainText } from "./markup.js";
import { tryOut } from "./player.js";
import { currentLine, on, projectId, state, storeIn } from "./state.js";

// Under a sentence's id is the number of the last take that was asked for.
const asked = storeIn(localStorage, `rhapsode/${projectId}/takes/`);

const currentSentence = () => currentLine()?.sentences[state.cursor.sentence];
const takeInUse = () => currentLine().takes?.[currentSentence().id] ?? 1;
const takeCount = () => Math.max(asked.get(currentSentence().id) ?? 1, takeInUse());

// Returns the line's `takes` with this one chosen, and without those of sentences that it has lost.
function withTake(take) {
  const { sentences, takes } = currentLine();
  const all = { ...takes, [currentSentence().id]: take };
  const chosen = sentences.filter(({ id }) => all[id] > 1).map(({ id }) => [id, all[id]]);
  return chosen.length ? Object.fromEntries(chosen) : null;
}

const hear = (take) => tryOut(state.cursor.id, { takes: withTake(take) }, state.cursor.sentence);

export function anotherTake() {
  if (!currentSentence()) throw new Error("This line is not spoken as it stands, so it has no takes.");
  asked.set(currentSentence().id, takeCount() + 1);
  draw();
  byId("takes").scrollIntoView({ block: "nearest" });
  return hear(takeCount());
}

function choose(take) {
  asked.set(currentSentence().id, takeCount());
  return changeLine(currentLine(), { takes: withTake(take) }, `choosing take ${take}`);
}

function takeItem(take) {
  return element(
    "li.item",
    {},
    element("span.grow-name", {}, `Take ${take}`),
    button("Hear", () => hear(take), { "aria-label": `Hear take ${take}` }),
    take === takeInUse()
      ? element("span.badge.ready", { tabindex: -1, "data-key": `Use take ${take}` }, "In use")
      : button("Use", () => choose(take), { "aria-label": `Use take ${take}` }),
  );
}

function draw() {
  const sentence = currentSentence();
  const count = sentence ? takeCount() : 0;
  byId("another-take").disabled = !sentence;
  byId("take-sentence").hidden = !sentence || currentLine().sentences.length < 2;
  byId("take-sentence").textContent = plainText(sentence?.text ?? "");
  const numbers = count > 1 ? Array.from({ length: count }, (_, index) => index + 1) : [];
  redraw(byId("takes"), [numbers, sentence && takeInUse()], () => numbers.map(takeItem));
}

onClick("another-take", anotherTake);
on("lines cursor", draw);
