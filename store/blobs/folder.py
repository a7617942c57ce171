import os
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO

from store.blobs.protocol import CHUNK_BYTES
from store.errors import BlobMissingError, StoreUnavailableError

_OPEN_FILES = Path("/proc/self/fd")


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.location = f"the folder {root.absolute()} on {socket.gethostname()}"

    def prepare(self) -> None:
        with self._translating():
            self._root.mkdir(parents=True, exist_ok=True)
        self.check()

    def check(self) -> None:
        if not os.access(self._root, os.W_OK):
            raise self._unavailable("it is missing or read-only")

    def put(self, name: str, content: IO[bytes]) -> None:
        path = self._root / name
        content.seek(0)
        with self._translating():
            path.parent.mkdir(parents=True, exist_ok=True)
            with _appearing_whole(path) as file:
                shutil.copyfileobj(content, file, CHUNK_BYTES)
                file.flush()
                os.fsync(file.fileno())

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


@contextmanager
def _appearing_whole(path: Path) -> Iterator[IO[bytes]]:
    """On Linux it has no name until then, so a writer that is killed leaves nothing behind."""
    temporary = path.with_name(f".{secrets.token_hex(8)}.partial")
    nameless = None
    with suppress(AttributeError, OSError):
        if _OPEN_FILES.is_dir():
            nameless = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    try:
        with temporary.open("wb") if nameless is None else os.fdopen(nameless, "wb") as file:
            yield file
            if nameless is not None:
                # Only if it is given a folder's descriptor does Python follow the link in /proc.
                link = partial(os.link, _OPEN_FILES / str(nameless), src_dir_fd=nameless)
                with suppress(FileExistsError):
                    link(path)
                    return
                link(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
