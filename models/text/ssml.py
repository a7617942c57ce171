"""Parses the common part of SSML, as a whole `<speak>` document or as tags within plain text."""

import html
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from xml.parsers import expat

from configs.limits import MAX_DEPTH, MAX_ELEMENTS, MAX_PAUSE_SECONDS
from models.errors import MarkupError
from models.text.cleaning import has_words
from models.text.inline_ipa import parse_ipa
from models.text.segmentation import Boundary
from rhapsode_schema.fields import MAX_NOTE_CHARACTERS
from rhapsode_schema.text import clean

_HINTS = ("sub", "say-as", "phoneme")
_STRUCTURE = (
    "speak",
    "p",
    "s",
    "w",
    "token",
    "voice",
    "lang",
    "prosody",
    "break",
    "mark",
    "emphasis",
)
_UNSPOKEN = ("desc", "metadata")
_KNOWN = "|".join([*_HINTS, *_STRUCTURE, *_UNSPOKEN, "audio", r"\w+:[\w-]+"])
_DOCUMENT = re.compile(
    r"\s*(?:<\?xml[^<>]*>\s*)?(?:<!--[^<>]*-->\s*)?(?:<speak[\s>]|<!DOCTYPE speak)"
)
_HAS_TAG = re.compile(
    r"<(?:break(?:\s*/?>|\s+[\w:]+\s*=)|emphasis>|speak[\s>]"
    r"|(?:sub|say-as|phoneme|voice|prosody|lang|emphasis)\s+[\w:-]+\s*=)"
)
# Other speech tools write a break as [pause:1.5s], [pause 500ms], [2s pause] or [long pause].
_PAUSE_TAG = re.compile(
    r"(?i)(?:\[\[?|<) ?(?:(?P<size>short|long) "
    r"|(?P<first>[0-9.,]{1,8} ?(?:m?s|(?:milli)?sec(?:ond)?s?))[ -])?"
    r"(?:pause|silence|slnc|(?<!<)break)(?:(?: for|[:=_])? ?(?P<time>[0-9.,]{1,8} ?[a-z]{0,12}))?"
    r" ?(?:\]\]?|/?>)(?!\()"
)
_PAUSE_SIZES = {"short": "weak", "": "strong", "long": "x-strong"}
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff\ufffe\uffff]")
_CLOSING_MARKS = re.compile(r"[.,;:!?…”’)。、！？」]+")

_STRENGTHS = {"none": 0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.7, "x-strong": 1.2}
_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1, "default": 1, "fast": 1.25, "x-fast": 1.75}
_NUMBER = r"([0-9]{1,6}(?:[.,][0-9]{1,6})?|\.[0-9]{1,6})"
_KINDS = {
    name: kind
    for kind, names in {
        "characters": "characters spell-out verbatim letters",
        "digits": "digits number_digit",
        "cardinal": "cardinal number",
        "ordinal": "ordinal",
        "date": "date",
        "telephone": "telephone",
        "usual": "time fraction unit measure currency address name",
    }.items()
    for name in names.split()
}


class Emphasised(str):
    """The author asked for this text to be stressed."""


@dataclass(frozen=True)
class Hint:
    """Holds words with the alias, IPA or `say-as` kind that tells how they are said."""

    written: str
    alias: str | None = None
    ipa: str | None = None
    kind: str | None = None
    format: str = ""


def read_break(attributes: Mapping[str, str]) -> float:
    if unknown := attributes.keys() - {"time", "strength"}:
        raise MarkupError(f'<break> has no {min(unknown)[:20]!r}. Write <break time="500ms"/>.')
    if "time" not in attributes:
        strength = attributes.get("strength", "medium").strip().lower()
        if strength not in _STRENGTHS:
            raise MarkupError(
                f"A break has no strength {strength[:20]!r}. Use one of: {', '.join(_STRENGTHS)}."
            )
        return _STRENGTHS[strength]
    time = re.fullmatch(rf"{_NUMBER} ?(ms|s)|0", attributes["time"].strip().lower())
    seconds = time and float((time[1] or "0").replace(",", ".")) / (1000 if time[2] == "ms" else 1)
    if seconds is None or seconds > MAX_PAUSE_SECONDS:
        raise MarkupError(
            f"A break cannot last {attributes['time'][:20]!r}. "
            f"Write it as 500ms or 1.5s, up to {MAX_PAUSE_SECONDS}s."
        )
    return seconds


