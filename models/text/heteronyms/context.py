"""Gathers the words around a heteronym."""

import math
import re
from collections.abc import Iterator, Mapping

from models.text.neighbours import Neighbours

NEAR_TOKENS = 12
NEAR_CHARACTERS = 100
TENSE_FEATURES = 8
TENSE_DECAY = 0.7  # Each verb counts this much of the one that is nearer.

_TOKEN = re.compile(
    r"[^\W\d_]+(?:['’][^\W\d_]+)?"
    r"|(?P<opens>(?<![^\s(\[—-])[\"‘](?=\S)|“)|(?P<closes>[\"”]|(?<=[.,!?;—-])['’](?!\w))"
    r"|(?P<number>\d+(?:[.,]\d+)*)|(?P<dash>--+|[—–])"
    r"|(?P<paragraph>\n\s*\n)|[^\w\s*]"
)
_NAMES = {"opens": "“", "closes": "”", "number": "0", "dash": "—", "paragraph": "¶"}
_SENTENCE_ENDS = frozenset(".!?¶")
_QUOTES = frozenset("“”")


def tokens(text: str) -> list[str]:
    found = _TOKEN.finditer(text)
    return [_NAMES[m.lastgroup] if m.lastgroup else m[0].replace("’", "'") for m in found]


def placed_tokens(text: str) -> Iterator[tuple[str, int]]:
    return zip(tokens(text), (match.start() for match in _TOKEN.finditer(text)), strict=True)


def near_tokens(text: str, start: int, end: int) -> tuple[list[str], list[str]]:
    """Return the tokens before and after a word in its paragraph, the nearest first."""
    first = max(0, start - NEAR_CHARACTERS)
    before = tokens(text[first:end])[bool(first) : -1]  # The first may have been cut.
    word, *after = tokens(text[start : end + NEAR_CHARACTERS])
    after = ["'s"] * word.endswith("'s") + after
    return before[::-1][:NEAR_TOKENS], after[:NEAR_TOKENS]


def tense_features(
    text: str, start: int, end: int, neighbours: Neighbours, tenses: Mapping[str, float]
) -> list[float]:
    """Weigh the past against the present verbs nearby, and tell whether the word is quoted.

    `tenses` runs from -1 for a word that is always present to 1 for one that is always past.
    Narration and dialogue have tenses of their own, so each is counted apart.
    """
    wider = neighbours.around(text[:start], text[end:])
    word = text[start:end]
    before, after = tokens(wider.before + word)[:-1][::-1], tokens(word + wider.after)[1:]
    last = next((token for token in before if token in _QUOTES or token == "¶"), None)
    following = next((token for token in after if token in _QUOTES or token == "¶"), None)
    is_quoted = last == "“" or (last is None and following == "”")
    features = [float(is_quoted), float(not is_quoted)]
    for side, enters in ((before, "”"), (after, "“")):
        sums, weights = [0.0] * 3, [1.0] * 3  # In the sentence, beyond it, and in the other mode.
        in_quotes, in_sentence = is_quoted, True
        for token in side:
            if token in _QUOTES or token == "¶":
                in_quotes = token == enters
            in_sentence &= token not in _SENTENCE_ENDS
            if tense := tenses.get(token.lower()):
                place = 2 if in_quotes != is_quoted else 0 if in_sentence else 1
                sums[place] += weights[place] * tense
                weights[place] *= TENSE_DECAY
        features += sums
    return features


def narration_tense(features: list[float]) -> float:
    """Return from -1 for narration in the present tense to 1 for the past, or 0 in dialogue."""
    _, is_narration, own_before, before, _, own_after, after, _ = features
    return is_narration * math.tanh((own_before + before + own_after + after) / 2)
