from collections.abc import Iterator, Sequence
from pkgutil import resolve_name
from typing import Any, Protocol

from configs.errors import SetupError
from models.audio.samples import Audio
from models.catalog.entry import Entry
from models.hub import Report
from models.utterance import Utterance


class Engine(Protocol):
    """Made as `Engine(entry, device)`, and used by one thread."""

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        """Get ready to speak in this voice. Called before every batch."""

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        """Yield each one's audio, in order, in the voice last loaded.

        An utterance's samples must not depend on the others, or on what was said before.
        """


def make_engine(entry: Entry[Any], device: str) -> Engine:
    try:
        engine: Engine = resolve_name(entry.engine)(entry, device)
    except ImportError as error:
        raise SetupError(
            f"Engine {entry.name} cannot start: {error}. "
            f"Install what it needs, or set engines.{entry.name}.devices to []."
        ) from error
    return engine
