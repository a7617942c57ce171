"""What a manuscript holds besides its script."""

from collections import Counter
from dataclasses import dataclass, field

from books.formatting import counted
from store.jobs.books import LeftOut


@dataclass(frozen=True)
class Cover:
    content: bytes
    media_type: str


@dataclass
class Book:
    """A reader fills it in as it goes."""

    title: str | None = None
    author: str | None = None
    narrator: str | None = None
    language: str | None = None
    cover: Cover | None = None
    left_out: list[LeftOut] = field(default_factory=list)

    def summary(self, kept_words: int) -> str:
        words: Counter[str] = Counter()
        for passage in self.left_out:
            words[passage["kind"]] += len(passage["text"].split())
        kinds = ", ".join(f"{kind} ({counted(n, 'word')})" for kind, n in words.items())
        # Rounded down, so that it never says 100.
        tenths = 1000 * kept_words // max(1, kept_words + words.total())
        return f"Left out: {kinds}. {tenths / 10:g}% of the words are kept."
