"""Reads Markdown, by way of the HTML that it stands for."""

import html
import re
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import pairwise, takewhile
from typing import IO, Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from mdit_py_plugins.footnote import footnote_plugin

from books.errors import past_limit
from books.manuscripts.book import Book
from books.manuscripts.markup.css import Styles
from books.manuscripts.markup.pages import BLOCK_TAGS, add_page
from books.manuscripts.markup.parser import check_elements, count_elements, parse_markup
from books.manuscripts.prose.blocks import Block, Blocks
from books.manuscripts.prose.chapters import script_from_blocks
from books.manuscripts.prose.headings import parse_heading_number
from books.manuscripts.titles import reads_as_sentence
from configs.limits import MAX_ELEMENTS, MAX_MARKDOWN_DEPTH, MAX_MARKDOWN_MARKS
from models.text.script import Diagnostics, Script
from rhapsode_schema.text import clean

SAMPLE_CHARACTERS = 200_000
NAME = "the Markdown"

_MARKS = "*_`~[]<>|&\\"
_INLINE_TAGS = (
    "a abbr b big br cite code del em font i img ins kbd mark q rp rt ruby s script small span "
    "strong style sub sup td th u"
)
_HTML_TAGS = BLOCK_TAGS | set(_INLINE_TAGS.split())
_TAG = re.compile(r"<sub\s+alias[^<>]*>[^<>]*</sub>|</?([A-Za-z][\w:-]*+)[^<>]*+>")
# `<I can hear you>` has the name of an HTML tag, and words where its attributes would be.
_HTML_SHAPE = re.compile(
    r"""</?\w+(?:\s+(?:[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s"']+)|hidden|open))*\s*/?>"""
)
_TIMES_SIGN = re.compile(r"`[^`]*`|(?<=\d)(\*)(?=\d)")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{1,10000}?\n)(?:---|\.\.\.)[ \t]*\n", re.DOTALL)
_HEADING_ATTRIBUTES = re.compile(r"\{(?:[#.][^{}]*|-)\}$")

CHUNK_CHARACTERS = 1 << 16  # markdown-it's tokens take up to 500 times the memory of their text.
# Within a paragraph, the library's time grows with the square of the length.
SPAN_CHARACTERS = 10_000
INLINE_NESTING = 6  # It looks this many brackets ahead from each. Deeper ones stay as text.

_CUTS = [re.compile(rf"(?s).*{gap}") for gap in (r"\n", r"[.!?] ", " ", ".")]


def looks_like_markdown(text: IO[str]) -> bool:
    text.seek(0)
    return len(re.findall(r"(?m)^#{1,3} \w", text.read(SAMPLE_CHARACTERS))) > 1


def read_markdown(
    text: IO[str], keep: Collection[str], book: Book, diagnostics: Diagnostics
) -> Script:
    text.seek(0)
    source = text.read().replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if sum(map(source.count, _MARKS)) > MAX_MARKDOWN_MARKS:
        raise past_limit(
            f"The Markdown has more than {MAX_MARKDOWN_MARKS:,} of the marks {' '.join(_MARKS)}. "
            "Split it, or send it as plain text."
        )
    with closing(Blocks(keep)) as blocks:
        if (front := _FRONT_MATTER.match(source)) and _read_front_matter(front[1], book):
            blocks.append(Block(clean(front[1]), left_out="title-page"))
            source = source[front.end() :]
        page = parse_markup(_to_html(source), NAME, is_html=True)
        Styles(diagnostics).mark_hidden(page, NAME)
        add_page(page, blocks, diagnostics)
        yield from script_from_blocks(blocks, book, diagnostics)


def _read_front_matter(source: str, book: Book) -> bool:
    """Read YAML front matter, or return False if it is only text between two rules."""
    try:
        fields = yaml.load(source, yaml.BaseLoader)  # It makes nothing but strings.
    except (yaml.YAMLError, RecursionError):  # A colon in a title is enough.
        pairs = [line.partition(": ") for line in source.splitlines() if line.strip()]
        fields = {name: value for name, _, value in pairs}
        if not (all(fields.values()) and "title" in fields):
            return False
    if not isinstance(fields, dict) or all(" " in name for name in fields):
        return False
    for name, value in fields.items():
        values = value[:10] if isinstance(value, list) else [value]
        book.add_details([(name, ", ".join(each for each in values if isinstance(each, str)))])
    return True


