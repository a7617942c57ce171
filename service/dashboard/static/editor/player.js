// Plays the book a sentence at a time, so that an edit is heard without waiting for its chapter.

import { toastError } from "../actions.js";
import { byId } from "../dom.js";
import { announce, onClick } from "./drawing.js";
import { moveTo, stepSentence, turnPage } from "./script.js";
import { lineById, on, preferences, send, state } from "./state.js";

const SENTENCES_AHEAD = 3;
const KEPT_SENTENCES = 60;

const audio = byId("audio");
const speedControl = byId("playback-speed");
const takes = new Map();

let playback = null;
let pausedAt = null;

// Returns one sentence of a line, which `changes` may alter, and how many sentences the line has.
async function audition(id, sentence, changes = {}) {
  const response = await send("POST", `/lines/${id}/audition`, { ...changes, sentence: sentence + 1 });
  const header = (name) => Number(response.headers.get(name));
  return { blob: await response.blob(), count: header("X-Sentence-Count"), pause: header("X-Pause-Seconds") };
}

async function fetchTake(line, index) {
  const { rendered } = line.sentences[index];
  if (rendered && !["pending", "failed"].includes(rendered.status)) {
    try {
      return await (await send("GET", `/v1/jobs/${line.job}/takes/${rendered.position}`)).blob();
    } catch (error) {
      if (error.status !== 404) throw error; // A take that has left the cache is made again.
    }
  }
  return (await audition(line.id, index)).blob;
}

function takeOf({ id, sentence }) {
  const line = lineById(id);
  const key = line.sentences[sentence].take;
  if (!takes.has(key)) {
    takes.set(key, fetchTake(line, sentence));
    takes.get(key).catch(() => takes.delete(key));
    if (takes.size > KEPT_SENTENCES) takes.delete(takes.keys().next().value);
  }
  return takes.get(key);
}

// Lists the sentences of the open page that can be heard, from a place on.
function sentencesFrom({ id, sentence }) {
  const lines = state.lines.slice(Math.max(0, state.lines.indexOf(lineById(id))));
  const all = lines.flatMap((line) => line.sentences.map(({ pause }, index) => ({ id: line.id, sentence: index, pause })));
  return all.filter((each) => each.id !== id || each.sentence >= sentence);
}

function until(signal, start) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener("abort", reject);
    start(() => {
      signal.removeEventListener("abort", reject);
      resolve();
    }, reject);
  });
}

async function sound(blob, pause, signal, startSeconds = 0) {
  signal.throwIfAborted();
  URL.revokeObjectURL(audio.src);
  audio.src = URL.createObjectURL(blob);
  audio.currentTime = startSeconds;
  showState("playing");
  await until(signal, (resolve, reject) => {
    audio.onended = resolve;
    audio.play().catch(reject);
  });
  await until(signal, (resolve) => setTimeout(resolve, (1000 * pause) / audio.playbackRate));
  showState("waiting");
}

// Only one thing plays at a time. It returns once that has ended or been stopped.
async function start(what, play) {
  stop();
  const own = (playback = Object.assign(new AbortController(), { what }));
  showState("waiting");
  try {
    await play(own.signal);
  } catch (error) {
    if (!own.signal.aborted) toastError(error);
  }
  if (playback === own) stop();
}

export function stop() {
  playback?.abort();
  playback = pausedAt = null;
  audio.pause();
  showState("stopped");
}

function showState(name) {
  byId("editor").dataset.playback = name;
  byId("play").setAttribute("aria-label", name === "stopped" ? "Play" : "Pause");
}

// With `onlyLine`, it stops at the end of the cursor's line.
export function play({ onlyLine = false } = {}) {
  const first = state.cursor;
  let startSeconds = pausedAt?.cursor === first ? pausedAt.seconds : 0;
  return start(onlyLine ? "line" : "book", async (signal) => {
    for (let from = first; ; ) {
      const ahead = sentencesFrom(from).filter(({ id }) => !onlyLine || id === first.id);
      const [next] = ahead;
      if (!next) {
        if (onlyLine || !(await turnPage(1, { isPlayback: true }))) return;
        signal.throwIfAborted();
        from = state.cursor;
        continue;
      }
      moveTo(next.id, next.sentence, { isPlayback: true });
      const blob = await takeOf(next);
      signal.throwIfAborted();
      for (const each of ahead.slice(1, 1 + SENTENCES_AHEAD)) if (lineById(each.id)?.sentences[each.sentence]) takeOf(each);
      await sound(blob, onlyLine && ahead.length === 1 ? 0 : next.pause, signal, startSeconds);
      [from, startSeconds] = [{ id: next.id, sentence: next.sentence + 1 }, 0];
    }
  });
}

// Plays a line as it would be with these changes, or only one of its sentences. Nothing is saved.
export function tryOut(id, changes, onlySentence) {
  return start("trial", async (signal) => {
    let coming = audition(id, onlySentence ?? 0, changes);
    for (let index = 1; coming; index++) {
      const { blob, count, pause } = await coming;
      signal.throwIfAborted();
      coming = onlySentence === undefined && index < count && audition(id, index, changes);
      if (coming) coming.catch(() => {}); // The loop reports it, unless it has been stopped.
      await sound(blob, coming ? pause : 0, signal);
    }
  });
}

export function togglePlaying() {
  if (!playback) return play();
  const isMidSentence = playback.what !== "trial" && !audio.paused;
  stop();
  if (isMidSentence) pausedAt = { cursor: state.cursor, seconds: audio.currentTime };
}

export function stepSpeed(step) {
  speedControl.selectedIndex = Math.min(speedControl.length - 1, Math.max(0, speedControl.selectedIndex + step));
  applySpeed();
  announce(`Playback speed ${speedControl.value}`);
}

function applySpeed() {
  audio.defaultPlaybackRate = audio.playbackRate = Number(speedControl.value);
  preferences.set("speed", speedControl.value);
}

on("cursor", ({ isPlayback }) => {
  if (isPlayback || !playback) return;
  if (playback.what === "book") play();
  else stop();
});

// The cursor would move to another line under someone who has begun to edit this one.
byId("inspector").addEventListener("focusin", () => playback?.what === "book" && togglePlaying());

onClick("play", togglePlaying);
onClick("previous-sentence", () => stepSentence(-1));
onClick("next-sentence", () => stepSentence(1));
speedControl.addEventListener("change", applySpeed);
speedControl.value = preferences.get("speed") ?? "1";
applySpeed();
