"""The engines and the transcriber that one worker has in memory."""

import ctypes
import gc
import logging
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from models.asr.checkpoint import NEEDS, Checkpoint
from models.engines.protocol import Engine, make_engine
from models.errors import ModelUnavailableError
from models.hub import Report
from models.installation import ADD_TORCH, are_installed
from tasks.backends import Backends

if TYPE_CHECKING:
    from models.asr.transcriber import Transcriber

log = logging.getLogger(__name__)


class LoadedModels:
    """Each is loaded at first need. One that fails to load is tried afresh the next time."""

    def __init__(self, backends: Backends, device: str) -> None:
        self.checkpoint = Checkpoint.of(backends.settings.asr, device)
        self._catalog = backends.catalog
        self._device = device
        self._engines: dict[str, Engine] = {}
        self._transcriber: Transcriber | None = None

    def __bool__(self) -> bool:
        return bool(self._engines or self._transcriber)

    @property
    def names(self) -> list[str]:
        """Of what is in memory."""
        return [*self._engines, *[self.checkpoint.name] * (self._transcriber is not None)]

    def engine(self, name: str, report: Report) -> Engine:
        if name not in self._engines:
            report(f"Starting {name}", None)
            self._engines[name] = make_engine(self._catalog.entries[name], self._device)
        return self._engines[name]

    def transcriber(self, report: Report) -> "Transcriber":
        if self._transcriber is None:
            if not are_installed(NEEDS):
                raise ModelUnavailableError(f"Whisper is not installed. {ADD_TORCH}")
            report("Starting Whisper", None)
            from models.asr.transcriber import Transcriber

            self._transcriber = Transcriber(self.checkpoint, self._device, report)
            log.info("Loaded %s.", self.checkpoint.name)
        return self._transcriber

    def unload(self) -> None:
        self._engines.clear()
        self._transcriber = None
        gc.collect()
        if (torch := sys.modules.get("torch")) and self._device != "cpu":
            torch.accelerator.empty_cache()
        with suppress(AttributeError):  # Only glibc has it, and only glibc keeps freed memory so.
            ctypes.CDLL(None).malloc_trim(0)
        log.info("Unloaded idle models.")
