"""Lets a project's job take over the chapters that an earlier job finished, without planning them.

A chapter is taken over only if planning it would give the same result. So its key covers its lines,
the options, the lexicon, the settings and the release, and its voices are looked up again.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Any, cast

from books.context import Context
from books.lexicons import pack_lexicon
from books.planning.proofing import proofed_engines
from books.spec import BookSpec
from models.catalog import ResolvedVoice
from models.catalog.entry import Entry
from models.keys import digest
from models.text.lexicon import Lexicon
from models.text.script import Chapter, Diagnostics
from models.utterance import Utterance, take_key
from store.jobs.books import StoredBook
from store.jobs.reuse import (
    ChapterPlan,
    CopiedChapter,
    FinishedChapter,
    finished_chapters,
    read_segments,
)
from store.jobs.submissions import NewChapter, NewSegment

# These options change no chapter, or change one only through its voices.
_NOT_KEYED = {
    "priority", "webhook_url", "metadata", "batch", "batch_entry", "background", "project",
    "in_project", "chapters", "cast",
}  # fmt: skip
_KEYED_SETTINGS = {"pauses", "engines", "proof", "asr"}


class ChapterReuse:
    def __init__(
        self,
        context: Context,
        owner: str,
        spec: BookSpec,
        lexicon: Lexicon,
        language: str | None,
        job_ids: Collection[str],
    ) -> None:
        self.plans: list[ChapterPlan] = []
        self._context, self._owner, self._spec = context, owner, spec
        self._finished = (
            finished_chapters(context.db, owner, job_ids, spec.book_name) if job_ids else {}
        )
        options = spec.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_KEYED)
        settings = context.settings.model_dump(mode="json", include=_KEYED_SETTINGS)
        words = pack_lexicon(lexicon).decode()
        self._base = digest([_release(), options, settings, words, language])
        self._is_proofed = cache(self._find_if_proofed)

    def key_of(self, chapter: Chapter) -> str | None:
        return chapter.key and digest([self._base, chapter.key])

    def find(self, chapter: Chapter) -> FinishedChapter | None:
        return self._finished.get(self.key_of(chapter) or "")

    def signature(self, voice: ResolvedVoice) -> str:
        """Return a hash of all that a voice gives its segments, whatever their text."""
        sound = take_key(self._owner, voice.entry.name, Utterance("", voice.manner))
        return digest(
            [sound, voice.voice.name, voice.voice.language, self._is_proofed(voice.entry)]
        )

    def segments_of(self, copied: CopiedChapter) -> Iterator[NewSegment]:
        for row in read_segments(self._context.db, copied.source, list(NewSegment.__annotations__)):
            yield cast(NewSegment, row | {"chapter": copied.position})

    def _find_if_proofed(self, entry: Entry[Any]) -> bool:
        return bool(proofed_engines(self._context, [entry], self._spec.proof, Diagnostics()))


def with_files(
    plans: Sequence[ChapterPlan],
    copied: Sequence[CopiedChapter],
    chapters: Sequence[NewChapter],
    book: StoredBook,
) -> tuple[list[ChapterPlan], list[CopiedChapter]]:
    """Record what shapes each chapter's file, and keep the file wherever that is as it was."""
    details = digest(vars(replace(book, left_out=[], sample=None)))

    def file_key(position: int) -> str:
        sample = book.sample if book.sample and book.sample["chapter"] == position else None
        return digest([details, sample, chapters[position] | {"queue": ""}])

    keys = {plan.position: file_key(plan.position) for plan in plans}
    return (
        [replace(each, summary=each.summary | {"file": keys[each.position]}) for each in plans],
        [replace(e, keeps_file=e.source.summary["file"] == keys[e.position]) for e in copied],
    )


@cache
def _release() -> str:
    return version("rhapsode")
