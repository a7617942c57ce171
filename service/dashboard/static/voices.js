// Adds, auditions and finds voices.

import { onSubmit, toast, toastError } from "./actions.js";
import { request } from "./api.js";
import { fill } from "./dom.js";
import { messageParts } from "./wording.js";

const player = document.getElementById("player");
const status = document.getElementById("auditioning");

let latestRequest = 0;

onSubmit("#add-voice", async (fields, form) => {
  const name = fields.get("name").trim();
  const add = (replace) => {
    fields.set("replace", replace);
    return request("POST", "/v1/audio/voices", fields);
  };
  try {
    await add(false);
  } catch (error) {
    if (error.code !== "voice_exists") throw error;
    const question = `You have a voice named “${name}” already. Replace it?`;
    if (!confirm(`${question}\n\nOnce the new one is ready, the old one cannot be had back.`)) return;
    await add(true);
  }
  form.reset();
  toast("The clip is uploaded. The list will show whether the voice can be prepared.");
});

// An audition is a job of its own, which is deleted afterwards. Its take stays cached.
async function audition(voice) {
  const thisRequest = ++latestRequest;
  const fields = new FormData();
  fields.append("input", document.getElementById("sample").value);
  fields.append("voice", voice);
  status.textContent = `Preparing ${voice}…`;
  let job = await (await request("POST", "/v1/jobs", fields)).json();
  const url = `/v1/jobs/${job.id}`;
  const deleteJob = () => request("DELETE", url);
  addEventListener("pagehide", deleteJob);
  try {
    while (job.ended_at === null && thisRequest === latestRequest) {
      const activity = job.waiting_for ? `Waiting for ${job.waiting_for}` : job.activity?.description;
      fill(status, messageParts(`${activity ?? `Preparing ${voice}`}…`));
      job = await (await request("GET", `${url}?wait=1`)).json();
    }
    if (thisRequest !== latestRequest) return;
    if (job.status !== "succeeded") throw new Error(job.error?.message ?? "It was cancelled.");
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(await (await request("GET", `${url}/audio`)).blob());
    status.textContent = voice;
    player.play().catch(() => {}); // After a long wait, a browser may want a fresh click.
  } finally {
    removeEventListener("pagehide", deleteJob);
    await deleteJob();
  }
}

document.addEventListener("click", ({ target }) => {
  const voice = target.dataset.audition;
  if (voice === undefined) return;
  audition(voice).catch((error) => {
    status.textContent = `${voice} could not be heard.`;
    toastError(error);
  });
});

document.getElementById("find-voice").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const item of document.querySelectorAll("#stock [data-words]")) {
    item.hidden = !words.every((word) => item.dataset.words.includes(word));
  }
});
