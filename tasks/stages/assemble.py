"""The assembly stage: a chapter's takes become one file, a take at a time."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO

from books.packaging.tags import shared_tags
from models.audio.encoding import ENCODING_VERSION, write_file
from models.audio.formats import FORMATS, Delivery, Margins
from models.audio.mastering import MASTERING_VERSION, Mastering
from models.audio.postprocessing import MEASURED_TAKES, apply_gain, gain_to_match, speech_level
from models.audio.samples import Pcm
from models.audio.standards import STANDARDS
from models.audio.stitching import STITCHING_VERSION, PlacedTake, Timeline
from models.audio.tags import tags_for
from models.audio.wav import read_wav
from models.keys import digest
from store.blobs import read_verified
from store.cache.audio import StoredAudio
from store.jobs.books import StoredBook, find_book
from store.scheduling.claims import ChapterClaim
from store.stages.assembly import (
    ChapterSpec,
    Part,
    chapter_spec,
    parts_after,
    regenerate_lost_takes,
)
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.output_writer import OutputWriter, Written
from tasks.stages.common.uploads import lost_audio_failure


@dataclass
class _VoiceLevel:
    number: int  # Voices are numbered in order of first appearance.
    seconds: float = 0
    first_takes: list[StoredAudio] = field(default_factory=list)


class _Layout:
    """Works out a chapter's key, sample rate and length, part by part."""

    def __init__(self, claim: ChapterClaim, spec: ChapterSpec, book: StoredBook | None) -> None:
        self.spec, self.book = spec, book
        self.delivery = Delivery(**spec.delivery)
        versions = [STITCHING_VERSION, ENCODING_VERSION, self.delivery.master and MASTERING_VERSION]
        recipe = [versions, replace(self.delivery, subtitles=False).as_json(), spec.tags]
        self._hash = hashlib.sha256(digest([recipe, claim.lead_in_ms, claim.lease.owner]).encode())
        self.sample_rate = 0
        self.voices: dict[object, _VoiceLevel] = {}
        self.has_clone = False
        self.seconds = claim.lead_in_ms / 1000

    @property
    def key(self) -> str:
        if self.book is None or self.delivery.format == "m4b":
            return self._hash.hexdigest()
        return digest([self._hash.hexdigest(), self.tags])

    @property
    def tags(self) -> dict[str, str]:
        if self.book is None:
            return tags_for(has_clone=self.has_clone)
        shared = shared_tags(self.book, has_clone=self.has_clone)
        # Only the M4B itself has the details, so that changing one encodes nothing again.
        is_part = self.delivery.format == "m4b"
        return {"comment": shared["comment"]} if is_part else self.spec.tags | shared

    def add(self, part: Part) -> StoredAudio:
        if part.take is None:
            raise _TakeLostError
        take, voice = part.take, self.voices.setdefault(part.voice, _VoiceLevel(len(self.voices)))
        voice.seconds += take.seconds
        if len(voice.first_takes) < MEASURED_TAKES:
            voice.first_takes.append(take)
        shape = f"\0{take.sha256} {part.pause_after_ms} {part.is_cloned} {voice.number}"
        self._hash.update(shape.encode())
        self.has_clone |= part.is_cloned
        if not (self.sample_rate and self.delivery.as_streamed):
            self.sample_rate = max(self.sample_rate, take.sample_rate)
        self.seconds += take.seconds + part.pause_after_ms / 1000
        return take


class _TakeLostError(Exception):
    pass


class Assembly:
    def __init__(self, backends: Backends, claim: ChapterClaim, attempt: Attempt) -> None:
        self._backends = backends
        self._claim = claim
        self._attempt = attempt
        self._writer = OutputWriter(backends, claim, attempt)

    def run(self) -> None:
        spec = self._attempt.retry_on_outage(chapter_spec, self._backends.db, self._claim)
        if spec is None:
            raise AbandonedError  # The job has been deleted.
        try:
            layout = self._lay_out(spec)
            write = partial(self._write, layout)
            audio = self._writer.find_or_make(layout.key, spec.name, write)
        except _TakeLostError:
            self._regenerate()
            return
        # An M4B's subtitles are those of the whole book.
        if layout.delivery.subtitles and layout.delivery.format != "m4b":
            texts = self._writer.timed_texts(self._claim.position, audio.stored)
            self._writer.add_subtitles(spec.name, audio.stored, texts)
        self._writer.commit(audio)

    def _parts(self) -> Iterator[Part]:
        last = -1
        while page := self._attempt.retry_on_outage(
            parts_after, self._backends.db, self._claim, last
        ):
            for part in page:
                if self._attempt.abandoned.is_set():
                    raise AbandonedError
                yield part
            last = page[-1].position

    def _lay_out(self, spec: ChapterSpec) -> _Layout:
        book = self._attempt.retry_on_outage(find_book, self._backends.db, self._claim.lease.job_id)
        layout = _Layout(self._claim, spec, book)
        for part in self._parts():
            layout.add(part)
        if not layout.sample_rate:
            raise AbandonedError  # The job has been deleted.
        return layout

    def _write(self, layout: _Layout, file: IO[bytes]) -> Written:
        delivery, spec = layout.delivery, layout.spec
        rate = delivery.rate_for(layout.sample_rate)
        standard = STANDARDS[delivery.master] if delivery.master else None
        margins = FORMATS[delivery.format].margins | (standard.margins if standard else Margins())
        timeline = Timeline(rate, margins)
        blocks = timeline.stitch(self._claim.lead_in_ms, self._placed_takes(layout))
        encode = partial(
            write_file,
            file,
            delivery=delivery,
            sample_rate=rate,
            about_frames=round(layout.seconds * rate),
            tags=layout.tags,
        )
        limits = []
        if standard is None:
            encode(blocks)
        else:
            report_progress = partial(self._writer.report_progress, f"Mastering {spec.name}")
            with self._writer.scratch() as spool:
                limits = Mastering(standard, rate, spool, report_progress).run(blocks, file, encode)
        return Written(rate, timeline.frames, limits, timeline.spans)

    def _gains(self, layout: _Layout) -> dict[object, float]:
        """Return each voice's gain, or nothing if the takes are used as they are."""
        if len(layout.voices) == 1 or layout.delivery.as_streamed:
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
        gains, written = self._gains(layout), _Layout(self._claim, layout.spec, layout.book)
        for part in self._parts():
            take = written.add(part)
            pcm = self._samples(take)
            if gains:
                pcm = apply_gain(pcm, take.sample_rate, gains[part.voice])
            yield PlacedTake(pcm, take.sample_rate, part.pause_after_ms)
        if written.key != layout.key:
            raise AbandonedError  # Its parts changed meanwhile: the key would name other audio.

    def _samples(self, take: StoredAudio) -> Pcm:
        content = self._fetch(take)
        if content is None:
            raise _TakeLostError
        return read_wav(content)

    def _fetch(self, take: StoredAudio) -> bytes | None:
        return self._attempt.retry_on_outage(
            read_verified, self._backends.blobs, take.blob, take.sha256
        )

    def _regenerate(self) -> None:
        damaged = [
            part.take for part in self._parts() if part.take and self._fetch(part.take) is None
        ]
        failure = lost_audio_failure(self._backends)
        self._attempt.retry_on_outage(
            regenerate_lost_takes, self._backends.db, self._claim, damaged, failure
        )
