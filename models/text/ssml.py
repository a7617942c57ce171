"""The common part of SSML, as a whole `<speak>` document or as tags within plain text."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from xml.parsers import expat

from configs.limits import MAX_DEPTH, MAX_ELEMENTS
from models.text.cleaning import clean
from models.text.errors import MarkupError
from models.text.segmentation import Boundary
from models.text.ssml_values import Hint, read_break, read_hint, read_rate

_HINTS = ("sub", "say-as", "phoneme")
_STRUCTURE = ("speak", "p", "s", "w", "token", "voice", "lang", "prosody", "break", "mark")
_UNSPOKEN = ("desc", "metadata")
_KNOWN = "|".join([*_HINTS, *_STRUCTURE, *_UNSPOKEN, "emphasis", "audio", r"\w+:[\w-]+"])
_DOCUMENT = re.compile(
    r"\s*(?:<\?xml[^<>]*>\s*)?(?:<!--[^<>]*-->\s*)?(?:<speak[\s>]|<!DOCTYPE speak)"
)
_HAS_TAG = re.compile(
    r"<(?:break(?:\s*/?>|\s+[\w:]+\s*=)|emphasis>|speak[\s>]"
    r"|(?:sub|say-as|phoneme|voice|prosody|lang|emphasis)\s+[\w:-]+\s*=)"
)
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff\ufffe\uffff]")
_CLOSING_MARKS = re.compile(r"[.,;:!?…”’)。、！？」]+")


@dataclass(frozen=True)
class Setting:
    """What the tags around some text change. None leaves it to the line."""

    voice: str | None = None
    language: str | None = None
    rate: float = 1


@dataclass
class Passage:
    """Text in one setting. A passage may be empty, and hold only a pause."""

    parts: list[str | Hint] = field(default_factory=list)
    setting: Setting = Setting()
    ends: Boundary | None = None  # If a tag says so.
    pause_seconds: float | None = None

    @property
    def is_blank(self) -> bool:
        return all(isinstance(part, str) and not part.strip() for part in reversed(self.parts))


def read_passages(text: str, engine_tags: str | None, warn: Callable[[str], None]) -> list[Passage]:
    """Text without SSML is one passage. Raises `MarkupError`."""
    if "<" not in text or not (_DOCUMENT.match(text) or _HAS_TAG.search(text)):
        return [Passage([text])]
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
    return builder.passages


def _as_xml(text: str, engine_tags: str | None) -> str:
    """Forgives what people type in a cell: a bare & or <, curly quotes, an unclosed break."""
    name = r"[A-Za-z][\w:-]*" if _DOCUMENT.match(text) else f"(?:{_KNOWN})"
    markup = re.compile(
        r"(?P<skipped><\?xml[^<>]*>)|(?P<kept><!--|<!\[CDATA\[(?:[^\]\[]|\[(?!CDATA))*+\]\]>)"
        rf"|(?P<tag></?{name}(?:\s[^<>]*|/)?>)|(?P<entity>&#?\w{{1,30}};)|[&<]"
    )

    def mend(match: re.Match[str]) -> str:
        tag = match["tag"]
        if match["skipped"] or tag == "</break>":
            return ""
        if match["kept"]:
            return match[0]
        if not tag or (engine_tags and re.fullmatch(engine_tags, tag) and not _is_known(tag)):
            return html.escape(html.unescape(match[0]))
        tag = re.sub(r"=\s*[“”„]([^“”„]*)[“”]", r'="\1"', re.sub(r"&(?!#?\w+;)", "&amp;", tag))
        return f"{tag[:-1].rstrip('/')}/>" if re.match(r"<break\b", tag) else tag

    return markup.sub(mend, _CONTROLS.sub("", text))


def _is_known(tag: str) -> bool:
    return bool(re.match(rf"</?(?:{_KNOWN})[\s/>]", tag))


class _Builder:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self.passages = [Passage()]
        self.open: list[tuple[str, Setting]] = []
        self._warn = warn
        # An element whose text is gathered whole: its name, attributes and text.
        self._gathering: tuple[str, dict[str, str], list[str]] | None = None

    def start(self, name: str, attributes: dict[str, str]) -> None:
        setting = self.open[-1][1] if self.open else Setting()
        if len(self.open) > MAX_DEPTH:
            raise MarkupError(f"The SSML nests tags more than {MAX_DEPTH} deep. Close some.")
        if self._gathering:
            raise MarkupError(
                f"<{self._gathering[0]}> may hold only text. Move <{name}> out of it."
            )
        if name in (*_HINTS, *_UNSPOKEN):
            self._gathering = name, attributes, []
        elif name == "break":
            last = self.passages[-1]
            last.pause_seconds = (last.pause_seconds or 0) + read_break(attributes)
        elif name == "voice" and attributes.get("name", "").strip():
            setting = replace(setting, voice=clean(attributes["name"]), language=None)
        elif name == "voice":
            self._warn("SSML <voice> needs a name, so the voice stays as it is.")
        elif name == "prosody":
            setting = replace(setting, rate=setting.rate * read_rate(attributes.get("rate", "1")))
            for ignored in sorted(attributes.keys() - {"rate"}):
                self._warn(f"SSML <prosody {ignored[:20]}> has no effect: only rate does.")
        elif name not in _STRUCTURE:
            self._warn(f"SSML <{name[:40]}> has no effect. Its text is read as usual.")
        if language := attributes.get("xml:lang", "").strip():
            setting = replace(setting, language=language)
        self._divide(name)
        self.open.append((name, setting))

    def end(self, name: str) -> None:
        self.open.pop()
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
        if (marks := _CLOSING_MARKS.match(text)) and not self.passages[-1].is_blank:
            self.passages[-1].parts.append(marks[0])
            text = text[marks.end() :]
        if text.strip():
            self._add(text)
        else:
            self.passages[-1].parts.append(text)

    def _add(self, part: str | Hint) -> None:
        last, setting = self.passages[-1], self.open[-1][1]
        if last.setting != setting or last.ends or last.pause_seconds is not None:
            self.passages.append(Passage(setting=setting))
        self.passages[-1].parts.append(part)

    def _divide(self, name: str) -> None:
        last = self.passages[-1]
        if name == "p" or (name == "s" and last.ends is None):
            last.ends = "paragraph" if name == "p" else "sentence"
