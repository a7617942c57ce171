from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from models.compiled.disk_cache import cached, version_of

T = TypeVar("T")


@dataclass(frozen=True)
class Weights:
    """Stands for a voice's file, which is fetched only if what is made from it is not cached."""

    content_hash: str
    fetch: Callable[[], Path]
    while_waiting: Callable[[], None] = lambda: None

    def prepared(self, way: str, prepare: Callable[[Path], T], *versions: str) -> T:
        return cached(
            f"piper/{self.content_hash}-{way}",
            version_of(Path(__file__).parent, *versions),
            lambda: prepare(self.fetch()),
            while_waiting=self.while_waiting,
        )
