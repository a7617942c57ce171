"""Reads and writes 16-bit mono WAV. We write the header, because `wave` knows neither tags nor
RF64, and soundfile hides a full disk and needs executable memory, which hardened systems forbid."""

import io
import struct
import wave
from collections.abc import Iterable, Mapping
from typing import IO

import numpy as np

from models.audio.samples import Pcm

MEDIA_TYPE = "audio/wav"
BYTES_PER_FRAME = 2
# Its size fields have 32 bits. The margin covers the header and rounding in resampled lengths.
MAX_WAV_FRAMES = (2**32 - 2**24) // BYTES_PER_FRAME
# These are the tags that WAV can hold, by FFmpeg's names for them.
_TAGS = {
    "title": b"INAM",
    "album": b"IPRD",
    "artist": b"IART",
    "genre": b"IGNR",
    "comment": b"ICMT",
    "track": b"ITRK",
    "date": b"ICRD",
    "language": b"ILNG",
    "copyright": b"ICOP",
    "isbn": b"ISBN",  # This one is not standard, and FFmpeg passes it on under its own name.
}
_SIZE = struct.Struct("<I")
_LONG_SIZES = struct.Struct("<QQQI")  # It packs file bytes, audio bytes, frames and a zero.
_SEE_LONG_SIZES = b"\xff" * _SIZE.size


def write_wav(
    file: IO[bytes],
    blocks: Iterable[Pcm],
    sample_rate: int,
    about_frames: int,
    tags: Mapping[str, str] | None = None,
) -> int:
    """Write WAV, or RF64 if it is too long for that, and return the number of frames."""
    header = _wav_header if about_frames <= MAX_WAV_FRAMES else _rf64_header
    chunks, start, frames = _format_and_tag_chunks(sample_rate, tags or {}), file.tell(), 0
    file.write(header(chunks, 0))
    for block in blocks:
        file.write(block.astype("<i2", casting="safe", copy=False).tobytes())
        frames += len(block)
    file.seek(start)
    file.write(header(chunks, frames * BYTES_PER_FRAME))
    file.seek(0, io.SEEK_END)
    file.flush()
    return frames


def wav_bytes(pcm: Pcm, sample_rate: int) -> bytes:
    wav = io.BytesIO()
    write_wav(wav, [pcm], sample_rate, len(pcm))
    return wav.getvalue()


def read_wav(content: bytes) -> Pcm:
    with wave.open(io.BytesIO(content)) as wav:
        return np.frombuffer(wav.readframes(wav.getnframes()), np.int16).copy()


def _format_and_tag_chunks(sample_rate: int, tags: Mapping[str, str]) -> bytes:
    rates = sample_rate, sample_rate * BYTES_PER_FRAME
    form = struct.pack("<HHIIHH", wave.WAVE_FORMAT_PCM, 1, *rates, BYTES_PER_FRAME, 16)
    texts = {_TAGS[name]: text.encode() for name, text in tags.items() if name in _TAGS and text}
    # Each ends in a zero byte, or in two to make its length even.
    info = b"".join(_chunk(name, text + bytes(2 - len(text) % 2)) for name, text in texts.items())
    return _chunk(b"fmt ", form) + (_chunk(b"LIST", b"INFO" + info) if info else b"")


def _wav_header(chunks: bytes, audio_bytes: int) -> bytes:
    rest = b"WAVE" + chunks + b"data" + _SIZE.pack(audio_bytes)
    return b"RIFF" + _SIZE.pack(len(rest) + audio_bytes) + rest


def _rf64_header(chunks: bytes, audio_bytes: int) -> bytes:
    def rest(file_bytes: int) -> bytes:
        sizes = _LONG_SIZES.pack(file_bytes, audio_bytes, audio_bytes // BYTES_PER_FRAME, 0)
        return b"WAVE" + _chunk(b"ds64", sizes) + chunks + b"data" + _SEE_LONG_SIZES

    return b"RF64" + _SEE_LONG_SIZES + rest(len(rest(0)) + audio_bytes)


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + _SIZE.pack(len(content)) + content
