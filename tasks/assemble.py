"""The assembly stage: a chapter's takes become one file, a take at a time."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from models.audio.samples import Pcm
from models.audio.wav import read_wav
from models.utterance import digest
from store.assembly import (
    Part,
    delivery_of,
    find_recording,
    finish_chapter,
    parts_after,
    regenerate_lost_takes,
    reuse_if_cached,
)
from store.blobs import read_verified
from store.cache import StoredAudio
from store.claims import ChapterClaim
from store.leases import Failure
from tasks.attempt import AbandonedError, Attempt
from tasks.backends import Backends
from tasks.delivery.encoding import ENCODING_VERSION, tags_for, write_file
from tasks.delivery.formats import Delivery
from tasks.delivery.mixing import MEASURED_TAKES, fit_in, gain_to_match, level_of
from tasks.delivery.stitching import STITCHING_VERSION, Passage, stitch
from tasks.results import follow_up, upload_audio


@dataclass
class _Voice:
    number: int  # In order of first appearance.
    seconds: float = 0
    first_takes: list[StoredAudio] = field(default_factory=list)


class _Layout:
    """A chapter's key, rate and length, worked out part by part."""

    def __init__(self, claim: ChapterClaim, delivery: Delivery) -> None:
        recipe = [STITCHING_VERSION, ENCODING_VERSION, asdict(delivery)]
        self._hash = hashlib.sha256(digest([recipe, claim.lead_in_ms, claim.lease.owner]).encode())
        self.delivery = delivery
        self.sample_rate = 0
        self.voices: dict[object, _Voice] = {}
        self.has_clone = False
        self.seconds = claim.lead_in_ms / 1000

    @property
    def key(self) -> str:
        return self._hash.hexdigest()

    def add(self, part: Part) -> StoredAudio:
        if part.take is None:
            raise _TakeLostError
        take, voice = part.take, self.voices.setdefault(part.voice, _Voice(len(self.voices)))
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
    """One attempt at one chapter."""

    def __init__(self, backends: Backends, claim: ChapterClaim, attempt: Attempt) -> None:
        self._backends = backends
        self._claim = claim
        self._attempt = attempt

    def run(self) -> None:
        db, patiently = self._backends.db, self._attempt.patiently
        try:
            layout = self._lay_out()
            cached = patiently(find_recording, db, layout.key)
            is_whole = cached and patiently(self._backends.blobs.size, cached.blob) == cached.size
            if is_whole and patiently(reuse_if_cached, db, self._claim, layout.key):
                return
            recording = self._record(layout)
        except _TakeLostError:
            self._regenerate()
        else:
            follow_up(self._backends, patiently(finish_chapter, db, self._claim, recording, cached))

    def _parts(self) -> Iterator[Part]:
        last = -1
        while page := self._attempt.patiently(parts_after, self._backends.db, self._claim, last):
            for part in page:
                if self._attempt.abandoned.is_set():
                    raise AbandonedError
                yield part
            last = page[-1].position

    def _lay_out(self) -> _Layout:
        asked = self._attempt.patiently(delivery_of, self._backends.db, self._claim.lease.job_id)
        layout = _Layout(self._claim, Delivery(**asked))
        for part in self._parts():
            layout.add(part)
        if not layout.sample_rate:
            raise AbandonedError  # The job has been deleted.
        return layout

    def _record(self, layout: _Layout) -> StoredAudio:
        delivery = layout.delivery
        rate, written = delivery.rate_for(layout.sample_rate), _Layout(self._claim, delivery)
        blocks = stitch(self._claim.lead_in_ms, self._passages(written, self._gains(layout)), rate)
        # In the home, since the system's temporary folder is often memory.
        with tempfile.TemporaryFile(dir=self._backends.settings.folder("scratch")) as file:
            tags = tags_for(has_clone=layout.has_clone)
            frames = write_file(file, blocks, delivery, rate, round(layout.seconds * rate), tags)
            if written.key != layout.key:
                raise AbandonedError  # Its parts changed meanwhile: the key would name other audio.
            return self._attempt.patiently(
                upload_audio,
                self._backends.blobs,
                "recordings",
                layout.key,
                file,
                rate,
                frames,
                self._attempt.report,
                delivery.format,
            )

    def _gains(self, layout: _Layout) -> dict[object, float]:
        """Empty if there is nothing to mix: the samples are then the takes' own."""
        if len(layout.voices) == 1 or layout.delivery.as_streamed:
            return {}
        levels = {
            name: level_of((self._samples(take), take.sample_rate) for take in voice.first_takes)
            for name, voice in layout.voices.items()
        }
        lead = max(layout.voices, key=lambda name: layout.voices[name].seconds)
        return {name: gain_to_match(level, levels[lead]) for name, level in levels.items()}

    def _passages(self, written: _Layout, gains: dict[object, float]) -> Iterator[Passage]:
        for part in self._parts():
            take = written.add(part)
            pcm = self._samples(take)
            if gains:
                pcm = fit_in(pcm, take.sample_rate, gains[part.voice])
            yield Passage(pcm, take.sample_rate, part.pause_after_ms)

    def _samples(self, take: StoredAudio) -> Pcm:
        content = self._fetch(take)
        if content is None:
            raise _TakeLostError
        return read_wav(content)

    def _fetch(self, take: StoredAudio) -> bytes | None:
        return self._attempt.patiently(read_verified, self._backends.blobs, take.blob, take.sha256)

    def _regenerate(self) -> None:
        damaged = [
            part.take for part in self._parts() if part.take and self._fetch(part.take) is None
        ]
        failure = Failure(
            "Its audio keeps vanishing from storage. "
            "Give every worker the same RHAPSODE_STORAGE_URL, then retry the job.",
            self._backends.settings.work.max_attempts,
        )
        self._attempt.patiently(
            regenerate_lost_takes, self._backends.db, self._claim, damaged, failure
        )
