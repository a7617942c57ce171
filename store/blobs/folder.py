import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from store.blobs.protocol import CHUNK_BYTES
from store.errors import BlobMissingError, StoreUnavailableError


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def prepare(self) -> None:
        with self._translating():
            self._root.mkdir(parents=True, exist_ok=True)
        self.check()

    def check(self) -> None:
        if not os.access(self._root, os.W_OK):
            raise self._unavailable("it is missing or read-only")

    def put(self, name: str, content: IO[bytes]) -> None:
        path = self._root / name
        partial = path.with_name(f".{secrets.token_hex(8)}.partial")
        content.seek(0)
        with self._translating():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    shutil.copyfileobj(content, file, CHUNK_BYTES)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def read(self, name: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        size = self.size(name)
        if size is None:
            raise BlobMissingError(name)
        return self._chunks(name, start, size if stop is None else stop)

    def size(self, name: str) -> int | None:
        with self._translating():
            try:
                return (self._root / name).stat().st_size
            except FileNotFoundError:
                return None

    def delete(self, name: str) -> None:
        with self._translating():
            (self._root / name).unlink(missing_ok=True)

    def list_under(self, folder: str) -> Iterator[tuple[str, datetime]]:
        with self._translating():
            for parent, _, names in os.walk(self._root / folder):
                for path in (Path(parent, name) for name in names):
                    with suppress(FileNotFoundError):
                        written_at = datetime.fromtimestamp(path.stat().st_mtime, UTC)
                        yield path.relative_to(self._root).as_posix(), written_at

    def link(self, name: str, file_name: str, media_type: str) -> None:
        return None

    def _chunks(self, name: str, start: int, stop: int) -> Iterator[bytes]:
        with self._translating(), (self._root / name).open("rb") as file:
            file.seek(start)
            while chunk := file.read(min(CHUNK_BYTES, stop - file.tell())):
                yield chunk

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._unavailable(error.strerror or str(error)) from error

    def _unavailable(self, cause: str) -> StoreUnavailableError:
        return StoreUnavailableError(
            f"The storage folder {self._root} is unavailable: {cause}. "
            "Check its free space and permissions."
        )
