"""Measures speaker attribution on novels of the Project Dialogism Novel Corpus.

    python -m benchmarks.speakers.evaluate CORPUS [NOVEL ...]

CORPUS has a folder for each novel. Without names, the held-out novels are measured.
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.common import describe_machine
from benchmarks.speakers.corpus import HELD_OUT, Novel, novel_folders, read_novel
from benchmarks.speakers.scoring import Outcome, judge, locate, share, summarise
from books.speakers.attribution import attribute_speakers
from books.speakers.model.network import Model

KINDS = ("Explicit", "Anaphoric", "Implicit")
CONFIDENCE_BANDS = (0, 0.5, 0.7, 0.85, 0.95, 1.01)
HEADINGS = (
    "Novel", "Found", "Labelled", "Bare: right", "confident", "right of those",
    "With the cast: right", "confident", "right of those", "CPU s",
)  # fmt: skip


@dataclass(frozen=True)
class Result:
    name: str
    found: float  # The percentage of all of the corpus's quotations.
    labelled: float  # The percentage of our quotations that the corpus has too.
    bare: list[Outcome]
    with_cast: list[Outcome]
    seconds: float


def measure(novel: Novel, model: Model | None = None) -> Result:
    started = time.process_time()
    bare = attribute_speakers(novel.paragraphs, (), model)
    seconds = time.process_time() - started
    with_cast = attribute_speakers(novel.paragraphs, novel.cast, model)
    return Result(
        novel.name,
        share([locate(quotation, novel) is not None for quotation in novel.quotations]),
        _labelled_share(novel),
        judge(novel, bare, by_name=False),
        judge(novel, with_cast, by_name=True),
        seconds,
    )


def _labelled_share(novel: Novel) -> float:
    places = {place for quotation in novel.quotations for place in quotation.words}
    return share(
        [
            any((index, offset) in places for offset in range(quote.start, quote.end))
            for index, paragraph in enumerate(novel.paragraphs)
            for quote in paragraph.quotes
        ]
    )


def print_table(results: Sequence[Result]) -> None:
    rows = {
        r.name: [r.found, r.labelled, *summarise(r.bare), *summarise(r.with_cast), r.seconds]
        for r in results
    }
    rows["Mean"] = np.mean(list(rows.values()), axis=0).tolist()
    print(" | ".join(HEADINGS))
    for name, row in rows.items():
        print(" | ".join([name, *(f"{value:.1f}" for value in row)]))
    bare = [outcome for result in results for outcome in result.bare]
    print(f"\nFrom the bare text, of {len(bare):,} quotations:")
    for kind in KINDS:
        print(f"{kind}: {share([o.is_right for o in bare if o.quotation.kind == kind]):.1f}% right")
    for low, high in pairwise(CONFIDENCE_BANDS):
        band = [(o.guess.confidence, o.is_right) for o in bare if o.guess]
        if band := [each for each in band if low <= each[0] < high]:
            confidence, right = 100 * np.mean(band, axis=0)
            print(f"From {low}: {len(band):,}, {confidence:.0f}% expected, {right:.0f}% right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("novels", nargs="*", default=HELD_OUT)
    arguments = parser.parse_args()
    folders = {folder.name: folder for folder in novel_folders(arguments.corpus)}
    if missing := [name for name in arguments.novels if name not in folders]:
        parser.error(f"The corpus has no {missing[0]}. Choose from: {', '.join(folders)}.")
    print(describe_machine())
    print_table([measure(read_novel(folders[name])) for name in arguments.novels])


if __name__ == "__main__":
    main()
