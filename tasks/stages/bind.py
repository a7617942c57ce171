"""The last stage of an M4B or an EPUB: its finished chapters become one file."""

import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import IO

from books.packaging.tags import shared_tags
from books.read_along.overlays import OVERLAYS_VERSION, NarratedChapter, write_epub
from models.audio.covers import CoverImage, decode_cover
from models.audio.formats import CD_SAMPLE_RATE, Delivery
from models.audio.m4b import BINDING_VERSION, ChapterMark, bind
from models.audio.standards import worst_of
from models.audio.subtitles import TimedText
from models.audio.tags import narration_term
from models.keys import cover_blob, digest, upload_blob
from store.errors import BlobMissingError
from store.jobs.books import StoredBook, find_book
from store.scheduling.claims import ChapterClaim
from store.scheduling.leases import Failure, release
from store.stages.assembly import (
    BoundChapter,
    ChapterSpec,
    chapter_spec,
    chapters_to_bind,
    find_stored_output,
    has_clones,
    reassemble,
)
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.output_writer import OutputWriter, Written
from tasks.stages.common.retail_sample import make_sample
from tasks.stages.common.stitched_file import StitchedFiles, TakeLostError


class _ChapterLostError(Exception):
    pass


class _UploadLostError(Exception):
    """The message names what is lost."""


class Binding:
    def __init__(self, backends: Backends, claim: ChapterClaim, attempt: Attempt) -> None:
        self._backends = backends
        self._claim = claim
        self._retry_on_outage = attempt.retry_on_outage
        self._writer = OutputWriter(backends, claim, attempt)
        self._stitched = StitchedFiles(backends, claim, attempt, self._writer)

    def run(self) -> None:
        db, lease = self._backends.db, self._claim.lease
        spec = self._retry_on_outage(chapter_spec, db, self._claim)
        chapters = self._retry_on_outage(chapters_to_bind, db, lease.job_id)
        book = self._retry_on_outage(find_book, db, lease.job_id)
        if spec is None or book is None or not chapters:
            raise AbandonedError  # The job has been deleted.
        try:
            if book.sample:
                sample = make_sample(self._stitched, book, book.sample, Delivery(**spec.delivery))
                self._writer.add_sidecar(*sample)
            self._deliver(spec, book, chapters)
        except TakeLostError:
            assert book.sample is not None
            self._stitched.regenerate(book.sample["chapter"])
        except _ChapterLostError:
            self._reassemble(chapters)
        except _UploadLostError as error:
            message = f"The {error} is lost or damaged. Send the book again: its audio is cached."
            self._retry_on_outage(release, db, lease, Failure(message, max_attempts=1))

    def _deliver(
        self, spec: ChapterSpec, book: StoredBook, chapters: Sequence[BoundChapter]
    ) -> None:
        lease = self._claim.lease
        has_clone = self._retry_on_outage(has_clones, self._backends.db, lease.job_id)
        tags = spec.tags | shared_tags(book, has_clone=has_clone)
        parts = [(chapter.title, chapter.audio.sha256) for chapter in chapters]
        if draft := book.epub_draft_blob:
            term = narration_term(has_clone=has_clone, has_consent=book.has_consent)
            narrator = f"{book.narrator} ({term})" if book.narrator else term
            key = digest([OVERLAYS_VERSION, lease.owner, tags, draft, parts])
            write = partial(self._write_epub, draft, chapters, narrator, tags["comment"])
        else:
            key = digest([BINDING_VERSION, lease.owner, tags, book.cover_blob, parts])
            write = partial(self._write_m4b, book.cover_blob, chapters, tags)
        bound = self._writer.find_or_make(key, spec.name, write)
        if Delivery(**spec.delivery).subtitles:
            self._writer.add_subtitles(spec.name, bound.stored, self._texts(chapters))
        self._writer.commit(bound)

    def _write_m4b(
        self,
        cover: str | None,
        chapters: Sequence[BoundChapter],
        tags: Mapping[str, str],
        file: IO[bytes],
    ) -> Written:
        marks = [ChapterMark(each.title, each.audio.frames) for each in chapters]
        picture = self._picture(cover) if cover else None
        bind(file, marks, self._files(chapters), tags, picture, self._report_progress)
        return _joined(chapters)

    def _write_epub(
        self,
        draft: str,
        chapters: Sequence[BoundChapter],
        narrator: str,
        disclosure: str,
        file: IO[bytes],
    ) -> Written:
        content = self._read(draft, "EPUB's text")
        if draft != upload_blob(self._claim.lease.owner, hashlib.sha256(content).hexdigest()):
            raise _UploadLostError("EPUB's text")
        narrated = [
            NarratedChapter(each.audio.seconds, each.audio.size, self._texts([each]))
            for each in chapters
        ]
        audio = self._files(chapters)
        write_epub(
            file, io.BytesIO(content), narrated, audio, narrator, disclosure, self._report_progress
        )
        return _joined(chapters)

    def _report_progress(self) -> None:
        self._writer.report_progress("Binding the book")

    def _files(self, chapters: Sequence[BoundChapter]) -> Iterator[IO[bytes]]:
        for chapter in chapters:
            with self._writer.scratch() as file:
                if not self._writer.is_intact(chapter.audio, file):
                    raise _ChapterLostError
                file.seek(0)
                yield file

    def _picture(self, blob: str) -> CoverImage | None:
        content = self._read(blob, "cover")
        if blob != cover_blob(self._claim.lease.owner, content):
            raise _UploadLostError("cover")
        return decode_cover(content)

    def _read(self, blob: str, what: str) -> bytes:
        try:
            return self._retry_on_outage(lambda: b"".join(self._backends.blobs.read(blob)))
        except BlobMissingError as error:
            raise _UploadLostError(what) from error

    def _texts(self, chapters: Sequence[BoundChapter]) -> Iterator[TimedText]:
        offsets = accumulate((chapter.audio.frames for chapter in chapters), initial=0)
        for chapter, offset in zip(chapters, offsets, strict=False):
            audio = self._retry_on_outage(find_stored_output, self._backends.db, chapter.audio.key)
            if audio is None:
                raise AbandonedError  # The job has been deleted.
            yield from self._writer.timed_texts(chapter.position, audio, offset)

    def _reassemble(self, chapters: Sequence[BoundChapter]) -> None:
        lost = [each.position for each in chapters if not self._writer.is_intact(each.audio)]
        failure = Failure(
            "The chapters keep vanishing from storage. "
            "Give every worker the same RHAPSODE_STORAGE_URL, then retry the job.",
            self._backends.settings.work.max_attempts,
        )
        queues = self._retry_on_outage(reassemble, self._backends.db, self._claim, lost, failure)
        self._backends.dispatcher.wake(queues)


def _joined(chapters: Sequence[BoundChapter]) -> Written:
    """An EPUB's chapters may differ in rate, so the length is counted at the rate of an M4B."""
    frames = sum(round(each.audio.seconds * CD_SAMPLE_RATE) for each in chapters)
    return Written(CD_SAMPLE_RATE, frames, worst_of(each.limits for each in chapters))
