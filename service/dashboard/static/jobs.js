// Selects jobs, and cancels, retries, reprioritises or deletes them.

import { onSubmit, toast } from "./actions.js";
import { request } from "./api.js";
import { leaveFor } from "./live.js";

const bulk = document.getElementById("bulk");

const jobBoxes = () => [...document.querySelectorAll("input[name=job]")];
const post = async (fields) => (await request("POST", "/admin/jobs", fields)).json();

// The service words the question and names the jobs in it. Only those are then acted on.
async function confirmAndPinJobs(fields) {
  fields.set("dry_run", "true");
  const { question, jobs } = await post(fields);
  fields.delete("dry_run");
  fields.delete("everything");
  fields.set("job", jobs.join(" "));
  return confirm(question);
}

onSubmit("#bulk, #controls", async (fields, form, button) => {
  const needsConfirming = "confirm" in button.dataset || fields.has("everything");
  if (needsConfirming && !(await confirmAndPinJobs(fields))) return;
  const { message, is_partial: isPartial } = await post(fields);
  form.reset();
  if (form === bulk) showSelection();
  toast(message, isPartial ? "warn" : "");
  if (button.dataset.then) leaveFor(button.dataset.then);
});

function showSelection() {
  const { everything } = bulk.elements;
  const boxes = jobBoxes();
  if (everything?.checked) for (const box of boxes) box.checked = true;
  const count = boxes.filter((box) => box.checked).length;
  const wholePage = document.querySelector("[data-select-page]");
  if (wholePage) {
    wholePage.checked = count === boxes.length;
    wholePage.indeterminate = count > 0 && !wholePage.checked;
  }
  if (!count) bulk.reset();
  bulk.hidden = !count;
  bulk.querySelector("output").value = everything?.checked ? everything.dataset.count : count;
}

if (bulk) {
  document.addEventListener("change", ({ target }) => {
    const { everything } = bulk.elements;
    if (target.matches("[data-select-page]")) {
      for (const box of jobBoxes()) box.checked = target.checked;
    }
    if (everything && target.type === "checkbox" && !target.checked) everything.checked = false;
    showSelection();
  });
  document.addEventListener("refreshed", showSelection);
}
