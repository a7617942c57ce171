"""Finds the words of a passage that refer to a person, and the part that each plays."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from books.speakers.parsing import english
from books.speakers.parsing.names import (
    FIRST_PERSON,
    SENTENCE_ENDS,
    Name,
    NameFinder,
    parse_name,
)
from books.speakers.schema import Gender
from books.speakers.speech.verbs import ENGLISH
from models.text.rules import word_set

MAX_DESCRIPTION_WORDS = 3

_ADDRESSING = word_set("to at toward towards addressing")
_TAKING_A_LISTENER = word_set("told asked tells asks informed assured reminded addressed")
_NOT_IN_DESCRIPTION = (english.NOT_NAMES | english.VERBS) - word_set(
    "old young little poor good other first"
)


class Kind(Enum):
    NAME = auto()  # "Mrs. Bennet", "the Hatter", and "I" in narration.
    DESCRIPTION = auto()  # "the old woman", "her father", "the Colonel", "sir".
    PRONOUN = auto()  # "he" or "she", in any case.


class Role(Enum):
    SUBJECT = auto()
    POSSESSOR = auto()
    LISTENER = auto()  # As in "turning to Jane".
    VOCATIVE = auto()  # As in "Come here, Jane."
    PLACE = auto()  # As in "at Longbourn".
    OTHER = auto()


@dataclass(slots=True, eq=False)
class Mention:
    kind: Kind
    role: Role
    name: Name | None  # None for a pronoun.
    gender: Gender | None  # As far as these words themselves show it.
    text: str
    start: int  # In tokens from the start of the book.
    end: int
    sentence: int  # Where its sentence starts.
    is_spoken: bool
    determiner: str = ""

    @property
    def is_relative(self) -> bool:
        """Return whether who it means changes from scene to scene, as with "her mother"."""
        if self.kind is not Kind.DESCRIPTION or not self.name:
            return False
        is_generic = len(self.name.words) < 2 and self.name.head in english.GENERIC_NOUNS
        return is_generic or self.determiner not in ("", "the", "my")


@dataclass(slots=True)
class Passage:
    """A quote, or the narration beside one, or a paragraph that has none."""

    tokens: list[str]
    paragraph: int
    start: int  # In tokens from the start of the book.
    is_spoken: bool
    mentions: list[Mention]

    @property
    def end(self) -> int:
        return self.start + len(self.tokens)


def is_verb(token: str) -> bool:
    return token in english.VERBS or (token.endswith("ed") and token.islower())


def speaker_noun(tokens: Sequence[str]) -> str | None:
    """Return "beadle" for narration that starts "said the beadle" or "the beadle said"."""
    words = [token.lower() for token in tokens[: MAX_DESCRIPTION_WORDS + 3]]
    is_inverted = len(words) > 2 and words[0] in ENGLISH
    if words[is_inverted : is_inverted + 1] != ["the"]:
        return None
    noun = None
    for word in words[is_inverted + 1 :]:
        is_modifier = noun and word.endswith(("ly", "ing"))
        if not word[0].isalpha() or word in _NOT_IN_DESCRIPTION or is_modifier:
            return noun if is_inverted or word in ENGLISH else None
        noun = word
    return None


def find_mentions(passage: Passage, names: NameFinder, nouns: Collection[str]) -> Iterator[Mention]:
    """Yield them in order. `nouns` are the nouns that mean a person in this book."""
    tokens = passage.tokens
    at = sentence = 0
    while at < len(tokens):
        if tokens[at] in SENTENCE_ENDS:
            sentence = at + 1
        found = _read_reference(passage, at, names, nouns) if tokens[at][0].isalpha() else None
        if not found:
            at += 1
            continue
        kind, name, end = found
        first = tokens[at].lower()
        determiner = first if first in english.DETERMINERS and end > at + 1 else ""
        if kind is Kind.DESCRIPTION and at and tokens[at - 1] in ("'s", "s"):
            determiner = "'s"
        role = _role_in_speech(tokens, at, end) if passage.is_spoken else _role(tokens, at, end)
        yield Mention(
            kind,
            role,
            name,
            name.stated_gender if name else english.PRONOUNS[first],
            " ".join(tokens[at:end]),
            passage.start + at,
            passage.start + end,
            passage.start + sentence,
            passage.is_spoken,
            determiner,
        )
        at = end


def _read_reference(
    passage: Passage, at: int, names: NameFinder, nouns: Collection[str]
) -> tuple[Kind, Name | None, int] | None:
    tokens = passage.tokens
    word = tokens[at].lower()
    start = at + (word == "the" and at + 1 < len(tokens))
    if tokens[start][0].isupper() and (end := names.name_end(tokens, start)) > start:
        name = parse_name(tokens[start:end])
        is_common = not name.words or (not name.title and name.words[0] in english.PERSON_NOUNS)
        return Kind.DESCRIPTION if is_common and end == start + 1 else Kind.NAME, name, end
    if word in english.DETERMINERS and (end := _description_end(tokens, at + 1, nouns)):
        # "his poor mother" and "Mother" are the same way to refer to someone.
        start = end - 1 if tokens[end - 1] in english.KIN else at + 1
        return Kind.DESCRIPTION, parse_name(tokens[start:end]), end
    # The second half of "Daisy's mother".
    if at and tokens[at - 1] in ("'s", "s") and (end := _description_end(tokens, at, nouns)):
        return Kind.DESCRIPTION, parse_name(tokens[end - 1 : end]), end
    if passage.is_spoken:
        is_address = word in english.PERSON_NOUNS or word in english.ENDEARMENTS
        if is_address and _role_in_speech(tokens, at, at + 1) is Role.VOCATIVE:
            return Kind.DESCRIPTION, parse_name([word]), at + 1
    elif word in english.PRONOUNS:
        if english.PRONOUNS[word]:
            return Kind.PRONOUN, None, at + 1
        return Kind.NAME, FIRST_PERSON, at + 1
    return None


def _description_end(tokens: Sequence[str], start: int, nouns: Collection[str]) -> int:
    """Return where a description ends, or 0. In "her sister Jane" there is only a name."""
    end = 0
    for at in range(start, min(start + MAX_DESCRIPTION_WORDS, len(tokens))):
        token = tokens[at]
        if token[0].isupper() and token != "I":
            return 0
        if token in nouns:
            end = at + 1
        elif not token[0].islower() or token in _NOT_IN_DESCRIPTION or end:
            break
    return end


def _role(tokens: Sequence[str], start: int, end: int) -> Role:
    word = tokens[start].lower() if end == start + 1 else ""
    before = tokens[start - 1].lower() if start else "."
    after = tokens[end] if end < len(tokens) else "."
    if word in ("he", "she", "i"):
        return Role.SUBJECT
    # An apostrophe is sometimes lost in a text's conversion, which leaves the "s" alone.
    if after in ("'s", "s") or word in ("his", "my"):
        return Role.POSSESSOR
    if word == "her" and after[0].isalpha() and after not in _NOT_IN_DESCRIPTION:
        return Role.POSSESSOR
    if before in _ADDRESSING or (before in _TAKING_A_LISTENER and start > 1):
        return Role.PLACE if before == "at" and not _follows_look(tokens, start) else Role.LISTENER
    if before in english.PLACE_PREPOSITIONS:
        return Role.PLACE
    if word in english.PRONOUNS:
        return Role.OTHER
    opens_clause = not before[0].isalpha() or before in english.CLAUSE_OPENERS
    if before in ENGLISH and (start == 1 or not tokens[start - 2][0].isalpha()):
        return Role.SUBJECT
    if before in SENTENCE_ENDS or (opens_clause and after in (",", "and", "who")):
        return Role.SUBJECT
    following = tokens[end + 1] if end + 1 < len(tokens) else "."
    has_aside = after == "," and (following.endswith(("ing", "ly")) or following in ("with", "who"))
    has_verb = is_verb(after) or (after.endswith("ly") and is_verb(following))
    has_verb = (
        has_verb or (opens_clause and after[0].islower()) or (has_aside and not is_verb(before))
    )
    return Role.SUBJECT if has_verb and before not in english.PREPOSITIONS else Role.OTHER


def _follows_look(tokens: Sequence[str], start: int) -> bool:
    stems = ("look", "glanc", "smil", "star", "gaz", "nodd", "grinn", "glar")
    return any(token.startswith(stems) for token in tokens[max(0, start - 4) : start])


def _role_in_speech(tokens: Sequence[str], start: int, end: int) -> Role:
    first = start
    while first > max(0, start - 4) and tokens[first - 1].lower() in english.BEFORE_ADDRESS:
        first -= 1
    before = tokens[first - 1].lower() if first else "."
    after = tokens[end] if end < len(tokens) else "."
    has_article = end > start + 1 and tokens[start].lower() in english.DETERMINERS - {"my", "your"}
    ends_clause = (not after[0].isalnum() and after[0] != "'") or after == "'"
    starts_clause = not before[0].isalnum() or before in ("you", "yes", "no")
    if starts_clause and ends_clause and not has_article:
        return Role.VOCATIVE
    return Role.PLACE if before in english.PLACE_PREPOSITIONS else Role.OTHER
