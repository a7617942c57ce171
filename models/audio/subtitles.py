"""Times the author's words, cuts them into cues, and writes SRT, WebVTT and JSON."""

import html
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import accumulate, pairwise
from typing import IO

from models.audio.samples import Word
from models.text.inline_ipa import strip_ipa

EXTENSIONS = ("json", "srt", "vtt")

# SRT has no escapes, so an invisible word joiner breaks up what a player would take for markup.
_SRT_MARKUP = re.compile(r"<(?=/?[a-zA-Z])|\{(?=\\|[a-zA-Z]:)|\\(?=[Nnh])|--(?=>)")

LINE_COLUMNS = 42
# A cut may move this share of the text from the middle, to fall after punctuation.
PUNCTUATION_BONUS = 0.25
MAX_PAUSE_ERROR_SECONDS = 0.8
FADE_SECONDS = 0.35

Pause = tuple[float, float]

# Chinese and Japanese have no spaces, so each character is a word.
_IDEOGRAPH = r"\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    rf"[^\w\s]{{0,4}}[{_IDEOGRAPH}][^\w\s「『（“]{{0,4}} ?|[^\s{_IDEOGRAPH}]{{1,{LINE_COLUMNS}}} ?"
)
_ENDS_CLAUSE = re.compile(r"[,;:.!?…—)，、；：。！？،؛؟।]\W*$")


@dataclass(frozen=True)
class TimedText:
    """Holds one segment's text, and its times in its file."""

    row: int | None
    source: str
    start_seconds: float
    end_seconds: float
    said: Sequence[Word]  # It is empty if the words' times are not known.
    pauses: Sequence[tuple[float, float]] = ()


@dataclass(frozen=True)
class Cue:
    lines: Sequence[str]
    start_seconds: float
    end_seconds: float


def write_subtitles(
    files: Mapping[str, IO[bytes]], texts: Iterable[TimedText], seconds: float
) -> None:
    """Write to `files`, which has a file for each of `EXTENSIONS`."""
    files["vtt"].write(b"WEBVTT\n\n")
    files["json"].write(f'{{"seconds": {seconds:.3f}, "segments": ['.encode())
    number = 0
    for index, text in enumerate(texts):
        span = text.start_seconds, text.end_seconds
        words = time_words(strip_ipa(text.source), *span, text.said, text.pauses)
        for cue in split_into_cues(words, *span):
            number += 1
            lines = "\n".join(cue.lines)
            plain = _SRT_MARKUP.sub("\\g<0>\u2060", lines)
            files["srt"].write(f"{number}\n{_times(cue, ',')}\n{plain}\n\n".encode())
            files["vtt"].write(f"{_times(cue, '.')}\n{html.escape(lines, False)}\n\n".encode())
        entry = {"row": text.row, **_timed(Word(_join_words(words), *span))}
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


def time_words(
    source: str, start: float, end: float, said: Sequence[Word], pauses: Sequence[Pause] = ()
) -> list[Word]:
    """Return the words of `source` with their times. One that was said as other words, as "$5" is,
    shares their time. If `said` is empty, all the times are estimated."""
    written = _WORD.findall(" ".join(source.split()))
    if not said:
        return _estimate(written, start, end, pauses)
    matcher = SequenceMatcher(
        None, [_fold(text) for text in written], [_fold(word.text) for word in said], autojunk=False
    )
    words: list[Word] = []
    for operation, first, last, first_said, last_said in matcher.get_opcodes():
        texts, heard = written[first:last], said[first_said:last_said]
        if operation == "equal":
            pairs = zip(texts, heard, strict=True)
            words += [Word(text, word.start_seconds, word.end_seconds) for text, word in pairs]
        elif heard:
            words += _spread(texts, heard[0].start_seconds, heard[-1].end_seconds)
        else:
            before = said[first_said - 1].end_seconds if first_said else start
            after = said[first_said].start_seconds if first_said < len(said) else end
            words += _spread(texts, before, after)
    return list(_clamp_in_order(_snap_to_pauses(words, pauses), start, end))