def read_rate(typed: str) -> float:
    if (name := typed.strip().lower()) in _RATES:
        return _RATES[name]
    rate = 0.0
    if match := re.fullmatch(rf"([+-]?){_NUMBER} ?(%?)", name):
        rate = float(match[1] + match[2].replace(",", ".")) / (100 if match[3] else 1)
        rate += bool(match[1])
    if rate <= 0:
        raise MarkupError(
            f"Prosody has no rate {typed[:20]!r}. Use 80%, +20%, or one of: {', '.join(_RATES)}."
        )
    return rate


def read_hint(
    name: str, attributes: Mapping[str, str], written: str, warn: Callable[[str], None]
) -> Hint | str:
    if max(len(written), len(attributes.get("alias", ""))) > MAX_NOTE_CHARACTERS:
        raise MarkupError(
            f"<{name}> holds more than {MAX_NOTE_CHARACTERS:,} characters. Put it around less."
        )
    if name == "sub":
        if not has_words(alias := clean(attributes.get("alias", ""))):
            raise MarkupError('<sub> needs words to say, as in <sub alias="Doctor">Dr</sub>.')
        return Hint(written, alias=alias)
    if name == "phoneme":
        if (alphabet := attributes.get("alphabet", "ipa").lower()) != "ipa":
            raise MarkupError(f'The alphabet {alphabet[:20]!r} is not read. Use alphabet="ipa".')
        return Hint(written, ipa=parse_ipa(attributes.get("ph", "")))
    typed = attributes.get("interpret-as", "").strip().lower()
    if typed not in _KINDS:
        warn(f"SSML <say-as> does not know {typed[:20]!r}. Its text is read as usual.")
    kind = _KINDS.get(typed, "usual")
    return (
        written
        if kind == "usual"
        else Hint(written, kind=kind, format=attributes.get("format", ""))
    )


@dataclass(frozen=True)
class VoiceSettings:
    """Holds what the tags around some text change. None leaves a setting to the line."""

    voice: str | None = None
    language: str | None = None
    rate: float = 1


@dataclass
class Span:
    """A span is text with the same voice settings. It may be empty, and hold only a pause."""

    parts: list[str | Hint] = field(default_factory=list)
    settings: VoiceSettings = VoiceSettings()
    ends: Boundary | None = None  # If a tag says so.
    pause_seconds: float | None = None

    @property
    def is_blank(self) -> bool:
        return all(isinstance(part, str) and not part.strip() for part in reversed(self.parts))


def parse_ssml(text: str, engine_tags: str | None, warn: Callable[[str], None]) -> list[Span]:
    """Split a text into spans, or raise `MarkupError`. Text without SSML is one span."""
    if "[" in text or "<" in text:
        text = _PAUSE_TAG.sub(lambda tag: _as_break(tag, engine_tags), text)
    if "<" not in text or not (_DOCUMENT.match(text) or _HAS_TAG.search(text)):
        return [Span([text])]
    if re.search("<!(?:DOCTYPE|ENTITY)", text):
        raise MarkupError("SSML may not have a DOCTYPE or define entities. Take that out.")
    if text.count("<") > MAX_ELEMENTS:
        raise MarkupError(f"The SSML has more than {MAX_ELEMENTS:,} tags. Send it in several rows.")
    builder = _Builder(warn)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.text
    xml = f"<speak>{_as_xml(text, engine_tags)}</speak>"
    try:
        parser.Parse(xml, True)
    except expat.ExpatError as error:
        at = parser.ErrorByteIndex
        near = clean(xml.encode()[max(7, at - 30) : at + 15].decode(errors="ignore"))
        is_open = "mismatched" in str(error) and len(builder.open) > 1
        cause = (
            f"<{builder.open[-1][0]}> is not closed" if is_open else expat.ErrorString(error.code)
        )
        raise MarkupError(
            f"The SSML cannot be read near {near.removesuffix('</speak>')!r}: {cause}. "
            "Close each tag that you open, and put its values in quotes."
        ) from error
    return builder.spans


def _as_break(tag: re.Match[str], engine_tags: str | None) -> str:
    typed = (tag["time"] or tag["first"] or "").lower()
    if not typed:
        is_engines = engine_tags and re.fullmatch(engine_tags, tag[0])
        strength = _PAUSE_SIZES[(tag["size"] or "").lower()]
        return tag[0] if is_engines else f'<break strength="{strength}"/>'
    time = re.sub(" ?sec(?:ond)?s?$", "s", re.sub(" ?millisec(?:ond)?s?$", "ms", typed))
    if time[-1].isdecimal():  # No pause is as long as a hundred seconds.
        time += "ms" if re.fullmatch("[0-9]{3,}", time) else "s"
    return f'<break time="{time}"/>'


