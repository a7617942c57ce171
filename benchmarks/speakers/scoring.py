"""Compares an attribution with the corpus's labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.speakers.corpus import Novel, Quotation
from books.speakers.schema import MIN_CONFIDENCE, UNKNOWN, Attribution, Guess

MIN_QUOTATIONS = 10  # Characters with fewer are left out.
MIN_FOUND_SHARE = 0.9  # Of a quotation's words, for it to count as found.


@dataclass(frozen=True)
class Outcome:
    """What became of one quotation of a character who counts."""

    quotation: Quotation
    guess: Guess | None  # It is None if the quotation was not found.
    is_right: bool

    @property
    def is_confident(self) -> bool:
        return self.guess is not None and self.guess.confidence >= MIN_CONFIDENCE


def locate(quotation: Quotation, novel: Novel) -> tuple[int, int] | None:
    """Return the paragraph and quote that have most of its words, if nearly all are in speech."""
    places = Counter(
        (paragraph, index)
        for paragraph, offset in quotation.words
        for index, quote in enumerate(novel.paragraphs[paragraph].quotes)
        if quote.start <= offset < quote.end
    )
    is_found = places and places.total() >= MIN_FOUND_SHARE * len(quotation.words)
    return places.most_common(1)[0][0] if is_found else None


def judge(novel: Novel, attribution: Attribution, *, by_name: bool) -> list[Outcome]:
    """Without `by_name`, our characters are matched to the true ones one to one."""
    counts = novel.counts
    pairs = [
        (quotation, (at := locate(quotation, novel)) and attribution.guesses[at[0]][at[1]])
        for quotation in novel.quotations
        if quotation.speaker and counts[quotation.speaker] >= MIN_QUOTATIONS
    ]
    votes = Counter((q.speaker, g.speaker) for q, g in pairs if g and g.speaker != UNKNOWN)
    matches = {(name, name) for name in counts} if by_name else match(votes)
    return [Outcome(q, g, bool(g and (q.speaker, g.speaker) in matches)) for q, g in pairs]


def match(votes: Counter[tuple[str, str]]) -> set[tuple[str, str]]:
    true, ours = (sorted({pair[side] for pair in votes}) for side in (0, 1))
    table = np.array([[votes[one, other] for other in ours] for one in true], ndmin=2)
    rows, columns = linear_sum_assignment(table, maximize=True)
    return {(true[row], ours[column]) for row, column in zip(rows, columns, strict=True)}


def share(flags: Sequence[bool]) -> float:
    return 100 * sum(flags) / len(flags) if flags else float("nan")


def summarise(outcomes: Sequence[Outcome]) -> tuple[float, float, float]:
    """Return the percentages that are right, that are confident, and of those that are right."""
    confident = [each.is_right for each in outcomes if each.is_confident]
    right = [each.is_right for each in outcomes]
    return share(right), 100 * len(confident) / len(outcomes), share(confident)
