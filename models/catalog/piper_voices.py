import hashlib
import json
import re
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from models import hub
from models.errors import ModelUnavailableError

INDEX = "voices.json"
REFRESH_SECONDS = 600
_HUB_NAME = re.compile(r"[a-z]{2,3}_[a-z]{2}-.+-\w+", re.IGNORECASE)


@dataclass(frozen=True)
class ModelFile:
    path: str
    md5: str


@dataclass(frozen=True)
class PiperModel:
    name: str
    language: str | None
    speaker_count: int
    speakers: Mapping[str, int]
    weights: ModelFile
    config: ModelFile
    commit: str | None  # A voice in the folder has none.

    @property
    def fingerprint(self) -> str:
        return f"{self.weights.md5}-{self.config.md5}"


class PiperVoices:
    """The hub's index gives each file's hash, so a voice is known without being downloaded."""

    def __init__(self, repository: str, folder: Path | None) -> None:
        self._repository = repository
        self._folder = folder
        self._index: dict[str, PiperModel] | None = None
        self._refreshed_at: float | None = None
        self._lock = threading.Lock()

    def find(self, name: str, fingerprint: str | None = None) -> PiperModel | None:
        """The network is used only if the cached index lacks the voice, or this version of it."""
        if local := self._local_files().get(name.lower()):
            return _read_local(local)
        if not _HUB_NAME.fullmatch(name):
            return None
        with self._lock:
            model = self._cached_index().get(name.lower())
            if model is None or fingerprint not in (None, model.fingerprint):
                self._refresh_index()
            return self._cached_index().get(name.lower())

    def known(self) -> list[PiperModel]:
        with self._lock:
            models = dict(self._cached_index())
        for name, path in self._local_files().items():
            with suppress(ModelUnavailableError):  # Whoever asks for that voice is told.
                models[name] = _read_local(path)
        return list(models.values())

    def fetch(self, model: PiperModel, file: ModelFile, report: hub.Report) -> Path:
        if model.commit is None:
            return Path(file.path)
        # The index moves on more often than a voice does, and an older copy needs no network.
        for path in hub.cached_versions(self._repository, file.path):
            if _md5(path) == file.md5:
                return path
        where = (self._repository, file.path, model.commit)
        path = hub.download(*where, report)
        if _md5(path) != file.md5:
            path = hub.download(*where, report, again=True)
        if _md5(path) != file.md5:
            raise ModelUnavailableError(
                f"{file.path} from {self._repository} does not match the hash in its index, "
                "even when downloaded again. Check HF_ENDPOINT, or put the voice in voices_dir."
            )
        return path

    def _local_files(self) -> dict[str, Path]:
        paths = self._folder.glob("*.onnx") if self._folder else ()
        return {path.stem.lower(): path for path in paths}

    def _cached_index(self) -> dict[str, PiperModel]:
        if self._index is None and (path := hub.cached_file(self._repository, INDEX)):
            with suppress(ModelUnavailableError):  # A damaged index is downloaded again.
                self._index = _read_index(path)
        return self._index or {}

    def _refresh_index(self) -> None:
        if self._refreshed_at and time.monotonic() - self._refreshed_at < REFRESH_SECONDS:
            return
        is_damaged = not self._index and hub.cached_file(self._repository, INDEX) is not None
        try:
            self._index = _read_index(hub.download(self._repository, INDEX, again=is_damaged))
        except ModelUnavailableError:
            if not self._index:
                raise
        self._refreshed_at = time.monotonic()


def _read_index(path: Path) -> dict[str, PiperModel]:
    models = {}
    try:
        for name, voice in json.loads(path.read_bytes()).items():
            files = {
                Path(file).suffix: ModelFile(file, about["md5_digest"])
                for file, about in voice["files"].items()
                if Path(file).name in (f"{name}.onnx", f"{name}.onnx.json")
            }
            if len(files) == 2:
                models[name.lower()] = PiperModel(
                    name=name,
                    language=voice["language"]["code"],
                    speaker_count=voice["num_speakers"],
                    speakers=voice["speaker_id_map"],
                    weights=files[".onnx"],
                    config=files[".json"],
                    commit=hub.commit_of(path),
                )
    except (OSError, ValueError, KeyError) as error:
        raise ModelUnavailableError(
            f"{path} is not an index of Piper voices ({error!r}). "
            "Check engines.piper.options.repository."
        ) from error
    return models


def _read_local(weights: Path) -> PiperModel:
    config_path = weights.with_suffix(".onnx.json")
    try:
        config = json.loads(config_path.read_bytes())
        return PiperModel(
            name=weights.stem,
            language=config.get("language", {}).get("code") or config["espeak"]["voice"],
            speaker_count=config["num_speakers"],
            speakers=config.get("speaker_id_map", {}),
            weights=ModelFile(str(weights), _md5(weights)),
            config=ModelFile(str(config_path), _md5(config_path)),
            commit=None,
        )
    except (OSError, ValueError, KeyError) as error:
        raise ModelUnavailableError(
            f"Cannot read the settings of voice {weights.stem} ({error!r}). "
            f"Put the {config_path.name} that came with it in {weights.parent}."
        ) from error


def _md5(path: Path) -> str:
    status = path.stat()
    return _md5_of_version(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=1024)
def _md5_of_version(path: Path, _size: int, _modified_ns: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
