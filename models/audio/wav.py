"""16-bit mono WAV."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import IO

import soundfile

from models.audio.samples import Pcm

MEDIA_TYPE = "audio/wav"
BYTES_PER_FRAME = 2
# Its size fields have 32 bits. The margin covers the header and rounding in resampled lengths.
MAX_WAV_FRAMES = (2**32 - 2**24) // BYTES_PER_FRAME
# Those that it has a place for: FFmpeg's name, and libsndfile's.
_TAGS = {name: name for name in ("title", "album", "artist", "genre", "comment")} | {
    "track": "tracknumber"
}


def write_wav(
    file: IO[bytes],
    blocks: Iterable[Pcm],
    sample_rate: int,
    about_frames: int,
    tags: Mapping[str, str] | None = None,
) -> int:
    """Returns the frames written. Audio too long for WAV is written as RF64."""
    container = "WAV" if about_frames <= MAX_WAV_FRAMES else "RF64"
    with (
        _errors_passed_on(file) as target,
        soundfile.SoundFile(target, "w", sample_rate, 1, "PCM_16", format=container) as wav,
    ):
        for name, value in (tags or {}).items():
            if name in _TAGS:
                setattr(wav, _TAGS[name], value)
        for block in blocks:
            wav.write(block)
        return int(wav.frames)


@contextmanager
def _errors_passed_on(file: IO[bytes]) -> Iterator[object]:
    """libsndfile would not say that the disk is full, and while closing not even that it failed."""
    errors: list[OSError] = []

    def call(method: Callable[..., int], *arguments: object) -> int:
        try:
            return method(*arguments)
        except OSError as error:
            errors.append(error)
            return 0

    methods = {name: partial(call, getattr(file, name)) for name in ("write", "seek", "tell")}
    try:
        yield SimpleNamespace(**methods)
    finally:
        if errors:
            raise errors[0]
    file.flush()


def wav_bytes(pcm: Pcm, sample_rate: int) -> bytes:
    wav = io.BytesIO()
    write_wav(wav, [pcm], sample_rate, len(pcm))
    return wav.getvalue()


def read_wav(content: bytes) -> Pcm:
    pcm: Pcm = soundfile.read(io.BytesIO(content), dtype="int16")[0]
    return pcm
