import os
import pickle
import tempfile
from array import array
from collections.abc import Iterator
from typing import Generic, TypeVar

IN_MEMORY_BYTES = 1 << 20

T = TypeVar("T")


class Spool(Generic[T]):
    """Acts as a list whose items are in a temporary file, so a long book takes little memory."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._offsets = array("Q")

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[T]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> T:
        self._file.seek(self._offsets[index])
        item: T = pickle.load(self._file)
        return item

    def __setitem__(self, index: int, item: T) -> None:
        self._offsets[index] = self._file.seek(0, os.SEEK_END)
        pickle.dump(item, self._file)

    def append(self, item: T) -> None:
        self._offsets.append(0)
        self[-1] = item

    def close(self) -> None:
        self._file.close()
