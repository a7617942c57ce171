"""A character as the group of names that a book uses for them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from books.speakers.characters.evidence import Link, Usage
from books.speakers.parsing import english
from books.speakers.parsing.names import FIRST_PERSON, Name
from books.speakers.schema import UNNAMED_NARRATOR, Character, Gender

MIN_GENDER_SHARE = 0.65  # Of the evidence, for a gender to count as shown.
GIVEN_NAME_VOTES = 5  # A pronoun has from one to four.
MIN_FULL_NAME_SHARE = 0.02  # Of the mentions, for a full name to be the one that is displayed.


@dataclass(frozen=True, eq=False)
class Person:
    names: dict[Name, Usage]
    usage: Usage  # Of all of the names together.
    known: Character | None = None  # What the cast says, which always wins.

    def __add__(self, other: "Person") -> "Person":
        return Person(self.names | other.names, self.usage + other.usage, self.known or other.known)

    @property
    def is_narrator(self) -> bool:
        return FIRST_PERSON in self.names

    @cached_property
    def proper_names(self) -> list[Name]:
        return [
            name
            for name, usage in self.names.items()
            if usage.is_proper and name.words and name != FIRST_PERSON
            if usage.count or name.title or name.head not in english.PERSON_NOUNS
        ]

    @cached_property
    def stated_gender(self) -> Gender | None:
        """Return the gender that the cast, a title or a noun gives."""
        if self.known and self.known.gender:
            return self.known.gender
        votes: Counter[Gender] = Counter()
        for name, usage in self.names.items():
            if name.stated_gender:
                votes[name.stated_gender] += 1 + usage.count
        return _majority(votes)

    @cached_property
    def gender(self) -> Gender | None:
        return self.stated_gender or _majority(self._gender_votes)

    @cached_property
    def femaleness(self) -> float:
        """Return the strength of the evidence, from -1 for surely male to 1 for surely female."""
        if self.stated_gender:
            return 1 if self.stated_gender == "female" else -1
        votes = self._gender_votes
        return (votes["female"] - votes["male"]) / (votes.total() + 4)

    @cached_property
    def _gender_votes(self) -> Counter[Gender]:
        votes = self.usage.genders.copy()
        for name in self.proper_names:
            if gender := english.GIVEN_NAMES.get(name.words[0]):
                votes[gender] += GIVEN_NAME_VOTES
        if self.is_narrator:
            # What others call the narrator counts, unless the narrator uses it too.
            links = self.usage.links
            for (link, vocative), count in links.items():
                is_own = link is Link.ADDRESSED and count > 3 * links[Link.ADDRESSES, vocative]
                is_noun = vocative.head in english.PERSON_NOUNS
                if is_own and is_noun and vocative.stated_gender:
                    votes[vocative.stated_gender] += count
        return votes

    def describe(self) -> Character:
        """Return the person as a cast would list them, under their fullest name in common use."""
        used = [name for name, usage in self.names.items() if usage.count and name != FIRST_PERSON]
        spellings = [_spelling(self.names[n]) for n in sorted(used, key=self._rank, reverse=True)]
        given = [self.known.name, *self.known.aliases] if self.known else []
        unique: dict[str, str] = {}
        for alias in [*given, *spellings] or [UNNAMED_NARRATOR]:
            unique.setdefault(alias.casefold(), alias)
        name, *aliases = unique.values()
        return Character(name, tuple(aliases), self.gender, self.is_narrator)

    def _rank(self, name: Name) -> tuple[bool, bool, int]:
        usage = self.names[name]
        is_full = len(name.words) > 1 and usage.count >= MIN_FULL_NAME_SHARE * self.usage.count
        return usage.is_proper, is_full, usage.narrated + usage.count


def _majority(votes: Counter[Gender]) -> Gender | None:
    return next((g for g, count in votes.items() if count > MIN_GENDER_SHARE * votes.total()), None)


def _spelling(usage: Usage) -> str:
    text = usage.spellings.most_common(1)[0][0]
    first, _, rest = text.partition(" ")
    if rest and first.lower() in english.DETERMINERS:
        text = rest if rest.split()[-1] in english.KIN else f"the {rest}"
    return text[0].upper() + text[1:]
