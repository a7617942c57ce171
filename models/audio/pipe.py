import io
from typing import IO, cast


class Pipe(io.RawIOBase):
    """Acts as a file that cannot seek, whose bytes can be drained as they are written."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    @property
    def file(self) -> IO[bytes]:
        return cast(IO[bytes], self)

    def writable(self) -> bool:
        return True

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self._pieces.append(bytes(content))
        return len(content)

    def drain(self) -> bytes:
        content = b"".join(self._pieces)
        self._pieces.clear()
        return content
