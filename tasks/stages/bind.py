"""The last stage of an M4B: its finished chapters become one file."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import IO

from books.packaging.tags import shared_tags
from models.audio.covers import CoverImage, decode_cover
from models.audio.formats import CD_SAMPLE_RATE, Delivery
from models.audio.m4b import BINDING_VERSION, ChapterMark, bind
from models.audio.standards import worst_of
from models.audio.subtitles import TimedText
from models.keys import cover_blob, digest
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


class _CoverLostError(Exception):
    pass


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
        except _CoverLostError:
            message = "The cover is lost or damaged. Send the book again: its audio is cached."
            self._retry_on_outage(release, db, lease, Failure(message, max_attempts=1))

    def _deliver(
        self, spec: ChapterSpec, book: StoredBook, chapters: Sequence[BoundChapter]
    ) -> None:
        lease, cover = self._claim.lease, book.cover_blob
        has_clone = self._retry_on_outage(has_clones, self._backends.db, lease.job_id)
        tags = spec.tags | shared_tags(book, has_clone=has_clone)
        parts = [(chapter.title, chapter.audio.sha256) for chapter in chapters]
        key = digest([BINDING_VERSION, lease.owner, tags, cover, parts])

        def write(file: IO[bytes]) -> Written:
            marks = [ChapterMark(each.title, each.audio.frames) for each in chapters]
            picture = self._picture(cover) if cover else None
            binding = partial(self._writer.report_progress, "Binding the book")
            bind(file, marks, self._files(chapters), tags, picture, binding)
            frames = sum(mark.frames for mark in marks)
            return Written(CD_SAMPLE_RATE, frames, worst_of(each.limits for each in chapters))

        bound = self._writer.find_or_make(key, spec.name, write)
        if Delivery(**spec.delivery).subtitles:
            self._writer.add_subtitles(spec.name, bound.stored, self._texts(chapters))
        self._writer.commit(bound)

    def _files(self, chapters: Sequence[BoundChapter]) -> Iterator[IO[bytes]]:
        for chapter in chapters:
            with self._writer.scratch() as file:
                if not self._writer.is_intact(chapter.audio, file):
                    raise _ChapterLostError
                file.seek(0)
                yield file

    def _picture(self, blob: str) -> CoverImage | None:
        try:
            content = self._retry_on_outage(lambda: b"".join(self._backends.blobs.read(blob)))
        except BlobMissingError as error:
            raise _CoverLostError from error
        if blob != cover_blob(self._claim.lease.owner, content):
            raise _CoverLostError
        return decode_cover(content)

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
