"""Piper, noting each text and its time, so that what the service adds is known exactly."""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from models.audio.samples import Audio
from models.catalog.piper import PiperEntry
from models.engines.piper import PiperEngine
from models.utterance import Manner, Utterance

_VARIABLE = "STOPWATCH_FILE"


class TimedEntry(PiperEntry):
    engine = f"{__name__}:TimedEngine"


class TimedEngine(PiperEngine):
    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        spoken = super().speak(utterances)
        for utterance in utterances:
            started = time.perf_counter()
            audio = next(spoken)
            lap = [utterance.text, asdict(utterance.manner), time.perf_counter() - started]
            with Path(os.environ[_VARIABLE]).open("a") as file:
                file.write(f"{json.dumps(lap)}\n")
            yield audio


class Stopwatch:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "laps.jsonl"

    def added_to(self, env: Mapping[str, str]) -> dict[str, str]:
        return {
            **env,
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "RHAPSODE_ENGINES__PIPER__ENTRY": f"{__name__}:TimedEntry",
            _VARIABLE: str(self._file),
        }

    def read(self) -> tuple[list[Utterance], float]:
        """What was said since the last reading, and the engine's seconds in all."""
        laps = [json.loads(line) for line in self._file.read_text().splitlines()]
        self._file.unlink()
        said = [Utterance(text, Manner(**manner)) for text, manner, _ in laps]
        return said, sum(seconds for *_, seconds in laps)
