"""Reads a book as turns of speech, each with the narration that may say whose it is."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from books.speakers.parsing import english
from books.speakers.parsing.mentions import Mention, Passage, Role, find_mentions, speaker_noun
from books.speakers.parsing.names import SENTENCE_ENDS, NameFinder, tokenise
from books.speakers.parsing.tags import find_tag_after, find_tag_before, last_mark
from books.speakers.schema import Paragraph, Quote
from books.speakers.speech.markup import VisibleText
from books.speakers.speech.verbs import ENGLISH

MAX_HEADING_TOKENS = 14


@dataclass(slots=True)
class Turn:
    """What one person says in one paragraph, with any tags that interrupt it."""

    paragraph: int
    chapter: int
    quotes: list[Quote]
    passages: list[Passage]  # One for each quote.
    speaker: str | None  # If a person has set it.
    before: list[Passage]  # All of the narration since the last turn.
    inside: list[Passage] = field(default_factory=list)
    after: Passage | None = None  # The narration that follows in the same paragraph.
    tag: Mention | None = None  # The subject of "said".
    verb: str = ""

    @property
    def start(self) -> int:
        return self.passages[0].start

    @property
    def end(self) -> int:
        return self.passages[-1].end

    @property
    def tokens(self) -> list[str]:
        return [token for passage in self.passages for token in passage.tokens]

    @property
    def mentions(self) -> list[Mention]:
        return [mention for passage in self.passages for mention in passage.mentions]

    @property
    def vocatives(self) -> list[Mention]:
        return [mention for mention in self.mentions if mention.role is Role.VOCATIVE]

    @property
    def has_plain_tag(self) -> bool:
        """Tell whether a verb of speech follows the quote. Such a tag is hardly ever misread."""
        return self.tag is not None and self.tag.start > self.start and self.verb in ENGLISH

    @property
    def gap(self) -> int:
        """Count the tokens of narration since the last turn."""
        return sum(len(passage.tokens) for passage in self.before)


@dataclass(frozen=True)
class Dialogue:
    turns: list[Turn]
    mentions: list[Mention]  # In speech and in narration, in order.


def read_dialogue(paragraphs: Sequence[Paragraph], known_words: set[str]) -> Dialogue:
    passages = _split(paragraphs)
    names = NameFinder(
        (passage.tokens for passage in passages if not passage.is_spoken),
        (passage.tokens for passage in passages if passage.is_spoken),
        known_words,
    )
    nouns = set(english.PERSON_NOUNS)
    for quote, narration in pairwise(passages):
        is_beside = quote.is_spoken and quote.paragraph == narration.paragraph
        if is_beside and not narration.is_spoken and (noun := speaker_noun(narration.tokens)):
            nouns.add(noun)
    for passage in passages:
        passage.mentions.extend(find_mentions(passage, names, nouns))
    turns = _group_turns(paragraphs, passages)
    return Dialogue(turns, [mention for passage in passages for mention in passage.mentions])


def _split(paragraphs: Sequence[Paragraph]) -> list[Passage]:
    passages: list[Passage] = []
    for index, paragraph in enumerate(paragraphs):
        quotes = paragraph.quotes
        cuts = [0, *(at for each in quotes for at in (each.start, each.end))]
        for number, (start, end) in enumerate(zip(cuts, [*cuts[1:], None], strict=True)):
            tokens = tokenise(VisibleText(paragraph.text[start:end]).text)
            if not quotes and _is_heading(tokens):
                tokens = ["heading"]
            if tokens or number % 2:
                position = passages[-1].end if passages else 0
                passages.append(Passage(tokens, index, position, bool(number % 2), []))
    return passages


def _is_heading(tokens: Sequence[str]) -> bool:
    """Return whether its capitals are those of a title, which say nothing of names."""
    words = [token for token in tokens if len(token) > 3]
    return len(tokens) <= MAX_HEADING_TOKENS and len(words) > 2 and not any(map(str.islower, words))


def _group_turns(
    paragraphs: Sequence[Paragraph],
    passages: Sequence[Passage],
) -> list[Turn]:
    turns: list[Turn] = []
    narration: list[Passage] = []
    for index, own in groupby(passages, lambda passage: passage.paragraph):
        quotes, turn = iter(paragraphs[index].quotes), None
        for passage in own:
            if not passage.is_spoken:
                narration.append(passage)
                if turn:
                    turn.after = passage
                    if not turn.tag:
                        turn.tag, turn.verb = find_tag_after(turn.passages[-1], passage)
                continue
            spoken = next(quotes)
            if turn and turn.speaker == spoken.speaker and _is_only_interrupted(turn):
                turn.quotes.append(spoken)
                turn.passages.append(passage)
                turn.inside += narration
                turn.after = None
            else:
                chapter = paragraphs[index].chapter
                turn = Turn(index, chapter, [spoken], [passage], spoken.speaker, narration)
                turns.append(turn)
            narration = []
    for previous, turn in zip([None, *turns], turns, strict=False):
        if turn.verb not in ENGLISH and turn.before:
            tag, verb = find_tag_before(turn.before[-1], previous.tag if previous else None)
            if tag:
                turn.tag, turn.verb = tag, verb
    return turns


def _is_only_interrupted(turn: Turn) -> bool:
    """Return whether the narration after a turn is a tag, after which the same person goes on."""
    if not (narration := turn.after):
        return False
    tokens = narration.tokens
    is_tag = turn.tag is not None and turn.tag.start >= narration.start
    if SENTENCE_ENDS.intersection(tokens[:-1]):
        return False
    subjects = [mention for mention in narration.mentions if mention.role is Role.SUBJECT]
    has_second_tag = any(
        not ENGLISH.isdisjoint(tokens[each.end - narration.start : each.end - narration.start + 2])
        and (not is_tag or each.name != (turn.tag and turn.tag.name))
        for each in subjects[is_tag:]
    )
    return not has_second_tag and (is_tag or last_mark(turn.passages[-1]) not in SENTENCE_ENDS)
