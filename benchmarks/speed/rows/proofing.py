"""Proof-listening, against faster-whisper on the same weights. Each has every core.

Ours also places every word and judges every take. The peer only transcribes.
"""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import Barrier

import jiwer
import numpy as np
import soxr
import torch

from benchmarks.proofing import normalise
from benchmarks.speed.trial import Comparison, MissingError, Trial
from benchmarks.takes import Speaker, Take
from configs.loading import load_settings
from models.asr.batch_transcription import RATE
from models.asr.checkpoint import CPU_MODEL, Checkpoint
from models.asr.transcriber import Transcriber
from models.extras import are_installed
from models.hub import quietly
from models.proofing.verdicts import check_take

CHARACTERS = 8_000
PAUSE_SECONDS = 0.3
LOADING_SECONDS = 600

Listener = Callable[[Sequence[Take]], list[str]]


def peer(model: str, threads: int) -> Listener:
    """At its fastest: batched, greedy, and given one recording, so that it pays for no padding."""
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    pipeline = BatchedInferencePipeline(
        WhisperModel(model, "cpu", compute_type="int8", cpu_threads=threads)
    )

    def transcribe(takes: Sequence[Take]) -> list[str]:
        clips = (soxr.resample(take.audio.samples, take.audio.sample_rate, RATE) for take in takes)
        whole = np.concatenate([np.pad(clip, (0, round(PAUSE_SECONDS * RATE))) for clip in clips])
        found, _ = pipeline.transcribe(whole, language="en", batch_size=16, beam_size=1)
        return [each.text for each in found]

    return transcribe


def ours() -> Listener:
    torch.set_num_threads(1)
    transcriber = Transcriber(Checkpoint(CPU_MODEL), "cpu", quietly)

    def proof(takes: Sequence[Take]) -> list[str]:
        hearings = transcriber.transcribe_and_align(
            [(take.audio, take.text) for take in takes], "en"
        )
        pairs = zip(takes, hearings, strict=True)
        return [check_take(take.text, "en", [], hearing).heard or "" for take, hearing in pairs]

    return proof


def listen(load: Callable[[], Listener], ready: Barrier, takes: list[Take]) -> tuple[float, str]:
    listener = load()
    listener(takes[:1])  # Loading is left out, for both.
    ready.wait(LOADING_SECONDS)
    started = time.perf_counter()
    heard = listener(takes)
    return time.perf_counter() - started, " ".join(map(normalise, heard))


def seconds_and_errors(
    load: Callable[[], Listener], processes: int, takes: list[Take]
) -> tuple[float, float]:
    """The mean of the processes' times, as a longer book would even out their shares."""
    shares = [takes[number::processes] for number in range(processes)]
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(processes) as pool:
        work = partial(listen, load, manager.Barrier(processes))
        seconds, heard = zip(*pool.map(work, shares, chunksize=1), strict=True)
    meant = [" ".join(normalise(take.text) for take in share) for share in shares]
    return sum(seconds) / processes, jiwer.wer(meant, list(heard))


def measure(trial: Trial) -> Iterator[Comparison]:
    if not are_installed(["faster_whisper"]):
        raise MissingError("Run `pip install faster-whisper`.")
    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter(CPU_MODEL, copy_files=["tokenizer.json"])
    model = converter.convert(str(trial.folder / "peer"), quantization="int8")
    speaker = Speaker(load_settings().engines["piper"].options["default_voice"], trial.folder)
    takes = [speaker.say(text) for text in speaker.sentences(trial.lines)]
    minutes, cores = sum(take.seconds for take in takes) / 60, os.cpu_count() or 1
    our_seconds, our_errors = seconds_and_errors(ours, cores, takes)
    for name, processes in (("one process", 1), ("a process for each core", cores)):
        load = partial(peer, model, cores // processes)
        seconds, errors = seconds_and_errors(load, processes, takes)
        note = f"{minutes:.1f} min of speech; word errors {errors:.1%}, and ours {our_errors:.1%}"
        yield Comparison("Proof-listening", f"faster-whisper, {name}", seconds, our_seconds, note)
