"""Hides SSML and HTML tags from the code that reads a paragraph, and maps offsets back."""

import html
import re
from bisect import bisect_right

_MARKUP = re.compile(
    r"</?[A-Za-z][\w:-]*+(?:\s++[\w:-]++\s*+=[^<>]*+|\s*+/?)>|<[?!][^<>]*+>|&#?\w{1,8};"
)
# These elements may hold only text, so a span must not start or end inside one.
_INDIVISIBLE = re.compile(r"<(?:sub|say-as|phoneme|desc|metadata)\b")
_NO_MARKS = str.maketrans(dict.fromkeys('"“”„«»‹›‘‚—–―', " "))


class VisibleText:
    """A paragraph without its tags, and with each entity as the character that it stands for."""

    def __init__(self, source: str) -> None:
        # For each piece of markup: where it was in `text`, and how much has gone up to its end.
        self._places: list[int] = []
        self._removed = [0]
        parts, position, is_indivisible = [], 0, False
        for match in _MARKUP.finditer(source) if "<" in source or "&" in source else ():
            is_entity = match[0][0] == "&"
            shown = html.unescape(match[0])[:1] if is_entity else ""
            part = source[position : match.start()] + shown
            parts.append(part.translate(_NO_MARKS) if is_indivisible else part)
            self._removed.append(self._removed[-1] + len(match[0]) - len(shown))
            self._places.append(match.end() - self._removed[-1])
            position = match.end()
            if not is_entity:
                is_indivisible = bool(_INDIVISIBLE.match(match[0]))
            # A cut goes before an opening tag, and after any other markup.
            if not is_entity and match[0][1] != "/" and match[0][-2] != "/":
                self._places[-1] += 1
            if len(self._places) > 1:
                self._places[-1] = max(self._places[-2:])
        self.text = "".join([*parts, source[position:]])
        self._source_length = len(source)

    def to_source(self, offset: int) -> int:
        """Return the place in the source at which to cut, so that tags stay with their words."""
        if offset in (0, len(self.text)):
            return self._source_length if offset else 0
        return offset + self._removed[bisect_right(self._places, offset)]


def is_balanced(text: str) -> bool:
    """Tell whether the text closes every element that it opens, and no other."""
    depth = 0
    for tag in (match[0] for match in _MARKUP.finditer(text) if match[0][0] == "<"):
        if tag[1] == "/":
            depth -= 1
        elif tag[1] not in "?!" and tag[-2] != "/" and not tag.startswith("<break"):
            depth += 1
        if depth < 0:
            return False
    return depth == 0
