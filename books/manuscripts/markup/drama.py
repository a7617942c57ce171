"""Finds the speakers and stage directions that a play's markup names."""

from xml.etree.ElementTree import Element

from books.manuscripts.markup.parser import short_text_of
from rhapsode_schema.text import clean

_PERSONA = frozenset(("z3998:persona", "persona"))
_DIRECTION = frozenset(("z3998:stage-direction", "stage-direction", "stagedir", "stagedirection"))
_OWN_LINE = ("td", "th", "p", "div", "dt")


def is_stage_direction(element: Element) -> bool:
    return not _DIRECTION.isdisjoint(_names(element))


def speaker_of(speech: Element) -> str | None:
    """Return the name in the element's first child, if the rest is what that character says.

    A name that only begins a sentence, as in a list of the characters, is no speaker.
    """
    if not len(speech) or (speech.text or "").strip() or _PERSONA.isdisjoint(_names(speech[0])):
        return None
    name, rest = clean(short_text_of(speech[0]) or ""), (speech[0].tail or "").strip()
    is_cue = speech[0].tag in _OWN_LINE or name.endswith((".", ":")) or rest.startswith((".", ":"))
    has_speech = len(speech) > 1 or rest.strip(".:")
    return name.rstrip(".: ") or None if is_cue and has_speech else None


def _names(element: Element) -> list[str]:
    return f"{element.get('epub:type', '')} {element.get('class', '')}".lower().split()
