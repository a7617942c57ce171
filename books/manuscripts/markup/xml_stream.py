"""Reads the XML parts of an office document a paragraph at a time, within the limits."""

from collections.abc import Collection, Iterator
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from books.budget import SPLIT, Budget
from books.errors import past_limit
from books.manuscripts.archives import ARCHIVE_ERRORS, Archive, damaged
from books.manuscripts.markup.parser import MAX_TAG_CHARACTERS, count_elements
from configs import limits

CHUNK_BYTES = 1 << 16
KEPT_CHILDREN = 20

_PARAGRAPH_ENDS = (b"</w:p>", b"<w:p/>", b"</text:p>", b"<text:p/>")

Record = tuple[list[Element], Element]  # It is an element's ancestors, and the element.


class XmlParts:
    """Parses the parts of one document. Tags and attributes lose their namespace prefixes."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._elements = Budget(
            limits.MAX_DOCUMENT_ELEMENTS, "The document has more than {:,} XML elements", SPLIT
        )
        self._paragraphs = Budget(
            limits.MAX_ROWS, "The document has more than {:,} paragraphs", SPLIT
        )
        self._characters = Budget(
            limits.MAX_CHARACTERS, "The document has more than {:,} characters", SPLIT
        )

    def records(self, name: str, *tags: str) -> Iterator[Record]:
        """Yield each outermost element with one of these tags. A missing part has none."""
        if (found := self._archive.find(name)) is None:
            return
        for chunk in self._chunks(found):  # Counting is much quicker than parsing.
            self._elements.spend(count_elements(chunk), name)
            self._paragraphs.spend(sum(map(chunk.count, _PARAGRAPH_ENDS)), name)
        parser, size = _RecordParser(name, tags, self._characters), 0
        try:
            for chunk in self._chunks(found):
                parser.expat.Parse(chunk)
                size += len(chunk)
                if size - parser.expat.CurrentByteIndex > MAX_TAG_CHARACTERS:
                    raise damaged(f"a tag or comment in {name} never closes")
                yield from parser.take_records()
            parser.expat.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise damaged(f"{name}: {error}") from error
        yield from parser.take_records()

    def elements(self, name: str, *tags: str) -> Iterator[Element]:
        return (element for _, element in self.records(name, *tags))

    def _chunks(self, name: str) -> Iterator[bytes]:
        try:
            with self._archive.open(name) as part:
                yield from iter(lambda: part.read(CHUNK_BYTES), b"")
        except ARCHIVE_ERRORS as error:
            raise damaged(f"{name}: {error}") from error


class _RecordParser:
    """Builds each record apart from its parent, so that it is freed once it has been read."""

    def __init__(self, name: str, tags: Collection[str], characters: Budget) -> None:
        self._name, self._tags, self._characters = name, tags, characters
        self._records: list[Record] = []
        self._ancestors: list[Element] = []
        self._held_before: list[int] = []  # It has the count from before each ancestor began.
        self._record: TreeBuilder | None = None
        self._depth = self._held = self._held_outside = 0
        self.expat = expat.ParserCreate()
        self.expat.buffer_text = True
        self.expat.StartElementHandler, self.expat.EndElementHandler = self._start, self._end
        self.expat.CharacterDataHandler = self._text
        self.expat.StartDoctypeDeclHandler = self._refuse_doctype

    def take_records(self) -> list[Record]:
        records, self._records = self._records, []
        return records

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        self._depth += 1
        held_before = self._held
        self._held += 1 + len(attributes) // 4
        if self._held > limits.MAX_ELEMENTS or self._depth > limits.MAX_DEPTH:
            raise past_limit(
                f"{self._name} needs more than {limits.MAX_ELEMENTS:,} XML elements at once, or "
                f"nests them more than {limits.MAX_DEPTH} deep. {SPLIT}"
            )
        attributes = {key.rpartition(":")[2]: value for key, value in attributes.items()}
        if self._record is None and tag in self._tags:
            self._record, self._held_outside = TreeBuilder(), held_before
        if self._record is not None:
            self._record.start(tag, attributes)
            return
        element = Element(tag, attributes)
        # An ancestor keeps its first children, which hold its properties.
        if self._ancestors and len(self._ancestors[-1]) < KEPT_CHILDREN:
            self._ancestors[-1].append(element)
        self._ancestors.append(element)
        self._held_before.append(held_before)

    def _end(self, name: str) -> None:
        self._depth -= 1
        if self._record is None:
            closed, held_before = self._ancestors.pop(), self._held_before.pop()
            if not (self._ancestors and self._ancestors[-1][-1] is closed):
                self._held = held_before
            return
        element = self._record.end(name.rpartition(":")[2])
        if self._depth == len(self._ancestors):
            self._records.append((list(self._ancestors), element))
            self._record, self._held = None, self._held_outside

    def _text(self, text: str) -> None:
        if self._record is not None:
            self._characters.spend(len(text), self._name)
            self._record.data(text)

    def _refuse_doctype(self, *_declaration: object) -> None:
        raise damaged(f"{self._name} has a DOCTYPE, whose entities are never expanded")
