"""16-bit mono WAV."""

import io
from collections.abc import Iterable, Mapping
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
    # Given a descriptor, libsndfile reports a full disk; through Python's file object it would not.
    target = file if isinstance(file, io.BytesIO) else file.fileno()
    with soundfile.SoundFile(
        target, "w", sample_rate, channels=1, subtype="PCM_16", format=container, closefd=False
    ) as wav:
        for name, value in (tags or {}).items():
            if name in _TAGS:
                setattr(wav, _TAGS[name], value)
        for block in blocks:
            wav.write(block)
        return int(wav.frames)


def wav_bytes(pcm: Pcm, sample_rate: int) -> bytes:
    wav = io.BytesIO()
    write_wav(wav, [pcm], sample_rate, len(pcm))
    return wav.getvalue()


def read_wav(content: bytes) -> Pcm:
    pcm: Pcm = soundfile.read(io.BytesIO(content), dtype="int16")[0]
    return pcm
