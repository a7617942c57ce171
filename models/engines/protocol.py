from collections.abc import Iterator, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, Protocol, runtime_checkable

from configs.importing import quick_imports
from models.audio.samples import Audio
from models.catalog.entry import Entry
from models.errors import ModelUnavailableError
from models.hub import Report
from models.references.reference import Reference, Tokens
from models.utterance import Utterance

Outcome = Audio | Exception
"""An error is yielded, not raised, where the rest of its batch is none the worse for it."""


class Engine(Protocol):
    """An engine is made as `Engine(entry, device)`, and used by one thread unless its entry says
    `overlaps_batches`."""

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        """Get ready to speak in this voice. This is called before every batch."""

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Outcome]:
        """Yield each one's audio, in order, in the voice last loaded.

        An utterance's samples must not depend on what was said before. Nor on the others: if
        they may change its rounding, the entry denies `repeats_in_batch`, and an utterance that is
        marked `alone` is kept apart.
        """


@runtime_checkable
class StreamingEngine(Engine, Protocol):
    def stream(self, utterance: Utterance) -> Iterator[Audio]:
        """Yield chunks as they are made, of which some may be empty. Joined, they are what `speak`
        gives.

        Where it cannot stream, the one chunk is the whole.
        """


class CloningEngine(Engine, Protocol):
    """An engine implements this if its catalog entry has `cloning`."""

    def encode(self, reference: Reference, params: Mapping[str, Any], report: Report) -> Tokens:
        """Return all that the engine needs to speak in this voice. The same input gives the same
        tokens.

        It may take minutes, and must `report` every few seconds. Raises `UnusableReferenceError`.
        """

    def load_clone(self, tokens: Tokens, report: Report) -> None:
        """Load a cloned voice. While a voice stays in use, it is given the same object each
        time."""


class PodcastEngine(CloningEngine, Protocol):
    def load_speakers(self, speakers: Sequence[Tokens], report: Report) -> None:
        """Load several cloned voices for a podcast. `Manner.turns` says who speaks each line."""


def make_engine(entry: Entry[Any], device: str) -> Engine:
    try:
        with quick_imports():
            engine_class = resolve_name(entry.engine)
        engine: Engine = engine_class(entry, device)
    except ImportError as error:
        raise ModelUnavailableError(
            f"Engine {entry.name} cannot start: {error}. "
            f"Install what it needs, or set engines.{entry.name}.devices to []."
        ) from error
    return engine
