"""Describes two groups of names by the features that tell whether they are one person."""

from enum import IntEnum, auto
from functools import lru_cache
from math import log1p, sqrt

from books.speakers.characters.evidence import Link
from books.speakers.characters.people import Person
from books.speakers.parsing import english
from books.speakers.parsing.names import Name

MAX_COMPARED_NAMES = 12
MANY_TAGS = 12


class Relation(IntEnum):
    """How two names compare as written. From MARRIED_AND_NOT on, they are always two people."""

    UNRELATED = 0
    SAME_FULL_NAME = auto()  # Thomas Sawyer, Mr. Thomas Sawyer.
    FULL_NICKNAME = auto()  # Tom Sawyer, Thomas Sawyer.
    GIVEN_NAME = auto()  # Tom, Tom Sawyer.
    TITLED_GIVEN_NAME = auto()  # Sir Thomas, Thomas Bertram.
    SURNAME = auto()  # Sawyer, Tom Sawyer.
    MR_SURNAME = auto()  # Mr. Sawyer, Tom Sawyer.
    MISS_SURNAME = auto()
    MRS_SURNAME = auto()
    RANK_SURNAME = auto()
    WITH_MR = auto()  # Darcy, Mr. Darcy.
    WITH_MISS = auto()
    WITH_MRS = auto()
    WITH_RANK = auto()
    OTHER_TITLE = auto()  # Mr. Tilney, General Tilney.
    NICKNAME = auto()  # Lizzy, Elizabeth.
    SAME_START = auto()  # Skaggsy, Skaggs.
    OTHER_SURNAME = auto()  # Mary Crawford, Mary Datchet.
    TITLE_ALONE = auto()  # The Colonel, Colonel Brandon.
    SAME_NOUN = auto()  # The gentleman, the old gentleman.
    TWO_SURNAMES = auto()  # Mr. Darcy, Mr. Bingley.
    TWO_GIVEN_NAMES = auto()  # Jane, Elizabeth.
    MARRIED_AND_NOT = auto()  # Mrs. Bennet, Miss Bennet.
    RELATIVES = auto()  # Jane Bennet, Lydia Bennet.
    COLLEAGUES = auto()  # Dr. Jekyll, Dr. Lanyon.


def full_form(word: str) -> str:
    return english.FULL_FORMS.get(word, word)


def _title_class(title: str) -> int:
    """Return 0 for Mr., 1 for Miss, 2 for Mrs. and 3 for any other title."""
    if title in english.UNMARRIED_TITLES or title in english.MARRIED_TITLES:
        return 1 + (title in english.MARRIED_TITLES)
    return 0 if title in ("mr", "monsieur", "herr", "signor", "señor") else 3


@lru_cache(maxsize=1 << 16)
def relate(one: Name, other: Name) -> Relation:
    """Compare two proper names."""
    short, long = sorted((one, other), key=lambda name: (len(name.words), bool(name.title)))
    has_same_start = full_form(short.words[0]) == full_form(long.words[0])
    if short.head == long.head and {_title_class(one.title), _title_class(other.title)} == {1, 2}:
        return Relation.MARRIED_AND_NOT
    if len(short.words) > 1:
        size = len(short.words)
        if short.words in (long.words[:size], long.words[-size:]):
            return Relation.SAME_FULL_NAME
        if short.head == long.head:
            return Relation.FULL_NICKNAME if has_same_start else Relation.RELATIVES
        return Relation.OTHER_SURNAME if has_same_start else Relation.TWO_SURNAMES
    if short.words == long.words:
        with_title = Relation(Relation.WITH_MR + _title_class(long.title))
        return Relation.OTHER_TITLE if short.title else with_title
    if short.head == long.words[0]:
        return Relation.TITLED_GIVEN_NAME if short.title else Relation.GIVEN_NAME
    if short.head in long.words:
        with_title = Relation(Relation.MR_SURNAME + _title_class(short.title))
        return with_title if short.title else Relation.SURNAME
    if has_same_start:
        return Relation.NICKNAME
    if short.title == long.title and short.title in english.RANKS:
        return Relation.COLLEAGUES
    if short.title and (long.title or len(long.words) > 1):
        return Relation.TWO_SURNAMES
    if short.head[:3] == long.words[0][:3]:
        return Relation.SAME_START
    are_given = short.head in english.GIVEN_NAMES and long.words[0] in english.GIVEN_NAMES
    return Relation.TWO_GIVEN_NAMES if are_given else Relation.UNRELATED


