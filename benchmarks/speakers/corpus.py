"""Reads the Project Dialogism Novel Corpus, with its text as the product's own reader gives it."""

import ast
import csv
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from books.manuscripts.reader import ReadOptions, read_manuscript
from books.speakers.schema import Character, Paragraph
from books.speakers.speech.quotes import find_speech
from models.text.script import Diagnostics

CREDIT = (
    "Fitted on the Project Dialogism Novel Corpus: Krishnapriya Vishnubhotla, Adam Hammond and "
    "Graeme Hirst, LREC 2022."
)
# These took no part in fitting or tuning, and none has an author in common with another novel.
HELD_OUT = ("AnneOfGreenGables", "TheAgeOfInnocence", "TheManWhoWasThursday")

_GENDERS = {"F": "female", "M": "male"}
_WORD = re.compile(r"[^\W_]+")

Place = tuple[int, int]
"""The index of a paragraph, and an offset in it."""


@dataclass(frozen=True)
class Quotation:
    speaker: str | None  # None for a group, or where the corpus cannot tell.
    kind: str  # Explicit, Anaphoric or Implicit.
    words: list[Place]  # Where each of its words starts. Empty if the reader left it out.
    mentions: list[tuple[str, str]]  # Each phrase in it that means one character, and who.


@dataclass(frozen=True)
class Novel:
    name: str
    paragraphs: list[Paragraph]
    quotations: list[Quotation]
    cast: list[Character]
    counts: Counter[str]  # Of each character's quotations, in the whole novel.

    def excerpt(self, start: int, stop: int) -> "Novel":
        """Return a run of paragraphs as a story of its own."""
        quotations = [
            replace(each, words=[(index - start, at) for index, at in each.words])
            for each in self.quotations
            if each.words and start <= each.words[0][0] and each.words[-1][0] < stop
        ]
        return replace(self, paragraphs=self.paragraphs[start:stop], quotations=quotations)


def novel_folders(corpus: Path) -> list[Path]:
    folders = sorted(path.parent for path in corpus.glob("*/quotation_info.csv"))
    if not folders:
        raise SystemExit(f"{corpus} has no novels. Give the folder that has a folder for each.")
    return folders


def read_novel(folder: Path) -> Novel:
    path = folder / "novel_text.txt"
    with (
        path.open("rb") as file,
        read_manuscript(file, path.name, ReadOptions(), Diagnostics()) as script,
    ):
        lines = [(line.text, n) for n, chapter in enumerate(script) for line in chapter.lines]
    speech = find_speech([text for text, _ in lines], "en")
    paragraphs = [Paragraph(*line, tuple(own)) for line, own in zip(lines, speech, strict=True)]
    cast = _read_cast(folder / "character_info.csv")
    names = {alias: each.name for each in cast for alias in each.aliases}
    names |= {each.name: each.name for each in cast}
    offsets, places = _align(path.read_text(encoding="utf-8"), paragraphs)
    quotations = [
        Quotation(
            None if row["speaker"][0] == "_" else names.get(row["speaker"], row["speaker"]),
            row["quoteType"],
            [
                place
                for start, end in ast.literal_eval(row["quoteByteSpans"])
                for place in places[bisect_left(offsets, start) : bisect_left(offsets, end)]
            ],
            _read_mentions(row),
        )
        for row in _rows(folder / "quotation_info.csv")
    ]
    counts = Counter(each.speaker for each in quotations if each.speaker)
    return Novel(folder.name, paragraphs, quotations, cast, counts)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _read_mentions(row: dict[str, str]) -> list[tuple[str, str]]:
    texts, entities = (
        chain.from_iterable(ast.literal_eval(row[column] or "[]"))
        for column in ("mentionTextsList", "mentionEntitiesList")
    )
    return [(text, who[0]) for text, who in zip(texts, entities, strict=False) if len(who) == 1]


def _read_cast(path: Path) -> list[Character]:
    """Names that start with an underscore are the corpus's own codes, and are left out."""
    return [
        Character(
            row["Main Name"],
            tuple(sorted(name for name in ast.literal_eval(row["Aliases"]) if name[0] != "_")),
            _GENDERS.get(row["Gender"]),
        )
        for row in _rows(path)
        if row["Main Name"][0] != "_"
    ]


def _align(source: str, paragraphs: Sequence[Paragraph]) -> tuple[list[int], list[Place]]:
    """Return the offset in the source of each word of the paragraphs, and its place in them."""
    offsets = [at for at, character in enumerate(source) if character.isalnum()]
    letters = "".join(source[at] for at in offsets)
    aligned: list[tuple[int, Place]] = []
    position = 0
    for index, paragraph in enumerate(paragraphs):
        words = list(_WORD.finditer(paragraph.text))
        start = letters.find("".join(word[0] for word in words[:8]), position)
        position = max(position, start)
        for word in words:
            # The reader may have left out a note's number.
            if (at := letters.find(word[0], position, position + 1000)) >= 0:
                aligned.append((offsets[at], (index, word.start())))
                position = at + len(word[0])
    return [offset for offset, _ in aligned], [place for _, place in aligned]
