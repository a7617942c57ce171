from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from models.audio.samples import Audio

Tokens = Mapping[str, np.ndarray]
"""An engine encodes a reference as named arrays of numbers."""


@dataclass(frozen=True)
class Reference:
    """Holds a prepared clip and what is said in it."""

    audio: Audio
    transcript: str  # Empty if the engine is to do without.
    language: str | None  # A code such as `en` or `pt-BR`, if it is known.


def text_as_tokens(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)


def text_of_tokens(tokens: np.ndarray) -> str:
    return tokens.tobytes().decode()


def pack_tokens(tokens: Tokens) -> bytes:
    """Serialise the tokens as safetensors, which cannot hold code."""
    return safetensors.numpy.save({name: np.asarray(t, order="C") for name, t in tokens.items()})


def unpack_tokens(content: bytes) -> Tokens:
    return safetensors.numpy.load(content)
