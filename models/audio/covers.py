"""Checks a cover image, and converts it to a format that an M4B can hold."""

import re
from dataclasses import dataclass
from typing import cast

import av

from configs.limits import MAX_COVER_PIXELS

IMAGE_FORMATS = "JPEG, PNG, GIF or WebP"

# The decoder is chosen here, so that an upload reaches none of FFmpeg's other decoders.
_DECODERS = {
    rb"\xff\xd8\xff": "mjpeg",
    rb"\x89PNG": "png",
    rb"GIF8": "gif",
    rb"RIFF....WEBP": "webp",
}


@dataclass(frozen=True)
class CoverImage:
    content: bytes
    codec: str
    width: int
    height: int

    @property
    def media_type(self) -> str:
        return "image/png" if self.codec == "png" else "image/jpeg"


def decode_cover(content: bytes) -> CoverImage | None:
    """Return the image as JPEG or PNG, or None if it is damaged, too large or unsupported."""
    codec = next(
        (name for signature, name in _DECODERS.items() if re.match(signature, content, re.S)), None
    )
    if codec is None:
        return None
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
    decoder.options = {"max_pixels": str(MAX_COVER_PIXELS)}
    try:
        frame, *_ = *decoder.decode(av.Packet(content)), *decoder.decode(None)
    except (av.FFmpegError, ValueError):
        return None
    if codec not in ("mjpeg", "png"):
        codec, content = "png", _as_png(frame)
    return CoverImage(content, codec, frame.width, frame.height)


def _as_png(frame: av.VideoFrame) -> bytes:
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "rgb24"
    packets = *encoder.encode(frame.reformat(format="rgb24")), *encoder.encode(None)
    return b"".join(map(bytes, packets))
