"""Compares English normalisers on pairs of written and spoken text, and times them on a book.

    python -m benchmarks.normalisers PAIRS.jsonl BOOK.txt [--only NAME] [--half held-out] [--misses]

Each line of PAIRS has `class`, `written` and `spoken`. The other normalisers are no dependencies
of ours: install wetext, nemo_text_processing and gruut to have them measured.
"""

import argparse
import hashlib
import json
import re
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

Normalise = Callable[[str], str]

CLASSES = "cardinal ordinal decimal date time money measure fraction range roman"
HALVES = ("development", "held-out")
BOOK_SECONDS = 10


def rhapsode() -> Normalise:
    from models.text.pipeline import TextPipeline

    pipeline = TextPipeline("en")
    return lambda text: " ".join(phrase.spoken for phrase in pipeline.phrases(text))


def wetext() -> Normalise:
    from wetext import Normalizer

    return _or_nothing(Normalizer(lang="en", operator="tn").normalize)


def nemo() -> Normalise:
    from nemo_text_processing.text_normalization.normalize import Normalizer

    return Normalizer("cased", lang="en", cache_dir=tempfile.gettempdir()).normalize


def gruut() -> Normalise:
    from gruut import sentences

    return lambda text: " ".join(each.text for each in sentences(text, phonemes=False))


def _or_nothing(normalise: Normalise) -> Normalise:
    """A text that it raises on counts as misread."""

    def attempt(text: str) -> str:
        try:
            return normalise(text)
        except AssertionError:
            return ""

    return attempt


def words(text: str) -> list[str]:
    """Case and punctuation are not heard."""
    return re.findall(r"\w+", text.lower())


def read_pairs(path: Path, half: str) -> list[dict[str, str]]:
    return [
        pair
        for pair in map(json.loads, path.read_text(encoding="utf-8").splitlines())
        if pair["class"] in CLASSES.split()
        and HALVES[hashlib.sha256(pair["written"].encode()).digest()[0] % 2] == half
    ]


def seconds_for(book: str, normalise: Normalise) -> float:
    """Of CPU time, projected from the book's start if the whole would take long."""
    started, done = time.process_time(), 0
    for paragraph in book.split("\n\n"):
        if paragraph.strip():
            normalise(" ".join(paragraph.split()))
        done += len(paragraph) + 2
        if time.process_time() - started > BOOK_SECONDS:
            break
    return (time.process_time() - started) * len(book) / done


def main() -> None:
    makers = {make.__name__: make for make in (rhapsode, wetext, nemo, gruut)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("book", type=Path)
    parser.add_argument("--only", choices=makers, default="rhapsode")
    parser.add_argument("--half", choices=HALVES, default=HALVES[0])
    parser.add_argument("--misses", action="store_true", help="Print each reading that differs.")
    arguments = parser.parse_args()

    started = time.process_time()
    normalise = makers[arguments.only]()
    normalise("It is 1.")
    loading = time.process_time() - started
    pairs = read_pairs(arguments.pairs, arguments.half)
    misses = [
        (pair, reading)
        for pair in pairs
        if words(reading := normalise(pair["written"])) != words(pair["spoken"])
    ]
    for pair, reading in misses if arguments.misses else ():
        print(f"{pair['written']} | {reading} | {pair['spoken']}")
    book = seconds_for(arguments.book.read_text(encoding="utf-8"), normalise)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{arguments.only}: {len(pairs) - len(misses)} of {len(pairs)} exact, "
        f"loading {loading:.1f} CPU s, the book {book:.1f} CPU s, {megabytes:.0f} MB"
    )


if __name__ == "__main__":
    main()
