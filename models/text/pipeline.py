"""Turns what an author wrote into what an engine is given, a sentence or so at a time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from models.text import english, typography
from models.text.cleaning import has_words, paragraphs
from models.text.english.roman import value_of
from models.text.english.say_as import say_as
from models.text.hyphens import dehyphenate
from models.text.inline_ipa import INLINE_IPA, parse_ipa, with_ipa, with_possessive
from models.text.languages import family, foreign_scripts, looks_english
from models.text.lexicon import Lexicon
from models.text.segmentation import Boundary, in_parts, segment
from models.text.ssml import Hint
from models.text.tracked_text import PLACEHOLDER, PRIVATE_USE, Override, Overrides, TrackedText

# A longer paragraph is read in parts, which bounds what any rule can cost in time and memory.
REWRITTEN_CHARACTERS = 10_000

_POSSESSIVE = re.compile(rf"([{PRIVATE_USE}])['’][sS]\b")
_NUMERALS = re.compile("[\u2160-\u217f]+")


@dataclass(frozen=True)
class Phrase:
    source: str  # The author's own words, without SSML's tags.
    spoken: str  # Empty for a paragraph of nothing but symbols.
    ends: Boundary


@dataclass(frozen=True)
class TextPipeline:
    """Prepares text for one voice. With no `language`, it guesses that of each paragraph."""

    language: str | None
    max_characters: int = 300
    lexicon: Lexicon = field(default_factory=Lexicon)
    takes_phonemes: bool = False
    tags: str | None = None
    normalises: bool = True
    warn: Callable[[str], None] = lambda _message: None

    def phrases(self, *parts: str | Hint) -> Iterator[Phrase]:
        """Normalise the text and cut it into phrases. Bad inline IPA raises `MarkupError`."""
        overrides = Overrides()
        text = "".join(
            PLACEHOLDER.sub("\ufffd", p) if isinstance(p, str) else self._hinted(p, overrides)
            for p in parts
        )
        text = dehyphenate(text, may_be_english=family(self.language or "en") == "en")
        for paragraph in paragraphs(text):
            for part in in_parts(paragraph, self.language or "en", REWRITTEN_CHARACTERS):
                tracked = TrackedText(part.text)
                self._apply_overrides(tracked, overrides)
                if has_words(tracked.text) or PLACEHOLDER.search(tracked.text):
                    self._normalise(tracked)
                yield from self._cut(tracked, overrides, part.ends)

    def _is_english(self, text: str) -> bool:
        return family(self.language) == "en" if self.language else looks_english(text)

    def _hinted(self, hint: Hint, overrides: Overrides) -> str:
        written = PLACEHOLDER.sub("\ufffd", hint.written)
        if hint.kind is None:
            override = self._pronounced(written, hint.alias, hint.ipa)
            return written if override is None else overrides.add(override)
        if family(self.language or "en") == "en":
            spoken = say_as(hint.kind, hint.format, written)
        elif hint.kind in ("characters", "digits", "telephone"):
            spoken = " ".join(filter(str.isalnum, written))
        else:
            spoken = written if hint.kind == "cardinal" else None
        if spoken is None or not has_words(spoken):
            self.warn(f"SSML <say-as> cannot make {hint.kind} of its text, which is read as usual.")
        elif spoken != written:
            return overrides.add(Override(written, spoken))
        return written

    def _pronounced(self, written: str, respelling: str | None, ipa: str | None) -> Override | None:
        if ipa and self.takes_phonemes:
            return Override(written, with_ipa(written, ipa), is_markup=True)
        if not respelling:
            self.warn("this model takes no IPA, so the word is read as spelt. Give a respelling.")
            return None
        tracked = TrackedText(PLACEHOLDER.sub("", respelling))
        if re.search(r"\d", respelling):
            self._normalise(tracked)
        return Override(written, tracked.text or respelling)

    def _apply_overrides(self, tracked: TrackedText, overrides: Overrides) -> None:
        def fix(written: str, respelling: str | None, ipa: str | None) -> str:
            override = self._pronounced(overrides.written(written), respelling, ipa)
            return written if override is None else overrides.add(override)

        def typed_ipa(match: re.Match[str]) -> str:
            is_link = match["ipa"].isascii()
            return match["word"] if is_link else fix(match["word"], None, parse_ipa(match["ipa"]))

        def tag(match: re.Match[str]) -> str | None:
            text = overrides.written(match[0])
            return overrides.add(Override(text, text, is_markup=True)) if text else None

        def possessive(match: re.Match[str]) -> str | None:
            spoken = with_possessive(overrides[match[1]].spoken)
            written = overrides.written(match[0])
            return spoken and overrides.add(Override(written, spoken, is_markup=True))

        tracked.rewrite(INLINE_IPA, typed_ipa)
        if self.tags:
            tracked.rewrite(re.compile(self.tags), tag)
        typography.normalise_letters(tracked)
        text = tracked.text
        if self.lexicon and not self.lexicon.serves(self.language):
            self.warn(f"the lexicon has no entries for {self.language}. Check its language.")
        tracked.replace(
            (start, end, _padded(text, start, end, fix(text[start:end], use.respelling, use.ipa)))
            for start, end, use in self.lexicon.find(text, self.language)
        )
        if self.takes_phonemes:
            tracked.rewrite(_POSSESSIVE, possessive)

    def _normalise(self, tracked: TrackedText) -> None:
        is_english = self.normalises and self._is_english(tracked.text)
        if is_english:
            english.read_web_addresses(tracked)
        typography.normalise_punctuation(tracked)
        if is_english:
            english.normalise(tracked, self.language or "en")
        # Engines would name these characters by their code points.
        tracked.rewrite(_NUMERALS, lambda match: str(value_of(match[0]) or match[0]))
        if removed := typography.remove_symbols(tracked):
            self.warn(f"left out, since no voice can say it: {typography.describe(removed)}.")
        for script in sorted(foreign_scripts(tracked.text, self.language) if self.language else ()):
            self.warn(
                f"a voice for {self.language} cannot speak {script} letters, and may only name "
                "them. Give these rows a voice of their language, or a respelling in the lexicon."
            )

    def _cut(self, tracked: TrackedText, overrides: Overrides, final: Boundary) -> Iterator[Phrase]:
        masked = PLACEHOLDER.sub(lambda match: _mask(overrides[match[0]]), tracked.text)
        tracked.rewrite(PLACEHOLDER, lambda match: overrides[match[0]].spoken)
        spans: list[tuple[int, int, Boundary]] = []
        end = 0
        for piece in segment(masked, self.language or "en", self.max_characters):
            start = masked.index(piece.text, end)
            end = start + len(piece.text)
            if has_words(piece.text):
                spans.append((start, end, piece.ends))
        if not spans:
            yield Phrase(overrides.written(tracked.source), "", "paragraph")
            return
        cuts = [0, *(tracked.source_cut(a[1], b[0]) for a, b in pairwise(spans)), None]
        for (start, end, ends), (first, last) in zip(spans, pairwise(cuts), strict=True):
            source = overrides.written(tracked.source[first:last]).strip()
            yield Phrase(source, tracked.text[start:end], final if last is None else ends)


def _padded(text: str, start: int, end: int, reading: str) -> str:
    """Put spaces around the reading of a symbol that touches a word."""
    if has_words(text[start:end]):
        return reading
    return " " * text[start - 1 : start].isalnum() + reading + " " * text[end : end + 1].isalnum()


def _mask(override: Override) -> str:
    """Hide a reading's full stops from the sentence splitter, but keep the author's case."""
    plain = re.sub("." if override.is_markup else r"\S", "x", override.spoken, flags=re.DOTALL)
    return plain if override.written[:1].islower() else plain.capitalize()
