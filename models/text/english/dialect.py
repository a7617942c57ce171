"""Restores the clipped words of dialect and verse, which engines would spell out or mangle."""

import re

from models.text.english.dictionary import is_word
from models.text.rules import Match, Rules, any_of, before, table, word_after, word_before, word_set

RULES = Rules(r"['’](?:(?![sS]\b|t\b|ll\b|ve\b|m\b|re\b)|(?<= .)|(?<= n.)|(?<=\ban.))")

_CLIPPED = table(
    "th the, wi with, o of, an and, i in, ha have, fo for, po poor, ol old, mo more, gi give, "
    "thro through, sma small, ca call, fu full, jus just, jes just, mus must, las last"
)
_WHOLE = table(
    "s'pose spose, s'posed sposed, s'posing sposing, p'raps praps, p'rhaps praps, d'you dew, "
    "t'other tother, 'twere twur, 'n' and, 'n and, an't ain't"
)
_BEFORE_ARTICLE = word_set(
    "at in on of o' i' to from by with wi' for up down into under over round off out shut open"
)
_COMPARATIVE = re.compile(
    "more|less|better|worse|rather|ruther|other|further|sooner|later|bigger|smaller|older|younger|"
    "longer|shorter|taller|higher|lower|faster|quicker|harder|stronger|smarter|[a-z]{3,}ier"
)
_BEFORE_LETTER = word_set("a an the letter or and in with for of press type enter hit")
_AFTER_O = word_set("clock lantern lanterns groats shanter")  # Nobody says "of" before these.
_AFTER_TO = word_set("the th a an my your his her our their me him us them be do go see get")


def _in_case_of(written: str, word: str) -> str:
    return word.capitalize() if written.lstrip("'’")[0].isupper() else word


@RULES.add(r"(?<=[A-Za-z]) (?=(?:n['’]t|['’](?:s|ll|ve|re|m|d))\b(?!['’-]))")
def _parted_contraction(match: Match) -> str:
    """Some printers put a space in "did n't" and "it 's"."""
    return ""


@RULES.add(rf"(?<![\w'’])(?ai:{any_of(_WHOLE).replace(chr(39), '[’' + chr(39) + ']')})(?![\w'’])")
def _whole(match: Match) -> str | None:
    written = match[0].lower().replace("’", "'")
    if written in ("'n", "'n'"):
        return _and_or_than(match)
    return _in_case_of(match[0], _WHOLE[written])


def _and_or_than(match: Match) -> str | None:
    """Read "fish 'n' chips" and "more 'n that", but leave a quoted letter, as in "press 'n'"."""
    previous, following = word_before(match).lower(), word_after(match).lower()
    if _COMPARATIVE.fullmatch(previous) and not match[0].endswith(("'", "’")):
        return "than"
    is_letter = not (previous and following) or previous in _BEFORE_LETTER
    return None if is_letter and match[0].endswith(("'", "’")) else _in_case_of(match[0], "and")


@RULES.add(r"(?<![\w'’])([Tt]|[Ww]i)['’](night|day|morrow|gether|out|in)\b")
def _compound(match: Match) -> str | None:
    whole = ("to" if len(match[1]) == 1 else "with") + match[2]
    return _in_case_of(match[0], whole) if is_word(whole) else None


@RULES.add(
    rf"(?<![\w'’‘-])((?ai:{any_of(_CLIPPED)}|t))['’](?![\w'’])",
    # "T'Challa" is a name.
    r"(?<![\w'’‘-])(?!T['’][A-Z][a-z])([Tt]h?|[Ww]i)['’](?=[a-zA-Z]{3})",
)
def _clipped(match: Match) -> str | None:
    short = match[1].lower()
    if _closes_a_quotation(match) and is_word(short):
        return None
    if short == "o" and word_after(match).lower() in _AFTER_O:
        return None
    if short != "t":
        return _in_case_of(match[1], _CLIPPED[short])
    # In the north of England it is the article: "down t' pit".
    following = re.findall(r"[a-z]+|$", match.string[match.end() : match.end() + 20].lower())[0]
    previous = word_before(match).lower().replace("’", "'")
    is_article = (previous in _BEFORE_ARTICLE or not previous) and following not in _AFTER_TO
    return _in_case_of(match[1], "the" if is_article else "to")


@RULES.add(r"(?<![\w'’])([A-Za-z]{3,})['’](d|n|st|r[a-z]+|n[a-z]+)\b")
def _elided_e(match: Match) -> str | None:
    """Restore the vowel of "look'd" and "heav'n"."""
    whole = f"{match[1]}e{match[2]}"
    is_contraction = match[1].istitle() if match[2] == "d" else is_word(match[1])
    return whole if is_word(whole) and not is_contraction and not is_word(match[0]) else None


def _closes_a_quotation(match: Match) -> bool:
    """Tell whether a single quote is open, which this mark would close."""
    is_open = re.search(r"(?:‘|(?<![^\s(—])'(?=[A-Z]))[^'’]*$", before(match, 300))
    is_last = match[1] == "I" or not word_after(match)
    return bool(is_open) and is_last
