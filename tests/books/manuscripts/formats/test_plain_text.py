import re
import textwrap
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.manuscripts import read

FIRST = (
    "The heron stood in the shallows all that morning, and the boy who had been sent to watch "
    "the nets watched the heron instead, until the tide had turned and it was much too late."
)
SECOND = (
    "Nobody at the house asked where he had been, which was worse than being asked, and he ate "
    "his supper in the scullery with the door open so that he could hear the water going out."
)
BODY = "\n\n".join([FIRST, SECOND] * 2)


def read_text(text, **reading):
    return read(text, "book.txt", **reading)


def book_with(*headings):
    return "".join(f"{heading}\n\n{BODY}\n\n" for heading in headings)


def wrapped(**details):
    return [textwrap.fill(text, 50, **details) for text in (FIRST, SECOND)]


LAYOUTS = {
    "blank lines": f"Chapter 1\n\n{FIRST}\n\n{SECOND}\n",
    "a line to a paragraph": f"Chapter 1\n{FIRST}\n{SECOND}\n",
    "wrapped": "\n\n".join(["Chapter 1", *wrapped()]),
    "wrapped, with the heading close above": "Chapter 1\n" + "\n\n".join(wrapped()),
    "wrapped and indented": "\n".join(["Chapter 1", *wrapped(initial_indent="    ")]),
    "wrapped, with no blank lines": "\n".join(["Chapter 1", *wrapped()]),
    "double spaced": "\n\n".join(["Chapter 1", *wrapped()]).replace("\n", "\n\n"),
    "underlined": "\n\n".join(["Chapter 1\n=========", *wrapped()]),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_paragraphs(text, line_end):
    result = read_text(text.replace("\n", line_end))
    assert (result.titles, result.texts) == (["Chapter 1"], [["Chapter 1", FIRST, SECOND]])


@pytest.mark.parametrize(
    "headings",
    [
        ["CHAPTER I. Frost", "CHAPTER II. Who Stole It?"],
        ["Prologue", "Chapter One", "Chapter Twenty-Two: Thaw", "Epilogue"],
        ["Letter 1", "Letter 2", "Chapter 1"],
        ["ADVENTURE I. FROST", "ADVENTURE II. THAW", "III. RAIN"],
        ["Chapter 1. In which " + "a great deal is told, and " * 4 + "more.", "Chapter 2, Thaw"],
        ["1", "2", "3"],
        ["I.", "II."],
        ["Ⅰ", "Ⅱ"],
        ["1. Frost", "2. The Long Thaw"],
        ["STORY OF THE FROST", "MR. REED WAS AT EASE"],
        ["Capítulo 1", "Capítulo 2"],
        ["第一章 霜", "第十二章 雨"],
    ],
    ids=lambda headings: headings[-1],
)
def test_headings_of_the_usual_styles_start_chapters(headings):
    assert read_text(book_with(*headings)).titles == headings


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_title_below_its_number_belongs_to_it(gap):
    result = read_text(book_with(f"CHAPTER I{gap}The Frost", f"CHAPTER II.{gap}The Thaw"))
    assert result.titles == ["CHAPTER I. The Frost", "CHAPTER II. The Thaw"]


def test_parts_and_sections_are_spoken_inside_chapters():
    text = book_with("PART ONE\n\nI. FROST\n\nI.", "II.", "II. THAW", "PART TWO\n\nI. RAIN")
    result = read_text(text)
    assert result.titles == ["I. FROST", "II. THAW", "I. RAIN"]
    assert result.texts[0][:3] == ["PART ONE", "I. FROST", "I."]


@pytest.mark.parametrize(
    "line",
    [
        "Chapter 3 was the hardest to write.",
        "Part one of the plan had failed.",
        "I did.",
        "“Chapter 2.”",
        "1. Eggs\n2. Milk\n3. Flour",
        "Contents",
        "THE END",
    ],
)
def test_what_only_looks_like_a_heading_is_read_where_it_stands(line):
    result = read_text(f"{BODY}\n\n{line}\n\n{BODY}")
    assert (len(result.titles), result.left_out) == (1, [])
    assert " ".join(line.split()) in " ".join(result.texts[0])


@pytest.mark.parametrize(
    ("contents", "headings"),
    [
        (" I. Frost\n II. Thaw\nIII. Rain", ["TALE I. FROST", "TALE II. THAW", "III. RAIN"]),
        ("Chapter 1\n\nChapter 2\n\nChapter 3", ["Chapter 1", "Chapter 2", "Chapter 3"]),
        ("CONTENTS\n\nChapter 1 .... 3\nChapter 2 .... 9", ["Chapter 1", "Chapter 2"]),
        ("Contents\n\nThe Frost\nThe Thaw", ["The Frost", "The Thaw"]),
    ],
)
def test_a_contents_list_is_left_out_and_starts_no_chapters(contents, headings):
    result = read_text(f"{contents}\n\n{book_with(*headings)}")
    assert (result.titles, result.texts[0][0]) == (headings, headings[0])
    assert " ".join(text for _, text in result.left_out).split() == contents.split()


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("case", [str.upper, str.capitalize])
def test_long_titles_may_wrap_in_the_contents_and_below_their_numbers(gap, case):
    titles = {
        "I": case(
            "in which the boy is sent to watch the nets, and watches a bird all the morning " * 2
        ),
        "II": case("in which it rains"),
        "III": case("wherein nobody at the house asks him where he has been, or why he is so wet"),
    }
    contents = gap.join(textwrap.fill(f"{number} {title}", 50) for number, title in titles.items())
    body = "\n\n".join(wrapped())
    chapters = (f"{n}\n\n{textwrap.fill(title, 50)}\n\n{body}" for n, title in titles.items())
    result = read_text("\n\n".join(["Contents", contents, *chapters]))
    assert result.titles == [f"{number}. {title.strip()}" for number, title in titles.items()]
    assert (result.texts[0][0], len(result.left_out)) == ("I", 4)


def test_a_copyright_page_is_left_out_and_prose_about_copyright_is_not():
    notice = "© 1999 Zoë Finch\n\nNo part of this book may be copied.\n\nISBN 0-306-40615-2"
    result = read_text(f"{notice}\n\n{book_with('Chapter 1')}")
    assert (result.texts[0][0], result.book.isbn) == ("Chapter 1", "0306406152")
    assert result.book.copyright == "© 1999 Zoë Finch"
    assert read_text(f"Copyright law changed in 1911.\n\n{book_with('Chapter 1')}").left_out == []


def test_front_matter_gives_any_detail():
    source = "---\nSeries: Fenland\nseries_index: 2\nlang: French\nrights: CC0\n---\n\nA."
    assert read(source, "a.md").details == {
        "series": "Fenland", "series_number": "2", "language": "fr", "copyright": "CC0"
    }  # fmt: skip


def test_gutenbergs_header_names_the_book_and_is_left_out_with_its_licence():
    result = read_text(
        "A free book.\n\nTitle: The Marsh\n\nAuthor: Zoë Finch\n\n"
        "*** START OF THE PROJECT GUTENBERG EBOOK THE MARSH ***\nProduced by volunteers\n\n"
        f"THE MARSH\n\nby Zoë Finch\n\nFor Ida\n\n{book_with('Chapter 1')}The last line.\n"
        "*** END OF THE PROJECT GUTENBERG EBOOK THE MARSH ***\n\nChapter 1. Terms\n\nPay nothing."
    )
    assert (result.book.title, result.book.author) == ("The Marsh", "Zoë Finch")
    assert result.texts == [["For Ida", "Chapter 1", *BODY.split("\n\n"), "The last line."]]
    kinds = Counter(kind for kind, _ in result.left_out)
    assert kinds == {"gutenberg": 8, "title-page": 2}


def test_prose_before_the_first_heading_is_spoken():
    assert (
        read_text(f"It began badly.\n\n{book_with('Chapter 1')}").texts[0][0] == "It began badly."
    )
    assert read_text(f"{BODY}\n\n{BODY}\n\n{book_with('Chapter 1')}").titles == ["", "Chapter 1"]


def test_page_numbers_and_notes_are_left_out_of_their_sentences():
    result = read_text(
        "The oak[1] stood by\n\n1\n\nthe gate, where x[2] was\n\n2\n\ncarved.[Pg 3]\n\n\n\n"
        "[1] An old one.\n\n\n\n[Illustration: The gate]\n"
    )
    assert result.texts == [["The oak stood by the gate, where x[2] was carved."]]
    assert sorted(text for _, text in result.left_out) == [
        "1", "2", "[1]", "[1] An old one.", "[Illustration: The gate]", "[Pg 3]",
    ]  # fmt: skip


def test_a_word_broken_at_a_lines_end_is_whole_and_a_compound_keeps_its_hyphen():
    result = read_text("A win-\ndow on the har\u00ad\nbour, well-\nknown to the Anglo-\nIrish.")
    assert result.texts == [["A window on the harbour, well-known to the Anglo-Irish."]]


def test_a_chapter_that_the_numbers_skip_is_named():
    [warning] = read_text(book_with("Chapter 1", "Chaptre 2", "Chapter 3")).diagnostics.warnings
    assert warning.startswith("No heading was found for chapter 2.")
    found = read_text(book_with("Chapter 1", "Chapter 2", "Chapter 5")).diagnostics.attention
    assert found["chapter_gap"].startswith("No heading was found for chapter 3 to 4.")


def test_short_lines_are_not_taken_for_wrapping():
    assert read_text("Welcome aboard\nMind the gap\n").texts == [["Welcome aboard", "Mind the gap"]]


def test_a_long_book_with_no_headings_gets_a_warning():
    [warning] = read_text(f"{FIRST * 30}\n\n" * 20).diagnostics.warnings
    assert warning.startswith("No chapter headings were found")


def test_a_short_poem_is_not_taken_for_the_title_page():
    result = read("# Poems\n\n## Frost\n\nwhite field\n\n## Thaw\n\nIt drips.\n", "book.md")
    assert result.texts == [["Frost", "white field"], ["Thaw", "It drips."]]


def test_markdown_has_its_chapters_below_its_title_and_parts():
    result = read(
        "---\nauthor: [Zoë, Ida]\n---\n# The Marsh\n\n## Part One\n\n### Frost {#frost}\n\nA.\n\n"
        "#### Dawn\n\nB.\n\n### Frost\n\nC.\n\n## Part Two\n\n### Thaw\n\nD.\n",
        "book.md",
    )
    assert (result.book.title, result.book.author) == ("The Marsh", "Zoë, Ida")
    assert result.titles == ["Frost", "Frost (2)", "Thaw"]
    assert result.texts[0] == ["Part One", "Frost", "A.", "Dawn", "B."]


@pytest.mark.parametrize(
    ("source", "texts", "left_out"),
    [
        ("A **bold**, _soft_\n`word` and [link](http://a.b).", ["A bold, soft word and link."], []),
        ("> Quoted.\n\n    Indented.\n\n- One\n- Two", ["Quoted.", "Indented.", "One", "Two"], []),
        ("1984. It rained.", ["1984. It rained."], []),
        ("A.\n\n---\n\nB.<!-- draft -->", ["A.", "* * *", "B."], []),
        ("---\nA storm.\n\n---\nB.", ["A storm.", "* * *", "B."], []),
        ('A <i>b</i> <break time="1s"/> <laugh> [sigh] 2 < 3',
         ['A b <break time="1s"/> <laugh> [sigh] 2 < 3'], []),
        ("The oak[^n] fell.\n\n[^n]: Old.", ["The oak fell."], ["n", "Old."]),
        ("Go. ![A gate](g.png)\n\n[Ann]: Hello", ["Go."], ["A gate", "Ann Hello"]),
        ("# Frost\n\nIt fell.", ["Frost", "It fell."], []),
    ],
)  # fmt: skip
def test_markdowns_syntax_is_not_spoken_and_its_words_are(source, texts, left_out):
    result = read(source, "book.md")
    assert (result.texts, [text for _, text in result.left_out]) == ([texts], left_out)


PIECES = [
    "\n", "\n\n", "\n\n\n", "    ", "{} ", "{}.", "{}\n", "W{} ", "\nChapter 1 ", "\nChapter 2\n",
    "\nI. ", "\nContents\n", "\nby\n", "\n\n7\n\n", "[1]", "\n[1] ", "\n* * *\n", "\n# ", "\n- ",
    "\n*** START OF THE PROJECT GUTENBERG EBOOK ***\n", "\nEnd of Project Gutenberg's ", "\n===\n",
]  # fmt: skip


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=40), st.sampled_from(["a.txt", "a.md"]))
@example(["\n\n7\n\n", "\n\n7\n\n", "{} "], "a.txt")
def test_every_word_of_any_text_is_spoken_in_order_or_listed(pieces, name):
    text = "".join(piece.format(f"w{n}w") for n, piece in enumerate(pieces))
    result = read(text, name)
    spoken = re.findall(r"w(\d+)w", str(result.texts))
    listed = re.findall(r"w(\d+)w", str(result.left_out))
    assert spoken == sorted(spoken, key=int)
    assert Counter(spoken + listed) == Counter(re.findall(r"w(\d+)w", text))
