"""Stitches takes into one audio file, a take at a time, or finds that file in the cache."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO

from books.packaging.tags import shared_tags
from models.audio.encoding import ENCODING_VERSION, write_file
from models.audio.formats import Delivery
from models.audio.mastering import MASTERING_VERSION, Mastering
from models.audio.postprocessing import MEASURED_TAKES, apply_gain, gain_to_match, speech_level
from models.audio.samples import Pcm
from models.audio.standards import STANDARDS, margins_of
from models.audio.stitching import STITCHING_VERSION, PlacedTake, Timeline
from models.audio.tags import tags_for
from models.audio.wav import read_wav
from models.keys import digest
from store.blobs import read_verified
from store.cache.audio import StoredAudio
from store.jobs.books import StoredBook
from store.scheduling.claims import ChapterClaim
from store.stages.assembly import (
    OutputFile,
    Part,
    find_earlier_file,
    find_stored_output,
    parts_after,
    regenerate_lost_takes,
)
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.earlier_file import TakeReader, reading_takes
from tasks.stages.common.output_writer import OutputWriter, Written
from tasks.stages.common.uploads import lost_audio_failure


class TakeLostError(Exception):
    pass


@dataclass(frozen=True)
class Recipe:
    name: str
    delivery: Delivery
    own_tags: Mapping[str, str]
    book: StoredBook | None
    lead_in_ms: int
    parts: Callable[[], Iterable[Part]]  # It is called for each pass.


@dataclass
class _VoiceLevel:
    number: int  # Voices are numbered in order of first appearance.
    seconds: float = 0
    first_takes: list[StoredAudio] = field(default_factory=list)


class _Layout:
    """Works out a file's key, tags, sample rate and length, part by part."""

    def __init__(self, recipe: Recipe, owner: str) -> None:
        self.recipe = recipe
        delivery = replace(recipe.delivery, subtitles=False)
        versions = [STITCHING_VERSION, ENCODING_VERSION, delivery.master and MASTERING_VERSION]
        settings = [versions, delivery.as_json(), recipe.own_tags]
        self._hash = hashlib.sha256(digest([settings, recipe.lead_in_ms, owner]).encode())
        self.sample_rate = 0
        self.voices: dict[object, _VoiceLevel] = {}
        self.has_clone = False
        self.seconds = recipe.lead_in_ms / 1000

    @property
    def key(self) -> str:
        if self.recipe.book is None or self.recipe.delivery.format == "m4b":
            return self._hash.hexdigest()
        return digest([self._hash.hexdigest(), self.tags])

    @property
    def tags(self) -> dict[str, str]:
        if self.recipe.book is None:
            return tags_for(has_clone=self.has_clone)
        shared = shared_tags(self.recipe.book, has_clone=self.has_clone)
        # Only the M4B itself has the details, so that changing one encodes nothing again.
        is_part = self.recipe.delivery.format == "m4b"
        return {"comment": shared["comment"]} if is_part else {**self.recipe.own_tags, **shared}

    def add(self, part: Part) -> StoredAudio:
        if part.take is None:
            raise TakeLostError
        take, voice = part.take, self.voices.setdefault(part.voice, _VoiceLevel(len(self.voices)))
        voice.seconds += take.seconds
        if len(voice.first_takes) < MEASURED_TAKES:
            voice.first_takes.append(take)
        shape = f"\0{take.sha256} {part.pause_after_ms} {part.is_cloned} {voice.number}"
        self._hash.update(shape.encode())
        self.has_clone |= part.is_cloned
        if not (self.sample_rate and self.recipe.delivery.as_streamed):
            self.sample_rate = max(self.sample_rate, take.sample_rate)
        self.seconds += take.seconds + part.pause_after_ms / 1000
        return take