def split_into_cues(words: Sequence[Word], start: float, end: float) -> Iterator[Cue]:
    """Yield cues of one or two lines, which run without a gap from `start` to `end`."""
    if not words:
        return
    if _columns(words) <= LINE_COLUMNS or len(words) == 1:
        yield Cue([_join_words(words)], start, end)
        return
    cuts = _ranked_cuts(words)
    if _columns(words) <= 2 * LINE_COLUMNS + 1:
        for cut in cuts:
            if max(_columns(words[:cut]), _columns(words[cut:])) <= LINE_COLUMNS:
                yield Cue([_join_words(words[:cut]), _join_words(words[cut:])], start, end)
                return
    middle = words[cuts[0]].start_seconds
    yield from split_into_cues(words[: cuts[0]], start, middle)
    yield from split_into_cues(words[cuts[0] :], middle, end)


def _join_words(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words).strip()


def _ranked_cuts(words: Sequence[Word]) -> list[int]:
    lengths = list(accumulate(len(word.text) for word in words))

    def cost(cut: int) -> float:
        bonus = PUNCTUATION_BONUS if _ENDS_CLAUSE.search(words[cut - 1].text) else 0
        # French sets some marks off with a space.
        strands_a_mark = not _fold(words[cut].text)
        return abs(lengths[cut - 1] / lengths[-1] - 0.5) - bonus + strands_a_mark

    return sorted(range(1, len(words)), key=cost)


def _columns(words: Sequence[Word]) -> int:
    text = _join_words(words)
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _snap_to_pauses(words: list[Word], pauses: Sequence[Pause]) -> list[Word]:
    """Move words out of pauses, since Whisper starts a word where the last one fades."""
    for index in range(1, len(words)):
        before, word = words[index - 1 : index + 1]
        for first, stop in pauses if _ENDS_CLAUSE.search(before.text) else ():
            if first - FADE_SECONDS < word.start_seconds < stop < word.end_seconds:
                words[index - 1] = replace(before, end_seconds=first)
                words[index] = replace(word, start_seconds=stop)
    return words


def _estimate(
    texts: Sequence[str], start: float, end: float, pauses: Sequence[Pause]
) -> list[Word]:
    """Pins the longest pause to the nearest end of a clause, and does the same on each side."""
    clause_ends = [cut for cut in range(1, len(texts)) if _ENDS_CLAUSE.search(texts[cut - 1])]
    speech_seconds = end - start - sum(stop - first for first, stop in pauses)
    expected = _spread(texts, 0, speech_seconds)
    for pause in sorted(pauses, key=lambda each: each[0] - each[1]) if clause_ends else ():
        before, after = ([p for p in pauses if p < pause], [p for p in pauses if p > pause])
        said = pause[0] - start - sum(stop - first for first, stop in before)
        error, cut = min((abs(expected[cut].start_seconds - said), cut) for cut in clause_ends)
        if error < MAX_PAUSE_ERROR_SECONDS:
            opening = _estimate(texts[:cut], start, pause[0], before)
            return opening + _estimate(texts[cut:], pause[1], end, after)
    return _spread(texts, start, end)


def _spread(texts: Sequence[str], start: float, end: float) -> list[Word]:
    edges = [0, *accumulate(map(len, texts))]
    times = [start + (end - start) * edge / max(1, edges[-1]) for edge in edges]
    return [Word(text, *span) for text, span in zip(texts, pairwise(times), strict=True)]


def _clamp_in_order(words: Sequence[Word], start: float, end: float) -> Iterator[Word]:
    for word in words:
        first = min(max(start, word.start_seconds), end)
        start = min(max(first, word.end_seconds), end)
        yield Word(word.text, first, start)


def _fold(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
