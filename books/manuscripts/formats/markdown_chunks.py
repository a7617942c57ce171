"""Has markdown-it parse a chunk at a time, since its tokens take up to 500 times their text."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from books.errors import past_limit
from configs.limits import MAX_ELEMENTS, MAX_MARKDOWN_DEPTH

CHUNK_CHARACTERS = 1 << 16
# Within a paragraph, the library's time grows with the square of the length.
SPAN_CHARACTERS = 10_000
INLINE_NESTING = 6  # It looks this many brackets ahead from each. Deeper ones stay as text.

_CUTS = [re.compile(rf"(?s).*{gap}") for gap in (r"\n", r"[.!?] ", " ", ".")]


def render_in_chunks(parser: MarkdownIt, source: str) -> Iterator[str]:
    """Yield the HTML. No emphasis or link can span the cuts in a very long paragraph."""
    parser.core.ruler.disable("block")
    parser.core.ruler.before("inline", "cut_long_spans", _cut_long_spans)
    env: dict[str, Any] = {}
    if re.search(r"\[(?!\^)[^\[\]]*+\]:", source):  # A link may come before its definition.
        for _ in _chunks(parser, source, env):
            pass
    for text, tokens in _chunks(parser, source, env):
        state = StateCore(text, parser, env, tokens)
        parser.options["maxNesting"] = INLINE_NESTING
        parser.core.process(state)
        yield parser.renderer.render(state.tokens, parser.options, env)


def _chunks(
    parser: MarkdownIt, source: str, env: dict[str, Any]
) -> Iterator[tuple[str, list[Token]]]:
    """Yield each chunk's finished blocks. Its last may be unfinished, and opens the next."""
    start, size = 0, CHUNK_CHARACTERS
    while start < len(source):
        stop = source.find("\n", start + size) + 1 or len(source)
        text, tokens = source[start:stop], _Tokens(source, start)
        parser.options["maxNesting"] = MAX_MARKDOWN_DEPTH + 2
        parser.block.parse(text, parser, env, tokens)
        env.pop("duplicate_refs", None)
        if stop == len(source) or not tokens:
            yield text, tokens
            start = stop
            continue
        last = next(t for t in reversed(tokens) if t.level == 0 and t.nesting >= 0 and t.map)
        if done := list(takewhile(lambda token: token is not last, tokens)):  # noqa: B023
            yield text, done
            assert last.map is not None
            start, size = stop - len(text.split("\n", last.map[0])[-1]), CHUNK_CHARACTERS
        else:
            size *= 4


class _Tokens(list[Token]):
    def __init__(self, source: str, start: int) -> None:
        self._source, self._start = source, start

    def append(self, token: Token) -> None:
        # Past its own limit on depth, the library would drop the text in silence.
        if len(self) >= MAX_ELEMENTS or token.level > MAX_MARKDOWN_DEPTH:
            line = self._source.count("\n", 0, self._start) + (token.map or [0])[0] + 1
            raise past_limit(
                f"A list, table or quotation near line {line:,} of the Markdown has more than "
                f"{MAX_ELEMENTS:,} tags, or is nested more than {MAX_MARKDOWN_DEPTH} deep. "
                "Part it with a heading, or flatten it."
            )
        super().append(token)


def _cut_long_spans(state: StateCore) -> None:
    tokens = []
    for token in state.tokens:
        if token.type == "inline" and len(token.content) > SPAN_CHARACTERS:
            tokens += [token.copy(content=span, children=[]) for span in _spans(token.content)]
        else:
            tokens.append(token)
    state.tokens = tokens


def _spans(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > SPAN_CHARACTERS:
        earliest, latest = start + SPAN_CHARACTERS // 2, start + SPAN_CHARACTERS
        cut = next(found for gap in _CUTS if (found := gap.match(text, earliest, latest))).end()
        yield text[start:cut]
        start = cut
    yield text[start:]
