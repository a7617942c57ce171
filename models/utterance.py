"""What an engine is asked to say, and how."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from models.keys import digest, keyed_fields

if TYPE_CHECKING:
    import numpy as np

# Raise it when our own code changes how a take sounds, so that cached takes are not reused.
PIPELINE_VERSION = 1
DEFAULT_SEED = 0
SEEDS = 2**31  # As many as every engine takes.
_ORIGINAL_FIELDS = {
    "engine_revision", "voice_fingerprint", "speed", "seed", "language", "instructions",
    "extra_params", "alone", "turns",
}  # fmt: skip
# A server is sent the seed as it is, a seed that is derived from it for each text, or none.
Seeding = Literal["as_given", "by_text", "none"]


@dataclass(frozen=True)
class Manner:
    """All that shapes the sound but the text, and nothing that does not."""

    engine_revision: str
    voice_fingerprint: str
    speed: float = 1.0
    seed: int = DEFAULT_SEED
    language: str | None = None
    instructions: str | None = None
    extra_params: dict[str, Any] = field(default_factory=dict)
    alone: bool = False  # Its seed was given, and the engine's batches would not honour that.
    turns: Sequence[int] = ()  # In a podcast, who says each line of the text, counted from 1.
    seeding: Seeding = "as_given"
    # Another voice has the rest of its sentence, so the engine's silence on that side is cut.
    trims_start: bool = False
    trims_end: bool = False
    # An editor may ask for another take. Unlike another seed, that keeps an invented voice.
    take: int = 1

    @property
    def noise_seed(self) -> int:
        if self.take == 1:
            return self.seed
        return int(digest(["take", self.seed, self.take]), 16) % SEEDS

    def as_json(self) -> dict[str, Any]:
        """Return the form in which it is stored and hashed."""
        return keyed_fields(self, _ORIGINAL_FIELDS)


@dataclass(frozen=True)
class Utterance:
    text: str
    manner: Manner

    def random_generator(self) -> "np.random.Generator":
        """Its own noise. The text is mixed in, or every sentence would get the same rhythm."""
        import numpy as np  # A command starts its workers before it pays for this.

        text_hash = hashlib.sha256(self.text.encode()).digest()
        seed = self.manner.noise_seed % 2**64
        return np.random.default_rng([seed, int.from_bytes(text_hash[:8])])

    @property
    def server_seed(self) -> int | None:
        """Return the seed to send to a server, which starts its noise afresh for each request."""
        if self.manner.seeding == "by_text":
            return int(digest([self.manner.noise_seed, self.text]), 16) % SEEDS
        return self.manner.noise_seed if self.manner.seeding == "as_given" else None


def take_key(owner: str, engine: str, utterance: Utterance) -> str:
    recipe = keyed_fields(utterance, {"text"}) | {"manner": utterance.manner.as_json()}
    return digest([PIPELINE_VERSION, owner, engine, recipe])
