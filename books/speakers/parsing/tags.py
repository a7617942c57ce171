"""Reads the dialogue tag of a quote, such as "said Jane", from the narration beside it."""

from books.speakers.parsing import english
from books.speakers.parsing.mentions import Mention, Passage, Role, is_verb
from books.speakers.parsing.names import SENTENCE_ENDS
from books.speakers.speech.verbs import ENGLISH
from models.text.rules import word_set

Tag = tuple[Mention | None, str]
"""Who speaks, and the verb."""

MAX_TAG_TOKENS = 8  # From the end of a quote to the subject of its tag.

_NO_TAG: Tag = None, ""
_CLOSING_MARKS = frozenset("\"'”»)")
_NOUNS_OF_SPEECH = word_set(
    "reply answer words remark question exclamation response comment voice cry"
)
_INTRODUCING = (ENGLISH | _NOUNS_OF_SPEECH) | word_set(
    "saying adding crying asking exclaiming replying observing whispering muttering murmuring "
    "calling shouting repeating add ask exclaim observe"
)
_PARTICLES = word_set("in out from")
_BEFORE_OBJECT = word_set("to of by at with")
_HEARING = word_set("heard hear hearing for")
_SUBORDINATING = word_set("as if though although because since that which whom where what how than")
_COORDINATING = word_set("and but when while whilst whereupon till until then ;")


def last_mark(passage: Passage) -> str:
    """Return the last token that is not a closing mark."""
    return next((t for t in reversed(passage.tokens[-4:]) if t not in _CLOSING_MARKS), "")


def find_tag_after(quote: Passage, narration: Passage) -> Tag:
    """Read "said Jane" or "Jane said". Any verb will do where the sentence clearly goes on."""
    tokens = narration.tokens
    mentions = [
        mention
        for mention in narration.mentions[:3]
        if mention.sentence == narration.start and mention.start - narration.start < MAX_TAG_TOKENS
    ]
    if not mentions:
        return _NO_TAG
    subject = mentions[0]
    start, end = subject.start - narration.start, subject.end - narration.start
    leading = [token for token in tokens[:start] if token[0].isalpha() and token[-2:] != "ly"]
    if subject.role is Role.POSSESSOR:
        if not _NOUNS_OF_SPEECH.isdisjoint(tokens[end : end + 4]) and len(leading) < 3:
            return subject, "said"
        # In "said Daisy's mother", Daisy is not the speaker.
        if len(mentions) < 2 or mentions[1].start > subject.end + 2:
            return _NO_TAG
        subject = mentions[1]
        end = subject.end - narration.start
    if leading and leading[0].islower() and is_verb(leading[0]):
        is_direct = (
            len(leading) == 1 or leading[0] in ENGLISH or leading[1] in ("in", "out", "from")
        )
        is_object = leading[-1] in ("to", "of", "by", "at", "with") or subject.text in (
            "him",
            "her",
        )
        if is_direct and not is_object and leading[0] not in english.AUXILIARIES:
            return subject, leading[0]
    following = tokens[end : end + 3]
    verb = next((token for token in following if token in ENGLISH), "")
    if subject.role is not Role.SUBJECT or len(leading) > 1 or (leading and not verb):
        return _NO_TAG
    if following[:1] == ["heard"] and len(mentions) > 1:
        return mentions[1], "said"
    goes_on = last_mark(quote) == "," or tokens[0][0].islower()
    # In '"Go." Tom said, "No."' the tag belongs to the second quote.
    leads_on = tokens[-1] in ",:" and SENTENCE_ENDS.isdisjoint(tokens)
    if not goes_on and (not verb or (last_mark(quote) == "." and (leads_on or verb == "went"))):
        return _NO_TAG
    return subject, verb


def find_tag_before(narration: Passage, taken: Mention | None) -> Tag:
    """Read "Jane turned to him and said:". `taken` is the tag of the turn before."""
    for at in reversed(range(len(narration.tokens))):
        if (verb := narration.tokens[at]) in SENTENCE_ENDS:
            break
        if verb in _INTRODUCING:
            subject = _subject_of(narration, at)
            return (subject, verb) if subject and subject is not taken else _NO_TAG
    return _NO_TAG


def _subject_of(narration: Passage, verb: int) -> Mention | None:
    """Go back from a verb to the subject of its clause, past any clauses that are inside it."""
    tokens, fallback = narration.tokens, None
    for mention in reversed(narration.mentions):
        start, end = mention.start - narration.start, mention.end - narration.start
        if start > verb + 1 or (start > verb and mention.role is not Role.SUBJECT):
            continue
        if fallback and mention.sentence != fallback.sentence:
            break
        before = tokens[start - 1].lower() if start else "."
        between = tokens[end:verb] if verb - end <= MAX_TAG_TOKENS else [","]
        is_adjacent = all(each[0].isalpha() or each == "'s" for each in between)
        is_adjacent = is_adjacent and _COORDINATING.isdisjoint(between)
        has_relative_clause = between[:2] == [",", "who"] and "," not in between[1:]
        is_subject = mention.role is Role.SUBJECT or before in _HEARING
        if mention.role is Role.POSSESSOR:
            if len(between) <= 3 and is_adjacent and tokens[verb] not in ENGLISH:
                return mention
        elif (is_adjacent and is_subject) or has_relative_clause:
            return mention
        elif mention.role is Role.SUBJECT:
            if before in _COORDINATING:
                return mention
            if not fallback or before not in _SUBORDINATING:
                fallback = mention
    return fallback
