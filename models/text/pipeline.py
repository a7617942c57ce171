"""From what an author wrote to what an engine is given, a sentence or so at a time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from models.text import english, typography
from models.text.cleaning import has_words, paragraphs
from models.text.english.recognising import is_evidently_english
from models.text.english.roman import value_of
from models.text.english.say_as import say_as
from models.text.hyphens import without_broken_words
from models.text.inline_ipa import MARK, mark, read_ipa, with_possessive
from models.text.languages import family, foreign_scripts
from models.text.lexicon import Lexicon
from models.text.segmentation import Boundary, in_parts, segment
from models.text.ssml_values import Hint
from models.text.tracked_text import TOKEN, TOKENS, Fixed, Tokens, Wording

# A longer paragraph is read in parts, which bounds what any rule can cost in time and memory.
REWRITTEN_CHARACTERS = 10_000

_POSSESSIVE = re.compile(rf"([{TOKENS}])['’][sS]\b")
_NUMERALS = re.compile("[\u2160-\u217f]+")


@dataclass(frozen=True)
class Phrase:
    source: str  # The author's own words, without SSML's tags.
    spoken: str  # Empty for a paragraph of nothing but symbols.
    ends: Boundary


@dataclass(frozen=True)
class Reader:
    """Reads for one voice. With no `language`, each paragraph is judged by its own words."""

    language: str | None
    max_characters: int = 300
    lexicon: Lexicon = field(default_factory=Lexicon)
    takes_phonemes: bool = False
    tags: str | None = None
    normalises: bool = True
    warn: Callable[[str], None] = lambda _message: None

    def phrases(self, *parts: str | Hint) -> Iterator[Phrase]:
        """Raises `MarkupError`."""
        tokens = Tokens()
        text = "".join(
            TOKEN.sub("\ufffd", part) if isinstance(part, str) else self._hinted(part, tokens)
            for part in parts
        )
        text = without_broken_words(text, may_be_english=family(self.language or "en") == "en")
        for paragraph in paragraphs(text):
            for part in in_parts(paragraph, self.language or "en", REWRITTEN_CHARACTERS):
                wording = Wording(part.text)
                self._fix_readings(wording, tokens)
                if has_words(wording.text) or TOKEN.search(wording.text):
                    self._normalise(wording)
                yield from self._cut(wording, tokens, part.ends)

    def _is_english(self, text: str) -> bool:
        return family(self.language) == "en" if self.language else is_evidently_english(text)

    def _hinted(self, hint: Hint, tokens: Tokens) -> str:
        written = TOKEN.sub("\ufffd", hint.written)
        if hint.kind is None:
            fixed = self._pronounced(written, hint.alias, hint.ipa)
            return written if fixed is None else tokens.add(fixed)
        if family(self.language or "en") == "en":
            spoken = say_as(hint.kind, hint.format, written)
        elif hint.kind in ("characters", "digits", "telephone"):
            spoken = " ".join(filter(str.isalnum, written))
        else:
            spoken = written if hint.kind == "cardinal" else None
        if spoken is None or not has_words(spoken):
            self.warn(f"SSML <say-as> cannot make {hint.kind} of its text, which is read as usual.")
        elif spoken != written:
            return tokens.add(Fixed(written, spoken))
        return written

    def _pronounced(self, written: str, respelling: str | None, ipa: str | None) -> Fixed | None:
        if ipa and self.takes_phonemes:
            return Fixed(written, mark(written, ipa), is_markup=True)
        if not respelling:
            self.warn("this model takes no IPA, so the word is read as spelt. Give a respelling.")
            return None
        wording = Wording(TOKEN.sub("", respelling))
        if re.search(r"\d", respelling):
            self._normalise(wording)
        return Fixed(written, wording.text or respelling)

    def _fix_readings(self, wording: Wording, tokens: Tokens) -> None:
        def fix(written: str, respelling: str | None, ipa: str | None) -> str:
            fixed = self._pronounced(tokens.written(written), respelling, ipa)
            return written if fixed is None else tokens.add(fixed)

        def typed_mark(match: re.Match[str]) -> str:
            is_link = match["ipa"].isascii()
            return match["word"] if is_link else fix(match["word"], None, read_ipa(match["ipa"]))

        def tag(match: re.Match[str]) -> str | None:
            text = tokens.written(match[0])
            return tokens.add(Fixed(text, text, is_markup=True)) if text else None

        def possessive(match: re.Match[str]) -> str | None:
            spoken = with_possessive(tokens[match[1]].spoken)
            return spoken and tokens.add(Fixed(tokens.written(match[0]), spoken, is_markup=True))

        wording.rewrite(MARK, typed_mark)
        if self.tags:
            wording.rewrite(re.compile(self.tags), tag)
        typography.plain_letters(wording)
        text = wording.text
        if self.lexicon and not self.lexicon.serves(self.language):
            self.warn(f"the lexicon has no entries for {self.language}. Check its language.")
        wording.replace(
            (start, end, _parted(text, start, end, fix(text[start:end], use.respelling, use.ipa)))
            for start, end, use in self.lexicon.find(text, self.language)
        )
        if self.takes_phonemes:
            wording.rewrite(_POSSESSIVE, possessive)

    def _normalise(self, wording: Wording) -> None:
        is_english = self.normalises and self._is_english(wording.text)
        if is_english:
            english.read_web_addresses(wording)
        typography.plain_punctuation(wording)
        if is_english:
            english.normalise(wording, self.language or "en")
        # Engines would name these characters by their code points.
        wording.rewrite(_NUMERALS, lambda match: str(value_of(match[0]) or match[0]))
        if removed := typography.remove_symbols(wording):
            self.warn(f"left out, since no voice can say it: {typography.describe(removed)}.")
        for script in sorted(foreign_scripts(wording.text, self.language) if self.language else ()):
            self.warn(
                f"a voice for {self.language} cannot speak {script} letters, and may only name "
                "them. Give these rows a voice of their language, or a respelling in the lexicon."
            )

    def _cut(self, wording: Wording, tokens: Tokens, closes: Boundary) -> Iterator[Phrase]:
        masked = TOKEN.sub(lambda token: _mask(tokens[token[0]]), wording.text)
        wording.rewrite(TOKEN, lambda token: tokens[token[0]].spoken)
        spans: list[tuple[int, int, Boundary]] = []
        end = 0
        for piece in segment(masked, self.language or "en", self.max_characters):
            start = masked.index(piece.text, end)
            end = start + len(piece.text)
            if has_words(piece.text):
                spans.append((start, end, piece.ends))
        if not spans:
            yield Phrase(tokens.written(wording.source), "", "paragraph")
            return
        cuts = [0, *(wording.source_cut(a[1], b[0]) for a, b in pairwise(spans)), None]
        for (start, end, ends), (first, last) in zip(spans, pairwise(cuts), strict=True):
            source = tokens.written(wording.source[first:last]).strip()
            yield Phrase(source, wording.text[start:end], closes if last is None else ends)


def _parted(text: str, start: int, end: int, reading: str) -> str:
    """A symbol can touch a word, which its reading must not."""
    if has_words(text[start:end]):
        return reading
    return " " * text[start - 1 : start].isalnum() + reading + " " * text[end : end + 1].isalnum()


def _mask(fixed: Fixed) -> str:
    """What the sentence splitter sees: no stops, and the case that the author gave."""
    plain = "x" * len(fixed.spoken) if fixed.is_markup else re.sub(r"\S", "x", fixed.spoken)
    return plain if fixed.written[:1].islower() else plain.capitalize()
