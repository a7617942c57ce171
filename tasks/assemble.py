"""The assembly stage: a chapter's takes become one file, a take at a time."""

import hashlib
import tempfile
from collections.abc import Iterator

from models.audio.wav import read_wav, write_wav
from store.assembly import Part, find_recording, finish_chapter, parts_after, regenerate_lost_takes
from store.blobs import read_verified
from store.cache import StoredAudio
from store.claims import ChapterClaim
from store.leases import Failure
from tasks.attempt import AbandonedError, Attempt
from tasks.backends import Backends
from tasks.delivery.stitching import STITCHING_VERSION, Passage, stitch
from tasks.results import follow_up, upload_audio

CLONE_TAG = "Synthetic speech in a cloned voice, made with Rhapsode."


class _Layout:
    """A chapter's key, rate and length, worked out part by part."""

    def __init__(self, claim: ChapterClaim) -> None:
        start = f"{STITCHING_VERSION} {claim.lead_in_ms} {claim.lease.owner}"
        self._hash = hashlib.sha256(start.encode())
        self.sample_rate = 0
        self.has_clone = False
        self.seconds = claim.lead_in_ms / 1000

    @property
    def key(self) -> str:
        return self._hash.hexdigest()

    def add(self, part: Part) -> StoredAudio:
        if part.take is None:
            raise _TakeLostError
        self._hash.update(f"\0{part.take.sha256} {part.pause_after_ms} {part.is_cloned}".encode())
        self.has_clone |= part.is_cloned
        self.sample_rate = max(self.sample_rate, part.take.sample_rate)
        self.seconds += part.take.seconds + part.pause_after_ms / 1000
        return part.take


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
            if cached and patiently(self._backends.blobs.size, cached.blob) == cached.size:
                recording, lost = cached, None
            else:
                recording, lost = self._record(layout), cached
        except _TakeLostError:
            self._regenerate()
        else:
            follow_up(self._backends, patiently(finish_chapter, db, self._claim, recording, lost))

    def _parts(self) -> Iterator[Part]:
        last = -1
        while page := self._attempt.patiently(parts_after, self._backends.db, self._claim, last):
            for part in page:
                if self._attempt.abandoned.is_set():
                    raise AbandonedError
                yield part
            last = page[-1].position

    def _lay_out(self) -> _Layout:
        layout = _Layout(self._claim)
        for part in self._parts():
            layout.add(part)
        if not layout.sample_rate:
            raise AbandonedError  # The job has been deleted.
        return layout

    def _record(self, layout: _Layout) -> StoredAudio:
        rate, written = layout.sample_rate, _Layout(self._claim)
        blocks = stitch(self._claim.lead_in_ms, self._passages(written), rate)
        # In the home, since the system's temporary folder is often memory.
        with tempfile.TemporaryFile(dir=self._backends.settings.folder("scratch")) as wav:
            tag = CLONE_TAG if layout.has_clone else None
            frames = write_wav(wav, blocks, rate, round(layout.seconds * rate), tag)
            if written.key != layout.key:
                raise AbandonedError  # Its parts changed meanwhile: the key would name other audio.
            return self._attempt.patiently(
                upload_audio,
                self._backends.blobs,
                "recordings",
                layout.key,
                wav,
                rate,
                frames,
                self._attempt.report,
            )

    def _passages(self, written: _Layout) -> Iterator[Passage]:
        for part in self._parts():
            take = written.add(part)
            content = self._fetch(take)
            if content is None:
                raise _TakeLostError
            yield Passage(read_wav(content), take.sample_rate, part.pause_after_ms)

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
