"""An engine and a transcriber that take time but no processor, and that the harness can upset."""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from configs.settings import EngineSettings, Section
from models import hub
from models.asr.transcription import Transcription
from models.audio.samples import Audio
from models.catalog.entry import Cloning, Entry, Voice
from models.references.reference import Reference, Tokens
from models.utterance import Utterance
from tests.campaign.sabotage import BREAKS

RATE = 8000
PITCHES = {"low": 120, "high": 200}
REPOSITORY, FETCHED = "stand-ins/voices", "fetched-"
SPEAK_SECONDS, LISTEN_SECONDS, ENCODE_SECONDS = 0.1, 0.6, 0.6
PLAN_SECONDS, ASSEMBLE_SECONDS, BIND_SECONDS = 1.0, 0.2, 1.0
CRASH, HANG, SEIZE = "CRASH", "HANG", "SEIZE"


class HumOptions(Section, frozen=True):
    # A file here named as a mishap makes the next segment meet it. `clock-PID` holds an offset.
    controls: Path
    harness_pid: int
    pace: float
    sabotage: str | None


class HumEntry(Entry[HumOptions]):
    engine = "tests.campaign.stand_ins:HumEngine"
    revision = "1"
    max_characters = 100
    default_voice = "low"
    cloning = Cloning(16000, 160, 1, 30, "1")
    Options = HumOptions

    def __init__(self, name: str, settings: EngineSettings, options: HumOptions) -> None:
        super().__init__(name, settings, options)
        if os.getpid() != options.harness_pid:
            _rig_this_process(options)

    def find_voice(self, name: str) -> Voice | None:
        return Voice(name, name) if name in PITCHES or name.startswith(FETCHED) else None


class HumEngine:
    """Its sound depends on the text, the seed and every byte of the voice, but not on the owner."""

    def __init__(self, entry: HumEntry, _device: str) -> None:
        self._controls, self._pace = entry.options.controls, entry.options.pace
        self._pitch = 0.0

    def load(self, voice: str, _fingerprint: str, report: hub.Report) -> None:
        if voice in PITCHES:
            self._pitch = PITCHES[voice]
            return
        path = hub.cached_file(REPOSITORY, voice) or hub.download(REPOSITORY, voice, report=report)
        self._pitch = path.read_bytes()[-1]

    def encode(self, reference: Reference, _params: Mapping[str, Any], _report: object) -> Tokens:
        time.sleep(ENCODE_SECONDS * self._pace)
        return {"shares": np.full(64, zlib.crc32(reference.audio.samples.tobytes()) % 4, np.uint8)}

    def load_clone(self, tokens: Tokens, _report: hub.Report) -> None:
        self._pitch = 100 + int(tokens["shares"].sum())

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        for utterance in utterances:
            time.sleep(SPEAK_SECONDS * self._pace)
            self._meet_any_mishap(utterance.text)
            phase = zlib.crc32(f"{utterance.text} {utterance.manner.seed}".encode()) % 6283 / 1000
            clock = np.arange(len(utterance.text) * RATE // 50) / RATE
            hum = 0.3 * np.sin(phase + 2 * np.pi * self._pitch * clock) * np.hanning(len(clock))
            yield Audio(hum.astype(np.float32), RATE)

    def _meet_any_mishap(self, text: str) -> None:
        for mishap in (CRASH, HANG, SEIZE):
            try:
                (self._controls / mishap).unlink()
            except FileNotFoundError:
                if mishap not in text:
                    continue
            if mishap == CRASH:
                os.kill(os.getpid(), signal.SIGKILL)
            # PyDLL keeps the interpreter's lock through the call, and CDLL lets it go.
            library = ctypes.PyDLL(None) if mishap == SEIZE else ctypes.CDLL(None)
            while True:
                library.pause()


@dataclass
class _Ear:
    """Mishears about one take in four, and always the same ones."""

    pace: float

    def knows(self, _language: str | None) -> bool:
        return True

    def transcribe(self, _clip: Audio) -> SimpleNamespace:
        time.sleep(LISTEN_SECONDS * self.pace)
        return SimpleNamespace(text="Good evening.", language="en")

    def transcribe_and_align(
        self, takes: Sequence[tuple[Audio, str]], *_options: object
    ) -> list[Transcription]:
        time.sleep(LISTEN_SECONDS * self.pace)
        slips = [zlib.crc32(audio.samples.tobytes()) % 4 == 0 for audio, _ in takes]
        return [
            Transcription("Quite other words." if slip else text)
            for slip, (_, text) in zip(slips, takes, strict=True)
        ]


@cache
def _rig_this_process(options: HumOptions) -> None:
    faulthandler.register(signal.SIGUSR1)
    if "rhapsode-worker" in sys.argv:
        from books import submission
        from store.tables import BINDING
        from tasks.stages.common.loaded_models import LoadedModels
        from tasks.stages.common.output_writer import OutputWriter

        # These files are made so quickly that few faults would fall in their stages.
        def slowly(step: Callable[..., Any]) -> Callable[..., Any]:
            def run(writer: OutputWriter, *arguments: object) -> Any:
                seconds = BIND_SECONDS if writer._claim.position == BINDING else ASSEMBLE_SECONDS
                time.sleep(seconds * options.pace / 2)
                return step(writer, *arguments)

            return run

        OutputWriter.find_or_make = slowly(OutputWriter.find_or_make)
        OutputWriter.commit = slowly(OutputWriter.commit)
        store_plan = submission.store_plan

        def store_plan_slowly(*arguments: object) -> None:
            time.sleep(PLAN_SECONDS * options.pace)
            store_plan(*arguments)

        submission.store_plan = store_plan_slowly
        LoadedModels.transcriber = lambda *_: _Ear(options.pace)
        threading.Thread(target=_keep_wrong_time, args=[options.controls], daemon=True).start()
    if options.sabotage:
        BREAKS[options.sabotage].apply()


def _keep_wrong_time(controls: Path) -> None:
    """The file is removed once the clock is wrong, and when it is right again."""
    order, travel = controls / f"clock-{os.getpid()}", None
    while True:
        time.sleep(0.2)
        with suppress(FileNotFoundError, ValueError):
            offset = float(order.read_text())
            import time_machine  # It is slow to import, and most workers never need it.

            if travel is not None:
                travel.stop()
            travel = time_machine.travel(time.time() + offset)
            travel.start()
            order.unlink()
