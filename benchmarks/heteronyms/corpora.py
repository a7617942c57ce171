"""Reads the labelled sentences, and says which of them are held out.

Only the standard library is imported, since `tag` runs in spaCy's own environment.
"""

import csv
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
# No other novel of the corpus is by one of these four authors.
HELD_OUT_NOVELS = ("AnneOfGreenGables", "DaisyMiller", "TheAgeOfInnocence", "TheManWhoWasThursday")
HELD_OUT_PERCENT = 15
NEIGHBOURING_CHARACTERS = 2000


@dataclass(frozen=True)
class Example:
    source: str  # "wikipedia", "written" or a novel's name.
    text: str  # A paragraph.
    start: int
    word: str
    reading: str
    before: str = ""
    after: str = ""

    @property
    def is_held_out(self) -> bool:
        if self.source != "wikipedia":
            return self.source in HELD_OUT_NOVELS
        return int(hashlib.sha256(self.text.encode()).hexdigest(), 16) % 100 < HELD_OUT_PERCENT


def wikipedia(folder: Path) -> Iterator[Example]:
    """`folder` is the `data` of WikipediaHomographData. Its offsets count bytes."""
    names = {row["wordid"]: row["reading"] for row in _rows(HERE / "wikipedia-readings.tsv")}
    for path in sorted((folder / "train").glob("*.tsv")):
        for row in _rows(path):
            text, start = row["sentence"], int(row["start"])
            start = len(text.encode()[:start].decode())
            yield Example("wikipedia", text, start, row["homograph"].lower(), names[row["wordid"]])


def fiction(folder: Path) -> Iterator[Example]:
    """`folder` is the `data` of the Project Dialogism Novel Corpus. Offsets count characters."""
    for row in _rows(HERE / "fiction-labels.tsv"):
        yield in_novel(folder, row["novel"], int(row["offset"]), row["word"], row["reading"])


def written() -> Iterator[Example]:
    """Yield the sentences that were written for the readings that the corpora seldom have."""
    for line in (HERE / "written.txt").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            reading, _, marked = line.partition(": ")
            word = re.findall(r"\*(\w+)", marked)[0].lower()
            yield Example("written", marked.replace("*", ""), marked.index("*"), word, reading)


def in_novel(folder: Path, novel: str, offset: int, word: str, reading: str) -> Example:
    text = novel_text(folder, novel)
    if text[offset : offset + len(word)].lower() != word:
        raise SystemExit(f"{novel} has no {word!r} at {offset}. Use the corpus's commit 6fda0a7.")
    start, end = text.rfind("\n\n", 0, offset) + 2, f"{text}\n\n".find("\n\n", offset)
    before = text[max(0, start - NEIGHBOURING_CHARACTERS) : start]
    after = text[end : end + NEIGHBOURING_CHARACTERS]
    paragraph = text[start:end].replace("\n", " ")
    return Example(novel, paragraph, offset - start, word, reading, before, after)


@cache
def novel_text(folder: Path, novel: str) -> str:
    return (folder / novel / "novel_text.txt").read_text("utf-8")


def training_paragraphs(wikipedia_folder: Path, novels: Path) -> Iterator[tuple[str, str]]:
    """Yield the source and text of all that is not held out, a novel's paragraphs in order."""
    for path in sorted(novels.glob("*/novel_text.txt")):
        if (novel := path.parent.name) not in HELD_OUT_NOVELS:
            for paragraph in re.split(r"\n\s*\n", novel_text(novels, novel)):
                yield novel, " ".join(paragraph.replace("_", "").split())
    sentences = (each.text for each in wikipedia(wikipedia_folder) if not each.is_held_out)
    yield from (("wikipedia", sentence) for sentence in dict.fromkeys(sentences))


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))
