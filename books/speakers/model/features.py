"""Describes each candidate speaker of each turn, by what the text around the turn shows."""

from collections.abc import Iterator, Sequence
from math import log1p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from books.speakers.characters.people import Person
from books.speakers.model.network import Floats, Integers
from books.speakers.model.presence import FAR_TOKENS, GENDER_CODES, NOBODY, Presence
from books.speakers.parsing import english
from books.speakers.parsing.mentions import Kind, Mention, Passage, Role
from books.speakers.parsing.names import SENTENCE_ENDS
from books.speakers.parsing.tags import last_mark
from books.speakers.parsing.turns import Turn
from books.speakers.speech import verbs
from models.text.rules import word_set

Column = NDArray[Any]
"""One feature, by turn and candidate. A feature of the turn alone has a single candidate."""

_GENDER_SIGNS = {"female": 1, "male": -1, None: 0}
_ANSWERS = word_set("yes no oh well why nay certainly indeed not never nothing because")
_CONJUNCTIONS = word_set("and but or besides")
_DEFERENCE = word_set("sir ma'am madam miss")
_PLURAL = word_set("we us gentlemen everybody")
_SILENCES = word_set("silence silent pause paused nothing nodded shook reply answer hesitated")
_RESUMPTIONS = verbs.CONTINUING | word_set("again")


def shifted(array: Column, by: int, fill: int = 0) -> Column:
    """Return for each turn the row of the turn `by` after it."""
    padding = np.full((abs(by), *array.shape[1:]), fill, array.dtype)
    padded = np.concatenate([padding, array, padding])
    return padded[abs(by) + by :][: len(array)]


def stack(columns: Sequence[Column], candidates: Integers) -> Floats:
    features = np.empty((len(columns), *candidates.shape), np.float32)
    for row, column in zip(features, columns, strict=True):
        row[...] = column
    return np.ascontiguousarray(features.transpose(1, 2, 0))


def text_features(
    turns: Sequence[Turn], speakers: Integers, candidates: Integers, presence: Presence
) -> Floats:
    """Return features by turn and candidate. `speakers` are those that a person has set."""
    matcher = _Matcher(candidates, presence)
    columns = [
        *_turn_columns(turns),
        *_character_columns(candidates, presence.cast.people),
        *_cue_columns(turns, speakers, matcher),
        *_presence_columns(turns, matcher),
    ]
    return stack(columns, candidates)


def _turn_columns(turns: Sequence[Turn]) -> Iterator[Column]:
    """Yield what bears on whether the speaker changes, for the turn and those beside it."""
    previous = [turns[0], *turns[:-1]]
    joints = np.array(list(map(_joint_features, previous, turns)), np.float32)
    own = np.array(list(map(_own_features, turns)), np.float32)
    for table in (joints, shifted(joints, 1)[:, :5], shifted(joints, -1)[:, :5]):
        yield from table.T[..., None]
    for table in (own, shifted(own, -1)[:, :10], shifted(own, 1)[:, :4]):
        yield from table.T[..., None]


def _joint_features(previous: Turn, turn: Turn) -> list[float]:
    between = [each for each in turn.before if previous.paragraph < each.paragraph < turn.paragraph]
    lead = turn.before[-1] if turn.before else None
    words = set(lead.tokens[-25:]) if lead else set()
    said, replied = ({w.lower() for w in each.tokens if len(w) > 3} for each in (previous, turn))
    return [
        previous is not turn and previous.paragraph == turn.paragraph,
        turn.quotes[0].continues,
        previous is turn or previous.chapter != turn.chapter,
        log1p(turn.gap) / 4,
        log1p(len(between)),
        len(between) == 1 and len(between[0].tokens) < 30,
        any(not any(token[0].isalnum() for token in each.tokens) for each in between),
        bool(lead and lead.paragraph == turn.paragraph),
        bool(lead and lead.tokens[-1] not in SENTENCE_ENDS),
        bool(lead and lead.tokens[-1][0].isalpha()),
        bool(between and between[-1] is lead and lead.tokens[-1] not in SENTENCE_ENDS),
        not words.isdisjoint(_SILENCES),
        not words.isdisjoint(_RESUMPTIONS),
        not words.isdisjoint(verbs.REPLYING),
        not words.isdisjoint(verbs.ENGLISH),
        len(said & replied) / (1 + len(replied)),
    ]


