"""Gives the probability of each reading of a heteronym, with the weights in `weights.npz`.

A small network predicts the part of speech and the tense of a gap from the words around it. A
logistic regression for each heteronym weighs those with the neighbouring words themselves.
`benchmarks/heteronyms/fit.py` fits both.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from models.text.heteronyms.context import narration_tense, near_tokens, tense_features
from models.text.heteronyms.readings import Reading, readings_of
from models.text.neighbours import Neighbours

WEIGHTS = Path(__file__).with_name("weights.npz")
TAGS = (
    *("noun", "plural", "name", "adjective", "adverb"),
    *("verb", "verb-s", "past", "participle", "verb-ing"),
)
TOKENS_BEFORE, TOKENS_AFTER = 7, 4
EDGE, UNKNOWN = "<edge>", "<unknown>"

_BEFORE_EITHER_TENSE = frozenset(("i", "we", "they", "and", "then"))

Features = dict[str, float]


def token_parts(token: str) -> tuple[str, str, str]:
    """Return the word, its ending and its case, whose embeddings are added up."""
    return token.lower(), f"-{token[-2:].lower()}", f"<{case_of(token)}>"


def case_of(token: str) -> str:
    return "capital" if token[0].isupper() and not (token.isupper() and token[1:]) else "lower"


def window(before: Sequence[str], word: str, after: Sequence[str]) -> list[str]:
    """Return what the network sees. The word itself is hidden, but for its capital."""
    gap = "Gap" if case_of(word) == "capital" else "gap"
    padding = [EDGE] * TOKENS_BEFORE
    return [*(*before, *padding)[:TOKENS_BEFORE], gap, *(*after, *padding)[:TOKENS_AFTER]]


class Classifier:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        def names(key: str) -> list[str]:
            return arrays[key].tobytes().decode().split("\n")

        self._rows = {name: row for row, name in enumerate(names("vocabulary"))}
        self._embeddings, self._scale = arrays["embeddings"], float(arrays["embedding_scale"])
        # In double precision, no processor's rounding changes a reading and so a take's key.
        self._layers = {
            key.removeprefix("layer."): arrays[key].astype(np.float64)
            for key in arrays
            if key.startswith("layer.")
        }
        self._tenses = dict(zip(names("tense_words"), arrays["tenses"].tolist(), strict=True))
        self._weights = dict(zip(names("features"), arrays["weights"].tolist(), strict=True))
        self._embed = lru_cache(maxsize=8192)(self._embedding)

    def probabilities(self, text: str, start: int, end: int, neighbours: Neighbours) -> list[float]:
        """Return a probability for each of `readings_of(text[start:end])`."""
        weight = self._weights.get
        scores = np.array(
            [
                sum(weight(name, 0) * value for name, value in features.items())
                for features in self.features(text, start, end, neighbours)
            ]
        )
        odds = np.exp(scores - scores.max())
        return list((odds / odds.sum()).tolist())

    def features(self, text: str, start: int, end: int, neighbours: Neighbours) -> list[Features]:
        word = text[start:end]
        readings = readings_of(word)
        before, after = near_tokens(text, start, end)
        seen = np.concatenate([self._embed(token) for token in window(before, word, after)])
        hidden = np.maximum(self._layer("second", np.maximum(self._layer("first", seen), 0)), 0)
        odds = np.exp(self._layer("tags", hidden))
        tags = dict(zip(TAGS, (odds / odds.sum()).tolist(), strict=True))
        past = story = 0.0
        if _differ_in_tense(readings):
            around = tense_features(text, start, end, neighbours, self._tenses)
            joined = np.maximum(self._layer("join", np.concatenate([hidden, around])), 0)
            past = float(self._layer("past", joined)[0])
            # The novels that taught the network are all in the past tense, and many today are not.
            if before and before[0].lower() in _BEFORE_EITHER_TENSE:
                story = narration_tense(around)
        shared = _word_features(before, word, after)
        shared["fiction"] = float(np.tanh(self._layer("fiction", hidden)[0] / 2))
        shared |= {f"tag {tag}": share for tag, share in tags.items()}
        nearby = [token.lower() for token in (*before, *after)]
        closest = [token.lower() for token in (*before[:2], *after[:2])]
        features = []
        for number, reading in enumerate(readings):
            own = {
                "tags": float(np.log(sum(tags[tag] for tag in reading.tags) + 1e-4)),
                "past": past * ("past" in reading.tags),
                "story": story * ("past" in reading.tags),
                "cue": float(not reading.cues.isdisjoint(nearby)),
                "close cue": float(not reading.cues.isdisjoint(closest)),
                "first": float(not number),
            }
            own |= {f"{reading.lemma} {name}": own[name] for name in ("tags", "cue")}
            if number:  # Only differences matter, so the first reading needs none of these.
                prefix = f"{reading.lemma} {reading.name} "
                own |= {prefix + name: value for name, value in shared.items()}
            features.append(own)
        return features

    def _layer(self, name: str, inputs: np.ndarray) -> np.ndarray:
        # With `@`, BLAS would wake threads that then spin for longer than this takes.
        outputs: np.ndarray = np.einsum("ij,j->i", self._layers[f"{name}.weight"], inputs)
        outputs += self._layers[f"{name}.bias"]
        return outputs

    def _embedding(self, token: str) -> np.ndarray:
        rows = [self._rows.get(part, self._rows[UNKNOWN]) for part in token_parts(token)]
        vector: np.ndarray = self._embeddings[rows].sum(axis=0, dtype=np.float64) * self._scale
        return vector


@cache
def shipped_classifier() -> Classifier:
    with np.load(WEIGHTS) as arrays:
        return Classifier(dict(arrays))


def _differ_in_tense(readings: Sequence[Reading]) -> bool:
    return {reading.name for reading in readings} == {"past", "present"}


def _word_features(before: Sequence[str], word: str, after: Sequence[str]) -> Features:
    left = [token.lower() for token in (*before, EDGE, EDGE)]
    right = [token.lower() for token in (*after, EDGE, EDGE)]
    opens_sentence = left[0] in (EDGE, ".", "!", "?", "“")
    names = [
        f"is {word.lower()}",
        f"case {'unknown' if opens_sentence or word.isupper() else case_of(word)}",
        f"-1 {left[0]}",
        f"-2 {left[1]}",
        f"+1 {right[0]}",
        f"+2 {right[1]}",
        f"-2-1 {left[1]} {left[0]}",
        f"-1+1 {left[0]} {right[0]}",
        f"case-1 {case_of(before[0]) if before else EDGE}",
        f"case+1 {case_of(after[0]) if after else EDGE}",
        *(f"near {token}" for token in (*left[:-2], *right[:-2]) if len(token) > 3),
    ]
    return dict.fromkeys(["bias", *names], 1.0)
