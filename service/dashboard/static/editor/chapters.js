// Lists the chapters with their states, and signs off the open one.

import { byId, element } from "../dom.js";
import { counted } from "../wording.js";
import { button, onSubmit, redraw, reporting, showDialog, shownDate } from "./drawing.js";
import { done } from "./edits.js";
import { closeDrawer } from "./panels.js";
import { openChapter } from "./script.js";
import { call, chapterTitle, currentChapter, emit, on, preferences, state } from "./state.js";

const STATES = {
  unknown: ["", ""],
  silent: ["Nothing to say", ""],
  unrendered: ["Not rendered", ""],
  rendering: ["Rendering", "running"],
  failed: ["Failed", "failed"],
  changed: ["Changed", "waiting"],
  ready: ["Ready to sign off", "running"],
  signed_off: ["Signed off", "succeeded"],
};

const dialog = byId("sign-off-dialog");
const nameBox = byId("sign-off-form").elements.by;

// The dialog signs the audio that was there when it opened.
let signing;

function stateOf({ state: name = "unknown", sign_off: signOff, changed_lines: changed, is_included: isIncluded }) {
  const [label, tone] = STATES[name];
  if (isIncluded === false && name !== "signed_off") return { label: "Left out in Settings", tone: "" };
  const isReopened = signOff && !["signed_off", "unknown", "unrendered"].includes(name);
  const own = name === "changed" && changed ? `${counted(changed, "line")} changed` : label;
  return { label: isReopened ? `Reopened · ${own.toLowerCase()}` : own, tone };
}

function chapterItem(chapter) {
  const { label, tone } = stateOf(chapter);
  const open = () => openChapter(chapter.id, 0, { focus: true }).then(closeDrawer);
  return element(
    "li",
    {},
    element(
      "button.entry.chapter",
      { type: "button", "data-key": chapter.id, "aria-current": chapter.id === state.chapterId && "true", onclick: reporting(open) },
      element("span.number", {}, chapter.number ?? "–"),
      element("span.chapter-title", { dir: "auto" }, chapterTitle(chapter)),
      element(`span.chapter-state${tone && `.${tone}`}`, {}, label || counted(chapter.line_count, "line"), chapter.check_count > 0 && element("span.muted", {}, ` · ${chapter.check_count} to check`)),
    ),
  );
}

function draw() {
  redraw(byId("chapter-items"), [state.chapters, state.chapterId], () => state.chapters.map(chapterItem));
  const spoken = state.chapters.filter(({ number }) => number !== null).length;
  const signed = state.chapters.filter((chapter) => chapter.state === "signed_off").length;
  byId("signed-count").textContent = spoken ? `${signed} of ${counted(spoken, "chapter")} signed off` : "";
  const chapter = currentChapter();
  if (chapter) redraw(byId("chapter-bar"), chapter, () => chapterBar(chapter));
}

function chapterBar(chapter) {
  const { label, tone } = stateOf(chapter);
  const { sign_off: signOff } = chapter;
  const isSigned = chapter.state === "signed_off";
  return [
    element("h2", { dir: "auto" }, chapterTitle(chapter)),
    label && element(`span.badge${tone && `.${tone}`}`, {}, label),
    !chapter.is_included && isSigned && element("span.badge", {}, "Left out in Settings"),
    element("span.muted.signature", {}, signOff && `${isSigned ? "By" : "It was signed off by"} ${signOff.by}, ${shownDate(signOff.at)}`),
    isSigned
      ? button("Reopen", () => reopen(chapter), { "data-key": "sign-off" })
      : button("Sign off…", () => askToSignOff(chapter), {
          "data-key": "sign-off",
          disabled: chapter.state !== "ready",
          title: chapter.state !== "ready" && "A chapter can be signed off once it is rendered as it stands.",
        }),
  ];
}

function askToSignOff(chapter) {
  signing = chapter;
  byId("sign-off-title").textContent = `Sign off “${chapterTitle(chapter)}”`;
  byId("sign-off-open").hidden = !chapter.check_count;
  byId("sign-off-open").textContent = `This chapter still has ${counted(chapter.check_count, "item")} to check.`;
  nameBox.value = preferences.get("name") ?? "";
  showDialog(dialog);
}

async function reopen(chapter) {
  if (!confirm(`Withdraw ${chapter.sign_off.by}'s sign-off of “${chapterTitle(chapter)}”?`)) return;
  await call("DELETE", `/chapters/${chapter.id}/sign-off`);
  emit("edited");
}

onSubmit("sign-off-form", async () => {
  const path = `/chapters/${signing.id}/sign-off`;
  preferences.set("name", nameBox.value.trim());
  dialog.close();
  byId(state.cursor.id)?.focus({ preventScroll: true });
  await call("PUT", path, { by: nameBox.value, audio: signing.audio });
  done({ label: "the sign-off", request: ["DELETE", path] });
});

on("chapters opened", draw);
on("opened", () => byId("chapter-items").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }));
