"""Picks a piece of a long recording: full of speech, and cut where nobody is speaking."""

import numpy as np

from models.audio.levels import STEP_SECONDS, Span, runs, step_levels
from models.audio.samples import Samples

SHORTEST_PAUSE_STEPS = 15
KEPT_PAUSE_STEPS = 20
# An earlier piece wins if it has this share of the best one's speech.
NEARLY_BEST = 0.9


def best_piece(samples: Samples, sample_rate: int, min_seconds: float, max_seconds: float) -> Span:
    step = round(sample_rate * STEP_SECONDS)
    decibels = 20 * np.log10(step_levels(samples, step) + 1e-5)
    # Relative to this recording, whose room noise may be louder than another's speech.
    floor, loud = np.percentile(decibels, [5, 98])
    is_speech = decibels > max(floor + (loud - floor) / 3, loud - 30)
    spoken = np.concatenate([[0], np.cumsum(is_speech)])
    pauses = [(a, b) for a, b in runs(~is_speech) if b - a >= SHORTEST_PAUSE_STEPS]
    starts = [0] + [max((a + b) // 2, b - KEPT_PAUSE_STEPS) for a, b in pauses]
    stops = [min((a + b) // 2, a + KEPT_PAUSE_STEPS) for a, b in pauses] + [len(decibels)]
    shortest, longest = (
        int(seconds * sample_rate / step) for seconds in (min_seconds, max_seconds)
    )

    def speech_in(piece: Span) -> int:
        return int(spoken[min(piece[1], len(decibels))] - spoken[piece[0]])

    pieces = [(a, b) for a in starts for b in stops if shortest < b - a <= longest]
    most = max(map(speech_in, pieces), default=0)
    start, stop = max(((a, a + longest) for a in starts), key=speech_in)
    if most > speech_in((start, stop)) / 3:
        start, stop = next(piece for piece in pieces if speech_in(piece) >= NEARLY_BEST * most)
    else:  # The speech never pauses for long enough, so it is cut where it is quietest.
        start = min(start, max(0, len(decibels) - longest))
        search = start + (shortest + longest) // 2
        stop = search + int(np.argmin(decibels[search : start + longest]))
    return start * step, min(stop * step, len(samples))
