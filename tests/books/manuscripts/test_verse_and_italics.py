import io

import pytest

from books.book_pronunciations import with_marked_words
from books.manuscripts.tables.csv_writer import write_csv
from models.text.lexicon import Lexicon
from models.text.pipeline import TextPipeline
from models.text.script import Chapter, Diagnostics
from tests.support.documents import docx, paragraph, run
from tests.support.manuscripts import epub, read

VERSE = ["The tide is out", "and boats lie still", "While night comes on"]
PROSE = "The tide was out, and all of the boats lay still in the mud of the harbour while"


def lines_of(content, name):
    return read(content, name).chapters[0][1]


def phrases(line):
    parts = with_marked_words([line.text], line.marked_words, Lexicon(), "en")
    return list(TextPipeline("en", takes_phonemes=True, espeak_voice="en-us").phrases(*parts))


def by_way_of_csv(lines):
    table = io.StringIO()
    write_csv([Chapter("One", lines)], table, Diagnostics())
    return lines_of(table.getvalue(), "a.csv")


def page(body):
    return epub({"a.xhtml": body}), "a.epub"


@pytest.mark.parametrize(
    "book",
    [
        page(f"<p>{'<br/>'.join(VERSE)}</p>"),
        page(f'<div class="stanza"><div>{"</div><div>".join(VERSE)}</div></div>'),
        ("  \n".join(VERSE), "a.md"),
        (docx(paragraph("<w:r><w:br/></w:r>".join(map(run, VERSE)))), "a.docx"),
        (f"{PROSE}\n" * 9 + "we slept.\n\n" + "\n".join(VERSE), "a.txt"),
    ],
    ids=["breaks", "stanza", "markdown", "docx", "text"],
)
def test_each_line_of_verse_ends_with_a_short_pause(book):
    lines = lines_of(*book)
    for line in (lines[-1], by_way_of_csv(lines)[-1]):
        found = [(phrase.source, phrase.ends) for phrase in phrases(line)]
        assert found == list(zip(VERSE, ["line", "line", "paragraph"], strict=True))


def test_prose_that_is_wrapped_with_breaks_is_not_verse():
    (line,) = lines_of(*page(f"<p>{PROSE}<br/>{PROSE.lower()}<br/>we slept.</p>"))
    assert "\n" not in line.text


@pytest.mark.parametrize(
    "book",
    [
        page("<p>I said that <em>I</em> saw <i>the Lady of Kent</i>, <i>not you!</i></p>"),
        ("I said that *I* saw _the Lady of Kent_, *not you!*", "a.md"),
        (
            docx(
                paragraph(
                    run("I said that ") + run("I", "<w:i/>") + run(" saw the Lady of Kent, ")
                    + run("not y", "<w:i/>") + run("ou!", "<w:i/>")
                )
            ),
            "a.docx",
        ),
    ],
    ids=["epub", "markdown", "docx"],
)  # fmt: skip
def test_a_few_words_in_italics_are_stressed(book):
    lines = lines_of(*book)
    assert lines[0].text == "I said that I saw the Lady of Kent, not you!"
    for (line,) in (lines, by_way_of_csv(lines)):
        (phrase,) = phrases(line)
        assert phrase.spoken == "I said that [I](/ˈ/) saw the Lady of Kent, [not](/ˈ/) [you](/ˈ/)!"


@pytest.mark.parametrize(
    "body", ["<i>They leave.</i>", "It was <i>un</i>kind.", 'It is <i xml:lang="fr">chic</i>.']
)
def test_other_italics_are_not(body):
    (line,) = lines_of(*page(f"<p>{body}</p>"))
    assert [phrase.spoken for phrase in phrases(line)] == [line.text]