def _own_features(turn: Turn) -> list[float]:
    words = [token.lower() for token in turn.tokens if token[0].isalpha()] or [""]
    first = next((token for token in turn.passages[0].tokens if token[0].isalpha()), " ")
    ending, tag = last_mark(turn.passages[-1]), turn.tag
    head = tag.name.head if tag and tag.name else ""
    return [
        bool(tag),
        bool(tag and tag.kind is Kind.NAME),
        log1p(len(words)) / 3,
        bool(turn.vocatives),
        ending == "?",
        ending in ("--", "—", "-", ":") or ending.isalpha(),
        turn.verb in verbs.THINKING,
        "you" in words or "your" in words,
        log1p(len(turn.after.tokens)) / 4 if turn.after else 0,
        any(token in ("herself", "himself") for each in _beside(turn) for token in each.tokens[:5]),
        ending == "!",
        first[0].islower(),
        words[0] in _ANSWERS,
        words[0] in _CONJUNCTIONS,
        "i" in words,
        "?" in turn.tokens,
        not _DEFERENCE.isdisjoint(words),
        not _PLURAL.isdisjoint(words),
        turn.verb in verbs.CONTINUING,
        turn.verb in verbs.REPLYING,
        turn.verb in verbs.ASKING,
        turn.verb in verbs.ENGLISH,
        bool(tag and tag.start < turn.start),
        log1p(turn.start - tag.end) / 3 if tag and tag.start < turn.start else 0,
        bool(tag and tag.kind is Kind.PRONOUN),
        bool(tag and tag.determiner in ("a", "an", "another")),
        head in english.GENERIC_NOUNS,
        head in ("other", "companion", "friend"),
        head in english.KIN,
        head in ("mother", "father", "aunt", "uncle", "wife", "husband"),
    ]


def _beside(turn: Turn) -> list[Passage]:
    return [*turn.inside, turn.after] if turn.after else turn.inside


def _character_columns(candidates: Integers, people: Sequence[Person]) -> Iterator[Column]:
    tags = 1 + sum(person.usage.tags for person in people)
    mentions = 1 + sum(person.usage.count for person in people)
    # The more of a book's tags a cast covers, the less likely is a speaker who is not in it.
    covered = sum(person.usage.tags for person in people if person.known) / tags
    rows = [
        [
            1,
            np.sqrt(person.usage.tags / tags),
            np.sqrt(person.usage.count / mentions),
            log1p(min(person.usage.tags, 20)) / 2,
            person.usage.narrated / (1 + person.usage.count),
            person.usage.subjects / (1 + person.usage.count),
            0 if person.known else covered**4,
            not (person.proper_names or person.is_narrator),
            all(name.head in english.GENERIC_NOUNS for name in person.names),
            all(name.head in english.KIN for name in person.names),
            any(name.title in ("mr", "sir", *english.MARRIED_TITLES) for name in person.names),
            person.is_narrator,
            person.gender is None,
            any(name.title in english.UNMARRIED_TITLES for name in person.names),
            person.usage.vocatives / (1 + person.usage.count),
        ]
        for person in people
    ]
    table = np.array([*rows, [0] * len(rows[0])], np.float32)
    yield from table[candidates].transpose(2, 0, 1)