def _to_html(source: str) -> str:
    parser = MarkdownIt("commonmark", {"inline_definitions": True})
    # An indented paragraph in a novel is not code.
    parser.enable(["table", "strikethrough"]).disable("code")
    parser.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
    for rule in (_keep_cells, _keep_scene_breaks, _keep_words):
        parser.core.ruler.before("inline", rule.__name__, rule)
    for kind, render in _RENDERINGS.items():
        parser.add_render_rule(kind, lambda _, tokens, i, *_more, render=render: render(tokens[i]))
    parts, elements = [], 0
    for part in _render_in_chunks(parser, source):
        elements += count_elements(part)
        check_elements(elements, NAME)
        parts.append(part)
    return "".join(parts)


def _keep_cells(state: StateCore) -> None:
    """Keep the extra cells of a row that is longer than its header, which Markdown drops."""
    lines = state.src.split("\n")
    cells: list[Token] = []
    for token in state.tokens:
        if token.type == "tr_open":
            cells = []
        elif token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close" and cells and cells[-1].map:
            typed = escapedSplit(lines[cells[-1].map[0]].lstrip("> \t").removeprefix("|"))
            cells[-1].content += "".join(f", {c.strip()}" for c in typed[len(cells) :] if c.strip())


def _keep_scene_breaks(state: StateCore) -> None:
    """Make a scene break of a lone `#`, and of `---` directly below a sentence."""
    tokens = state.tokens
    for opening, inline, end in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if opening.type != "heading_open":
            continue
        text = inline.content
        is_prose = (
            opening.markup == "-" and reads_as_sentence(text) and not parse_heading_number(text)
        )
        if is_prose or not text:
            opening.tag = end.tag = "p"
            inline.content += "<hr>"


def _keep_words(state: StateCore) -> None:
    """Keep list numbers, as in `1984. It rained.`, times signs and tags that are not HTML."""
    number = ""
    for before, token in pairwise(state.tokens):
        if before.type == "list_item_open" and before.info:
            number = f"{before.info}\\{before.markup} "
        if token.type == "inline":
            if before.type == "heading_open":
                token.content = _HEADING_ATTRIBUTES.sub("", token.content)
            token.content = _TIMES_SIGN.sub(lambda m: "\\*" if m[1] else m[0], token.content)
            # A tag that HTML lacks is SSML or an engine's own, and stays in the text.
            token.content, number = number + _TAG.sub(_escape_if_foreign, token.content), ""


def _escape_if_foreign(tag: re.Match[str]) -> str:
    is_link = re.fullmatch(r"<(?=.*(://|@))[^\s<>]*>", tag[0])
    is_html = (tag[1] or "").lower() in _HTML_TAGS and _HTML_SHAPE.fullmatch(tag[0])
    return tag[0] if is_html or is_link else html.escape(tag[0], quote=False)


def _definition(token: Token) -> str:
    """List a link definition as hidden, since `[Ann]: Hello` may have been meant as text."""
    meta = token.meta
    return f"<p hidden>{html.escape(' '.join([meta['label'], meta['url'], meta['title']]))}</p>"


def _note_marker(token: Token) -> str:
    label = html.escape(str(token.meta.get("label", "")))
    return f'<sup role="doc-noteref">{label[:20]}</sup>'


_RENDERINGS = {
    "html_block": lambda token: _TAG.sub(_escape_if_foreign, token.content) + "<p></p>",
    "definition": _definition,
    "footnote_ref": _note_marker,
    "footnote_reference_open": lambda _token: '<aside role="doc-footnote">',
    "footnote_reference_close": lambda _token: "</aside>",
}


def _render_in_chunks(parser: MarkdownIt, source: str) -> Iterator[str]:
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
