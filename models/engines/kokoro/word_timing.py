from collections.abc import Sequence

import numpy as np

from models.audio.samples import Samples, Word
from models.catalog.kokoro import FRAME_SAMPLES, SAMPLE_RATE

FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
LEAD_FRAMES = 2  # A symbol sounds this much before its frames.
QUIET_SHARE = 0.03  # This is relative to the loudest frame's RMS.


def time_words(
    spans: Sequence[tuple[str, int, int]], chunks: Sequence[np.ndarray], samples: Samples
) -> tuple[Word, ...]:
    """Each chunk holds its symbols' frames, between those of its two silences."""
    is_symbol = np.concatenate([[False, *[True] * (len(chunk) - 2), False] for chunk in chunks])
    frames = np.concatenate(chunks)
    ends = np.maximum(frames.cumsum() - LEAD_FRAMES, 0)
    starts = [*np.roll(ends, 1)[is_symbol].tolist(), int(ends[-2])]
    by_frame = samples.reshape(-1, FRAME_SAMPLES)  # `std` would take several times as long.
    squares, sums = np.einsum("ij,ij->i", by_frame, by_frame), np.einsum("ij->i", by_frame)
    levels = np.sqrt(np.maximum(squares - sums**2 / FRAME_SAMPLES, 0))
    is_sounding = (levels > QUIET_SHARE * levels.max()).tobytes()
    next_firsts = [first for _, first, _ in spans[1:]] + [len(starts) - 1]
    words = []
    for (text, first, after), next_first in zip(spans, next_firsts, strict=True):
        start = end = starts[first]
        if after > first:
            # The space after a word has some of its sound, and its last symbol some of a pause.
            last = is_sounding.rfind(True, start, starts[min(after + 1, next_first)])
            end = last + 1 if last >= 0 else starts[after]
        words.append(Word(text, round(start * FRAME_SECONDS, 3), round(end * FRAME_SECONDS, 3)))
    return tuple(words)
