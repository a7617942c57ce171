"""Proof-listening, against faster-whisper on the same weights. Each has one thread.

Ours also places every word and judges every take. The peer only transcribes.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import jiwer
import numpy as np
import soxr
import torch

from benchmarks.proofing import normalise
from benchmarks.speed.trial import Comparison, MissingError, Trial
from benchmarks.takes import Speaker, Take
from configs.loading import load_settings
from models.asr.checkpoint import CPU_MODEL, Checkpoint
from models.asr.listening import RATE
from models.asr.transcriber import Transcriber
from models.hub import quietly
from models.installation import are_installed
from models.proofing.judging import judge

CHARACTERS = 4_000
PAUSE_SECONDS = 0.3

Listener = Callable[[Sequence[Take]], list[str]]


def peers(folder: Path) -> dict[str, Listener]:
    if not are_installed(["faster_whisper"]):
        raise MissingError("Run `pip install faster-whisper`.")
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    converter = TransformersConverter(CPU_MODEL, copy_files=["tokenizer.json"])
    converted = converter.convert(str(folder / "peer"), quantization="int8")
    model = WhisperModel(converted, "cpu", compute_type="int8", cpu_threads=1)

    def as_it_comes(takes: Sequence[Take]) -> list[str]:
        return [each.text for each in model.transcribe(joined(takes), language="en")[0]]

    def at_its_fastest(takes: Sequence[Take]) -> list[str]:
        pipeline = BatchedInferencePipeline(model)
        found, _ = pipeline.transcribe(joined(takes), language="en", batch_size=8, beam_size=1)
        return [each.text for each in found]

    return {
        "faster-whisper, int8": as_it_comes,
        "faster-whisper, int8, batched and greedy": at_its_fastest,
    }


def joined(takes: Sequence[Take]) -> np.ndarray:
    """One recording, so that the peer pays for no padding."""
    clips = (soxr.resample(take.audio.samples, take.audio.sample_rate, RATE) for take in takes)
    return np.concatenate([np.pad(clip, (0, round(PAUSE_SECONDS * RATE))) for clip in clips])


def ours() -> Listener:
    transcriber = Transcriber(Checkpoint(CPU_MODEL), "cpu", quietly)

    def proof(takes: Sequence[Take]) -> list[str]:
        hearings = transcriber.listen([(take.audio, take.text) for take in takes], "en")
        pairs = zip(takes, hearings, strict=True)
        return [judge(take.text, "en", [], hearing).heard or "" for take, hearing in pairs]

    return proof


def seconds_and_errors(listener: Listener, takes: Sequence[Take]) -> tuple[float, float]:
    listener(takes[:1])  # Loading is left out, for both.
    started = time.perf_counter()
    heard = listener(takes)
    seconds = time.perf_counter() - started
    meant = " ".join(normalise(take.text) for take in takes)
    return seconds, jiwer.wer(meant, " ".join(map(normalise, heard)))


def measure(trial: Trial) -> Iterator[Comparison]:
    torch.set_num_threads(1)
    others = peers(trial.folder)
    speaker = Speaker(load_settings().engines["piper"].options["default_voice"], trial.folder)
    takes = [speaker.say(text) for text in speaker.sentences(trial.lines)]
    minutes = sum(take.seconds for take in takes) / 60
    theirs = {name: seconds_and_errors(listener, takes) for name, listener in others.items()}
    our_seconds, our_errors = seconds_and_errors(ours(), takes)
    for name, (seconds, errors) in theirs.items():
        note = f"{minutes:.1f} min of speech; word errors {errors:.1%}, and ours {our_errors:.1%}"
        yield Comparison("Proof-listening", name, seconds, our_seconds, note)
