"""Chooses a Whisper model and finds its files, without importing torch."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from configs.errors import SetupError
from configs.settings import Asr, Settings
from models import hub
from models.errors import ModelUnavailableError
from models.extras import are_installed

NEEDS = ("torch", "whisper")
CPU_MODEL = PROOFING_MODEL = "openai/whisper-base"
ACCELERATOR_MODEL = "openai/whisper-large-v3-turbo"
CONFIG, WEIGHTS = "config.json", "model.safetensors"
GENERATION_CONFIG = "generation_config.json"
# Raise it when our own code changes what is heard in a take.
PROOFING_VERSION = 3

Heads = Sequence[tuple[int, int]]  # Each pair is a decoder layer and a head in it.


def transcriber_identity(settings: Asr) -> str:
    """Name the model in reference keys. A job may move, so every device uses one name."""
    return settings.model or f"{CPU_MODEL} or {ACCELERATOR_MODEL}"


def proofing_identity(settings: Asr) -> str:
    return f"{transcriber_identity(settings)} ({PROOFING_VERSION})"


def can_proof(settings: Settings) -> bool:
    return "off" not in (settings.proof.mode, settings.asr.mode) and are_installed(NEEDS)


@dataclass(frozen=True)
class Checkpoint:
    """Names a hub repository or a folder, in the layout that transformers saves."""

    name: str

    @classmethod
    def of(cls, settings: Asr, device: str) -> Self:
        """Return the model that transcribes reference clips on this device."""
        return cls(
            settings.model or (CPU_MODEL if device in ("cpu", "remote") else ACCELERATOR_MODEL)
        )

    @classmethod
    def for_proofing(cls, settings: Asr) -> Self:
        """Every device proofs with the model that the checks' limits were chosen for."""
        return cls(settings.model or PROOFING_MODEL)

    def check(self) -> None:
        """Fetch one small file, so that a wrong name fails at start-up."""
        try:
            self.config(hub.quietly)
            if Path(self.name).is_dir():
                self.weights(hub.quietly)
            elif not hub.cached_file(self.name, WEIGHTS):
                hub.download(self.name, WEIGHTS, only_ask=True)
        except ModelUnavailableError as error:
            raise SetupError(f"asr.model: {error}") from error

    def config(self, report: hub.Report) -> dict[str, Any]:
        try:
            config: dict[str, Any] = json.loads(self._file(CONFIG, report).read_bytes())
        except ValueError:
            config = {}
        if config.get("model_type") != "whisper":
            raise ModelUnavailableError(
                f"{self.name} is not a Whisper model. Name one such as {CPU_MODEL}."
            )
        return config

    def alignment_heads(self, report: hub.Report) -> Heads:
        """Return the attention heads that follow the speech in time, if the model names any."""
        from huggingface_hub.errors import RemoteEntryNotFoundError

        if Path(self.name).is_dir() and not (Path(self.name) / GENERATION_CONFIG).is_file():
            return ()
        try:
            config = json.loads(self._file(GENERATION_CONFIG, report).read_bytes())
        except ValueError:
            return ()
        except ModelUnavailableError as error:
            if isinstance(error.__cause__, RemoteEntryNotFoundError):
                return ()
            raise
        return [(layer, head) for layer, head in config.get("alignment_heads", ())]

    def weights(self, report: hub.Report) -> Path:
        return self._file(WEIGHTS, report)

    def _file(self, name: str, report: hub.Report) -> Path:
        folder = Path(self.name)
        if not (folder.is_absolute() or folder.is_dir()):
            return hub.cached_file(self.name, name) or hub.download(self.name, name, report=report)
        if not (folder / name).is_file():
            raise ModelUnavailableError(
                f"There is no {name} in {folder}. Name a folder that holds {CONFIG} and {WEIGHTS}."
            )
        return folder / name
