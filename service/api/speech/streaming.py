"""Streams a job's audio as it is made, with exactly the samples that its file will hold."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress

import numpy as np
from fastapi.concurrency import run_in_threadpool

from models.audio.encoding import StreamEncoder
from models.audio.samples import Pcm
from models.audio.stitching import Stitcher
from models.audio.tags import tags_for
from models.audio.wav import read_wav
from models.proofing.defects import Defect
from service.api.speech.request_jobs import (
    CHECK_SECONDS,
    RequestJobs,
    permanent_error,
    retryable_error,
)
from service.api.speech.translation import SubmittedSpeech
from store.blobs import read_verified
from store.cache.audio import StoredAudio
from store.errors import StoreUnavailableError
from store.stages.streams import (
    StreamSegment,
    drop_damaged_takes,
    segment_after,
    stream_opening,
    takes_of,
)
from tasks.backends import Backends

_NOTHING: Pcm = np.zeros(0, np.int16)
_RUNAWAY = "The model does not finish a sentence of this text. Give it another seed."
_LOST = "Some cached audio was lost from storage. Send the request again, and it is made anew."


async def stream_audio(jobs: RequestJobs, submitted: SubmittedSpeech) -> AsyncIterator[bytes]:
    job_id, watcher = submitted.job_id, jobs.caller.watcher
    reader = await run_in_threadpool(_StreamReader, jobs.caller.backends, submitted)
    checked_at = time.monotonic()
    while not reader.has_ended:
        try:
            segment, content = await run_in_threadpool(reader.advance)
        except StoreUnavailableError:
            await jobs.wait_out_outage()
            continue
        if content:
            yield content
        if segment is None or segment.take is not None:
            continue
        if segment.error is not None:
            raise permanent_error(segment.error)
        if not segment.is_pending:
            await jobs.check(job_id)
            raise retryable_error(_LOST)
        await watcher.until_more_audio(job_id, segment.take_key, len(reader.sent), CHECK_SECONDS)
        if watcher.closing or time.monotonic() - checked_at >= CHECK_SECONDS:
            checked_at = time.monotonic()
            with suppress(StoreUnavailableError):
                await jobs.check(job_id)
    jobs.let_finish(job_id)


class _StreamReader:
    """Reads and encodes a stream's next audio. It blocks, so it is called in a thread."""

    def __init__(self, backends: Backends, submitted: SubmittedSpeech) -> None:
        self.has_ended = False
        self.sent = _NOTHING  # These are the samples of the current take that have been sent.
        self._backends = backends
        self._submitted = submitted
        self._position = -1  # This is the last segment that was sent in full.
        self._lead_in_ms, self._has_clone = stream_opening(backends.db, submitted.job_id)
        self._chain: tuple[Stitcher, StreamEncoder] | None = None

    def advance(self) -> tuple[StreamSegment | None, bytes]:
        """Return the current segment, and the encoded bytes of what is new in it."""
        segment = segment_after(
            self._backends.db, self._submitted.job_id, self._position, len(self.sent)
        )
        if segment is None:
            self.has_ended = True
            return None, self._chain[1].finish() if self._chain else b""
        if Defect.RUNAWAY in segment.flaws:  # An earlier job left it in the cache.
            raise permanent_error(_RUNAWAY)
        if segment.take is not None:
            content = self._encode(
                self._rest_of(segment.take), segment.take.sample_rate, segment.pause_after_ms
            )
            self._position, self.sent = segment.position, _NOTHING
            return segment, content
        if not segment.chunks:
            return segment, b""
        start = len(self.sent)
        for chunk in segment.chunks:  # After a retry, they may overlap what has been sent.
            new = np.frombuffer(chunk.pcm, "<i2")[len(self.sent) - chunk.stop :]
            self.sent = np.concatenate([self.sent, new])
        return segment, self._encode(self.sent[start:], segment.chunks[0].sample_rate, None)

    def _rest_of(self, take: StoredAudio) -> Pcm:
        wav = self._read(take)
        if wav is None:
            db = self._backends.db
            drop_damaged_takes(
                db, [t for t in takes_of(db, self._submitted.job_id) if not self._read(t)]
            )
            raise retryable_error(_LOST)
        pcm = read_wav(wav)
        if not np.array_equal(pcm[: len(self.sent)], self.sent):
            raise retryable_error(
                "The engine failed within a sentence, and said it differently the second time. "
                "Discard this audio, and send the request again."
            )
        return pcm[len(self.sent) :]

    def _read(self, take: StoredAudio) -> bytes | None:
        return read_verified(self._backends.blobs, take.blob, take.sha256)

    def _encode(self, pcm: Pcm, sample_rate: int, pause_after_ms: int | None) -> bytes:
        """A pause of None means that the take is not finished."""
        blocks: list[Pcm] = []
        if self._chain is None:
            delivery = self._submitted.delivery
            rate = delivery.rate_for(sample_rate)
            tags = tags_for(has_clone=self._has_clone)
            self._chain = Stitcher(rate), StreamEncoder(delivery, rate, tags)
            blocks += self._chain[0].pause(self._lead_in_ms)
        stitcher, encoder = self._chain
        blocks += stitcher.speech(pcm, sample_rate)
        if pause_after_ms is not None:
            blocks += stitcher.pause(pause_after_ms)
        return encoder.encode(blocks)
