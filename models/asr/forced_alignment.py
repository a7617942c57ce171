"""Aligns a known text with a take, from Whisper's cross-attention as it reads the text."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from models.asr.transcription import AlignedWord

FRAME_SECONDS = 0.02
# A frame is sound if it is within 22 dB of the loud ones.
LOUD_PERCENTILE, SOUNDING_SHARE = 95, 0.08
# This is added to each word's share of a frame, so that one frame cannot outweigh many.
LEAST_SHARE = 0.02
# A frame is stray if the word aligned with it has less than this share of its attention.
OWN_SHARE, STRETCH_FRAMES = 0.25, 30

_QUOTES = re.compile(r"[\"“”„«»]|(?<!\w)['‘’]|['‘’](?!\w)")
_WORD = re.compile(r"(\w+(?:'\w+)*)")


@dataclass(frozen=True)
class TokenisedText:
    tokens: list[int]
    words: list[tuple[str, slice]]  # Each word comes with the range of its tokens.


def tokenise(text: str, encode: Callable[[str], list[int]]) -> TokenisedText:
    """Tokenise the text as Whisper would punctuate it, without quotes and dashes."""
    plain = _QUOTES.sub("", text).replace("’", "'").replace("—", ", ")
    *parts, last = _WORD.split(f" {plain.strip()}")
    tokens: list[int] = []
    words = []
    for gap, word in zip(parts[::2], parts[1::2], strict=True):
        tokens += encode(gap.strip())
        start = len(tokens)
        tokens += encode(" " * any(map(str.isspace, gap)) + word)
        words.append((word, slice(start, len(tokens))))
    return TokenisedText(tokens + encode(last.strip()), words)


def align_words(
    tokenised: TokenisedText,
    log_probabilities: NDArray[np.float32],
    attention: NDArray[np.float32],
    levels: NDArray[np.float64],
    lead: float,
) -> tuple[list[AlignedWord], float]:
    """Return the aligned words, and the worst stretch of stray speech in seconds.

    The first two arrays have a row for each token. `log_probabilities` has a column for each token
    and for the end. `attention`, like `levels`, has one for each frame. The first `lead` seconds
    come before the take.
    """
    frames = np.flatnonzero(levels > SOUNDING_SHARE * np.percentile(levels, LOUD_PERCENTILE))
    if not (frames.size and tokenised.words):
        return [], 0
    by_word = np.array([attention[tokens][:, frames].sum(0) for _, tokens in tokenised.words])
    shares = by_word / (by_word.sum(0) + 1e-4)
    owners = _monotonic_path(np.log(shares + LEAST_SHARE))
    strays = shares[owners, np.arange(len(frames))] < OWN_SHARE
    worst = np.convolve(strays, np.ones(STRETCH_FRAMES)).max()
    following = [*(tokens.start for _, tokens in tokenised.words[1:]), len(tokenised.tokens)]
    words, end = [], 0.0
    for number, (text, tokens) in enumerate(tokenised.words):
        own = frames[owners == number] * FRAME_SECONDS - lead
        start, end = (max(0, own[0]), own[-1] + FRAME_SECONDS) if own.size else (end, end)
        at_its_start = log_probabilities[tokens.start]
        skip = at_its_start[[tokens.stop, following[number]]].max() - at_its_start[tokens.start]
        likelihood = log_probabilities.diagonal()[tokens].sum()
        figures = start, end, own.size * FRAME_SECONDS, likelihood, skip
        words.append(AlignedWord(text, *(round(float(each), 2) for each in figures)))
    return words, round(float(worst) * FRAME_SECONDS, 2)


def _monotonic_path(scores: NDArray[np.float32]) -> NDArray[np.intp]:
    """Return each frame's word, on the best path that never goes back. It may skip words."""
    best = scores.T.copy()
    for before, here in pairwise(best):
        here += np.maximum.accumulate(before)
    is_record = best == np.maximum.accumulate(best, axis=1)
    best_up_to = np.maximum.accumulate(np.where(is_record, np.arange(len(scores)), 0), axis=1)
    path = [int(best[-1].argmax())]
    for choices in best_up_to[-2::-1].tolist():
        path.append(choices[path[-1]])
    return np.array(path[::-1])
