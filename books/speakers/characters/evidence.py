"""Counts what a book shows of each name, and of whether two names mean the same person."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from itertools import pairwise

from books.speakers.parsing import english
from books.speakers.parsing.mentions import Kind, Mention, Role
from books.speakers.parsing.names import FIRST_PERSON, Name
from books.speakers.parsing.turns import Dialogue, Turn
from books.speakers.schema import Gender

SCENE_TOKENS = 700
MAX_REPLY_GAP_TOKENS = 60  # With more narration between them, two turns are no exchange.
MAX_PRONOUN_DISTANCE_TOKENS = 40
SURNAME_VOTES = 3
MAX_NAMES_IN_TURN = 8  # Only the first are counted, so that a list costs no more than a sentence.


class Link(IntEnum):
    """A way for two names to meet. The first three suggest one person, and the others two."""

    ADDRESSED = 0  # One is the vocative of a turn beside the other's.
    ALTERNATES = auto()  # They are the tags of turns that have one reply between them.
    INTRODUCED = auto()  # One is a subject of the narration just before the other's tag.
    CONVERSES = auto()  # They are the tags of turns side by side.
    ADDRESSES = auto()  # One is the vocative of the other's own turn.
    SPEAKS_OF = auto()  # One is named in the other's own turn.
    SPOKEN_OF_TO = auto()  # One is named in a conversation that the other takes part in.
    SAME_SENTENCE = auto()
    NEXT_SENTENCE = auto()


@dataclass
class Usage:
    """How a name is used, or all of the names of one person. The counts are of mentions."""

    count: int = 0
    proper: int = 0
    tags: int = 0
    subjects: int = 0
    vocatives: int = 0
    places: int = 0
    narrated: int = 0
    articles: int = 0
    relative: int = 0
    full: int = 0  # With both a given name and a surname.
    namesakes: int = 0  # Of other full names with this one's surname and gender.
    spellings: Counter[str] = field(default_factory=Counter)
    genders: Counter[Gender] = field(default_factory=Counter)  # Of the pronouns that follow it.
    scenes: Counter[int] = field(default_factory=Counter)
    links: Counter[tuple[Link, Name]] = field(default_factory=Counter)
    link_totals: Counter[Link] = field(default_factory=Counter)

    @property
    def is_proper(self) -> bool:
        """Return whether it is a name and no description. One that is never used counts as one."""
        return 2 * self.proper >= self.count

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{key: value + getattr(other, key) for key, value in vars(self).items()})


class Evidence(defaultdict[Name, Usage]):
    def __init__(self, dialogue: Dialogue) -> None:
        super().__init__(Usage)
        self._count_mentions(dialogue.mentions)
        self._count_pronouns(dialogue.mentions)
        self._count_namesakes()
        for index, turn in enumerate(dialogue.turns):
            self._count_turn(turn)
            self._count_exchange(dialogue.turns[max(0, index - 3) : index + 1])

    def _link(self, link: Link, first: Mention | None, second: Mention | None) -> None:
        if first and second and first.name and second.name:
            for name, other, kind in (
                (first.name, second.name, second.kind),
                (second.name, first.name, first.kind),
            ):
                self[name].links[link, other] += 1
                self[name].link_totals[link] += kind is Kind.NAME

    def _count_mentions(self, mentions: Sequence[Mention]) -> None:
        previous: Mention | None = None
        for mention in mentions:
            if not mention.name:
                continue
            usage = self[mention.name]
            usage.count += 1
            usage.proper += mention.kind is Kind.NAME
            usage.subjects += mention.role is Role.SUBJECT
            usage.vocatives += mention.role is Role.VOCATIVE
            usage.places += mention.role is Role.PLACE
            usage.narrated += not mention.is_spoken
            usage.articles += mention.determiner == "the"
            usage.relative += mention.is_relative
            usage.spellings[mention.text] += 1
            usage.scenes[mention.start // SCENE_TOKENS] += 1
            if previous and previous.sentence == mention.sentence:
                self._link(Link.SAME_SENTENCE, previous, mention)
            elif previous and not previous.is_spoken and not mention.is_spoken:
                self._link(Link.NEXT_SENTENCE, previous, mention)
            if mention.kind is Kind.NAME or mention.role is Role.SUBJECT:
                previous = mention

    def _count_pronouns(self, mentions: Sequence[Mention]) -> None:
        """A subject is most likely what the next "she" or "his" refers to."""
        sentence = -1
        for mention, following in pairwise(mentions):
            is_first, sentence = mention.sentence != sentence, mention.sentence
            if not mention.name or mention.name == FIRST_PERSON or mention.role is not Role.SUBJECT:
                continue
            is_near = following.start - mention.end < MAX_PRONOUN_DISTANCE_TOKENS
            gender = english.PRONOUNS.get(following.determiner or following.text.lower())
            if gender and is_near and not following.is_spoken:
                self[mention.name].genders[gender] += _pronoun_weight(following, sentence, is_first)
        for name, usage in self.items():
            # A surname on its own is usually a man's.
            if not name.title and Name("mr", name.words) in self:
                usage.genders["male"] += SURNAME_VOTES + usage.count // 4

    def _count_namesakes(self) -> None:
        """Mr. Knightley may be any man called Knightley, so it matters how many there are."""
        families: Counter[tuple[str, Gender | None]] = Counter()
        members: Counter[tuple[str, ...]] = Counter()
        full = {
            name: name.stated_gender or english.GIVEN_NAMES.get(name.words[0])
            for name, usage in self.items()
            if len(name.words) > 1 and usage.is_proper
        }
        for name, gender in full.items():
            self[name].full = self[name].count
            families[name.head, gender] += self[name].count
            members[name.words] += self[name].count
        for name, gender in full.items():
            genders: list[Gender | None] = [gender, None] if gender else ["female", "male", None]
            family = sum(families[name.head, each] for each in genders)
            self[name].namesakes = max(0, family - members[name.words])

    def _count_turn(self, turn: Turn) -> None:
        if turn.tag and turn.tag.name:
            self[turn.tag.name].tags += 1
        if turn.before and turn.tag:
            subjects = [m for m in turn.before[-1].mentions if m.role is Role.SUBJECT and m.name]
            if subjects and subjects[-1].sentence != turn.tag.sentence:
                self._link(Link.INTRODUCED, subjects[-1], turn.tag)
        vocatives = _distinct(turn.vocatives)
        for vocative in vocatives:
            self._link(Link.ADDRESSES, turn.tag, vocative)
        for mention in _distinct([m for m in turn.mentions if m.role is not Role.VOCATIVE]):
            self._link(Link.SPEAKS_OF, turn.tag, mention)
            for vocative in vocatives:
                self._link(Link.SPOKEN_OF_TO, vocative, mention)

    def _count_exchange(self, turns: Sequence[Turn]) -> None:
        """Count how the last turn relates to those before it, as if two people took turns."""
        last = turns[-1]
        for distance in range(1, len(turns)):
            earlier = turns[-1 - distance]
            if not _is_reply(earlier, turns[-distance]):
                return
            is_other = distance % 2
            if distance < 3:
                self._link(Link.CONVERSES if is_other else Link.ALTERNATES, earlier.tag, last.tag)
            for speaking, tagged in ((earlier, last), (last, earlier)):
                for mention in _distinct(speaking.mentions) if tagged.tag else ():
                    if mention.role is not Role.VOCATIVE:
                        self._link(Link.SPOKEN_OF_TO, tagged.tag, mention)
                    elif is_other:
                        self._link(Link.ADDRESSED, tagged.tag, mention)


def _pronoun_weight(pronoun: Mention, sentence: int, is_after_first_subject: bool) -> int:
    """Return how surely a pronoun refers to the subject before it."""
    if pronoun.text.endswith("self"):
        return 4
    is_possessive = pronoun.role is Role.POSSESSOR or bool(pronoun.determiner)
    if not is_possessive and pronoun.role is not Role.SUBJECT:
        return 0
    is_same_sentence = pronoun.sentence == sentence
    return is_after_first_subject * (1 + is_same_sentence) + (is_possessive and is_same_sentence)


def _distinct(mentions: Sequence[Mention]) -> list[Mention]:
    return list({mention.name: mention for mention in mentions}.values())[:MAX_NAMES_IN_TURN]


def _is_reply(earlier: Turn, later: Turn) -> bool:
    is_next = later.paragraph == earlier.paragraph + 1 and not later.quotes[0].continues
    return is_next and later.gap <= MAX_REPLY_GAP_TOKENS
