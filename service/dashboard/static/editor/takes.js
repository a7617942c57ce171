// Lists the takes of the cursor's line. Each is the line with another seed, and can be chosen.

import { byId, element } from "../dom.js";
import { button, onClick, redraw } from "./drawing.js";
import { changeLine } from "./edits.js";
import { tryOut } from "./player.js";
import { currentLine, on, projectId, state, storeIn } from "./state.js";

const asked = storeIn(localStorage, `rhapsode/${projectId}/takes/`);

// The first take has no seed of its own.
function seedsOf(line) {
  return [...new Set([null, ...(asked.get(line.id) ?? []), line.seed])];
}

export function anotherTake() {
  const line = currentLine();
  const seeds = seedsOf(line);
  let seed = 1;
  while (seeds.includes(seed) || seed === state.project.options.seed) seed++;
  asked.set(line.id, [...seeds, seed]);
  draw();
  return tryOut(line.id, { seed });
}

function choose(seed, name) {
  const line = currentLine();
  asked.set(line.id, seedsOf(line));
  return changeLine(line, { seed }, `choosing ${name}`);
}

function draw() {
  const line = currentLine();
  if (!line) return;
  const seeds = seedsOf(line);
  redraw(byId("takes"), [line.id, line.seed, seeds], () =>
    seeds.length > 1 &&
    seeds.map((seed, index) => {
      const name = `take ${index + 1}`;
      return element(
        "li.item",
        {},
        element("span.grow-name", {}, `Take ${index + 1}`),
        button("Hear", () => tryOut(line.id, { seed }), { "aria-label": `Hear ${name}` }),
        seed === line.seed
          ? element("span.badge.ready", {}, "In use")
          : button("Use", () => choose(seed, name), { "aria-label": `Use ${name}` }),
      );
    }),
  );
}

onClick("another-take", anotherTake);
on("lines cursor", draw);
