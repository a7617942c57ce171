import re
import textwrap
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from books.errors import InvalidRequestError
from tests.support.documents import PROSE, docx, paragraph, run
from tests.support.manuscripts import read

BODY = paragraph(PROSE) * 4
BOLD, LARGE, CENTRED = "<w:b/>", '<w:sz w:val="32"/>', '<w:jc w:val="center"/>'
PAGE_BREAK = paragraph('<w:r><w:br w:type="page"/></w:r>')


def read_docx(*body, reading=None, **parts):
    return read(docx(*body, **parts), "book.docx", **(reading or {}))


def field(kind):
    return f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>'


HEADINGS = {
    "a heading style": lambda title: paragraph(title, "H1"),
    "a style that only has the name": lambda title: paragraph(title, "H2"),
    "a style based on a heading's": lambda title: paragraph(title, "Mine"),
    "the Title style": lambda title: paragraph(title, "Titel"),
    "larger print": lambda title: paragraph(title, font=LARGE),
    "bold": lambda title: paragraph(title, font=BOLD),
    "centring": lambda title: paragraph(title, properties=CENTRED),
    "a new page": lambda title: PAGE_BREAK + paragraph(title),
}


@pytest.mark.parametrize("heading", HEADINGS.values(), ids=HEADINGS)
def test_chapters_are_found_by_style_or_only_by_look(heading):
    result = read_docx(*(heading(title) + BODY for title in ("Frost", "The Thaw", "Rain")))
    assert (result.titles, result.book.title) == (["Frost", "The Thaw", "Rain"], None)
    assert result.texts[1] == ["The Thaw", *[PROSE] * 4]


def test_chapters_may_be_styled_in_part_and_have_titles_below_their_numbers():
    result = read_docx(
        paragraph("Chapter 1", "H1") + paragraph("Frost", "H1") + BODY,
        paragraph("Chapter 2", font=BOLD) + paragraph("Thaw", font=LARGE) + BODY,
    )
    assert result.titles == ["Chapter 1. Frost", "Chapter 2. Thaw"]


def test_what_looks_like_the_numbered_chapters_is_one_and_a_lesser_look_is_not():
    result = read_docx(
        *(
            paragraph(title, font=LARGE) + BODY + paragraph(f"No entry {n}", font=BOLD) + BODY
            for n, title in enumerate(["Before the Flood", "Chapter 1", "Chapter 2"])
        )
    )
    assert result.titles == ["Before the Flood", "Chapter 1", "Chapter 2"]


def test_a_plays_speakers_and_a_tables_cells_are_not_chapters():
    speeches = (paragraph(name, font=BOLD) + BODY for name in ("Ann", "Bo") * 3)
    cells = (f"<w:tc>{paragraph(text, font=LARGE)}</w:tc>{BODY}" for text in ("Oak", "Elm"))
    assert read_docx(*speeches, *cells).titles == [""]


def test_automatic_numbers_are_given_to_headings_and_not_to_lists():
    numbering = "".join(
        f'<w:abstractNum w:abstractNumId="{n}"><w:lvl w:ilvl="0"><w:start w:val="1"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl></w:abstractNum>'
        f'<w:num w:numId="{n}"><w:abstractNumId w:val="{n}"/></w:num>'
        for n, text in ((1, "Chapter %1"), (2, "%1."))
    )
    chapter, item = (f'<w:numPr><w:numId w:val="{n}"/></w:numPr>' for n in (1, 2))
    result = read_docx(
        paragraph("Frost", "H1", chapter) + paragraph("Eggs", properties=item),
        paragraph("", "H1", chapter) + paragraph("It rained."),
        numbering=numbering,
    )
    assert result.texts == [["Chapter 1. Frost", "Eggs"], ["Chapter 2", "It rained."]]


def test_tracked_changes_are_accepted():
    deleted = "<w:del><w:r><w:delText>elm</w:delText></w:r></w:del>"
    was_heading = '<w:pPrChange><w:pPr><w:pStyle w:val="H1"/></w:pPr></w:pPrChange>'
    result = read_docx(
        paragraph(
            f"{run('The ')}{deleted}<w:ins>{run('oak')}</w:ins>",
            properties="<w:rPr><w:del/></w:rPr>",
        ),
        paragraph(f"{run(' fell.')}<w:moveFrom>{run('It rained.')}</w:moveFrom>"),
        paragraph(f"<w:moveTo>{run('It rained.')}</w:moveTo>", properties=was_heading),
    )
    assert (result.titles, result.texts) == ([""], [["The oak fell.", "It rained."]])
    assert result.left_out == [("deletions", "elm")]


