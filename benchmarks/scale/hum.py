"""A stand-in engine that costs next to nothing, and notes each text that it is asked to say."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from configs.settings import Section
from models.audio.samples import Audio
from models.catalog.entry import Entry, Voice
from models.utterance import Utterance

BATCH_SEGMENTS = 16


class HumOptions(Section, frozen=True):
    journal: Path
    sample_rate: int = 1000
    frames_per_character: int = 6
    seconds_per_text: float = 0  # It sleeps, as a worker does while its accelerator runs.


class HumEntry(Entry[HumOptions]):
    engine = "benchmarks.scale.hum:HumEngine"
    revision = "1"
    max_characters = 300
    Options = HumOptions
    default_voice = "hum"

    def find_voice(self, name: str) -> Voice | None:
        return Voice(name, name, "en") if name == "hum" else None


class HumEngine:
    def __init__(self, entry: HumEntry, device: str) -> None:
        self._options = entry.options

    def load(self, voice: str, fingerprint: str, report: object) -> None:
        pass

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        options = self._options
        with options.journal.open("a", encoding="utf-8") as journal:
            journal.write("".join(json.dumps([os.getpid(), u.text]) + "\n" for u in utterances))
        for utterance in utterances:
            time.sleep(options.seconds_per_text)
            frames = len(utterance.text) * options.frames_per_character
            noise = utterance.random_generator().random(frames, np.float32)
            yield Audio(0.25 + noise / 4, options.sample_rate)


def humming(journal: Path, **options: float) -> dict[str, str]:
    """The settings under which it is the only engine."""
    entry = {"entry": f"{__name__}:HumEntry", "devices": ["cpu"], "batch_size": BATCH_SEGMENTS}
    return {
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "RHAPSODE_ENGINES__HUM": json.dumps(
            entry | {"options": {"journal": str(journal), **options}}
        ),
        "RHAPSODE_ENGINES__PIPER__DEVICES": "[]",
        "RHAPSODE_ENGINES__KOKORO__DEVICES": "[]",
        "RHAPSODE_DEFAULT_MODEL": "hum",
        # It says no words, at a pace of its own.
        "RHAPSODE_PROOF__MODE": "off",
        "RHAPSODE_PROOF__MIN_LETTERS_PER_SECOND": "0.001",
        "RHAPSODE_PROOF__MAX_LETTERS_PER_SECOND": "100000",
    }


def calls_in(journal: Path) -> list[tuple[int, str]]:
    """Each with its worker's process id."""
    return [tuple(json.loads(line)) for line in journal.read_text(encoding="utf-8").splitlines()]
