"""Habits of authors and typesetters that could lose or change words."""

import pytest

from tests.support.manuscripts import epub, read

PROSE = "She kept bees behind the chapel, and told them the news of the parish every day."


def read_body(body):
    return read(epub({"a.xhtml": body}), "book.epub")


def test_a_column_of_line_numbers_is_no_rival_to_the_lines():
    result = read("Line #,Character,Line\n1,Ann,Hello.\n", "book.csv")
    assert (result.texts, result.diagnostics.errors) == ([["Hello."]], [])


@pytest.mark.parametrize(
    ("row", "is_warned"),
    [("and then it rained", True), ("It was dark.", True), ("The Storm.", False), ("Two,,", False)],
)
def test_text_that_falls_into_the_chapter_column_is_reported(row, is_warned):
    result = read(f"chapter,speaker,text\nOne,Ann,We left\n{row}\n,Bob,Yes.\n", "book.csv")
    assert ["Row 3: this reads like text" in w for w in result.diagnostics.warnings] == [
        True
    ] * is_warned


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ("a.wav|0|Yes.\nb.wav|1|No.", ["Yes.", "No."]),
        ("a.wav|ann|你好。\nb.wav|bo|再见。", ["你好。", "再见。"]),
        ("a.wav|Ann Lee|so we went home\nb.wav|Bo|Fine.", ["so we went home", "Fine."]),
        ("A1-1|Got 5.|Got five.\nA1-2|Yes.\nA1-3|No.|No.", ["Got 5.", "Yes.", "No."]),
    ],
)
def test_a_list_speaks_its_first_column_of_sentences(rows, texts):
    assert read(rows, "metadata.csv").texts == [texts]


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<h1><span>Chapter 1</span><span>The Storm</span></h1>", "Chapter 1. The Storm"),
        ("<h1><b>CHAPTER II</b><i>THE CALM</i></h1>", "CHAPTER II. THE CALM"),
        ("<h1><span>I</span><span>T WAS</span> <b>Mc</b>Coy</h1>", "IT WAS McCoy"),
        ('<p><b style="display: block">One</b>two</p>', "One two"),
        ('<p><b style="display:block; float:left">T</b>he end</p>', "The end"),
        ("<p>Add 3<sup>1</sup>/<sub>2</sub> or<sup>1</sup>⁄<sub>4</sub>.</p>", "Add 3 1/2 or 1⁄4."),
        ("<p><sup>14</sup>C in 5 cm<sup>2</sup>, (a+b)<sup>2</sup></p>", "¹⁴C in 5 cm², (a+b)²"),
        ('<p>See <a href="#a">12</a>, p.<a href="#b">3</a>.</p>', "See 12, p.3."),
        ("<p>If x<y, it isn't so.</p>", "If x<y, it isn't so."),
        ("<p>The war of 1914-\n18.</p>", "The war of 1914-18."),
    ],
)
def test_a_page_keeps_its_words_whole_and_apart(body, text):
    result = read_body(body)
    assert (result.texts, result.left_out) == ([[text]], [])


def test_note_markers_are_known_by_their_place():
    result = read_body(
        '<p><sup>1</sup>The oak<a href="n.xhtml#a">2</a> fell in 1864<sup>3</sup> (or so)<sup>4'
        '</sup>.<sup>5,6</sup> Elm<span class="super">7</span> and ash<sup>[8]</sup> stood.</p>'
    )
    assert result.texts == [["The oak fell in 1864 (or so). Elm and ash stood."]]
    assert [text for _, text in result.left_out] == ["1", "2", "3", "4", "5,6", "7", "[8]"]


def test_metadata_need_not_be_exact():
    content = epub(
        {"a.xhtml": "<p>Rain.</p>"},
        metadata='<dc:title id="t">Fen</dc:title><meta refines="#t" property="title-type">expanded'
        '</meta><meta name="cover" content="c"/>',
        items='<item id="c" href="c.jpg" media-type="image/jpg"/>',
        files={"OPS/c.jpg": b"\xff\xd8"},
    )
    book = read(content, "book.epub").book
    assert (book.title, book.cover.media_type) == ("Fen", "image/jpeg")


@pytest.mark.parametrize(
    ("source", "texts"),
    [
        ("<I can hear you.> it said. <A pause>", ["<I can hear you.> it said. <A pause>"]),
        ('<i class="a">So</i> 2*3*4 `5*6`', ["So 2*3*4 5*6"]),
        ("| a | b |\n|---|---|\n| 1 | 2 | three |", ["a, b", "1, 2, three"]),
        ("She left.\n---\nDawn came.", ["She left.", "* * *", "Dawn came."]),
        ("She left.\n\n#\n\nDawn came.", ["She left.", "* * *", "Dawn came."]),
    ],
)
def test_markdown_keeps_what_its_author_typed(source, texts):
    result = read(f"## Chapter 1\n\n{source}\n", "book.md")
    assert (result.titles, result.texts) == (["Chapter 1"], [["Chapter 1", *texts]])


def test_front_matter_may_have_a_colon_in_its_title():
    result = read("---\ntitle: Fen: A Tale\nauthor: Bo\n---\n\nRain.", "book.md")
    assert (result.book.title, result.book.author, result.texts) == (
        "Fen: A Tale",
        "Bo",
        [["Rain."]],
    )


@pytest.mark.parametrize(
    "titles",
    [
        ["Chapter 1:The Mill", "Chapter 2-The Weir", "CHAPTER THE LAST"],
        ["Erstes Kapitel", "Zweites Kapitel"],
        ["第一章出发", "第二章回家"],
    ],
)
def test_more_ways_to_head_a_chapter(titles):
    assert read("".join(f"{title}\n\n{PROSE}\n\n" for title in titles), "book.txt").titles == titles


def test_a_byline_is_a_name_and_may_be_close_below_the_title():
    rest = f"\n\n{PROSE}\n\nChapter 2\n\n{PROSE}"
    book = read(f"THE BEES\nby Jo van Reed\n\nChapter 1{rest}", "book.txt").book
    assert (book.title, book.author) == ("THE BEES", "Jo van Reed")
    assert read(f"I woke at six\n\nBy Monday it was over.{rest}", "book.txt").left_out == []


def test_a_picture_or_a_note_may_run_over_paragraphs():
    result = read(
        f"[Illustration: A hive\n\n[_Drawn 1894_]\n\nChapter I.]\n\n{PROSE}[1]\n\n"
        f"[Footnote 1: She did.\n\nOr so they say.]\n\n[Illustration never closed\n\n{PROSE}",
        "book.txt",
    )
    assert result.texts == [["Chapter I.", PROSE, "[Illustration never closed", PROSE]]
    assert [kind for kind, _ in result.left_out] == ["pictures", "note-markers", "notes"]
