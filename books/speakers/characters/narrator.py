"""Finds who tells a book in the first person. Others say their name, and the narration does not."""

from books.speakers.characters.aliases import pair_features
from books.speakers.characters.evidence import Evidence, Link
from books.speakers.characters.people import Person
from books.speakers.parsing.names import FIRST_PERSON

MIN_NARRATOR_SHARE = 0.05  # In a book in the first person, "I" has this share of the tags.
MAX_CANDIDATES = 14
MAX_NARRATED_SHARE = 0.35  # The narration has no more of the mentions of the narrator's name.
MIN_ADDRESSED_SHARE = 0.3  # Of the uses of the name beside a tag, this many are beside "I".
SURE_VOTES = 3


def with_narrator(people: list[Person], evidence: Evidence, min_votes: int) -> list[Person]:
    """Add the person who says "I", if there is one, and give them the names that are theirs."""
    usage = evidence[FIRST_PERSON]
    tags = sum(each.tags for each in evidence.values())
    narrator = next((person for person in people if person.is_narrator), None)
    if not narrator and usage.tags < max(1, MIN_NARRATOR_SHARE * tags):
        return people
    others = [person for person in people if person is not narrator]
    narrator = narrator or Person({FIRST_PERSON: usage}, usage)

    def votes(person: Person) -> int:
        links = usage.links
        return sum(links[Link.ADDRESSED, n] - 2 * links[Link.ADDRESSES, n] for n in person.names)

    named = [person for person in others if person.proper_names]
    candidates = sorted(named, key=votes, reverse=True)[:MAX_CANDIDATES]
    for person in candidates:
        own = person.usage
        is_only_spoken = own.narrated <= MAX_NARRATED_SHARE * own.count
        is_silent = own.tags <= votes(person) / 5
        is_theirs = votes(person) >= MIN_ADDRESSED_SHARE * own.link_totals[Link.ADDRESSED]
        is_enough = votes(person) >= (SURE_VOTES if narrator.proper_names else min_votes)
        is_possible = pair_features(narrator, person) is not None
        if is_only_spoken and is_silent and is_theirs and is_enough and is_possible:
            narrator += person
            others.remove(person)
    return [narrator, *others]
