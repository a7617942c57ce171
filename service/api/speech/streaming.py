"""A job's audio as it is made: sample for sample what its file will hold."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress

import numpy as np
from fastapi.concurrency import run_in_threadpool

from models.audio.encoding import StreamEncoder, tags_for
from models.audio.samples import Pcm
from models.audio.stitching import Stitcher
from models.audio.wav import read_wav
from service.api.speech.request_jobs import LOOK_SECONDS, RequestJobs, failure, try_again
from service.api.speech.translation import SubmittedSpeech
from store.blobs import read_verified
from store.cache.audio import StoredAudio
from store.errors import StoreUnavailableError
from store.stages.streams import StreamSegment, forget_takes, opening_of, segment_after, takes_of
from tasks.backends import Backends

_NOTHING: Pcm = np.zeros(0, np.int16)
_LOST = "Some cached audio was lost from storage. Send the request again, and it is made anew."


async def listen(jobs: RequestJobs, submitted: SubmittedSpeech) -> AsyncIterator[bytes]:
    job_id, watcher = submitted.job_id, jobs.caller.watcher
    playhead = await run_in_threadpool(_Playhead, jobs.caller.backends, submitted)
    checked_at = time.monotonic()
    while not playhead.has_ended:
        try:
            segment, content = await run_in_threadpool(playhead.advance)
        except StoreUnavailableError:
            await jobs.sit_out_an_outage()
            continue
        if content:
            yield content
        if segment is None or segment.take is not None:
            continue
        if segment.error is not None:
            raise failure(segment.error)
        if not segment.is_pending:
            await jobs.check(job_id)
            raise try_again(_LOST)
        await watcher.until_audible(job_id, segment.take_key, len(playhead.heard), LOOK_SECONDS)
        if watcher.closing or time.monotonic() - checked_at >= LOOK_SECONDS:
            checked_at = time.monotonic()
            with suppress(StoreUnavailableError):
                await jobs.check(job_id)
    jobs.let_finish(job_id)


class _Playhead:
    """How far a listener has come. It reads the stores and encodes, so it runs in a thread."""

    def __init__(self, backends: Backends, submitted: SubmittedSpeech) -> None:
        self.has_ended = False
        self.heard = _NOTHING  # Of the take in hand.
        self._backends = backends
        self._ticket = submitted
        self._position = -1  # Of the last segment that was heard to its end.
        self._lead_in_ms, self._has_clone = opening_of(backends.db, submitted.job_id)
        self._chain: tuple[Stitcher, StreamEncoder] | None = None

    def advance(self) -> tuple[StreamSegment | None, bytes]:
        """The segment in hand, and the bytes for what is new in it."""
        segment = segment_after(
            self._backends.db, self._ticket.job_id, self._position, len(self.heard)
        )
        if segment is None:
            self.has_ended = True
            return None, self._chain[1].finish() if self._chain else b""
        if segment.take is not None:
            content = self._encode(
                self._rest_of(segment.take), segment.take.sample_rate, segment.pause_after_ms
            )
            self._position, self.heard = segment.position, _NOTHING
            return segment, content
        if not segment.chunks:
            return segment, b""
        start = len(self.heard)
        for chunk in segment.chunks:  # After a retry, they may overlap what has been heard.
            new = np.frombuffer(chunk.pcm, "<i2")[len(self.heard) - chunk.stop :]
            self.heard = np.concatenate([self.heard, new])
        return segment, self._encode(self.heard[start:], segment.chunks[0].sample_rate, None)

    def _rest_of(self, take: StoredAudio) -> Pcm:
        wav = self._read(take)
        if wav is None:
            db = self._backends.db
            forget_takes(db, [t for t in takes_of(db, self._ticket.job_id) if not self._read(t)])
            raise try_again(_LOST)
        pcm = read_wav(wav)
        if not np.array_equal(pcm[: len(self.heard)], self.heard):
            raise try_again(
                "The engine failed within a sentence, and said it differently the second time. "
                "Discard this audio, and send the request again."
            )
        return pcm[len(self.heard) :]

    def _read(self, take: StoredAudio) -> bytes | None:
        return read_verified(self._backends.blobs, take.blob, take.sha256)

    def _encode(self, pcm: Pcm, sample_rate: int, pause_after_ms: int | None) -> bytes:
        """With no pause, the take goes on."""
        blocks: list[Pcm] = []
        if self._chain is None:
            delivery = self._ticket.delivery
            rate = delivery.rate_for(sample_rate)
            tags = tags_for(has_clone=self._has_clone)
            self._chain = Stitcher(rate), StreamEncoder(delivery, rate, tags)
            blocks += self._chain[0].pause(self._lead_in_ms)
        stitcher, encoder = self._chain
        blocks += stitcher.speech(pcm, sample_rate)
        if pause_after_ms is not None:
            blocks += stitcher.pause(pause_after_ms)
        return encoder.encode(blocks)
