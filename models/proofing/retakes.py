"""Defines the retakes of a text. Each has a key like any take, so it is made once and cached."""

import re
from dataclasses import replace

import numpy as np

from models.audio.samples import Audio
from models.keys import digest
from models.text.inline_ipa import INLINE_IPA
from models.text.segmentation import speaking_length
from models.utterance import SEEDS, Utterance, take_key

SHORTEST_HALF_CHARACTERS = 12
# A shorter text is never cut where it has no punctuation.
LONG_CHARACTERS = 100
JOIN_SECONDS = 0.1

_CLAUSE_END = re.compile(r"[,;:.!?…—][\"'’”»]* |[，、；：。][」』]*")
_MARKUP_OR_SPEAKERS = re.compile(r"[\[(<\n]")


def pieces_of(utterance: Utterance, retake: int) -> list[Utterance]:
    """Retake 0 is the utterance itself. The others have seeds of their own, and the even ones are
    said in two halves where that can be done."""
    if not retake:
        return [utterance]
    seed = int(digest([utterance.manner.seed, retake]), 16) % SEEDS
    texts = [utterance.text] if retake % 2 else _halves(utterance.text)
    return [Utterance(text, replace(utterance.manner, seed=seed)) for text in texts]


def retake_key(owner: str, engine: str, utterance: Utterance, retake: int) -> str:
    keys = [take_key(owner, engine, piece) for piece in pieces_of(utterance, retake)]
    return keys[0] if len(keys) == 1 else digest(keys)


def join(pieces: list[Audio]) -> Audio:
    whole, *others = pieces
    rate = whole.sample_rate
    for piece in others:
        before = np.pad(whole.samples, (0, round(JOIN_SECONDS * rate)))
        at = len(before) / rate
        words = (
            replace(word, start_seconds=word.start_seconds + at, end_seconds=word.end_seconds + at)
            for word in piece.words
        )
        whole = Audio(np.concatenate([before, piece.samples]), rate, (*whole.words, *words))
    return whole


def _halves(text: str) -> list[str]:
    masked = INLINE_IPA.sub(lambda mark: "x" * len(mark[0]), text)
    if _MARKUP_OR_SPEAKERS.search(masked):
        return [text]

    def cuts(pattern: re.Pattern[str] | str) -> list[int]:
        ends = (match.end() for match in re.finditer(pattern, masked))
        return [end for end in ends if all(map(_can_stand_alone, (masked[:end], masked[end:])))]

    places = cuts(_CLAUSE_END) or (cuts(" ") if len(masked) >= LONG_CHARACTERS else [])
    if not places:
        return [text]
    cut = min(places, key=lambda place: abs(2 * place - len(text)))
    return [text[:cut].strip(), text[cut:].strip()]


def _can_stand_alone(text: str) -> bool:
    return speaking_length("".join(filter(str.isalpha, text))) >= SHORTEST_HALF_CHARACTERS
