"""Writes SRT, WebVTT and timings as JSON, a segment at a time."""

import html
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from models.audio.cues import Cue, cues_of, text_of, time_words
from models.audio.samples import Word

EXTENSIONS = ("json", "srt", "vtt")

# SRT has no escapes, so an invisible word joiner breaks up what a player would take for markup.
_SRT_MARKUP = re.compile(r"<(?=/?[a-zA-Z])|\{(?=\\|[a-zA-Z]:)|\\(?=[Nnh])|--(?=>)")


@dataclass(frozen=True)
class TimedText:
    """One segment. Times are in its file."""

    row: int | None
    source: str
    start_seconds: float
    end_seconds: float
    said: Sequence[Word]  # Empty if their times are not known.
    pauses: Sequence[tuple[float, float]] = ()


def write_subtitles(
    files: Mapping[str, IO[bytes]], texts: Iterable[TimedText], seconds: float
) -> None:
    """There is a file for each of `EXTENSIONS`."""
    files["vtt"].write(b"WEBVTT\n\n")
    files["json"].write(f'{{"seconds": {seconds:.3f}, "segments": ['.encode())
    number = 0
    for index, text in enumerate(texts):
        span = text.start_seconds, text.end_seconds
        words = time_words(text.source, *span, text.said, text.pauses)
        for cue in cues_of(words, *span):
            number += 1
            lines = "\n".join(cue.lines)
            plain = _SRT_MARKUP.sub("\\g<0>\u2060", lines)
            files["srt"].write(f"{number}\n{_times(cue, ',')}\n{plain}\n\n".encode())
            files["vtt"].write(f"{_times(cue, '.')}\n{html.escape(lines, False)}\n\n".encode())
        entry = {"row": text.row, **_timed(Word(text_of(words), *span))}
        entry["words"] = [_timed(word) for word in words] if text.said else None
        files["json"].write(
            f"{',' * bool(index)}\n{json.dumps(entry, ensure_ascii=False)}".encode()
        )
    files["json"].write(b"\n]}\n")


def _timed(word: Word) -> dict[str, object]:
    start, end = round(word.start_seconds, 3), round(word.end_seconds, 3)
    return {"text": word.text.strip(), "start_seconds": start, "end_seconds": end}


def _times(cue: Cue, point: str) -> str:
    start = round(cue.start_seconds * 1000)
    end = max(round(cue.end_seconds * 1000), start + 1)
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"
        for ms in (start, end)
    )
