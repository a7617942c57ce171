// Runs the dialog of the book's settings: what a render makes, and a new version of the manuscript.

import { toast } from "../actions.js";
import { request } from "../api.js";
import { byId } from "../dom.js";
import { counted, errorText } from "../wording.js";
import { onClick, showDialog } from "./drawing.js";
import { call, emit, projectUrl, state } from "./state.js";

const dialog = byId("settings-dialog");
const form = byId("settings-form");
const controls = [...form.querySelectorAll(".option [name]")];

let opened;

function valueOf(control) {
  if (control.type === "checkbox") return control.checked || null;
  return control.value === "" ? null : control.value;
}

function open() {
  const { options, details } = state.project;
  form.reset();
  for (const control of controls) {
    if (control.type === "checkbox") control.checked = Boolean(options[control.name]);
    else control.value = options[control.name] ?? "";
    if (details[control.name]) control.placeholder = details[control.name];
  }
  opened = new Map(controls.map((control) => [control, valueOf(control)]));
  byId("settings-error").hidden = true;
  showDialog(dialog);
}

async function save() {
  const changed = controls.filter((control) => valueOf(control) !== opened.get(control));
  if (changed.length) await call("PATCH", "", Object.fromEntries(changed.map((each) => [each.name, valueOf(each)])));
  const [file] = byId("new-manuscript").files;
  if (!file) return;
  const fields = new FormData();
  fields.append("file", file);
  const version = await (await request("POST", `${projectUrl}/manuscript`, fields)).json();
  const conflicts = version.conflict_count ? ` The list to check has ${counted(version.conflict_count, "overruled edit")}.` : "";
  toast(`The new manuscript changes ${counted(version.changed_lines, "line")}.${conflicts}`, conflicts && "warn");
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  form.setAttribute("aria-busy", "true");
  try {
    await save();
    dialog.close();
  } catch (error) {
    Object.assign(byId("settings-error"), { hidden: false, textContent: errorText(error.message, error.rows) });
  } finally {
    form.removeAttribute("aria-busy");
    emit("edited");
  }
});

onClick("open-settings", open);
