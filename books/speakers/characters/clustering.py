"""Groups the names in a book into characters, by agglomerative clustering.

The likeliest pair of groups is merged first, until no pair is more likely one person than two.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, count

import numpy as np

from books.speakers.characters.aliases import full_form, pair_features, speak_apart
from books.speakers.characters.evidence import Evidence, Link, Usage
from books.speakers.characters.narrator import SURE_VOTES, with_narrator
from books.speakers.characters.people import Person
from books.speakers.model.network import Floats
from books.speakers.parsing import english
from books.speakers.parsing.names import FIRST_PERSON, Name, parse_name, tokenise
from books.speakers.parsing.turns import Dialogue
from books.speakers.schema import UNNAMED_NARRATOR, Character

MAX_NAMES = 1500  # Rarer names than these are ignored.
MAX_RIVALS = 14  # Of the names that share a word, only the commonest are compared with the rest.
MAX_LINKED = 4  # A name is also compared with this many that it has no word in common with.

_NARRATOR_ALIASES = {parse_name(tokenise(each)) for each in ("Narrator", "Narr", UNNAMED_NARRATOR)}

PairScorer = Callable[[Floats, Sequence[tuple[Person, Person]]], Floats]
"""Returns the log odds that each pair is one person, from its row of features."""


@dataclass(frozen=True)
class Cast:
    people: list[Person]
    owners: dict[Name, int]  # Who each name means, as an index into `people`.
    split_risks: list[float]  # Each is the chance that a person is only a part of another.


def find_characters(dialogue: Dialogue, known: Sequence[Character], score: PairScorer) -> Cast:
    """Return the known characters in their order, and then the others that the book has."""
    evidence = Evidence(dialogue)
    people = _known_people(known, evidence)
    taken = {FIRST_PERSON, *(name for person in people for name in person.names)}
    names = [n for n, usage in evidence.items() if n not in taken and (usage.tags or usage.proper)]
    names = [name for name in names if not _is_place(name, evidence[name])]
    names.sort(key=lambda name: -evidence[name].count - 9 * evidence[name].tags)
    people += [Person({name: evidence[name]}, evidence[name]) for name in names[:MAX_NAMES]]
    # The narrator's names are sought first, lest another takes them, and again among the groups.
    risks = _cluster(with_narrator(people, evidence, SURE_VOTES), score)
    people = with_narrator(list(risks), evidence, min_votes=1)
    order = {id(character): index for index, character in enumerate(known)}
    people = sorted(filter(_may_speak, people), key=lambda p: order.get(id(p.known), len(known)))
    owners = {name: index for index, person in enumerate(people) for name in person.names}
    return Cast(people, owners, [risks.get(person, 0) for person in people])


def name_of(alias: str) -> Name:
    """Read a name as a person would write it in a cast."""
    name = parse_name(tokenise(alias))
    return FIRST_PERSON if name in _NARRATOR_ALIASES else name


def _known_people(known: Sequence[Character], evidence: Evidence) -> list[Person]:
    """A character's own name wins over the same name as another's alias."""
    claims = [(index, character.name) for index, character in enumerate(known)]
    for index, character in enumerate(known):
        claims += [(index, alias) for alias in (*character.aliases, *"I" * character.is_narrator)]
    owners: dict[Name, int] = {}
    for index, alias in claims:
        if (name := name_of(alias)).head:
            owners.setdefault(name, index)
    people = [Person({}, Usage(), character) for character in known]
    for name, index in owners.items():
        people[index] += Person({name: evidence[name]}, evidence[name])
    return people


def _cluster(people: Sequence[Person], score: PairScorer) -> dict[Person, float]:
    """Return the groups, each with the highest chance that it belongs with a larger one."""
    chances: dict[tuple[Person, Person], float] = {}
    neighbours = _neighbours(people)
    queue: list[tuple[float, int, Person, Person]] = []
    order = count()

    def consider(pairs: Iterable[tuple[Person, Person]]) -> None:
        rows = {pair: row for pair in pairs if (row := pair_features(*pair))}
        if rows:
            odds = score(np.array(list(rows.values()), np.float32), list(rows))
            for pair, each in zip(rows, odds.tolist(), strict=True):
                chances[pair] = (1 + math.tanh(each / 2)) / 2
                if each > 0 and not speak_apart(*pair):
                    heapq.heappush(queue, (-each, next(order), *pair))

    rank = {person: index for index, person in enumerate(people)}
    consider((a, b) for a in people for b in neighbours[a] if rank[a] < rank[b])
    while queue:
        _, _, first, second = heapq.heappop(queue)
        if first in neighbours and second in neighbours:
            merged = first + second
            around = neighbours.pop(first) | neighbours.pop(second)
            neighbours[merged] = {other: None for other in around if other in neighbours}
            for other in neighbours[merged]:
                neighbours[other][merged] = None
            consider((merged, other) for other in neighbours[merged])
    risks = dict.fromkeys(neighbours, 0.0)
    for pair, chance in chances.items():
        if all(person in risks for person in pair):
            smaller = min(pair, key=lambda person: (person.known is not None, person.usage.tags))
            risks[smaller] = max(risks[smaller], chance)
    return risks


def _neighbours(people: Sequence[Person]) -> dict[Person, dict[Person, None]]:
    """Return who is worth comparing with whom. Dictionaries serve as sets that keep their order."""
    owners = {name: person for person in people for name in person.names}
    sharing: defaultdict[str, dict[Person, None]] = defaultdict(dict)
    pairs: list[tuple[Person, Person]] = []
    for person in sorted(people, key=lambda person: -person.usage.count):
        for name in person.names:
            rank = name.title if name.title not in ("mr", "mrs", "miss") else ""
            for word in filter(None, (rank, *map(full_form, name.words))):
                sharing[word][person] = None
        linked: Counter[Person] = Counter()
        for (link, name), times in person.usage.links.items():
            if link <= Link.INTRODUCED and name in owners and owners[name] is not person:
                linked[owners[name]] += times * (3 if link is Link.ADDRESSED else 1)
        pairs += [(person, other) for other, _ in linked.most_common(MAX_LINKED)]
    for group in map(list, sharing.values()):
        pairs += combinations(group[:MAX_RIVALS], 2)
        pairs += [(rare, common) for rare in group[MAX_RIVALS:] for common in group[:2]]
    neighbours: dict[Person, dict[Person, None]] = {person: {} for person in people}
    for first, second in pairs:
        if not (first.is_narrator or second.is_narrator) or _share_a_word(first, second):
            neighbours[first][second] = neighbours[second][first] = None
    return neighbours


def _share_a_word(first: Person, second: Person) -> bool:
    words = {word for name in first.proper_names for word in name.words}
    return any(not words.isdisjoint(name.words) for name in second.proper_names)


def _is_place(name: Name, usage: Usage) -> bool:
    return name.head in english.PLACE_NOUNS and not (name.title or usage.tags or usage.vocatives)


def _may_speak(person: Person) -> bool:
    """Tell people from places and things."""
    usage = person.usage
    if person.known or usage.tags:
        return True
    if not person.proper_names or usage.places > 0.2 * usage.count:
        return False
    if any(name.title or name.words[0] in english.GIVEN_NAMES for name in person.proper_names):
        return True
    return usage.subjects + usage.vocatives >= max(2, 0.3 * usage.count)
