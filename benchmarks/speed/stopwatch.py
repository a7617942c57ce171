"""Engines that note each text and its time, so that what the service adds is known exactly."""

import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from pkgutil import resolve_name

from models.catalog.kokoro import KokoroEntry
from models.catalog.piper import PiperEntry
from models.engines.protocol import Engine, Outcome, StreamingEngine
from models.utterance import Manner, Utterance

_VARIABLE = "STOPWATCH_FILE"


class TimedPiper(PiperEntry):
    engine, inner_engine = f"{__name__}:TimedEngine", PiperEntry.engine


class TimedKokoro(KokoroEntry):
    engine, inner_engine = f"{__name__}:TimedEngine", KokoroEntry.engine


class TimedEngine:
    def __init__(self, entry: TimedPiper | TimedKokoro, device: str) -> None:
        self._engine: Engine = resolve_name(entry.inner_engine)(entry, device)
        self.load = self._engine.load
        if isinstance(self._engine, StreamingEngine):
            self.stream = self._engine.stream

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Outcome]:
        spoken = self._engine.speak(utterances)
        for utterance in utterances:
            wall, cpu = time.perf_counter(), time.thread_time()
            outcome = next(spoken)
            times = time.perf_counter() - wall, time.thread_time() - cpu
            lap = [utterance.text, asdict(utterance.manner), os.getpid(), *times]
            with Path(os.environ[_VARIABLE]).open("a") as file:
                file.write(f"{json.dumps(lap)}\n")
            yield outcome


@dataclass(frozen=True)
class Lap:
    utterance: Utterance
    worker: int
    seconds: float
    cpu_seconds: float


class Stopwatch:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "laps.jsonl"

    def added_to(self, env: Mapping[str, str]) -> dict[str, str]:
        return {
            **env,
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "RHAPSODE_ENGINES__PIPER__ENTRY": f"{__name__}:TimedPiper",
            "RHAPSODE_ENGINES__KOKORO__ENTRY": f"{__name__}:TimedKokoro",
            _VARIABLE: str(self._file),
        }

    def read(self) -> list[Lap]:
        """What was said since the last reading."""
        laps = [json.loads(line) for line in self._file.read_text().splitlines()]
        self._file.unlink()
        return [Lap(Utterance(text, Manner(**manner)), *rest) for text, manner, *rest in laps]
