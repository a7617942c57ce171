"""What the service does with each kind of input, short of storing it."""

import io
import json
import random
import warnings
from dataclasses import replace

from books.errors import InvalidRequestError
from books.lexicons import read_lexicons
from books.manuscripts.reader import ReadOptions, read_manuscript
from books.manuscripts.transforms import per_row, with_titles
from models.audio.covers import decode_cover
from models.catalog.entry import Cloning
from models.errors import MarkupError, UnusableReferenceError
from models.references.preparation import prepare
from models.text.pipeline import TextPipeline
from models.text.script import Diagnostics
from models.text.ssml import parse_ssml
from tests.fuzzing.mutating import mutated
from tests.fuzzing.samples import LEXICON, samples

OUR_ERRORS = (InvalidRequestError, MarkupError, UnusableReferenceError)


def case(kind, seed, repeats=300):
    """A file's name and content, which depend on nothing but the arguments."""
    chance = random.Random(f"{kind} {seed}")
    name, content = chance.choice(list(samples()[kind].items()))
    return name, mutated(content, chance, repeats)


def is_accepted(kind, name, content):
    """Raises whatever is not a clear refusal."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return _TARGETS.get(kind, _manuscript)(name, content)
    except OUR_ERRORS:
        return False


def _manuscript(name, content):
    diagnostics, stored = Diagnostics(), []
    with read_manuscript(io.BytesIO(content), name, ReadOptions(), diagnostics) as manuscript:
        book, script = manuscript.book, [replace(c, lines=list(c.lines)) for c in manuscript]
    for chapter in per_row(script, diagnostics) if len(content) % 2 else with_titles(script):
        stored += chapter.title, chapter.file_stem
        for line in chapter.lines:
            stored += line.speaker, line.id, line.instructions, line.ref_text, line.language
            line.text.encode()
    details = [value for value in vars(book).values() if isinstance(value, str)]
    _check_storable([*stored, *details, book.left_out])
    return not diagnostics.errors


def _say(text, lexicon):
    pipeline = TextPipeline(
        "en",
        lexicon=read_lexicons([("", lexicon)] * (lexicon is not None), Diagnostics()),
        takes_phonemes=True,
    )
    for span in parse_ssml(text, None, lambda _warning: None):
        _check_storable([vars(phrase) for phrase in pipeline.phrases(*span.parts)])
    return True


def _check_storable(values):
    """PostgreSQL takes no NUL, and nothing takes half of a surrogate pair."""
    assert b"\\u0000" not in json.dumps(values, ensure_ascii=False).encode().replace(b"\\\\", b"")


_TARGETS = {
    "ssml": lambda _name, content: _say(content.decode(errors="replace"), LEXICON.encode()),
    "lexicon": lambda _name, content: _say("Sean's at St. John & Sons.", content),
    "cover": lambda _name, content: decode_cover(content) is not None,
    "clip": lambda _name, content: bool(
        prepare(content, Cloning(16_000, 160, 1, 30, "1"), has_transcript=False)
    ),
}
