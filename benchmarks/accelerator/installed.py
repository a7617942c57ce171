"""Measures the whole engine, from text, and Whisper on its takes. These need Rhapsode installed."""

from collections.abc import Iterator, Sequence

from benchmarks.accelerator.inputs import Sentence
from benchmarks.accelerator.kokoro import batches_of, speed_of
from configs.loading import load_settings
from models.asr.checkpoint import PROOFING_MODEL, Checkpoint
from models.asr.transcriber import Transcriber
from models.audio.samples import Audio
from models.catalog import Catalog
from models.devices import type_of
from models.engines.protocol import make_engine
from models.errors import ModelUnavailableError
from models.hub import quietly
from models.proofing.verdicts import check_take
from models.utterance import Manner, Utterance

COMPARED_TAKES = 8


def measure_installed(sentences: Sequence[Sentence], device: str) -> Iterator[str]:
    entry = Catalog(load_settings(environ={})).entries["kokoro"].on(type_of(device))
    engine, takes = make_engine(entry, device), {}
    voices = {name: entry.find_voice(name) for name in {each.voice for each in sentences}}
    for name, voice in voices.items():
        engine.load(name, voice.fingerprint, quietly)

    def speak() -> float:
        for batch in batches_of(sentences, entry.batch_size):
            manners = (Manner("", voices[each.voice].fingerprint, each.speed) for each in batch)
            utterances = list(map(Utterance, (each.text for each in batch), manners))
            takes.update(zip(map(id, batch), engine.speak(utterances), strict=True))
        return _seconds(takes.values())

    yield (
        f"The engine, with phonemising and word timings, in batches of {entry.batch_size}: "
        f"{speed_of(speak).warm:.0f} times real time."
    )
    try:
        yield from _listen([(takes[id(each)], each.text) for each in sentences], device)
    except ModelUnavailableError:
        yield f"Whisper is not measured, since `rhapsode pull` has not fetched {PROOFING_MODEL}."


def _listen(takes: Sequence[tuple[Audio, str]], device: str) -> Iterator[str]:
    transcriber, heard = Transcriber(Checkpoint(PROOFING_MODEL), device, quietly), []
    for size in (1, transcriber.batch_size):

        def listen(size: int = size) -> float:
            some = takes[: 16 * size]
            parts = (some[first : first + size] for first in range(0, len(some), size))
            heard[:] = [r for part in parts for r in transcriber.transcribe_and_align(part, "en")]
            return _seconds(audio for audio, _ in some)

        yield f"{PROOFING_MODEL}, {size} at once: {speed_of(listen).warm:.0f} times real time."
    on_cpu = Transcriber(Checkpoint(PROOFING_MODEL), "cpu", quietly)
    expected = on_cpu.transcribe_and_align(takes[:COMPARED_TAKES], "en")
    same = sum(a.text == b.text for a, b in zip(heard, expected, strict=False))
    verdicts = [check_take(text, "en", [], r) for (_, text), r in zip(takes, heard, strict=False)]
    flagged = sum(bool(verdict.defects) for verdict in verdicts)
    yield (
        f"It writes what it does on the CPU for {same} of {len(expected)} takes, "
        f"and flags {flagged} of {len(verdicts)}."
    )


def _seconds(takes) -> float:
    return sum(len(take.samples) / take.sample_rate for take in takes)
