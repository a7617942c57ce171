from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from models.audio.samples import Audio

Tokens = Mapping[str, np.ndarray]
"""What an engine makes of a reference: named arrays of numbers."""


@dataclass(frozen=True)
class Reference:
    """A prepared clip and what is said in it."""

    audio: Audio
    transcript: str
    language: str | None  # A code such as `en` or `pt-BR`, if it is known.
