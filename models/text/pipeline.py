"""Turns what an author wrote into what an engine is given, a sentence or so at a time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from models.text import english, layout, typography
from models.text.cleaning import has_words
from models.text.english.say_as import say_as
from models.text.english.sounds import mark_sounds
from models.text.heteronyms.guesses import Guess
from models.text.hyphens import dehyphenate
from models.text.inline_ipa import INLINE_IPA, parse_ipa, with_ipa, with_possessive
from models.text.languages import family, foreign_scripts, looks_english, rare_scripts
from models.text.lexicon import Lexicon
from models.text.marking import Marker
from models.text.multilingual import normaliser_for
from models.text.neighbours import NO_NEIGHBOURS, Neighbours, with_neighbours
from models.text.roman import value_of
from models.text.segmentation import Boundary, in_parts, segment
from models.text.ssml import Emphasised, Hint
from models.text.tracked_text import (
    EMPHASIS_END,
    EMPHASIS_START,
    PLACEHOLDER,
    PRIVATE_USE,
    Override,
    Overrides,
    TrackedText,
)

# A longer paragraph is read in parts, which bounds what any rule can cost in time and memory.
REWRITTEN_CHARACTERS = 10_000

_POSSESSIVE = re.compile(rf"([{PRIVATE_USE}])['’][sS]\b")
_WORDS = re.compile(r"\w(?:[\w'’]*\w)?")
_EMPHASIS_ENDS = re.compile(f"[{EMPHASIS_START}{EMPHASIS_END}]")
_PAUSING = ",;:.!?…—–\"”’'，、。"
_NUMERALS = re.compile("[\u2160-\u217f][\u2160-\u217f]*")


@dataclass(frozen=True)
class Phrase:
    source: str  # The author's own words, without SSML's tags.
    spoken: str  # Empty for a paragraph of nothing but symbols.
    ends: Boundary
    guesses: tuple[Guess, ...] = ()  # One for each heteronym, with its offset in `source`.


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
    # It is set for Piper and Kokoro, which get inline IPA where this voice would go wrong.
    espeak_voice: str | None = None

    def phrases(
        self, *parts: str | Hint, neighbours: Neighbours = NO_NEIGHBOURS
    ) -> Iterator[Phrase]:
        """Normalise the text and cut it into phrases. Bad inline IPA raises `MarkupError`.

        `neighbours` show the tense of the story, and whether a sentence goes on in the next line.
        """
        overrides = Overrides()
        text = "".join(self._with_placeholders(part, overrides) for part in parts)
        text = dehyphenate(text, may_be_english=family(self.language or "en") == "en")
        pieces = [
            replace(piece, ends=block.ends) if piece.ends == "paragraph" else piece
            for block in layout.blocks(text)
            for piece in in_parts(block.text, self.language or "en", REWRITTEN_CHARACTERS)
        ]
        if pieces:
            ends = layout.ending_before(overrides.written(pieces[-1].text), neighbours.after)
            pieces[-1] = replace(pieces[-1], ends=ends)
        texts = (piece.text for piece in pieces)
        for piece, (_, around) in zip(pieces, with_neighbours(texts, str, neighbours), strict=True):
            tracked = TrackedText(piece.text)
            self._apply_overrides(tracked, overrides)
            if has_words(tracked.text) or PLACEHOLDER.search(tracked.text):
                self._normalise(tracked)
            yield from self._cut(tracked, overrides, piece.ends, around)

    def _with_placeholders(self, part: str | Hint, overrides: Overrides) -> str:
        if isinstance(part, Hint):
            return self._hinted(part, overrides)
        text = PLACEHOLDER.sub("\ufffd", part)
        if not isinstance(part, Emphasised):
            return text
        return _WORDS.sub(lambda words: f"{EMPHASIS_START}{words[0]}{EMPHASIS_END}", text)

    def _is_english(self, text: str) -> bool:
        return family(self.language) == "en" if self.language else looks_english(text)

    def _english_voice(self, text: str) -> str | None:
        """Return espeak-ng's voice, if it is to read this text as English."""
        is_english = self.normalises and (self.espeak_voice or "").startswith("en")
        return self.espeak_voice if is_english and self._is_english(text) else None

    def _hinted(self, hint: Hint, overrides: Overrides) -> str:
        written = PLACEHOLDER.sub("\ufffd", hint.written)
        if hint.kind is None:
            override = self._pronounced(written, hint.alias, hint.ipa)
            return written if override is None else overrides.add(override)
        if family(self.language or "en") == "en":
            spoken = say_as(hint.kind, hint.format, written, self.language or "en")
        elif hint.kind in ("characters", "digits", "telephone"):
            spoken = ", ".join(filter(str.isalnum, written))
            spoken = self._normalised(spoken).replace(",", "")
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
        return Override(written, self._normalised(PLACEHOLDER.sub("", respelling)) or respelling)

    def _normalised(self, reading: str) -> str:
        """Write out the numbers in a reading that the author gave."""
        tracked = TrackedText(reading)
        if re.search(r"\d", reading):
            self._normalise(tracked)
        return tracked.text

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

        if EMPHASIS_START in tracked.text or EMPHASIS_END in tracked.text:
            tracked.rewrite(_EMPHASIS_ENDS, "")
        layout.remove_markdown(tracked)
        if "](/" in tracked.text:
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
        for placeholder in typography.remove_template_tags(tracked):
            self.warn(f"{placeholder} looks like a placeholder or a tag. Fill it in or remove it.")
        if voice := self._english_voice(tracked.text):
            mark_sounds(tracked, voice, lambda written, ipa: fix(written, None, ipa))

    def _normalise(self, tracked: TrackedText) -> None:
        is_english = self.normalises and self._is_english(tracked.text)
        if is_english:
            english.read_before_typography(tracked, self.language or "en")
        typography.normalise_punctuation(tracked)
        if is_english:
            english.normalise(tracked, self.language or "en")
        # Engines would name these characters by their code points.
        tracked.rewrite(_NUMERALS, lambda match: str(value_of(match[0]) or match[0]))
        if self.normalises and (normaliser := normaliser_for(self.language or "")):
            normaliser.normalise(tracked)
        if removed := typography.remove_symbols(tracked):
            self.warn(f"left out, since no voice can say it: {typography.describe(removed)}.")
        if not self.language:
            return
        scripts = foreign_scripts(tracked.text, self.language) | rare_scripts(tracked.text)
        for script in sorted(scripts):
            self.warn(
                f"a voice for {self.language} cannot speak {script} letters, and may only name "
                "them. Give these rows a voice of their language, or a respelling in the lexicon."
            )

    def _cut(
        self, tracked: TrackedText, overrides: Overrides, final: Boundary, neighbours: Neighbours
    ) -> Iterator[Phrase]:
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
        voice = self._english_voice(neighbours.before + tracked.text + neighbours.after)
        marker = Marker(tracked, overrides, neighbours, voice) if voice else None
        cuts = [0, *(tracked.source_cut(a[1], b[0]) for a, b in pairwise(spans)), None]
        for (start, end, ends), (first, last) in zip(spans, pairwise(cuts), strict=True):
            source = overrides.written(tracked.source[first:last]).strip()
            spoken, guesses = (
                marker.mark(start, end, first or 0) if marker else (tracked.text[start:end], ())
            )
            if last is None and final == "line" and tracked.text[end - 1] not in _PAUSING:
                spoken += ","  # Or the voice would fall, as at the end of a sentence.
            yield Phrase(source, spoken, final if last is None else ends, guesses)


def _padded(text: str, start: int, end: int, reading: str) -> str:
    """Put spaces around the reading of a symbol that touches a word."""
    if has_words(text[start:end]):
        return reading
    return " " * text[start - 1 : start].isalnum() + reading + " " * text[end : end + 1].isalnum()


def _mask(override: Override) -> str:
    """Hide a reading's full stops from the sentence splitter, but keep the author's case."""
    plain = re.sub("." if override.is_markup else r"\S", "x", override.spoken, flags=re.DOTALL)
    return plain if override.written[:1].islower() else plain.capitalize()
