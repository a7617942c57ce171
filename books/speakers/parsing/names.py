"""Splits English text into tokens, and reads a person's name from them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from books.speakers.parsing import english
from books.speakers.schema import Gender

SENTENCE_ENDS = frozenset(".!?…")
MAX_NAME_WORDS = 5

_TOKEN = re.compile(
    r"(?:Mrs?|MRS?|Ms|Dr|St|Mlle|Mme|Prof|Capt|Col|Gen|Rev|Lt|Sgt|[A-HJ-Z])\."
    r"|[^\W_]++(?:(?:-|'(?!(?:s|d|ll|m|ve|re)\b))[^\W_]++)*+"
    r"|(?<=\w)'(?:s|d|ll|m|ve|re)\b|--+|[^\w\s]"
)
_OPENERS = frozenset([*":\"'“‘«(—", "--"]) | SENTENCE_ENDS
_NOT_A_FIRST_NAME = re.compile(r"\w{3}(?:ly|ing|ed)$")


class Name(NamedTuple):
    """A way to refer to someone, in lower case: "mrs bennet", "lizzy", "colonel", "old woman"."""

    title: str
    words: tuple[str, ...]

    @property
    def stated_gender(self) -> Gender | None:
        if self.title:
            return english.TITLES[self.title]
        return english.PERSON_NOUNS.get(self.words[-1]) if self.words else None

    @property
    def head(self) -> str:
        return self.words[-1] if self.words else self.title


FIRST_PERSON = Name("", ("i",))


def tokenise(text: str) -> list[str]:
    return _TOKEN.findall(text.replace("’", "'"))


def as_title(token: str) -> str:
    """Return the standard spelling of the title that the token is, or an empty string."""
    word = token.lower().rstrip(".")
    word = english.TITLE_SPELLINGS.get(word, word)
    return word if word in english.TITLES else ""


def parse_name(tokens: Sequence[str]) -> Name:
    """Read a name in any letter case. Articles and initials are dropped, and one title is kept."""
    words = [token.lower() for token in tokens if token[0].isalnum()]
    while len(words) > 1 and (words[0] in english.DETERMINERS or words[0] in english.ENDEARMENTS):
        del words[0]
    title = ""
    while words and (found := as_title(words[0])) and not (title and len(words) == 1):
        title = title or found
        del words[0]
    words = [word for word in words if word[-1] != "." or word == "st."] or words
    joined: list[str] = []
    for word in words:
        if joined and joined[-1].rstrip(".").rpartition(" ")[2] in english.NAME_PARTICLES:
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return Name(title, tuple(joined))


class NameFinder:
    """Tells names from words that only start a sentence, by how the whole book writes them."""

    def __init__(
        self, narration: Iterable[Sequence[str]], speech: Iterable[Sequence[str]], known: set[str]
    ) -> None:
        self._known = known
        self._anywhere: Counter[str] = Counter()
        self._inside: Counter[str] = Counter()
        self._count(narration)
        self._narrated = set(self._anywhere)
        self._count(speech)

    def _count(self, passages: Iterable[Sequence[str]]) -> None:
        for tokens in passages:
            self._anywhere.update(tokens)
            self._inside.update(
                token
                for previous, token in pairwise(tokens)
                if token[0].isupper() and previous not in _OPENERS
            )

    def name_end(self, tokens: Sequence[str], start: int) -> int:
        """Return where the name at `start` ends, which is `start` if there is none."""
        end, has_word = start, False
        for at in range(start, min(start + MAX_NAME_WORDS, len(tokens))):
            token = tokens[at]
            if at > start and token in english.NAME_PARTICLES:
                continue
            if not token[0].isupper():
                break
            if as_title(token) and token != "M.":
                if has_word and token[-1] == ".":
                    break
            elif token[-1] == "." and at == start:
                continue
            elif self._is_name_word(tokens, at, is_first=at == start):
                has_word = True
            else:
                break
            end = at + 1
        return start if end == start + 1 and tokens[start][-1] == "." else end

    def _is_name_word(self, tokens: Sequence[str], at: int, *, is_first: bool) -> bool:
        token = tokens[at]
        word = token.lower()
        if word in english.NOT_NAMES:
            return bool(not is_first and as_title(tokens[at - 1]) and tokens[at - 1][-1] == ".")
        if token.isupper() and token[-1] != ".":
            return self._inside[token.title()] > self._anywhere[word]
        if not is_first or (at and tokens[at - 1] not in _OPENERS):
            return True
        if 3 * self._inside[token] > self._anywhere[word]:
            return True
        if self._anywhere[word]:
            return False
        is_listed = word in self._known or word in english.GIVEN_NAMES
        return is_listed or (token in self._narrated and not _NOT_A_FIRST_NAME.search(word))
