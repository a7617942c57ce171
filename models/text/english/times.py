"""Reads times of day, durations, and other numbers with a colon."""

import re

from models.text.english.grammar import is_name, stop
from models.text.english.number_words import START, cardinal, pair
from models.text.rules import Match, Rules, after, before, word_after, word_before, word_set

RULES = Rules("[0-9]")

HALF_OF_DAY = r"(?:[AaPp]\. ?[Mm]\b\.?|[AaPp][Mm]\b)"
_ZONE = r"(?ai:[ecmp][sd]?t|gmt|utc|bst|cet|ist)\b"
_BEFORE_TIMES = word_set("at until till since before by from around between")
_AFTER_DATE = re.compile(
    r"\b(?:(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
    r"(?:,? (?:[0-9]+|[a-z-]+(?:teen|ty|st|nd|rd|th)\b|two thousand)[a-z0-9, -]{0,25})?"
    r"|[A-Z]\w+day),? $"
)
_BEFORE_DURATION = re.compile(
    r"(?i)\b(?:took|takes?|lasted|lasts|in|for|of|duration|length|elapsed|runtime"
    r"|(?:his|her|my|their) time)(?: is| was|:)? $"
)
_HOUR = r"(2[0-4]|[01]?[0-9])"
_CLOCK = rf"{_HOUR}(?:[:.][0-5][0-9])?"


@RULES.add(
    rf"{START}(?<!:)({_CLOCK}(?: ?{HALF_OF_DAY})?) ?[-–—] ?(?={_CLOCK} ?{HALF_OF_DAY})",
    rf"{START}(?<!:)({_HOUR}:[0-5][0-9]) ?[-–] ?(?={_HOUR}:[0-5][0-9])",
)
def _span(match: Match) -> str:
    return f"{match[1]} {'and' if word_before(match).lower() == 'between' else 'to'} "


@RULES.add(
    rf"{START}(?<!:){_HOUR}(?:[:.]([0-5][0-9])(?::([0-5][0-9]))?)? ?({HALF_OF_DAY})(?: ?({_ZONE}))?"
)
def _with_half_of_day(match: Match) -> str:
    hour, minutes, seconds, half, zone = match.groups()
    words = [cardinal(hour), pair(minutes) if minutes not in (None, "00") else ""]
    words.append(f"and {_counted(seconds, 'second')}" if seconds not in (None, "00") else "")
    words += f"{half[0].upper()}M", (zone or "").upper()
    return " ".join(filter(None, words)) + (stop(match) if half[1] == "." else "")


@RULES.add(rf"{START}(?<!:)([0-9]{{1,3}}):([0-5][0-9]):([0-5][0-9])(?![0-9]|:[0-9])(?:\.([0-9]+))?")
def _with_seconds(match: Match) -> str:
    zone = re.match(rf" {_ZONE}|Z\b", after(match))
    is_dated = _AFTER_DATE.search(before(match, 60))
    is_cued = zone or is_dated or word_before(match).lower() in _BEFORE_TIMES
    looks_like_time = len(match[1]) == 2 and int(match[1]) >= 5 and not match[4]
    is_timed = _BEFORE_DURATION.search(before(match))
    if int(match[1]) <= 24 and (is_cued or looks_like_time) and not is_timed:
        rest = f" and {_counted(match[3], 'second')}" if match[3] != "00" else ""
        return "at " * bool(is_dated and not before(match).endswith("at ")) + _clock(match) + rest
    seconds = f"{int(match[3])}.{match[4]} seconds" if match[4] else _counted(match[3], "second")
    return f"{_counted(match[1], 'hour')} {_counted(match[2], 'minute')} and {seconds}"


@RULES.add(rf"{START}(?<![0-9]:){_HOUR}:([0-5][0-9])(?![0-9]|[:,][0-9])(?: ({_ZONE}))?")
def _on_the_clock(match: Match) -> str | None:
    if re.search(r"(?i)\b(?:ratio|scale|odds)\b", before(match, 15) + after(match, 8)):
        return None
    return _clock(match) + (f" {match[3].upper()}" if match[3] else "")


@RULES.add(rf"{START}(?<![$£€]){_HOUR}\.([0-5][05])(?![0-9]|\.[0-9])")
def _with_a_stop(match: Match) -> str | None:
    """Read a time as in "the 8.15 train". Most such numbers are decimals."""
    is_cued = word_before(match).lower() in ("at", "until", "till") and re.match(
        r"[.,;!?]|$| (?:on|in the|and|that|this|sharp|to-?(?:day|night|morrow))\b", after(match)
    )
    return _clock(match) if is_cued or word_after(match) in ("train", "o'clock") else None


@RULES.add(rf"{START}([01][0-9]|2[0-3])([0-5][0-9]) ?(?:hours|hrs)\b")
def _military(match: Match) -> str | None:
    if match[1][0] != "0" and word_before(match).lower() not in ("at", "by", "until"):
        return None
    return f"{pair(match[1])} {'hundred' if match[2] == '00' else pair(match[2])} hours"


@RULES.add(r"(?<=[0-9]):(?=[0-9])")
def _ratio_or_verse(match: Match) -> str:
    book = re.search(r"(\S+) [0-9]+$", before(match))
    return " " if book and is_name(book[1]) and book[1] not in ("Ratio", "Scale") else " to "


def _clock(match: Match) -> str:
    hour = int(match[1])
    if match[2] != "00":
        return f"{cardinal(hour)} {pair(match[2])}"
    if word_after(match).lower() in ("o'clock", "o’clock", "noon", "midnight"):
        return cardinal(hour)
    if hour in (0, 24):
        return "midnight"
    return f"{cardinal(hour)} o'clock" if hour <= 12 else f"{cardinal(hour)} hundred"


def _counted(number: str, noun: str) -> str:
    return f"{cardinal(number)} {noun}{'s' * (int(number) != 1)}"