class StitchedFiles:
    def __init__(
        self, backends: Backends, claim: ChapterClaim, attempt: Attempt, writer: OutputWriter
    ) -> None:
        self._backends = backends
        self._claim = claim
        self._attempt = attempt
        self._writer = writer

    def parts(self, chapter: int, first: int = 0, job_id: str | None = None) -> Iterator[Part]:
        """Yield the chapter's parts, from the segment at position `first`, in this or that job."""
        where, last = (self._backends.db, job_id or self._claim.lease.job_id, chapter), first - 1
        while page := self._attempt.retry_on_outage(parts_after, *where, last):
            for part in page:
                if self._attempt.abandoned.is_set():
                    raise AbandonedError
                yield part
            last = page[-1].position

    def find_or_make(self, recipe: Recipe) -> OutputFile:
        layout = _Layout(recipe, self._claim.lease.owner)
        for part in recipe.parts():
            layout.add(part)
        if not layout.sample_rate:
            raise AbandonedError  # The job has been deleted.
        return self._writer.find_or_make(layout.key, recipe.name, partial(self._write, layout))

    def regenerate(self, chapter: int) -> None:
        """Give the work back, to be done again once the chapter's lost takes have been."""
        takes = (part.take for part in self.parts(chapter) if part.take)
        damaged = [take for take in takes if self._fetch(take) is None]
        failure = lost_audio_failure(self._backends)
        self._attempt.retry_on_outage(
            regenerate_lost_takes, self._backends.db, self._claim, chapter, damaged, failure
        )

    def _write(self, layout: _Layout, file: IO[bytes]) -> Written:
        recipe, delivery = layout.recipe, layout.recipe.delivery
        rate = delivery.rate_for(layout.sample_rate)
        timeline = Timeline(rate, margins_of(delivery))
        blocks = timeline.stitch(recipe.lead_in_ms, self._placed_takes(layout))
        encode = partial(
            write_file,
            file,
            delivery=delivery,
            sample_rate=rate,
            about_frames=round(layout.seconds * rate),
            tags=layout.tags,
        )
        limits = []
        if delivery.master is None:
            encode(blocks)
        else:
            report_progress = partial(self._writer.report_progress, f"Mastering {recipe.name}")
            with self._writer.scratch() as spool:
                mastering = Mastering(STANDARDS[delivery.master], rate, spool, report_progress)
                limits = mastering.run(blocks, file, encode)
        return Written(rate, timeline.frames, limits, timeline.spans)

    def _gains(self, layout: _Layout) -> dict[object, float]:
        """Return each voice's gain, or nothing if the takes are used as they are."""
        if len(layout.voices) == 1 or layout.recipe.delivery.as_streamed:
            return {}
        levels = {
            name: speech_level(
                (self._samples(take), take.sample_rate) for take in voice.first_takes
            )
            for name, voice in layout.voices.items()
        }
        lead = max(layout.voices, key=lambda name: layout.voices[name].seconds)
        return {name: gain_to_match(level, levels[lead]) for name, level in levels.items()}

    def _placed_takes(self, layout: _Layout) -> Iterator[PlacedTake]:
        gains, written = self._gains(layout), _Layout(layout.recipe, self._claim.lease.owner)
        with self._reading_earlier_file(layout) as read_earlier:
            for part in layout.recipe.parts():
                take = written.add(part)
                if (pcm := read_earlier(take)) is None:
                    pcm = self._samples(take)
                if gains:
                    pcm = apply_gain(pcm, take.sample_rate, gains[part.voice])
                yield PlacedTake(pcm, take.sample_rate, part.pause_after_ms)
        if written.key != layout.key:
            raise AbandonedError  # Its parts changed meanwhile: the key would name other audio.

    def _reading_earlier_file(self, layout: _Layout) -> AbstractContextManager[TakeReader]:
        """After an edit, remote storage has most of a chapter's takes in the file from before."""
        recipe, db, retry = layout.recipe, self._backends.db, self._attempt.retry_on_outage
        is_remote = self._backends.settings.storage_url is not None
        may_have_takes = recipe.book and recipe.delivery.is_plain_wav and len(layout.voices) == 1
        job_id = self._claim.lease.job_id
        if (
            is_remote
            and may_have_takes
            and (found := retry(find_earlier_file, db, job_id, recipe.name))
        ):
            earlier_job, chapter, key = found
            if output := retry(find_stored_output, db, key):
                own = self.parts(chapter, job_id=earlier_job)
                return reading_takes(self._writer, output, own, recipe.parts())
        return nullcontext(lambda _take: None)

    def _samples(self, take: StoredAudio) -> Pcm:
        content = self._fetch(take)
        if content is None:
            raise TakeLostError
        return read_wav(content)

    def _fetch(self, take: StoredAudio) -> bytes | None:
        return self._attempt.retry_on_outage(
            read_verified, self._backends.blobs, take.blob, take.sha256
        )
