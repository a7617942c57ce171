"""Normalises letters, punctuation and symbols in ways that are safe in any language."""

import html
import re
import unicodedata

from models.text.tracked_text import PLACEHOLDER, PRIVATE_USE, TrackedText
from rhapsode_schema.text import clean

# Ligatures, the long s, full-width letters and digits, and the letters of "fancy text".
_VARIANTS = re.compile("[\ufb00-\ufb06ſĲĳ０-９Ａ-Ｚａ-ｚ＄％￡￥\U0001d400-\U0001d7ff]")
# People type accents, primes and opening quotes for an apostrophe.
_STRAY_APOSTROPHE = re.compile(
    r"(?<=[^\W\d])(?:[`‘′‛＇ʹ](?=[^\W\d])|[´ʼ])|(?<![^\s\"“(])[´ʼ](?=[^\W\d])"
)
_UNUSUAL = re.compile("[^\x00-\xff‘’“”—]")
_HYPHENS = re.compile("[\u2010\u2011]")
# Marks of direction, and selectors of an emoji's look.
_UNSEEN = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069\ufe00-\ufe0f\u20e3]+")
# What subtitles and exports from the web carry.
_HTML_STYLE = re.compile(r"</?(?:[ibu]|em|strong)>|(<br ?/?>)", re.IGNORECASE)
_HTML_ENTITY = re.compile(r"&(?:[A-Za-z]{2,12}\d{0,2}|#\d{2,6}|#[xX][0-9A-Fa-f]{2,5});")
# What a template or a game's script leaves behind: {name}, ${name}, %d and <color=red>.
_TEMPLATE = re.compile(
    r"\$?\{\{? ?(?:[A-Za-z_][\w.]{0,40}|[0-9]) ?\}\}?"
    r"|(?<![\w%])%(?:\(\w{1,40}\)|[0-9]\$|\.?[0-9])?[sdif]\b"
    r"|(?P<tag></?(?:colou?r|size|font|span|style|sprite|material|link)\b(?:[= ][^<>]{0,100})?>)"
)
_EMPHASIS = re.compile(r"[*_`]+|~~")
_ELLIPSIS = re.compile(r" ?(?:\.(?: ?\.){2,}|[…⋯](?: ?[…⋯.])*)")
_DASH = re.compile("--+|[—―⸺⸻]+")
_ODD = re.compile(rf"(?:[^\w\s.,;:!?'\"‘’“”()\[\]—–…\-/{PRIVATE_USE}]|_)+")
_NOT_PLAIN = re.compile("[^a-zA-Z .,;:!?'\"‘’“”()—-]")
_SPACES = re.compile(r"^ +| +$| {2,}")

_DECORATIONS = frozenset("*_#^~|\\<>{}`•‣⁃†‡¶※⁂")
_SYMBOLS_WITH_NAMES = frozenset("°©®™№℃℉")
_JOINERS = "\u200c\u200d"  # They are spelling in Persian and in India's scripts.


def normalise_letters(tracked: TrackedText) -> None:
    if "<" in tracked.text or "&" in tracked.text:
        tracked.rewrite(_HTML_STYLE, lambda tag: " " if tag[1] else "")
        tracked.rewrite(_HTML_ENTITY, _character_of)
    if any(mark in tracked.text for mark in "`‘′‛＇ʹ´ʼ"):
        tracked.rewrite(_STRAY_APOSTROPHE, "'")
    if _UNUSUAL.search(tracked.text):
        tracked.rewrite(_VARIANTS, lambda match: unicodedata.normalize("NFKC", match[0]))
        tracked.rewrite(_HYPHENS, "-")
        tracked.rewrite(_UNSEEN, "")


def remove_template_tags(tracked: TrackedText) -> list[str]:
    """Return the placeholders and styling tags. A placeholder's name is kept, to be heard."""
    found: list[str] = []

    def note(match: re.Match[str]) -> str | None:
        found.extend([match[0][:50]] * (not match[0].startswith("</")))
        return "" if match["tag"] else match[0].strip("${} ")

    if any(clue in tracked.text for clue in "{%<"):
        tracked.rewrite(_TEMPLATE, note)
    return found


