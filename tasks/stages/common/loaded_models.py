"""Loads and unloads one worker's engines and transcriber."""

import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from configs.devices import TRANSCRIBER
from models import devices
from models.asr.checkpoint import NEEDS, Checkpoint
from models.audio.samples import Audio
from models.catalog.entry import Entry
from models.engines.generated_reference import say
from models.engines.protocol import Engine, make_engine
from models.errors import ModelUnavailableError
from models.extras import ADD_TORCH, are_installed
from models.hub import Report, quietly
from models.references.sample_sentences import SENTENCES
from models.utterance import Manner, Utterance
from tasks.backends import Backends

if TYPE_CHECKING:
    from models.asr.transcriber import Transcriber

# A shorter idle time is only the gap between two pieces of one job.
MIN_IDLE_SECONDS = 2
_SILENCE = Audio(np.zeros(16_000, np.float32), 16_000)

T = TypeVar("T")

log = logging.getLogger(__name__)


class LoadedModels:
    """A model is loaded at first use. One that fails to load is tried again the next time."""

    def __init__(self, backends: Backends, device: str, *, is_for_proofs: bool = False) -> None:
        self.device, asr = device, backends.settings.asr
        self.checkpoint = (
            Checkpoint.for_proofing(asr) if is_for_proofs else Checkpoint.of(asr, device)
        )
        self._falls_back = False  # Since the last unloading, models are loaded on the CPU.
        self._settings = backends.settings
        self._catalog = backends.catalog
        self._entries = {
            name: entry.on(devices.type_of(device))
            for name, entry in backends.catalog.entries.items()
        }
        self._engines: dict[str, Engine] = {}  # The most recently used is last.
        self._transcriber: Transcriber | None = None

    def __bool__(self) -> bool:
        return bool(self._engines or self._transcriber)

    @property
    def names(self) -> list[str]:
        return [*self._engines, *[self.checkpoint.name] * (self._transcriber is not None)]

    def is_cold(self, name: str) -> bool:
        """Return whether this is a large model that is not loaded yet."""
        return bool(self.entry(name).needs) and name not in self._engines

    def entry(self, name: str) -> Entry[Any]:
        return self._entries[name]

    def engine(self, name: str, report: Report, *, or_on_cpu: bool = False) -> Engine:
        """`or_on_cpu` is for a slow lane, whose copy may not fit beside generation's."""
        if name not in self._engines:
            report(f"Starting {name}", None)
            if not self._fits(name):
                self.make_room(name)
            device = self.device
            has_room = not self._falls_back and self._fits(name)
            if or_on_cpu and "cpu" in self.entry(name).devices and not has_room:
                log.warning(
                    "%s has no room for %s, so its voices are prepared on the CPU.", device, name
                )
                device = "cpu"
            entry = self._catalog.entries[name].on(devices.type_of(device))
            self._engines[name] = make_engine(entry, device)
        self._engines = dict(sorted(self._engines.items(), key=lambda item: item[0] == name))
        return self._engines[name]

    def preload(self, names: Iterable[str]) -> None:
        """Load models before any work is claimed. Raise if the device or the weights are
        missing."""
        entries = [self.entry(name) for name in names]
        if any("torch" in entry.needs for entry in entries):
            devices.check_device(self.device)
        for entry in entries:
            if not entry.needs:
                self.engine(entry.name, quietly)
            # On a CPU, torch would add seconds to every command that uses only Piper.
            elif entry.memory_mb or devices.is_accelerator(self.device):
                voice = entry.find_voice(entry.default_voice)
                if voice and (not self._large_engines() or self._fits(entry.name)):
                    self.engine(entry.name, quietly).load(voice.name, voice.fingerprint, quietly)
                    log.info("Loaded %s on %s.", entry.name, self.device)

    def transcriber(self, report: Report) -> "Transcriber":
        if self._transcriber is None:
            if not are_installed(NEEDS):
                raise ModelUnavailableError(f"Whisper is not installed. {ADD_TORCH}")
            report("Starting Whisper", None)
            from models.asr.transcriber import Transcriber

            device = "cpu" if self._falls_back else self.device
            self._transcriber = Transcriber(self.checkpoint, device, report)
            log.info("Loaded %s.", self.checkpoint.name)
        return self._transcriber

    def try_out(self, names: Iterable[str]) -> None:
        """Run each model on a text that is known to work. Only the device's failures are raised."""
        for name in names:
            try:
                if name == TRANSCRIBER:
                    self.transcriber(quietly).transcribe_and_align([(_SILENCE, "")], None)
                elif voice := self.entry(name).find_voice(self.entry(name).default_voice):
                    engine = self.engine(name, quietly)
                    engine.load(voice.name, voice.fingerprint, quietly)
                    manner = Manner(self.entry(name).revision, voice.fingerprint)
                    say(engine, Utterance(SENTENCES["en"], manner))
            except Exception as error:
                devices.raise_if_device_failed(error)

    def within_memory(self, work: Callable[[], T]) -> T:
        """Do a slow lane's work, which must ask for its models afresh each time.

        Out of memory, it is tried again with nothing else loaded, and then on the CPU.
        """
        for tries in range(3 if devices.is_accelerator(self.device) else 2):
            if tries:
                self._unload(list(self._engines), "because memory ran out")
                self._falls_back = tries > 1
            try:
                return work()
            except Exception as error:
                if not devices.is_out_of_memory(error):
                    raise
        raise ModelUnavailableError(
            f"The worker ran out of memory on {self.device}. Free some, then retry the job."
        )

    def make_room(self, name: str) -> bool:
        """Unload every other large model, and return whether there was any."""
        others = [other for other in self._large_engines() if other != name]
        had_others = bool(others or self._transcriber)
        self._unload(others, "to make room")
        return had_others

    def unload_unneeded(self, idle_seconds: float, *, uses_whisper: bool) -> None:
        """Unload an idle worker's models. A slow lane gives up its memory to generation."""
        if idle_seconds < (min(MIN_IDLE_SECONDS, self._settings.asr.idle_seconds)) or not self:
            return
        settings = self._settings.asr if uses_whisper else self._settings.work
        names = list(self._engines) if uses_whisper else self._large_engines()
        spare = names if uses_whisper else names[:-1]
        if idle_seconds >= settings.idle_seconds and (names or self._transcriber):
            self._unload(names, "while idle")
        elif (spare or self._transcriber) and devices.is_short_of_memory(self.device):
            self._unload(spare, "because memory is short")

    def _large_engines(self) -> list[str]:
        return [name for name in self._engines if self.entry(name).needs]

    def _fits(self, name: str) -> bool:
        needed = self.entry(name).memory_mb
        return not needed or needed <= devices.free_memory_mb(self.device)

    def _unload(self, names: list[str], why: str) -> None:
        before = self.names
        self._engines = {name: each for name, each in self._engines.items() if name not in names}
        self._transcriber, self._falls_back = None, False
        devices.release_memory(self.device)
        if gone := [name for name in before if name not in self._engines]:
            log.info("Unloaded %s %s.", ", ".join(gone), why)
