"""What a manuscript holds besides its script."""

import io
from collections import Counter
from dataclasses import dataclass, field

from books.formatting import counted
from models.keys import cover_blob
from store.blobs import Blobs
from store.jobs.books import LeftOut, StoredBook


@dataclass(frozen=True)
class Cover:
    content: bytes
    media_type: str


@dataclass
class Book:
    """A reader fills it in as it goes, so it is whole once the script has been read."""

    title: str | None = None
    author: str | None = None
    narrator: str | None = None
    language: str | None = None
    cover: Cover | None = None
    left_out: list[LeftOut] = field(default_factory=list)
    is_excerpt: bool = False  # Only some of its chapters were asked for.

    def store(self, blobs: Blobs, owner: str) -> StoredBook:
        """Before the job is committed, so that no row names a blob that is not there."""
        blob = media_type = None
        if self.cover is not None:
            blob = cover_blob(owner, self.cover.content)
            media_type = self.cover.media_type
            blobs.put(blob, io.BytesIO(self.cover.content))
        return StoredBook(
            self.title, self.author, self.narrator, self.language, blob, media_type, self.left_out
        )

    def summary(self, kept_words: int) -> str:
        words: Counter[str] = Counter()
        for passage in self.left_out:
            words[passage["kind"]] += len(passage["text"].split())
        kinds = ", ".join(f"{kind} ({counted(n, 'word')})" for kind, n in words.items())
        # Rounded down, so that it never says 100.
        tenths = 1000 * kept_words // max(1, kept_words + words.total())
        return f"Left out: {kinds}. {tenths / 10:g}% of the words are kept."
