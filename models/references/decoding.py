"""Reads a recording of any usual kind as mono samples."""

import io
from collections.abc import Iterator
from itertools import groupby

import av
import numpy as np
import soxr

from configs.limits import MAX_CLIP_FRAMES, MAX_CLIP_SAMPLES, MAX_CLIP_SECONDS
from models.audio.samples import Audio, Samples
from models.errors import UnusableReferenceError

MIN_SAMPLE_RATE = 4000
KINDS = "WAV, FLAC, MP3, M4A, OGG or WebM"

# FFmpeg also reads playlists, which would have it open files and URLs that the sender names.
_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,caf,flac,mp3,aac,mov,ogg,matroska",
    "protocol_whitelist": "none",
}


def decode(content: bytes, sample_rate: int) -> Audio:
    """Resample while reading, so that memory does not depend on the file's rate or channels."""
    try:
        pieces = list(_resampled(_mono_frames(content), sample_rate))
    except av.FFmpegError as error:
        raise UnusableReferenceError(
            f"The clip cannot be decoded as audio ({error.strerror}). Send {KINDS}."
        ) from error
    if not sum(map(len, pieces)):
        raise UnusableReferenceError("The clip is empty. Send about ten seconds of speech.")
    return Audio(np.concatenate(pieces), sample_rate)


def _mono_frames(content: bytes) -> Iterator[Audio]:
    with av.open(
        io.BytesIO(content), "r", container_options=_OPTIONS, metadata_errors="ignore"
    ) as container:
        if not container.streams.audio:
            raise UnusableReferenceError(f"The clip has no sound track. Send {KINDS}.")
        frames = _within_limits(container.decode(container.streams.audio[0]))
        for _, alike in groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
            # Interleaved, since PyAV cannot hand over many planes.
            converter = av.AudioResampler(format="flt")
            yield from (_mix(packed) for frame in alike for packed in converter.resample(frame))


def _within_limits(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    seconds, samples = 0.0, 0
    for count, frame in enumerate(frames):
        if frame.sample_rate < MIN_SAMPLE_RATE:
            raise UnusableReferenceError(
                f"The clip's rate of {frame.sample_rate} Hz is too low for speech. "
                "Send one of 16 kHz or more."
            )
        seconds += frame.samples / frame.sample_rate
        samples += frame.samples * frame.layout.nb_channels
        if seconds > MAX_CLIP_SECONDS or count > MAX_CLIP_FRAMES or samples > MAX_CLIP_SAMPLES:
            raise UnusableReferenceError(
                f"The clip is longer than {MAX_CLIP_SECONDS // 60} minutes, {MAX_CLIP_FRAMES:,} "
                f"frames or {MAX_CLIP_SAMPLES:,} samples. "
                "Send a part of it: ten seconds of speech is enough."
            )
        yield frame


def _mix(packed: av.AudioFrame) -> Audio:
    channels = packed.to_ndarray().reshape(packed.samples, -1)
    # Floats may pass full scale, but not by so much that their squares overflow.
    if not (np.abs(channels) < 1e10).all():
        raise UnusableReferenceError(
            "The clip has samples that are not numbers (NaN or infinity). Export it again."
        )
    return Audio(channels.mean(axis=1, dtype=np.float32), packed.sample_rate)


def _resampled(frames: Iterator[Audio], sample_rate: int) -> Iterator[Samples]:
    for rate, run in groupby(frames, lambda frame: frame.sample_rate):
        if rate == sample_rate:
            yield from (frame.samples for frame in run)
            continue
        stream = soxr.ResampleStream(rate, sample_rate, 1)
        yield from (stream.resample_chunk(frame.samples) for frame in run)
        yield stream.resample_chunk(np.zeros(0, np.float32), last=True)