FURNISHED = {
    "footnotes": f'<w:footnote w:id="2">{paragraph("An old one.")}</w:footnote>',
    "comments": f'<w:comment w:id="0">{paragraph("Which oak?")}</w:comment>',
    "header1": paragraph("FINCH / MARSH"),
    "header2": paragraph("FINCH / MARSH"),
}
ANNOTATED = paragraph(
    run("The oak")
    + '<w:r><w:footnoteReference w:id="2"/><w:commentReference w:id="0"/></w:r>'
    + run("psst", "<w:vanish/>")
    + run(" fell.")
    + run("3", '<w:vertAlign w:val="superscript"/>')
)


def test_notes_comments_and_running_heads_are_listed_and_notes_can_be_kept():
    result = read_docx(ANNOTATED, **FURNISHED)
    assert result.texts == [["The oak fell."]]
    assert result.left_out == [
        ("running-heads", "FINCH / MARSH"), ("comments", "Which oak?"), ("hidden", "psst"),
        ("note-markers", "3"), ("notes", "An old one."),
    ]  # fmt: skip
    kept = read_docx(ANNOTATED, reading={"keep": "notes"}, **FURNISHED)
    assert kept.texts == [["The oak fell.", "An old one."]]


CONTENTS = {
    "a field": paragraph(
        f"{field('begin')}<w:r><w:instrText> TOC \\o</w:instrText></w:r>{run('Frost 1')}"
    )
    + paragraph(field("begin") + run("Thaw 9") + field("end") + field("end")),
    "styles": paragraph("Frost 1", "Toc") + paragraph("Thaw 9", "Toc"),
    "a control": '<w:sdt><w:sdtPr><w:docPartObj><w:docPartGallery w:val="Table of Contents"/>'
    f"</w:docPartObj></w:sdtPr>{paragraph('Frost 1')}{paragraph('Thaw 9')}</w:sdt>",
    "typed": paragraph("Frost\t1") + paragraph("Thaw\t9"),
}


@pytest.mark.parametrize("contents", CONTENTS.values(), ids=CONTENTS)
def test_the_contents_are_left_out(contents):
    chapters = (paragraph(title, font=LARGE) + BODY for title in ("Frost", "Thaw"))
    result = read_docx(paragraph("Contents", font=LARGE), contents, *chapters)
    assert (result.titles, result.texts[0][0]) == (["Frost", "Thaw"], "Frost")
    assert result.left_out == [("contents", text) for text in ("Contents", "Frost 1", "Thaw 9")]


CHAPTERS = "".join(paragraph(title, "H1") + BODY for title in ("Frost", "Thaw"))
PROPERTIES = {
    "docProps/core.xml": "<cp><dc:title>Draft 7</dc:title><dc:creator>Office PC</dc:creator>"
    "<dc:description>A boy and a bird.</dc:description></cp>",
    "docProps/custom.xml": '<all><property name="Series"><vt>Fenland</vt></property>'
    '<property name="Series number"><vt>2</vt></property></all>',
}


def test_the_details_come_from_the_opening_pages_before_the_files_properties():
    result = read_docx(
        paragraph("The Marsh", "Titel") + paragraph("A Tale", "Sub") + paragraph("by Zoë Finch"),
        paragraph("Copyright © 2021 by Z. Finch. All rights reserved."),
        paragraph("No part of this book may be copied in any form without leave in writing."),
        paragraph("First published in 2021. Published by Reed Press, Ely."),
        paragraph("ISBN: 978-0-306-40615-7") + paragraph("For Ida") + CHAPTERS,
        files=PROPERTIES,
    )
    assert result.texts[0][:2] == ["For Ida", "Frost"]
    assert result.details == {
        "title": "The Marsh", "subtitle": "A Tale", "author": "Zoë Finch", "series": "Fenland",
        "series_number": "2", "publisher": "Reed Press", "isbn": "9780306406157", "date": "2021",
        "language": "en-GB", "description": "A boy and a bird.",
        "copyright": "Copyright © 2021 by Z. Finch",
    }  # fmt: skip


@pytest.mark.parametrize(
    "opening",
    [
        paragraph("The Marsh", font='<w:sz w:val="48"/>') + paragraph("By Zoë Finch"),
        paragraph("12 Reed Lane")
        + paragraph("About 80,000 words")
        + "".join(paragraph(text, properties=CENTRED) for text in ("The Marsh", "by", "Zoë Finch")),
    ],
    ids=["large print", "a submission"],
)
def test_a_title_page_needs_no_styles(opening):
    result = read_docx(opening, CHAPTERS)
    assert (result.book.title, result.book.author) == ("The Marsh", "Zoë Finch")
    assert result.texts[0][0] == "Frost"


def test_a_programs_placeholders_are_not_details():
    core = "<cp><title>Word Document</title><creator>Microsoft Office User</creator></cp>"
    assert read_docx(BODY, files={"docProps/core.xml": core}).details == {"language": "en-GB"}


