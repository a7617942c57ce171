"""Reads a play whose speeches begin with `NAME:` or `NAME.`"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from books.speakers.schema import speaker_key
from models.text.cleaning import has_words
from models.text.script import NARRATOR, Chapter, Line

MIN_SPEECHES = 3
MIN_SPEECH_SHARE = 0.35  # In a play, at least this share of the paragraphs begins with a name.

_TITLE = r"(?i:mrs?|ms|dr|st|m|mme|mlle|sr|sra|rev|prof|capt|col|sgt|lt)\."
_WORD = r"[^\W_][\w'’-]{0,25}+"
_CUE = re.compile(
    rf"[\s_*]*+(?P<name>(?:(?:{_TITLE}|{_WORD}) ){{0,4}}(?!{_TITLE}){_WORD})[_*]*+"
    r"(?: ?(?P<aside>[(\[][^()\[\]]{1,200}[)\]])[_*]*+)? ?(?P<mark>[:.])[_*]*+(?:\s+|$|(?=[—–]))"
)
_DIRECTION = re.compile(r"[_*]{0,3}(?:\[[^\[\]]*+(?:\]|$)|\([^()]*+\))[_*.]*\s*")
_ENTRANCE = re.compile(r"[\s_*]*(?:(?:Re-?enter|Enter|Exit|Exeunt|Curtain|CURTAIN)\b|(?i:scene)\b)")
_NOT_A_SPEAKER = re.compile(
    r"(?i:act|scene|chapter|part|book|time|place|setting|note|curtain|the end|acte|scène|akt|"
    r"szene|acto|escena|atto|scena|ato|cena)\b|[IVXLC\d]+$"
)
_JOINING_WORDS = frozenset(("and", "of", "the", "de", "von", "et", "und", "y", "e"))


def is_play(chapters: Sequence[Chapter]) -> bool:
    """Tell whether many paragraphs begin with a name, and different names take turns."""
    lines = _open_lines(chapters)
    cues = _cues(lines)
    names = [speaker_key(cue["name"]) for line in lines if (cue := _cue_in(line, cues))]
    changes = sum(one != other for one, other in pairwise(names))
    return changes >= MIN_SPEECHES - 1 and len(names) >= MIN_SPEECH_SHARE * len(lines)


def split_play(chapters: Sequence[Chapter]) -> list[Chapter]:
    """Move each name to its line's speaker, and give the stage directions to the narrator."""
    cues = _cues(_open_lines(chapters))
    return [replace(each, lines=list(_split_scene(each, cues))) for each in chapters]


def _open_lines(chapters: Sequence[Chapter]) -> list[Line]:
    return [line for chapter in chapters for line in chapter.lines if _is_open(line)]


def _is_open(line: Line) -> bool:
    return not (line.speaker or line.voice or line.ref_audio) and has_words(line.text)


def _cues(lines: Sequence[Line]) -> set[tuple[str, str]]:
    """Return the names that begin speeches, each with the mark that follows it.

    "Yes." and "No." begin sentences too, so a name with a stop is in capitals, or else is never
    written in lower case.
    """
    found = [cue for line in lines if (cue := _CUE.match(line.text)) and _is_name(cue["name"])]
    counts = Counter((cue["name"], cue["mark"]) for cue in found)
    styles = Counter((cue["name"].isupper(), cue["mark"]) for cue in found)
    words = {word for line in lines for word in re.findall(r"\w+", line.text)}
    usual = max(styles, key=lambda style: styles[style], default=None)
    return {
        (name, mark)
        for (name, mark), times in counts.items()
        if (name.isupper(), mark) == usual or (times > 1 and mark == ":")
        if name.isupper() or mark == ":" or (times > 1 and name.lower() not in words)
    }


def _is_name(name: str) -> bool:
    words = [word for word in name.split() if word not in _JOINING_WORDS]
    is_capitalised = bool(words) and not any(word[0].islower() for word in words)
    return is_capitalised and not _NOT_A_SPEAKER.match(name)


def _cue_in(line: Line, cues: Collection[tuple[str, str]]) -> re.Match[str] | None:
    cue = _CUE.match(line.text)
    return cue if cue and (cue["name"], cue["mark"]) in cues else None


def _split_scene(chapter: Chapter, cues: Collection[tuple[str, str]]) -> Iterator[Line]:
    """A paragraph without a name goes on with the last speech, unless it is a direction."""
    speaker = NARRATOR
    lines = list(chapter.lines)
    for line, following in zip(lines, [*lines[1:], None], strict=True):
        if not _is_open(line):
            yield line
            continue
        cue = _cue_in(line, cues)
        # A name that no speech follows is read out, as in a list of the characters.
        is_bare = cue is not None and not has_words(line.text[cue.end() :])
        if is_bare and (following is None or _cue_in(following, cues)):
            cue, speaker = None, NARRATOR
        if cue:
            speaker = _as_name(cue["name"])
            text = (f"{cue['aside']} " if cue["aside"] else "") + line.text[cue.end() :]
            yield from _split_speech(line, text, speaker)
        elif line.pause_seconds is not None or _ENTRANCE.match(line.text):
            speaker = speaker if line.pause_seconds is None else NARRATOR
            yield replace(line, speaker=NARRATOR)
        else:
            yield from _split_speech(line, line.text, speaker)


def _as_name(cue: str) -> str:
    if not cue.isupper():
        return cue
    return " ".join(w if w in _JOINING_WORDS else w.title() for w in cue.lower().split())


def _split_speech(line: Line, text: str, speaker: str) -> Iterator[Line]:
    """Square brackets hold a direction. Round ones do too, unless they are inside a sentence."""
    pieces, position = [], 0
    for direction in _DIRECTION.finditer(text):
        before = text[max(0, direction.start() - 5) : direction.start()].rstrip()
        is_aside = "[" not in direction[0][:4] and (before[-1:].isalnum() or before[-1:] == ",")
        if not is_aside:
            pieces += [(text[position : direction.start()], speaker), (direction[0], NARRATOR)]
            position = direction.end()
    merged: list[tuple[str, str]] = []
    for part, who in [*pieces, (text[position:], speaker)]:
        if merged and not (has_words(part) and has_words(merged[-1][0])):
            merged[-1] = merged[-1][0] + part, who if has_words(part) else merged[-1][1]
        else:
            merged.append((part, who))
    for number, (part, who) in enumerate(merged, 1):
        if number < len(merged):
            yield replace(line, text=part, speaker=who, boundary="sentence", pause_seconds=None)
        elif part:
            yield replace(line, text=part, speaker=who)
