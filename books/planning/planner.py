"""Turns a spec and its script into a plan: the segments and files of a job."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from books.book_pronunciations import with_books_lexicon
from books.budget import check_script_size
from books.clips import BookClips, read_clip
from books.context import Context
from books.covers import read_cover
from books.errors import InvalidRequestError, invalid_manuscript
from books.formatting import counted
from books.lexicons import read_lexicons
from books.manuscripts.book import Book
from books.manuscripts.manuscript import Manuscript
from books.manuscripts.transforms import per_row, picked, with_titles
from books.packaging.credits import with_credits
from books.packaging.sample import choose_start
from books.planning.casting import VoiceResolver
from books.planning.designed_voices import VoiceDesigner
from books.planning.languages import declared_language
from books.planning.narration import Narrator
from books.planning.output_names import OutputFiles, book_files, speech_files
from books.planning.podcasts import read_podcast
from books.planning.references import Clip, References
from books.planning.reuse import ChapterReuse
from books.planning.reusing_segmenter import ReusingSegmenter
from books.planning.segments import ChapterOutline, PlannedLine, Segmenter, SegmentList
from books.planning.speakers import cast_options, cast_speakers
from books.review import KeptReview
from books.speakers.stage import SpeakerFinder
from books.spec import BookSpec, Spec, SpeechSpec, check_spec, voice_request
from books.stored_lexicons import load_stored_lexicons
from books.uploads import Uploads
from configs.limits import MAX_LEXICON_BYTES
from models.catalog import VoiceRequest
from models.catalog.entry import Entry
from models.text.lexicon import Lexicon
from models.text.script import Chapter, Diagnostics, Line, Script
from store.jobs.books import SampleStart
from store.jobs.reuse import CopiedChapter
from store.jobs.submissions import NewSegment
from store.proofing.choices import choices_for


@dataclass(frozen=True)
class Plan:
    owner: str
    spec: Spec
    book: Book | None
    segments: SegmentList
    outlines: Sequence[ChapterOutline]
    files: OutputFiles
    engines: Mapping[str, Entry[Any]]
    references: References
    lexicon: Lexicon
    corrections: Mapping[tuple[str, int], str]  # What is said, by line key and occurrence.
    estimated_seconds: float
    diagnostics: Diagnostics
    sample: SampleStart | None = None
    epub_draft: bytes | None = None


class Planner:
    """Making one checks the options, so a wrong voice is refused before a long book is read.

    Its plan can be used until it is closed.
    """

    def __init__(
        self,
        context: Context,
        owner: str,
        spec: Spec,
        uploads: Uploads,
        on_line: Callable[[PlannedLine], None] | None = None,
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        check_spec(spec)
        self.diagnostics = Diagnostics()
        self._context, self._owner, self._spec, self._uploads = context, owner, spec, uploads
        self._on_line, self._on_progress = on_line, on_progress
        self._spools = ExitStack()
        self._references = References(context, owner, self.diagnostics)
        self._corrections: Mapping[tuple[str, int], str] = {}
        self._podcast_lines: list[Line] | None = None
        cast, find_clip, self._cover = {}, None, None
        if isinstance(spec, BookSpec):
            cast = spec.voices_by_speaker
            find_clip = BookClips(spec.clips, uploads, context.settings)
            self._cover = read_cover(spec.cover, uploads)
        self._resolver = VoiceResolver(
            context.catalog, self._references, self._job_voice(), cast, self.diagnostics, find_clip
        )
        self.speakers: SpeakerFinder | None = None
        if isinstance(spec, BookSpec) and spec.finds_speech:
            options = cast_options(spec, uploads, self._resolver, self.diagnostics)
            self.speakers = SpeakerFinder(
                context.settings, context.catalog, options, self.diagnostics, owner, on_progress
            )
        self._users_lexicon = read_lexicons(list(self._lexicon_files()), self.diagnostics)
        if stored := load_stored_lexicons(context, owner, spec.stored_lexicon):
            self._users_lexicon = stored.overridden_by(self._users_lexicon)
        self._lexicon = self._users_lexicon

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._spools.close()

    @property
    def context(self) -> Context:
        return self._context

    @property
    def owner(self) -> str:
        return self._owner

    def plan_speech(self, spec: SpeechSpec) -> Plan:
        script = [Chapter("", self._podcast_lines or [Line(spec.input)])]
        try:
            check_script_size(script)
            segmenter = self._segment(script)
        except InvalidRequestError as error:
            error.param = "input" if error.param == "file" else error.param
            raise
        if self.diagnostics.errors:
            raise InvalidRequestError(self.diagnostics.errors[0].message, param="input")
        if not segmenter.outlines:
            raise InvalidRequestError(
                "The input has no words to say. Send some text.", param="input"
            )
        files = speech_files(segmenter.outlines, spec.delivery, self._context.settings)
        return self._plan(segmenter, self._arranged(segmenter), files, None)

    def plan_book(
        self, spec: BookSpec, manuscript: Manuscript, earlier_jobs: Collection[str] = ()
    ) -> Plan:
        """A project's chapters are taken over from `earlier_jobs` wherever nothing has changed."""
        language = self._adopt_language_and_lexicon(spec, manuscript)
        reuse = ChapterReuse(
            self._context, self._owner, spec, self._lexicon, language, earlier_jobs
        )
        check_script_size(c for c in picked(manuscript, spec.chapters) if not reuse.find(c))
        if spec.chapters:
            self._resolver.note_speakers(manuscript)
        if self.speakers:
            cast_speakers(manuscript, spec, self.speakers, self._resolver)
        elif manuscript.book.cast and not spec.cast:
            # A project keeps the speakers that were found, but nobody asks for their voices now.
            self._resolver.use_casting(lambda line: line, ())
        script = picked(manuscript, spec.chapters)
        script = per_row(script, self.diagnostics) if spec.per_row else script
        script = with_titles(script) if spec.speak_titles else script
        if spec.has_credits:
            templates, language_of = self._context.settings.credits, self._resolver.language_of
            script = with_credits(
                script, manuscript, spec, templates, language_of, self.diagnostics
            )
        segmenter = self._segment(script, None if self._on_line else reuse)
        self._refuse_unfit_book(segmenter, added_chapters=2 if spec.has_credits else 0)
        own = manuscript.book
        segments = self._as_reviewed(spec, own, segmenter, self._arranged(segmenter))
        left_out = [*own.left_out, *segmenter.unspoken]
        if segmenter.unspoken:
            left_out.sort(key=lambda each: each["row"] or math.inf)
        book = replace(own, **spec.details, cover=self._cover or own.cover, left_out=left_out)
        settings = self._context.settings
        files = book_files(segmenter.outlines, book, spec, settings, self.diagnostics)
        plan = self._plan(segmenter, segments, files, book)
        if spec.sample:
            sample = choose_start(segmenter.outlines, segments, own.title, self.diagnostics)
            plan = replace(plan, sample=sample)
        if spec.format == "epub":
            # It is slow to import, and every other job would wait for it.
            from books.read_along.planning import plan_read_along

            file = self._uploads.open(spec.file)
            draft = plan_read_along(
                file, book, spec, files.chapters, segments, self.diagnostics, self._on_progress
            )
            plan = replace(plan, epub_draft=draft)
        return plan

    def _adopt_language_and_lexicon(self, spec: BookSpec, manuscript: Manuscript) -> str | None:
        """Return the book's own language, if that is to be used."""
        language = None if spec.language else declared_language(manuscript, self.diagnostics)
        self._resolver.prefer_language(language)
        if manuscript.book.lexicon:
            self._lexicon = with_books_lexicon(self._users_lexicon, manuscript.book.lexicon)
        return language

    def _as_reviewed(
        self, spec: BookSpec, book: Book, segmenter: Segmenter, segments: SegmentList
    ) -> SegmentList:
        if not (kept := choices_for(self._context.db, self._owner, spec.book_name)):
            return segments
        first_title = spec.in_project and spec.in_project.review_title
        title = first_title or spec.title or book.title or spec.name
        review = KeptReview(kept, title, self._lexicon, self.diagnostics, is_named=bool(spec.book))
        reviewed = review.apply(segments.planned, self._owner, segmenter.engines)
        self._corrections = review.corrections
        return self._revised(segments, segments.among_copies(reviewed))

    def _job_voice(self) -> VoiceRequest:
        spec, request = self._spec, voice_request(self._spec)
        language = spec.ref_language or spec.language
        read = partial(read_clip, field="ref_audio", settings=self._context.settings)
        if isinstance(spec.ref_audio, list) and isinstance(spec, SpeechSpec):
            readers = [partial(read, source) for source in spec.ref_audio]
            podcast = read_podcast(spec.input, readers, spec.ref_text, language)
            self._podcast_lines = podcast.lines
            return podcast.register_speakers(self._context.catalog, self._references, request)
        if spec.ref_audio is None or isinstance(spec.ref_audio, list):
            return request
        source = spec.ref_audio
        clip = Clip(lambda: read(self._uploads.resolve(source)), spec.ref_text, language)
        return replace(request, voice=self._references.inline(clip))

    def _lexicon_files(self) -> Iterator[tuple[str, bytes]]:
        given = self._spec.lexicon
        for number, source in enumerate(given if isinstance(given, list) else [given], start=1):
            if isinstance(source, str):
                yield f"Lexicon {number}", source.encode()
            # A browser's form sends an empty part where no file was chosen.
            elif source is not None and (source.filename or source.size):
                yield source.filename, self._uploads.open(source).read(MAX_LEXICON_BYTES + 1)

    def _segment(self, script: Script, reuse: ChapterReuse | None = None) -> Segmenter:
        narrator = Narrator(self._resolver, self._lexicon, self._users_lexicon, self.diagnostics)
        parts = self._owner, narrator, self._context.settings.pauses, self.diagnostics
        segmenter = ReusingSegmenter(*parts, reuse) if reuse else Segmenter(*parts, self._on_line)
        self._spools.enter_context(closing(segmenter.segments))
        segmenter.add(script, self._on_progress)
        self._resolver.finish()
        narrator.finish()
        return segmenter

    def _refuse_unfit_book(self, segmenter: Segmenter, added_chapters: int) -> None:
        diagnostics = self.diagnostics
        if count := diagnostics.error_count:
            has = counted(count, "error")
            if diagnostics.is_full:
                has = f"more errors than the {len(diagnostics.errors):,} that are listed"
            raise invalid_manuscript(
                f"The file has {has}. Nothing was queued: fix it and send it again.",
                sorted(diagnostics.errors, key=lambda error: error.row or 0),
            )
        if len(segmenter.outlines) <= added_chapters:
            raise invalid_manuscript(
                "The file has no words to say. Check that it is the right one."
            )

    def _arranged(self, segmenter: Segmenter) -> SegmentList:
        """Make the choices that need the whole job: its device, designed voices and podcasts."""
        device, segments = self._spec.device, segmenter.segments
        for entry in segmenter.engines.values():
            if device not in (None, *entry.settings.devices):
                raise InvalidRequestError(
                    f"Model {entry.name} is not served on {device}. "
                    f"Leave the device out, or use {' or '.join(entry.settings.devices)}.",
                    param="device",
                )
        engines = segmenter.engines
        if not any(entry.invents_voices or entry.podcast_characters for entry in engines.values()):
            return segments
        if len(start := self._start_of_job(segments)) == 1:
            return segments
        if segments.reuse is not None:  # These segments depend on other chapters.
            segments.reuse.plans.clear()
        pauses = self._context.settings.pauses
        designer = VoiceDesigner(self._owner, self._references, pauses, self.diagnostics)
        return self._revised(segments, designer.arrange(segments, engines, start))

    def _start_of_job(self, segments: SegmentList) -> SegmentList:
        """A planner that is given only a part of a book has to find its start elsewhere."""
        return segments

    def _revised(
        self, segments: SegmentList, revision: Iterable[NewSegment | CopiedChapter]
    ) -> SegmentList:
        revised = self._spools.enter_context(closing(SegmentList(earlier=segments)))
        for part in revision:
            if isinstance(part, CopiedChapter):
                revised.add_copy(part)
            else:
                revised.append(part)
        return revised

    def _plan(
        self, segmenter: Segmenter, segments: SegmentList, files: OutputFiles, book: Book | None
    ) -> Plan:
        return Plan(
            owner=self._owner,
            spec=self._spec,
            book=book,
            segments=segments,
            outlines=segmenter.outlines,
            files=files,
            engines=segmenter.engines,
            references=self._references,
            lexicon=self._lexicon,
            corrections=self._corrections,
            estimated_seconds=segmenter.estimated_seconds,
            diagnostics=self.diagnostics,
        )
