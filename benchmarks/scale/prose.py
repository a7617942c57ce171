"""Books of any length in the manner of a real one, so that few of their sentences repeat."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path

from benchmarks.common import write_book

PARAGRAPH_WORDS, CHAPTER_WORDS = 80, 4000


def sentences_like(source: Path, seed: int = 0) -> Iterator[str]:
    """Endless. Each word is one that follows the last somewhere in the source."""
    words = re.sub(r'[“”"_*\[\]]', "", source.read_text(encoding="utf-8")).split()
    followers = defaultdict(list)
    for word, following in pairwise([*words, words[0]]):
        followers[word].append(following)
    chance, word, sentence = random.Random(seed), words[0], []
    while True:
        word = chance.choice(followers[word])
        sentence.append(word)
        if re.search(r"[a-z]{3}[.!?]$", word):
            yield " ".join(sentence)
            sentence = []


def rows_of(sentences: Iterator[str], words: int) -> list[dict[str, str]]:
    """Return a paragraph to a row."""
    rows, written = [], 0
    while written < words:
        paragraph: list[str] = []
        while len(paragraph) < PARAGRAPH_WORDS:
            paragraph += next(sentences).split()
        rows.append({"chapter": str(written // CHAPTER_WORDS + 1), "text": " ".join(paragraph)})
        written += len(paragraph)
    return rows


def as_plain_text(rows: list[dict[str, str]]) -> str:
    return "".join(
        "\n\n".join([f"CHAPTER {number}", *(row["text"] for row in chapter), "\n"])
        for number, chapter in groupby(rows, itemgetter("chapter"))
    )


def write_prose(path: Path, source: Path, words: int, seed: int = 0) -> Path:
    """Write plain text or CSV, as the path's suffix says."""
    rows = rows_of(sentences_like(source, seed), words)
    if path.suffix == ".csv":
        return write_book(path, rows)
    path.write_text(as_plain_text(rows), encoding="utf-8")
    return path