class _Matcher:
    """Compares a mention for each turn with each of the turn's candidates."""

    def __init__(self, candidates: Integers, presence: Presence) -> None:
        self.candidates, self.presence = candidates, presence
        people = presence.cast.people
        self.genders = np.array([*(_GENDER_SIGNS[p.gender] for p in people), 0])[candidates]
        self.is_narrator = np.array([*(p.is_narrator for p in people), False])[candidates]
        self._words = [{w for n in p.names for w in (n.title, *n.words) if w} for p in people]
        self._words.append(set())
        self._surnames = [
            {n.head for n in p.proper_names if n.title or n.words[1:]} for p in people
        ]
        self._surnames.append(set())

    def is_person(self, people: Sequence[int] | Integers) -> Column:
        is_same: Column = np.array(people)[:, None] == self.candidates
        is_same[self.candidates == NOBODY] = False
        return is_same

    def columns(self, mentions: Sequence[Mention | None]) -> list[Column]:
        """The first three are enough for the cues of another turn."""
        owners = np.array([self.presence.owner(mention) for mention in mentions])
        is_name = np.array([bool(m and m.kind is Kind.NAME) for m in mentions])[:, None]
        signs = np.array([_GENDER_SIGNS[m.gender] if m else 0 for m in mentions])[:, None]
        is_third_person = np.array([bool(m and not m.is_spoken) for m in mentions])[:, None]
        is_owner = self.is_person(owners)
        clashes = (signs * self.genders < 0) | (self.is_narrator & is_third_person & ~is_name)
        unresolved = NOBODY, 0
        antecedents, ages = np.array(
            [self.presence.antecedents.get(m, unresolved) if m else unresolved for m in mentions]
        ).T
        return [
            is_owner & is_name,
            is_owner & ~is_name,
            clashes & ~is_owner,
            is_name & ~is_owner & (owners != NOBODY)[:, None],
            ~is_name & ~clashes & (signs * self.genders > 0),
            self.is_person(antecedents) / (1 + ages[:, None] / 300),
        ]

    def shares_word(self, mentions: Sequence[Mention | None]) -> Column:
        """Return whether "Miss Bennet", or "the doctor", has a word of the candidate's names."""
        return np.array(
            [
                [bool(m and m.name and m.name.head in self._words[person]) for person in row]
                for m, row in zip(mentions, self.candidates.tolist(), strict=True)
            ]
        )

    def kinship(self, tags: Sequence[Mention | None]) -> list[Column]:
        """Return whether the candidate is the "her" of "her mother", or has the same surname."""
        whose = [self.presence.possessors.get(tag, NOBODY) if tag else NOBODY for tag in tags]
        is_kin = [
            [not self._surnames[one].isdisjoint(self._surnames[other]) for other in row]
            for one, row in zip(whose, self.candidates.tolist(), strict=True)
        ]
        return [self.is_person(whose), np.array(is_kin) & ~self.is_person(whose)]


def vocative_of(turn: Turn) -> Mention | None:
    """Return the vocative that says most of who is addressed."""
    return max(turn.vocatives, key=lambda m: (m.kind is Kind.NAME, bool(m.gender)), default=None)


def _subjects(passage: Passage | None, turn: Turn) -> list[Mention]:
    mentions = passage.mentions if passage else []
    return [m for m in mentions if m.role is Role.SUBJECT and m is not turn.tag]


def _cues(turn: Turn, following: Turn | None) -> list[Mention | None]:
    """Return the mentions in the narration that often are the speaker, or the listener."""
    lead = turn.before[-1] if turn.before else None
    subjects = _subjects(lead, turn) or (lead.mentions[:1] if lead else [])
    in_last_sentence = (each for each in subjects if each.sentence == subjects[-1].sentence)
    leading = [next(in_last_sentence), subjects[0], subjects[-1]] if subjects else [None] * 3
    is_same_paragraph = bool(lead and lead.paragraph == turn.paragraph)
    later = following.before if following else []
    next_paragraph = next((each for each in later if each.paragraph > turn.paragraph), None)
    nearby = [m for each in _beside(turn) for m in each.mentions if m.sentence == each.start]
    if lead and lead.mentions:
        nearby += [m for m in lead.mentions if m.sentence == lead.mentions[-1].sentence]
    return [
        next((mention for mention in nearby if mention.role is Role.LISTENER), None),
        *(mention if is_same_paragraph else None for mention in leading),
        *(None if is_same_paragraph else mention for mention in leading),
        next((each for passage in _beside(turn) for each in _subjects(passage, turn)), None),
        next(iter(_subjects(next_paragraph, turn)), None),
    ]


