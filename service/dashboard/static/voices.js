// Auditions a voice with a job of its own, which is deleted afterwards. Its take stays cached.

import { call, toast } from "./actions.js";

const player = document.getElementById("player");
const status = document.getElementById("auditioning");

let latest = 0;

async function audition(voice) {
  const turn = ++latest;
  const fields = new FormData();
  fields.append("input", document.getElementById("sample").value);
  fields.append("voice", voice);
  status.textContent = `Preparing ${voice}…`;
  let job = await (await call("POST", "/v1/jobs", fields)).json();
  const url = `/v1/jobs/${job.id}`;
  try {
    while (job.ended_at === null && turn === latest) {
      const doing = job.waiting_for ? `Waiting for ${job.waiting_for}` : job.activity?.description;
      status.textContent = `${doing ?? `Preparing ${voice}`}…`;
      job = await (await call("GET", `${url}?wait=1`)).json();
    }
    if (turn !== latest) return;
    if (job.status !== "succeeded") throw new Error(job.error?.message ?? "It was cancelled.");
    URL.revokeObjectURL(player.src);
    player.src = URL.createObjectURL(await (await call("GET", `${url}/audio`)).blob());
    status.textContent = voice;
    player.play().catch(() => {}); // After a long wait, a browser may want a fresh click.
  } finally {
    await call("DELETE", url);
  }
}

document.addEventListener("click", ({ target }) => {
  const voice = target.dataset.audition;
  if (voice === undefined) return;
  audition(voice).catch((error) => {
    status.textContent = `${voice} could not be heard.`;
    toast(error.message, true);
  });
});

document.getElementById("find-voice").addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  for (const item of document.querySelectorAll("#stock [data-words]")) {
    item.hidden = !words.every((word) => item.dataset.words.includes(word));
  }
});
