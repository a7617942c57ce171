"""Encodes mono samples as a file or a stream. The same samples always give the same bytes."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import IO, cast

import av

from models.audio.formats import FORMATS, Delivery
from models.audio.pipe import Pipe
from models.audio.samples import Pcm
from models.audio.tags import fitted_to
from models.audio.wav import write_wav

# Raise it when the same samples would give another file, so that cached ones are not reused.
ENCODING_VERSION = 1

# These are bits a second, for sample rates up to 24 kHz and for higher ones.
_BIT_RATES = {
    "mp3": (64_000, 128_000),
    "opus": (48_000, 64_000),
    "aac": (48_000, 96_000),
    "m4b": (64_000, 64_000),
}
_ACX_BIT_RATE = 192_000
_STREAMED_PAGE_MICROSECONDS = 100_000


def write_file(
    file: IO[bytes],
    blocks: Iterable[Pcm],
    delivery: Delivery,
    sample_rate: int,
    about_frames: int,
    tags: Mapping[str, str],
) -> int:
    """Encode the blocks into the file, and return the number of frames written."""
    tags = fitted_to(delivery.format, tags)
    if delivery.format == "wav":
        return write_wav(file, blocks, sample_rate, about_frames, tags)
    encoder = _Encoder(file, delivery, sample_rate, tags)
    with encoder.container:
        for block in blocks:
            encoder.write(block)
        encoder.flush()
    return encoder.frames


class StreamEncoder:
    """Returns encoded bytes as soon as it has them, so its output never states a length."""

    def __init__(self, delivery: Delivery, sample_rate: int, tags: Mapping[str, str]) -> None:
        self._pipe = Pipe()
        self._encoder = _Encoder(self._pipe.file, delivery, sample_rate, tags)

    def encode(self, blocks: Iterable[Pcm]) -> bytes:
        for block in blocks:
            self._encoder.write(block)
        return self._pipe.drain()

    def finish(self) -> bytes:
        with self._encoder.container:
            self._encoder.flush()
        return self._pipe.drain()


class _Encoder:
    def __init__(
        self, file: IO[bytes], delivery: Delivery, sample_rate: int, tags: Mapping[str, str]
    ) -> None:
        name, format_ = delivery.format, FORMATS[delivery.format]
        # Otherwise FFmpeg writes its version, and Ogg a random serial number.
        options = {"fflags": "+bitexact"}
        if not file.seekable():
            options["flush_packets"] = "1"
        if name == "opus" and not file.seekable():
            options["page_duration"] = str(_STREAMED_PAGE_MICROSECONDS)
        if name == "mp3":
            options |= {"id3v2_version": "3", "write_xing": "0" if delivery.as_streamed else "1"}
        if name == "aac" and tags:
            options["write_id3v2"] = "1"
        self.container = av.open(file, "w", format_.container, container_options=options)
        self.container.metadata.update(tags)
        self._stream = cast(
            av.AudioStream, self.container.add_stream(format_.codec, sample_rate, layout="mono")
        )
        self._stream.codec_context.options = {"flags": "+bitexact"}
        if format_.codec == "aac":
            self._stream.codec_context.options["aac_coder"] = "fast"
        if name in _BIT_RATES:
            self._stream.bit_rate = _BIT_RATES[name][sample_rate > 24_000]
        if name == "mp3" and delivery.master == "acx":
            self._stream.bit_rate = _ACX_BIT_RATE
        self._sample_rate = sample_rate
        self.frames = 0

    def write(self, pcm: Pcm) -> None:
        if not pcm.size:
            return
        frame = av.AudioFrame.from_ndarray(pcm.reshape(1, -1), "s16", "mono")
        frame.sample_rate = self._sample_rate
        frame.time_base, frame.pts = Fraction(1, self._sample_rate), self.frames
        self.frames += len(pcm)
        self.container.mux(self._stream.encode(frame))

    def flush(self) -> None:
        self.container.mux(self._stream.encode(None))