def _cue_columns(turns: Sequence[Turn], speakers: Integers, matcher: _Matcher) -> Iterator[Column]:
    def moved(mentions: Sequence[Mention | None], by: int) -> list[Mention | None]:
        return [mentions[i] if 0 <= i < len(mentions) else None for i in range(by, len(turns) + by)]

    tags = [turn.tag for turn in turns]
    vocatives = list(map(vocative_of, turns))
    listeners, *others = zip(*map(_cues, turns, [*turns[1:], None]), strict=True)
    sure = [turn.tag if turn.has_plain_tag else None for turn in turns]
    for mentions in (tags, sure, vocatives, listeners, *others):
        yield from matcher.columns(mentions)
    yield from map(matcher.shares_word, (tags, vocatives, moved(vocatives, -1), others[0]))
    yield from matcher.columns(moved(listeners, -1))[:3]
    yield from matcher.kinship(tags)
    # Whoever did something between two turns often says the second, and seldom said the first.
    for cue in (others[0], others[3], others[6]):
        for by in (-1, 1):
            yield from matcher.columns(moved(cue, by))[:3]
    for by in (-2, -1, 1, 2):
        is_named, *rest = matcher.columns(moved(tags, by))[:3]
        yield is_named | matcher.is_person(shifted(speakers, by, NOBODY))
        yield from rest
        yield from matcher.columns(moved(vocatives, by))[: 5 if abs(by) == 1 else 3]


def _presence_columns(turns: Sequence[Turn], matcher: _Matcher) -> Iterator[Column]:
    """Yield how near to the turn, and how often, the candidate appears in each way."""
    presence, candidates = matcher.presence, matcher.candidates
    starts, ends = np.array([(turn.start, turn.end) for turn in turns]).T
    chapters = np.array([turn.chapter for turn in turns])
    firsts = np.flatnonzero(np.diff(chapters, prepend=chapters[0] - 1))
    run = np.searchsorted(firsts, np.arange(len(turns)), side="right") - 1
    chapter_starts = starts[firsts][run]
    chapter_ends = np.append(ends[firsts[1:] - 1], ends[-1])[run]
    same_gender = matcher.genders[:, :, None] * matcher.genders[:, None, :] >= 0
    for appearances in (
        presence.tagged,
        presence.subjects,
        presence.narrated,
        presence.pronouns,
        presence.addressed,
        presence.spoken_of,
    ):
        since, until = appearances.since(candidates, starts), appearances.until(candidates, ends)
        for distances in (since, until):
            yield 1 - np.log1p(distances) / log1p(FAR_TOKENS)
            is_nearer = distances[:, None, :] < distances[:, :, None]
            yield (distances < FAR_TOKENS) / (1 + is_nearer.sum(axis=2))
            yield (distances < FAR_TOKENS) / (1 + (is_nearer & same_gender).sum(axis=2))
        for first, last in (
            (starts - 300, ends + 300),
            (starts - 1500, ends + 1500),
            (chapter_starts, chapter_ends),
        ):
            counts = appearances.between(candidates, first, last)
            yield np.sqrt(counts / (1 + counts.sum(axis=1, keepdims=True)))
        gaps = np.array([turn.gap for turn in turns])
        yield np.log1p(appearances.between(candidates, starts - gaps, starts)) / 2
    female, male = (
        presence.genders.between(np.array([[GENDER_CODES[gender]]]), starts - 200, ends + 200)
        for gender in ("female", "male")
    )
    yield matcher.genders * (female - male) / (female + male + 3)
    for by in (-1, 0, 1):
        yield presence.spoken_of.between(candidates, shifted(starts, by), shifted(ends, by)) > 0
    yield presence.addressed.between(candidates, starts, ends) > 0
