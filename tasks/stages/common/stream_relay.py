"""Passes a batch's audio on as it is made, if its job is being streamed to a client."""

from collections.abc import Generator, Iterator, Sequence

import numpy as np

from models.audio.samples import Audio, to_pcm
from models.engines.protocol import Engine, Outcome, StreamingEngine
from models.utterance import Utterance, take_key
from store.cache.audio import StoredTake
from store.database import Database
from store.scheduling.claims import BatchClaim
from store.stages.streams import Chunk, add_chunk_if_held, save_take_early
from tasks.stages.common.attempt import AbandonedError, Attempt

# Each chunk is a commit, so shorter ones wait for the next.
SHORTEST_CHUNK_SECONDS = 0.1


class StreamRelay:
    def __init__(self, db: Database, claim: BatchClaim, attempt: Attempt) -> None:
        self._db = db
        self._claim = claim
        self._attempt = attempt
        self._is_streamed = claim.is_streamed

    def speak(
        self, engine: Engine, utterances: Sequence[Utterance]
    ) -> Generator[Outcome, None, None]:
        # A clone's volume and pauses are set from its whole take, so no chunk of it is final.
        is_final = self._claim.reference_key is None
        if self._is_streamed:
            # The others keep the speed of a batch, and are made while the first is being heard.
            first, *utterances = utterances
            if is_final and isinstance(engine, StreamingEngine):
                key = take_key(self._claim.lease.owner, self._claim.engine, first)
                yield self._send_chunks(engine.stream(first), key)
            else:
                yield from engine.speak([first])
        if utterances:
            yield from engine.speak(utterances)

    def share(self, take: StoredTake) -> None:
        if self._is_streamed and not self._attempt.retry_on_outage(
            save_take_early, self._db, self._claim, take
        ):
            self._attempt.abandoned.set()

    def _send_chunks(self, stream: Iterator[Audio], key: str) -> Audio:
        pieces: list[Audio] = []
        sent_pieces = sent_frames = frames = 0
        for piece in stream:
            pieces.append(piece)
            frames += len(piece.samples)
            if frames - sent_frames < SHORTEST_CHUNK_SECONDS * piece.sample_rate:
                continue
            pcm = to_pcm(_join(pieces[sent_pieces:]).samples)
            chunk = Chunk(frames, piece.sample_rate, pcm.astype("<i2").tobytes())
            if not self._attempt.retry_on_outage(
                add_chunk_if_held, self._db, self._claim.lease, key, chunk
            ):
                raise AbandonedError
            sent_pieces, sent_frames = len(pieces), frames
        return _join(pieces)


def _join(pieces: Sequence[Audio]) -> Audio:
    if not pieces:
        raise ValueError("the engine returned no audio")
    samples = np.concatenate([piece.samples for piece in pieces])
    words = tuple(word for piece in pieces for word in piece.words)
    return Audio(samples, pieces[0].sample_rate, words)
