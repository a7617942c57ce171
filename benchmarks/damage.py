"""Does to a good take what speech models do wrong.

Words are found by wav2vec2, which owes nothing to Whisper.
"""

import random
import re
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import soxr
import torch
from torchaudio.functional import forced_align, merge_tokens
from transformers import AutoModelForCTC, AutoTokenizer

from benchmarks.takes import Take
from models.audio.levels import speech_rms
from models.audio.samples import Samples

ALIGNER, ALIGNER_RATE = "facebook/wav2vec2-base-960h", 16_000


@cache
def _aligner() -> tuple[Any, dict[str, int]]:
    letters: dict[str, int] = AutoTokenizer.from_pretrained(ALIGNER).get_vocab()
    return AutoModelForCTC.from_pretrained(ALIGNER), letters


def _word_edges(take: Take) -> list[int]:
    """The sample at which each word starts, and the end."""
    model, letters = _aligner()
    words = re.findall("[A-Z][A-Z']*", take.text.upper().replace("’", "'"))
    wave = torch.from_numpy(soxr.resample(take.audio.samples, take.audio.sample_rate, ALIGNER_RATE))
    with torch.inference_mode():
        scores = model((wave / wave.std())[None]).logits.log_softmax(-1)
    path, likelihoods = forced_align(scores, torch.tensor([[letters[c] for c in "|".join(words)]]))
    spans, length = merge_tokens(path[0], likelihoods[0]), len(take.audio.samples)
    gaps = [
        (before.end + after.start) / 2
        for (before, gap), (_, after) in pairwise(pairwise(spans))
        if gap.token == letters["|"]
    ]
    return [0, *(round(frame * length / scores.shape[1]) for frame in gaps), length]


def _stretch(take: Take, rng: random.Random, words: int) -> tuple[int, int]:
    edges = _word_edges(take)
    words = min(words, len(edges) - 1)
    first = rng.randrange(len(edges) - words)
    return edges[first], edges[first + words]


def _replaced(take: Take, start: int, stop: int, samples: Samples) -> Samples:
    return np.concatenate([take.audio.samples[:start], samples, take.audio.samples[stop:]])


def word_cut(take: Take, rng: random.Random, _other: Take) -> Samples:
    """Any one word, be it "a"."""
    return np.delete(take.audio.samples, slice(*_stretch(take, rng, 1)))


def end_cut(take: Take, rng: random.Random, _other: Take) -> Samples:
    """The last word, or half the time the last two or three."""
    edges = _word_edges(take)
    return take.audio.samples[: edges[max(1, len(edges) - 1 - rng.choice([1, 1, 2, 3]))]]


def phrase_repeated(take: Take, rng: random.Random, _other: Take) -> Samples:
    """Two to four words, said twice."""
    start, stop = _stretch(take, rng, rng.randint(2, 4))
    return _replaced(take, stop, stop, take.audio.samples[start:stop])


def noise(take: Take, rng: random.Random, _other: Take) -> Samples:
    """Hiss as loud as the speech, in the place of two to six words."""
    start, stop = _stretch(take, rng, rng.randint(2, 6))
    hiss = np.random.default_rng(rng.getrandbits(32)).standard_normal(stop - start, np.float32)
    level = speech_rms(take.audio.samples, take.audio.sample_rate)
    return _replaced(take, start, stop, level * hiss)


def silence(take: Take, rng: random.Random, _other: Take) -> Samples:
    """In the place of two to six words."""
    start, stop = _stretch(take, rng, rng.randint(2, 6))
    return _replaced(take, start, stop, np.zeros(stop - start, np.float32))


def another_sentence(_take: Take, _rng: random.Random, other: Take) -> Samples:
    return other.audio.samples


DAMAGES: list[Callable[[Take, random.Random, Take], Samples]] = [
    word_cut,
    end_cut,
    phrase_repeated,
    noise,
    silence,
    another_sentence,
]