def _as_xml(text: str, engine_tags: str | None) -> str:
    """Fix what people type in a cell: a bare & or <, curly quotes, an unclosed break."""
    name = r"[A-Za-z][\w:-]*" if _DOCUMENT.match(text) else f"(?:{_KNOWN})"
    markup = re.compile(
        r"(?P<skipped><\?xml[^<>]*>)|(?P<kept><!--|<!\[CDATA\[(?:[^\]\[]|\[(?!CDATA))*+\]\]>)"
        rf"|(?P<tag></?{name}(?:\s[^<>]*|/)?>)|(?P<entity>&#?\w{{1,30}};)|[&<]"
    )

    def fix(match: re.Match[str]) -> str:
        tag = match["tag"]
        if match["skipped"] or tag == "</break>":
            return ""
        if match["kept"]:
            return match[0]
        if not tag or (engine_tags and re.fullmatch(engine_tags, tag) and not _is_known(tag)):
            return html.escape(html.unescape(match[0]))
        tag = re.sub(r"=\s*[“”„]([^“”„]*)[“”]", r'="\1"', re.sub(r"&(?!#?\w+;)", "&amp;", tag))
        return f"{tag[:-1].rstrip('/')}/>" if re.match(r"<break\b", tag) else tag

    return markup.sub(fix, _CONTROLS.sub("", text))


def _is_known(tag: str) -> bool:
    return bool(re.match(rf"</?(?:{_KNOWN})[\s/>]", tag))


class _Builder:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.spans = [Span()]
        self.open: list[tuple[str, VoiceSettings]] = []
        self._warn = warn
        self._emphases: list[bool] = []  # For each open <emphasis>, whether it asks for more.
        # An element whose text is gathered whole: its name, attributes and text.
        self._gathering: tuple[str, dict[str, str], list[str]] | None = None

    def start(self, name: str, attributes: dict[str, str]) -> None:
        settings = self.open[-1][1] if self.open else VoiceSettings()
        if len(self.open) > MAX_DEPTH:
            raise MarkupError(f"The SSML nests tags more than {MAX_DEPTH} deep. Close some.")
        if self._gathering:
            raise MarkupError(
                f"<{self._gathering[0]}> may hold only text. Move <{name}> out of it."
            )
        if name in (*_HINTS, *_UNSPOKEN):
            self._gathering = name, attributes, []
        elif name == "break":
            last = self.spans[-1]
            last.pause_seconds = (last.pause_seconds or 0) + read_break(attributes)
        elif name == "voice" and attributes.get("name", "").strip():
            settings = replace(settings, voice=clean(attributes["name"]), language=None)
        elif name == "voice":
            self._warn("SSML <voice> needs a name, so the voice stays as it is.")
        elif name == "prosody":
            settings = replace(
                settings, rate=settings.rate * read_rate(attributes.get("rate", "1"))
            )
            for ignored in sorted(attributes.keys() - {"rate"}):
                self._warn(f"SSML <prosody {ignored[:20]}> has no effect: only rate does.")
        elif name == "emphasis":
            self._emphases.append(attributes.get("level") not in ("none", "reduced"))
        elif name not in _STRUCTURE:
            self._warn(f"SSML <{name[:40]}> has no effect. Its text is read as usual.")
        if language := attributes.get("xml:lang", "").strip():
            settings = replace(settings, language=language)
        self._divide(name)
        self.open.append((name, settings))

    def end(self, name: str) -> None:
        self.open.pop()
        if name == "emphasis":
            self._emphases.pop()
        if self._gathering:
            _, attributes, texts = self._gathering
            self._gathering = None
            if name in _HINTS:
                self._add(read_hint(name, attributes, clean("".join(texts)), self._warn))
            else:
                self._warn(f"SSML <{name}> is not read aloud.")
        self._divide(name)

    def text(self, text: str) -> None:
        if self._gathering:
            self._gathering[2].append(text)
            return
        # The stop in `<voice>Run</voice>!` belongs with its word.
        if (marks := _CLOSING_MARKS.match(text)) and not self.spans[-1].is_blank:
            self.spans[-1].parts.append(marks[0])
            text = text[marks.end() :]
        if text.strip():
            self._add(Emphasised(text) if self._emphases and self._emphases[-1] else text)
        else:
            self.spans[-1].parts.append(text)

    def _add(self, part: str | Hint) -> None:
        last, settings = self.spans[-1], self.open[-1][1]
        if last.settings != settings or last.ends or last.pause_seconds is not None:
            self.spans.append(Span(settings=settings))
        self.spans[-1].parts.append(part)

    def _divide(self, name: str) -> None:
        last = self.spans[-1]
        if name == "p" or (name == "s" and last.ends is None):
            last.ends = "paragraph" if name == "p" else "sentence"
