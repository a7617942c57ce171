"""Takes the narrator's words out of speech that no quotation mark interrupts.

Spanish, Italian and Portuguese set a tag between dashes: "—Ven —dijo Ana—. Es tarde." French, and
English with dialogue dashes, set it between commas: "— Viens, dit Anne, il est tard."
"""

import re
from functools import cache

from books.speakers.speech.verbs import reporting_verb

Range = tuple[int, int]

DASHED_LANGUAGES = ("es", "it", "pt")

_DASH = re.compile(r"[—―]|--++|(?<!\w)–|–(?!\w)|(?<=\s)-|-(?=[\s.,;:])")
_AFTER_CLOSING_DASH = re.compile(r"[.,;:]?\s*")
_NOT_A_TITLE = "".join(
    rf"(?<!\b{title})"
    for title in ["[A-Z]", "Mr", "Mrs", "Ms", "Dr", "St", "Sr", "Sra", "Sig", "MM"]
)
SENTENCE_END = re.compile(rf"(?:{_NOT_A_TITLE}\.|[!?…:;])[.!?…]*+\s*")
# A comma does not end the tag when one of these follows, since they describe the speaker.
_DESCRIPTION = (
    r"(?:en|tout en) (?:s['’]|se |le |la |lui )?\w+ant\b|qui\b|dont\b|d['’]une? (?:ton|voix|air)\b"
    r"|\w{3,}(?<!mainten)(?<!pourt)(?<!cepend)ant\b|\w{2,}[aei]ndo\b|\w{2,}(?<!th)ing\b"
)
_CLAUSE_END = re.compile(rf",\s++(?!{_DESCRIPTION})|{SENTENCE_END.pattern}")
_NAME = r"(?:the )?(?:[A-Z][\w’'-]{0,30}\.? ){1,3}"


@cache
def _tag_start(language: str) -> re.Pattern[str]:
    verb = reporting_verb(language)
    if language in ("fr", "de", *DASHED_LANGUAGES):
        return re.compile(verb)
    # "he said no" is reported speech, but "he said," and "he said softly" are tags.
    return re.compile(
        rf"{verb} (?:[A-Z]|the |s?he\b|h(?:is|er) )"
        rf"|(?:s?he |they |I |{_NAME}){verb}(?=[.,:;]| \w+ly\b| to (?:[A-Z]|h)| with | in a )"
    )


@cache
def _comma_tag(language: str) -> re.Pattern[str]:
    return re.compile(rf"(?:[,?!…]|\.\.\.)\s+(?={_tag_start(language).pattern})")


def without_tags(text: str, start: int, end: int, language: str, *, is_dashed: bool) -> list[Range]:
    """Return the parts of a speech that its speaker says. `is_dashed` means a dash opened it."""
    parts = _between_dashes(text, start, end, language, is_dashed)
    return parts if parts != [(start, end)] else _around_comma_tag(text, start, end, language)


def _between_dashes(text: str, start: int, end: int, language: str, is_dashed: bool) -> list[Range]:
    parts = []
    position, is_speech = start, True
    first_word = re.compile(r"\w").search(text, start, end)
    for dash in _DASH.finditer(text, first_word.start() if first_word else end, end):
        following = _AFTER_CLOSING_DASH.match(text, dash.end(), end)
        after = following.end() if following else end
        if not is_speech:
            position, is_speech = after, True
        elif _tag_start(language).match(text, after, end) or (
            is_dashed and language in DASHED_LANGUAGES and text[dash.start() - 1].isspace()
        ):
            parts.append((position, dash.start()))
            is_speech = False
    return parts + [(position, end)] * is_speech


def _around_comma_tag(text: str, start: int, end: int, language: str) -> list[Range]:
    """Only the first tag is the narrator's. A later one is more likely the speaker's own."""
    tag = _comma_tag(language).search(text, start, end)
    if not tag:
        return [(start, end)]
    tag_end = (_CLAUSE_END if tag[0][0] == "," else SENTENCE_END).search(text, tag.end(), end)
    return [(start, tag.end()), *([(tag_end.end(), end)] if tag_end else [])]
