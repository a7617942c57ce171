"""The assembly stage: a chapter's takes become one file, a take at a time."""

from functools import partial

from models.audio.formats import Delivery
from store.jobs.books import find_book
from store.scheduling.claims import ChapterClaim
from store.stages.assembly import chapter_spec
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.output_writer import OutputWriter
from tasks.stages.common.retail_sample import make_sample
from tasks.stages.common.stitched_file import Recipe, StitchedFiles, TakeLostError


class Assembly:
    def __init__(self, backends: Backends, claim: ChapterClaim, attempt: Attempt) -> None:
        self._db = backends.db
        self._claim = claim
        self._retry_on_outage = attempt.retry_on_outage
        self._writer = OutputWriter(backends, claim, attempt)
        self._files = StitchedFiles(backends, claim, attempt, self._writer)

    def run(self) -> None:
        claim = self._claim
        book = self._retry_on_outage(find_book, self._db, claim.lease.job_id)
        spec = self._retry_on_outage(chapter_spec, self._db, claim)
        if spec is None:
            raise AbandonedError  # The job has been deleted.
        delivery, parts = Delivery(**spec.delivery), partial(self._files.parts, claim.position)
        recipe = Recipe(spec.name, delivery.of_chapters, spec.tags, book, claim.lead_in_ms, parts)
        # A bound book's sample and subtitles are made when it is bound.
        sample = None if book is None or delivery.is_bound else book.sample
        try:
            audio = self._files.find_or_make(recipe)
            if book and sample and sample["chapter"] == claim.position:
                self._writer.add_sidecar(*make_sample(self._files, book, sample, delivery))
        except TakeLostError:
            self._files.regenerate(claim.position)
            return
        if delivery.subtitles and not delivery.is_bound:
            texts = self._writer.timed_texts(claim.position, audio.stored)
            self._writer.add_subtitles(spec.name, audio.stored, texts)
        self._writer.commit(audio)