BOX = f"<w:txbxContent>{paragraph('Boxed.')}</w:txbxContent>"


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        (paragraph("T", properties='<w:framePr w:dropCap="drop"/>') + paragraph("he end."),
         ["The end."]),
        (paragraph("<w:r><w:t>One</w:t><w:br/><w:t>line.</w:t><w:br/><w:br/><w:t>Two.</w:t></w:r>"),
         ["One line.", "Two."]),
        (paragraph("<w:r><w:t>well</w:t><w:noBreakHyphen/><w:t>to</w:t><w:tab/><w:t>do</w:t></w:r>"),
         ["well-to do"]),
        (paragraph(run("5 m") + run("2", '<w:vertAlign w:val="superscript"/>')), ["5 m²"]),
        (paragraph(f"<mc:AlternateContent><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback>"
                   f"</mc:AlternateContent>{run('Beside.')}"), ["Beside.", "Boxed."]),
        (paragraph(f"{field('begin')}<w:r><w:instrText>HYPERLINK x</w:instrText></w:r>"
                   f"{run('A link.')}{field('end')}"), ["A link."]),
        (paragraph("A.") + paragraph('<w:r><w:sym w:char="F096"/></w:r>') + paragraph("B."),
         ["A.", "◆", "B."]),
        (paragraph(PROSE * 3, "H1") * 2, [PROSE * 3] * 2),
    ],
)  # fmt: skip
def test_text_is_read_as_word_shows_it(body, texts):
    result = read_docx(body)
    assert (result.titles, result.texts, result.left_out) == ([""], [texts], [])


def test_wrapped_text_that_was_pasted_in_is_joined_again():
    lines = ["Chapter 1", "", *[*textwrap.wrap(PROSE, 50), ""] * 3]
    assert read_docx(*map(paragraph, lines)).texts == [["Chapter 1", *[PROSE] * 3]]


def test_an_embedded_file_is_not_skipped_in_silence():
    [warning] = read_docx(BODY, "<w:altChunk/>").diagnostics.warnings
    assert "embedded in its text" in warning


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (docx("<w:p>"), "damaged .word/document.xml: mismatched tag"),
        (b"\xd0\xcf\x11\xe0", "locked with a password. Save it as DOCX"),
        (b"Some notes.", "ends with .docx, but its content"),
    ],
    ids=["broken", "locked", "misnamed"],
)
def test_what_is_no_word_document_is_refused_by_name(content, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        read(content, "book.docx")


PIECES = [
    *HEADINGS.values(), paragraph, paragraph, lambda text: paragraph(f"Chapter 1 {text}"),
    lambda text: paragraph(f"by {text.title()}"), lambda text: paragraph(text, "Toc"),
    lambda text: paragraph(f"© 2020 {text}"), lambda _: paragraph(""),
    lambda _: paragraph("Contents"),
    lambda text: paragraph(f"{text} and so on, and so on, and so on, and so on"),
    lambda text: paragraph(text, properties="<w:rPr><w:del/></w:rPr>"),
    lambda text: paragraph(text, font="<w:vanish/>"),
]  # fmt: skip


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_every_word_of_any_document_is_spoken_in_order_or_listed(pieces):
    body = "".join(piece(f"w{n}x") for n, piece in enumerate(pieces))
    result = read_docx(body)
    spoken, listed, written = (
        re.findall(r"(?i)w(\d+)x", str(each)) for each in (result.texts, result.left_out, body)
    )
    assert spoken == sorted(spoken, key=int)
    assert Counter(spoken + listed) == Counter(written)


def test_a_formula_or_an_embedded_object_gets_a_warning():
    half = f"<m:oMath><m:f><m:num>{run('1')}</m:num><m:den>{run('2')}</m:den></m:f></m:oMath>"
    diagram = "<w:r><w:drawing><dgm:relIds/></w:drawing></w:r>"
    result = read_docx(paragraph(run("Take ") + half + run(" cup.") + diagram))
    assert result.texts == [["Take 1/2 cup."]]
    formula, embedded = result.diagnostics.warnings
    assert "set as mathematics" in formula
    assert "embedded object, which is not read" in embedded


def test_a_raised_numerator_is_no_power():
    runs = run("Take 2") + run("1", '<w:vertAlign w:val="superscript"/>') + run("/2 cups.")
    assert read_docx(paragraph(runs)).texts == [["Take 2 1/2 cups."]]


def test_a_paragraph_with_a_fallback_is_read_once():
    choices = "".join(f"<mc:{tag}>{paragraph('Go.')}</mc:{tag}>" for tag in ("Choice", "Fallback"))
    assert read_docx(f"<mc:AlternateContent>{choices}</mc:AlternateContent>").texts == [["Go."]]
