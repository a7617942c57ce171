"""Describes the audio formats and a job's output options, without importing a heavy library."""

from dataclasses import astuple, dataclass, replace
from typing import Any

from models.keys import keyed_fields
from rhapsode_schema.options import BookFormat, FormatName, Master

# Bare samples cannot state their rate, and this is the one that OpenAI's clients assume.
PCM_SAMPLE_RATE = 24_000
CD_SAMPLE_RATE = 44_100
TELEPHONE_SAMPLE_RATE = 8000
AAC_PACKET_FRAMES = 1024
_MPEG_RATES = (8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)


@dataclass(frozen=True)
class Margins:
    """Holds the minimum silence before a file's first sound and after its last."""

    start_ms: int = 0
    end_ms: int = 0
    whole_frames: int = 1  # The file's length is a multiple of this.

    def __or__(self, other: "Margins") -> "Margins":
        return Margins(*map(max, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Format:
    media_type: str
    container: str
    codec: str
    sample_rates: tuple[int, ...] = ()  # They ascend, and are empty if any rate will do.
    margins: Margins = Margins()


FORMATS: dict[str, Format] = {
    "wav": Format("audio/wav", "wav", "pcm_s16le"),
    "mulaw": Format("audio/wav", "wav", "pcm_mulaw", (TELEPHONE_SAMPLE_RATE,)),
    "alaw": Format("audio/wav", "wav", "pcm_alaw", (TELEPHONE_SAMPLE_RATE,)),
    "flac": Format("audio/flac", "flac", "flac"),
    "mp3": Format("audio/mpeg", "mp3", "libmp3lame", _MPEG_RATES),
    "opus": Format("audio/ogg", "ogg", "libopus", (8000, 12_000, 16_000, 24_000, 48_000)),
    "aac": Format("audio/aac", "adts", "aac", _MPEG_RATES),
    "pcm": Format("audio/pcm", "s16le", "pcm_s16le"),
    # Its chapters are joined without encoding, so all have one rate and bring their own pause.
    "m4b": Format(
        "audio/mp4", "mp4", "aac", (CD_SAMPLE_RATE,), Margins(250, 1750, AAC_PACKET_FRAMES)
    ),
}
MEDIA_TYPES = {name: each.media_type for name, each in FORMATS.items()} | {
    "m4a": "audio/mp4",
    "epub": "application/epub+zip",
    "srt": "application/x-subrip",
    "vtt": "text/vtt",
    "json": "application/json",
}


@dataclass(frozen=True)
class Delivery:
    """Holds every option that shapes a job's files, apart from their takes and pauses."""

    format: FormatName | BookFormat = "wav"
    sample_rate: int | None = None  # With None, the takes decide the rate.
    # The file must equal a stream, which cannot look ahead: it has its first take's rate, its
    # voices are not evened out, and an MP3 does not say how much padding to drop.
    as_streamed: bool = False
    master: Master | None = None
    subtitles: bool = False

    @property
    def is_plain_wav(self) -> bool:
        return self.format == "wav" and not (self.master or self.sample_rate)

    @property
    def extension(self) -> str:
        return "wav" if self.format in ("mulaw", "alaw") else self.format

    @property
    def is_bound(self) -> bool:
        """Tell whether a last step joins the chapters into one file."""
        return self.format in ("m4b", "epub")

    @property
    def of_chapters(self) -> "Delivery":
        """An EPUB's chapters are those of the same book as MP3, so each can reuse the other's."""
        return replace(self, format="mp3") if self.format == "epub" else self

    def as_json(self) -> dict[str, Any]:
        """Return the form in which it is stored and hashed."""
        return keyed_fields(self, {"format", "sample_rate", "as_streamed", "master", "subtitles"})

    def rate_for(self, takes_rate: int) -> int:
        """Return the format's lowest sample rate that loses nothing."""
        wanted = self.sample_rate or (PCM_SAMPLE_RATE if self.format == "pcm" else takes_rate)
        if self.master and not self.sample_rate:
            wanted = CD_SAMPLE_RATE
        rates = FORMATS[self.format].sample_rates or (wanted,)
        return next((rate for rate in rates if rate >= wanted), rates[-1])


def media_type_of(file_name: str) -> str:
    return MEDIA_TYPES[file_name.rpartition(".")[2]]