def normalise_punctuation(tracked: TrackedText) -> None:
    for pattern, reading, clues in (
        (_EMPHASIS, _without_emphasis, ("*", "_", "`", "~~")),
        (_ELLIPSIS, _ellipsis, ("..", ". .", "…", "⋯")),
        (_DASH, lambda _dash: "—", ("--", *"—―⸺⸻")),
    ):
        if any(clue in tracked.text for clue in clues):
            tracked.rewrite(pattern, reading)


def remove_symbols(tracked: TrackedText) -> list[str]:
    """Remove and return emoji and ornaments, which engines would name or fail on."""
    removed: list[str] = []

    def keep_sayable(match: re.Match[str]) -> str:
        unsayable = [symbol for symbol in match[0] if not _is_sayable(symbol)]
        removed.extend(unsayable)
        if not unsayable:
            return match[0]
        kept = "".join(c for c in match[0] if _is_sayable(c) and c not in _JOINERS)
        follows = match.string[match.end() : match.end() + 1]
        return kept + " " * follows.isalnum()

    if _NOT_PLAIN.search(tracked.text):
        tracked.rewrite(_ODD, keep_sayable)
    if "  " in f" {tracked.text} ":
        tracked.rewrite(
            _SPACES, lambda match: " " * (0 < match.start() < match.end() < match.endpos)
        )
    return removed


def describe(symbols: list[str]) -> str:
    """Name the symbols in one of a few ways, so that a book gets few distinct warnings."""
    if all(symbol.isascii() and symbol.isprintable() for symbol in symbols):
        return " ".join(sorted(set(symbols)))
    return "emoji or other symbols"


def _is_sayable(symbol: str) -> bool:
    if symbol in _SYMBOLS_WITH_NAMES or symbol in _JOINERS:
        return True
    is_drawing = "\u2190" <= symbol <= "\u21ff" or "\u2500" <= symbol <= "\u2bff"
    category = unicodedata.category(symbol)
    return not (symbol in _DECORATIONS or is_drawing or category in ("So", "Sk") or "C" in category)


def _character_of(entity: re.Match[str]) -> str | None:
    character = html.unescape(entity[0])
    if len(character) > 1 or PLACEHOLDER.match(character):
        return None
    return " " if character.isspace() else clean(character)


def _without_emphasis(match: re.Match[str]) -> str | None:
    before = match.string[match.start() - 1 : match.start()]
    after = match.string[match.end() : match.end() + 1]
    is_inside, is_alone = before.isalnum() and after.isalnum(), not (before + after).strip()
    if "*" in match[0] and (is_alone or (is_inside and (before + after).isdigit())):
        return None  # A product, or an ornament.
    if "*" in match[0] and is_inside and _is_only_mark_in_word(match):
        return None  # It hides letters, which is worth the warning that a symbol gets.
    return " " if is_inside and match[0] == "_" and "_" not in _around(match) else ""


def _is_only_mark_in_word(match: re.Match[str]) -> bool:
    """Tell whether an asterisk is alone in its word, and closes no earlier emphasis."""
    earlier = match.string[max(0, match.start() - 200) : match.start()]
    rest = match.string[match.end() : match.end() + 30].partition(" ")[0]
    return not ("*" in rest + earlier.rpartition(" ")[2] or re.search(r"(?<!\w)\*+\w", earlier))


def _around(match: re.Match[str]) -> str:
    """Return the word's first and last characters, where `_un_likely` has its other underscore."""
    start = match.string[max(0, match.start() - 30) : match.start()].rpartition(" ")[2]
    end = match.string[match.end() : match.end() + 30].partition(" ")[0]
    return start.lstrip("\"'“‘(")[:1] + end.rstrip(".,;:!?\"'”’)")[-1:]


def _ellipsis(match: re.Match[str]) -> str:
    follows = match.string[match.end() : match.end() + 1]
    return "… " if follows.isalnum() and follows < "\u2e80" else "…"