def _relations(first: Person, second: Person) -> list[float]:
    """Return how much of the two people's use of names each relation covers, from 0 to 1."""
    shares = [0.0] * len(Relation)
    for one, one_share in _commonest(first):
        for other, other_share in _commonest(second):
            if one in first.proper_names and other in second.proper_names:
                relation = relate(one, other)
            elif one.title == other.title and one.title and not (one.words and other.words):
                relation = Relation.TITLE_ALONE
            else:
                relation = Relation.SAME_NOUN if one.head == other.head else Relation.UNRELATED
            shares[relation] += one_share * other_share
    return shares


def _commonest(person: Person) -> list[tuple[Name, float]]:
    total = person.usage.count + len(person.names)
    shares = [(name, (usage.count + 1) / total) for name, usage in person.names.items()]
    return sorted(shares, key=lambda pair: -pair[1])[:MAX_COMPARED_NAMES]


def _links(link: Link, first: Person, second: Person) -> int:
    return sum(first.usage.links.get((link, name), 0) for name in second.names)


def _is_knighted(person: Person) -> bool:
    return any(name.title in ("sir", "lord", "lady", "dame") for name in person.proper_names)


def _share_of_family(first: Person, second: Person) -> float:
    """Return how much of the use of full names with their surname is theirs."""
    full = first.usage.full + second.usage.full + 1
    return full / (full + first.usage.namesakes + second.usage.namesakes)


def speak_apart(first: Person, second: Person) -> bool:
    """Tell whether both speak often, and yet never as one side of the same conversation.

    This is what parts a son from a father of the same name.
    """
    is_often = min(first.usage.tags, second.usage.tags) >= MANY_TAGS
    return is_often and not _links(Link.ALTERNATES, first, second)


def pair_features(first: Person, second: Person) -> list[float] | None:
    """Return the features of the pair, or None if they cannot be one person."""
    if first.known and second.known:
        return None
    if {first.stated_gender, second.stated_gender} == {"female", "male"}:
        return None
    if any(
        2 * each.usage.relative > each.usage.count and not each.known for each in (first, second)
    ):
        return None
    shares = _relations(first, second)
    if any(shares[Relation.MARRIED_AND_NOT :]):
        return None
    small, large = sorted((first, second), key=lambda person: person.usage.count)
    scenes = small.usage.scenes.keys() & large.usage.scenes.keys()
    together = sum(min(small.usage.scenes[s], large.usage.scenes[s]) for s in scenes)
    both_speak = min(first.usage.tags, second.usage.tags) > 0
    features = [
        # Nobody calls a knight by his given name alone.
        _is_knighted(first) != _is_knighted(second) and both_speak,
        *(float(share > 0) for share in shares[: Relation.MARRIED_AND_NOT]),
        *map(sqrt, shares[: Relation.MARRIED_AND_NOT]),
        max(0, agreement := first.femaleness * second.femaleness),
        min(0, agreement),
        "female" in (first.gender, second.gender),
        any(shares[Relation.SURNAME : Relation.WITH_MR]) * _share_of_family(first, second),
        log1p(together) / 3,
        log1p(min(first.usage.tags, second.usage.tags)) / 2,
    ]
    for link in Link:
        count = _links(link, first, second)
        totals = sorted(max(count, each.usage.link_totals[link]) for each in (first, second))
        features += [log1p(count) / 2, count / (totals[0] + 2), count / (totals[1] + 2)]
        features.append(sqrt(count / (together + 3)))
    for person in (small, large):
        usage, count = person.usage, person.usage.count + 1
        features += [
            log1p(usage.count) / 3,
            len(scenes) / (len(usage.scenes) + 1),
            usage.tags / count,
            usage.vocatives / count,
            usage.narrated / count,
            usage.places / count,
            usage.articles / count,
            usage.relative / count,
            not person.proper_names,
            any(len(name.words) > 1 for name in person.proper_names),
        ]
    return features
