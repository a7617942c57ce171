"""Sets a chapter's sentences as a plain page."""

from collections.abc import Container, Sequence
from itertools import groupby
from xml.etree.ElementTree import Element

from books.read_along.documents import add, new_page
from books.read_along.sentences import Sentence, letters_of, space_after

OPENING_SENTENCES = 30  # A dedication or a part's title may come before the heading.


def plain_page(
    title: str, sentences: Sequence[Sentence], scene_breaks: Container[int | None], language: str
) -> tuple[Element, list[Element]]:
    """Return the page, and the element of each sentence."""
    page, body = new_page(title, language)
    heading = _heading_in(sentences[:OPENING_SENTENCES], letters_of(title))
    if not heading:
        add(body, "h1", title)
    elements: list[Element] = []
    blocks = groupby(enumerate(sentences), lambda each: (each[1].row or 0, each[0] in heading))
    for (row, is_heading), own in blocks:
        if elements and row - 1 in scene_breaks:
            add(body, "hr")
        block = add(body, "h1" if is_heading else "p")
        block.tail = "\n"
        for _, sentence in own:
            elements.append(add(block, "span", sentence.text))
            elements[-1].tail = space_after(sentence.text)
    return page, elements


def _heading_in(sentences: Sequence[Sentence], title: str) -> set[int]:
    """Return the indexes of the sentences that spell out the title."""
    heading = set()
    for index, sentence in enumerate(sentences):
        if (letters := letters_of(sentence.text)) and title.startswith(letters):
            title = title.removeprefix(letters)
            heading.add(index)
    return set() if title else heading
