import subprocess
import sys
import textwrap

import pytest

from books.errors import InvalidRequestError
from tests.support.commands import ROOT
from tests.support.documents import PROSE, SCAN, column, encryption, line, pdf
from tests.support.manuscripts import read

OTHER = PROSE.replace("heron", "otter").replace("The", "An old")
LINES = textwrap.wrap(f"{PROSE} {OTHER}", 50)


def read_pdf(*pages, **details):
    return read(pdf(*pages, **details), "book.pdf")


@pytest.mark.parametrize(
    "layout", [{"indent": 18}, {"indent": 0, "gap": 8}, {"indent": 0}], ids=str
)
def test_paragraphs_are_told_by_indents_gaps_or_short_lines(layout):
    texts = [PROSE, "“Go home.”", "“I will not go home until I have had my tea.”", OTHER]
    texts = texts if layout != {"indent": 0} else [PROSE, "“Go home.”", PROSE]
    assert read_pdf(column(*texts, **layout)).texts == [texts]


def test_a_paragraph_runs_over_columns_and_pages_and_past_their_furniture():
    heads = [line("THE MARSH", 750, 200) + line(f"- {n} -", 40, 210) for n in (7, 8, 9)]
    result = read_pdf(
        heads[0] + column(LINES[:2]) + column(LINES[2:4], x=400),
        column(LINES[4:6]) + heads[1],
        heads[2] + column(LINES[6:]) + "BT /R 60 Tf .7 .7 -.7 .7 150 200 Tm (DRAFT) Tj ET",
    )
    assert result.texts == [[f"{PROSE} {OTHER}"]]
    assert sorted(set(result.left_out)) == [
        *(("page-numbers", f"- {n} -") for n in (7, 8, 9)),
        ("running-heads", "DRAFT"),
        ("running-heads", "THE MARSH"),
    ]


def test_a_broken_word_is_spelled_as_the_book_spells_it_elsewhere():
    lines = [
        "A seaman kept a dum-dum bullet. By the open win-",
        "dow of the house at the end of the quay, the sea-",
        "man sat all the day long and he polished the dum-",
        "dum, and he never once looked up at the weather—",
        "not once.",
    ]
    [[text]] = read_pdf(column(lines)).texts
    assert all(word in text for word in ("window", "the seaman", "the dum-dum", "weather—not"))


def test_a_footnote_and_its_marker_are_listed():
    page = (
        column(LINES[:2])
        + line("1", 691, 72 + 6 * len(LINES[1]), 6)
        + line("1 A grey one.", 90, points=8)
    )
    result = read_pdf(page, column(LINES[2:]))
    assert result.texts == [[f"{PROSE} {OTHER}"]]
    assert result.left_out == [("note-markers", "1"), ("notes", "1 A grey one.")]


def test_a_marker_may_be_most_of_a_paragraphs_last_line():
    page = column([*LINES[:2], "me."]) + line("22", 679, 90, 6) + line("22 Grey.", 90, points=8)
    result = read_pdf(page, column(LINES[2:]))
    assert result.left_out == [("note-markers", "22"), ("notes", "22 Grey.")]


@pytest.mark.parametrize(
    ("titles", "font"),
    [
        (["Frost", "The Thaw", "Rain"], {"points": 16}),
        (["Frost", "The Thaw", "Rain"], {"is_bold": True}),
        (["Chapter 1", "Chapter 2", "Chapter 3"], {}),
        (["1", "2", "3"], {"points": 16}),
    ],
)
def test_a_heading_at_the_top_of_every_page_is_no_running_head(titles, font):
    pages = (
        line(title, 730, **font)
        + column(f"{title}: {PROSE}"[-150 - 9 * n :].capitalize(), top=700 - n * 9)
        + line(str(n), 40, 210)
        for n, title in enumerate(titles, start=1)
    )
    result = read_pdf(*pages)
    assert (result.titles, result.left_out) == (titles, [("page-numbers", n) for n in "123"])


def test_the_outline_cuts_and_names_the_chapters_and_the_contents_are_left_out():
    result = read_pdf(
        column(["Contents"], ["Frost . . . . . . 2"], ["Thaw . . . . . . . 2"], gap=12),
        column(["Frost"], PROSE, gap=12) + column(OTHER, top=500),
        outline=[("Frost", 1, 720), ("Thaw", 1, 515)],
        info="/Title(The Marsh)/Author(Zo\\353 Finch)",
    )
    assert (result.titles, result.texts) == (["Frost", "Thaw"], [["Frost", PROSE], [OTHER]])
    assert result.details == {"title": "The Marsh", "author": "Zoë Finch"}


def test_a_drop_capital_belongs_to_its_word():
    lines = textwrap.wrap(PROSE[1:], 46)
    page = line("T", 688, points=30) + column(lines[:2], x=92) + column(lines[2:], top=676)
    assert read_pdf(page).texts == [[PROSE]]


def test_a_picture_books_refrain_is_no_running_head():
    texts = ["Max had a dog.", "The dog was big.", "Woof!", "The dog was big.", "Woof!"]
    result = read_pdf(*(line(text, 700) + line(str(n), 40) for n, text in enumerate(texts, 1)))
    assert " ".join(result.texts[0]) == " ".join(texts)
    assert [kind for kind, _ in result.left_out] == ["page-numbers"] * 5


def test_a_pdf_that_cannot_be_read_in_time_is_refused_before_its_first_page(monkeypatch):
    monkeypatch.setattr("books.manuscripts.formats.pdf.read_page", pytest.fail)
    crowded = "".join(line("ab 1 " * 20, y / 2) for y in range(1000))
    with pytest.raises(InvalidRequestError, match=r"needs more than .* seconds"):
        read_pdf(crowded, copies=5000, is_packed=True)


def test_a_page_that_is_a_picture_is_named():
    [warning] = read_pdf(column(PROSE), SCAN).diagnostics.warnings
    assert warning.endswith("not read: 2.")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pdf(SCAN, SCAN + line("2", 40)), "no text layer.*OCR"),
        (pdf(column(PROSE), trailer=encryption(-4, b"secret")), "locked with a password"),
        (pdf(column(PROSE), trailer=encryption(-64)), "forbids copying"),
        (pdf(line("\1\3\4\5" * 9, 700)), "fonts do not say which letters"),
        (b"%PDF-1.7 and no more", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pdf_whose_text_cannot_be_had_is_refused_with_the_reason(content, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        read(content, "book.pdf")


def test_the_readers_import_no_heavy_library_until_it_is_needed():
    code = "import sys, books.manuscripts.reader; print({'pypdfium2', 'openpyxl'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"
