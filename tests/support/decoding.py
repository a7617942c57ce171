import io
from dataclasses import dataclass

import av
import numpy as np


@dataclass
class Decoded:
    codec: str
    rate: int
    samples: np.ndarray  # From -1 to 1.
    tags: dict

    @property
    def seconds(self):
        return len(self.samples) / self.rate


def decode(content, format_name=None):
    """FFmpeg is left to recognise all but bare samples."""
    if format_name == "pcm":
        return Decoded("pcm", 24_000, np.frombuffer(content, "<i2") / 32768, {})
    with av.open(io.BytesIO(content)) as file:
        (stream,) = file.streams
        assert stream.channels == 1
        samples = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(stream)])
        return Decoded(
            stream.codec_context.codec.canonical_name,
            stream.rate,
            samples / 32768 if samples.dtype == np.int16 else samples,
            file.metadata | stream.metadata,
        )
