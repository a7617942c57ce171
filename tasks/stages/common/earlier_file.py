"""Reads takes back out of a chapter's earlier WAV, which costs one request and not one for each.

A WAV in one voice holds its takes sample for sample. Each is checked against its hash all the same.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from models.audio.samples import Pcm
from models.audio.stitching import TakePosition
from models.audio.wav import BYTES_PER_FRAME, wav_bytes
from store.cache.audio import StoredAudio, StoredOutput
from store.stages.assembly import Part
from tasks.stages.common.output_writer import OutputWriter

TakeReader = Callable[[StoredAudio], Pcm | None]


@contextmanager
def reading_takes(
    writer: OutputWriter, output: StoredOutput, parts: Iterable[Part], wanted: Iterable[Part]
) -> Iterator[TakeReader]:
    """Yield a function that gives a take's samples, or None if the file does not have them.

    `parts` are the file's own. It is not fetched unless at least half of its takes are wanted.
    """
    starts = {
        part.take.sha256: TakePosition(*span).take_start
        for part, span in zip(parts, output.spans, strict=False)
        if part.take
    }
    useful = sum(part.take.sha256 in starts for part in wanted if part.take)
    header_bytes = output.size - output.frames * BYTES_PER_FRAME
    with writer.scratch() as file:
        is_fetched = 2 * useful >= len(output.spans) and writer.is_intact(output, file)

        def read(take: StoredAudio) -> Pcm | None:
            if not is_fetched or take.sha256 not in starts:
                return None
            # The file may be another kind of WAV, and then only the hash tells.
            file.seek(max(0, header_bytes) + starts[take.sha256] * BYTES_PER_FRAME)
            content = file.read(take.frames * BYTES_PER_FRAME)
            pcm = np.frombuffer(content, "<i2", len(content) // BYTES_PER_FRAME)
            is_same = hashlib.sha256(wav_bytes(pcm, take.sample_rate)).hexdigest() == take.sha256
            return pcm if is_same else None

        yield read
