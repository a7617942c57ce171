"""A cover as an M4B can hold it."""

import re
from dataclasses import dataclass
from typing import cast

import av

from configs.limits import MAX_COVER_PIXELS

KINDS = "JPEG, PNG, GIF or WebP"

# Chosen here, so that an upload reaches none of FFmpeg's other readers.
_DECODERS = {
    rb"\xff\xd8\xff": "mjpeg",
    rb"\x89PNG": "png",
    rb"GIF8": "gif",
    rb"RIFF....WEBP": "webp",
}


@dataclass(frozen=True)
class Picture:
    content: bytes
    codec: str
    width: int
    height: int

    @property
    def media_type(self) -> str:
        return "image/png" if self.codec == "png" else "image/jpeg"


def picture_of(content: bytes) -> Picture | None:
    """A JPEG or PNG stays as it is. None if it is damaged, too large or of another kind."""
    codec = next((name for sign, name in _DECODERS.items() if re.match(sign, content, re.S)), None)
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
    return Picture(content, codec, frame.width, frame.height)


def _as_png(frame: av.VideoFrame) -> bytes:
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "rgb24"
    packets = *encoder.encode(frame.reformat(format="rgb24")), *encoder.encode(None)
    return b"".join(map(bytes, packets))
