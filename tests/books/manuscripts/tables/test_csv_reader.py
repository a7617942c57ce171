import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from books.errors import InvalidRequestError
from books.manuscripts import reader
from rhapsode_schema.text import clean
from tests.support.manuscripts import read as read_book

ROWS = [
    ["chapter", "speaker", "text", "pause"],
    ["Café", "Ann", 'She said, "go; now" – £4.', "0,5"],
    ["", "", "Two\nlines.", ""],
    ["Dusk", "Bob", "Fin.", "500ms"],
]
EXPECTED = [
    ("Café", "Ann", 'She said, "go; now" – £4.', 0.5),
    ("Café", None, "Two lines.", None),
    ("Dusk", "Bob", "Fin.", 0.5),
]


def written(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def read(content, name="book.csv", **reading):
    result = read_book(content, name, **reading)
    return [(title, line) for title, lines in result.chapters for line in lines], result.diagnostics


def texts(content, **reading):
    lines, diagnostics = read(content, **reading)
    assert diagnostics.errors == []
    return [line.text for _, line in lines]


def errors(content):
    return [(error.row, error.column) for error in read(content)[1].errors]


ORDINARY = {
    "plain": written(),
    "line feeds": written(lineterminator="\n"),
    "carriage returns": written(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "semicolons": written(delimiter=";"),
    "tabs": written(delimiter="\t"),
    "pipes": written(delimiter="|"),
    "sep line": "sep=;\r\n" + written(delimiter=";"),
    "UTF-8 mark": written().encode("utf-8-sig"),
    "UTF-16": written(delimiter="\t").encode("utf-16"),
    "UTF-16 unmarked": written().encode("utf-16-be"),
    "Windows-1252": written().encode("cp1252"),
    "title rows": written([["My book"], [], *ROWS]),
    "blank rows": written([ROWS[0], [], ROWS[1], ["", "", "", ""], *ROWS[2:], []]),
    "padded columns": written([[*row, "", ""] for row in ROWS]),
    "untidy header": written([[" Chapter", "SPEAKER ", "Text", "pause"], *ROWS[1:]]),
    "short row": written([*ROWS[:2], ROWS[2][:3], ROWS[3]]),
    "chapter typed again": written([*ROWS[:2], ["CAFÉ.", *ROWS[2][1:]], ROWS[3]]),
    "numbers spelled otherwise": written().replace('"0,5"', "5E-01").replace("500ms", "５００ MS"),
    "repeated header": written([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "synonyms": written([["Chapter Title", "Character", "Dialogue", "Pause (s)"], *ROWS[1:]]),
    "line numbers": written([["Line", *ROWS[0]], *([7, *row] for row in ROWS[1:])]),
    "a title that is a synonym": written([["Script"], ["Text", "by Zoë"], *ROWS]),
    "milliseconds": written().replace("pause", "pause_ms").replace('"0,5"', "500"),
    "spaces round quotes": written(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
}


@pytest.mark.parametrize("content", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_file_reads_like_a_clean_one(content):
    lines, diagnostics = read(content)
    assert diagnostics.errors == []
    assert [(t, x.speaker, clean(x.text), x.pause_seconds) for t, x in lines] == EXPECTED


@given(
    st.lists(st.text(st.characters(codec="utf-8")).map(lambda text: f'a"{text}'), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_text_that_a_spreadsheet_writes_reads_back(texts, delimiter):
    rows = [["id", "text"], *(["1", text] for text in texts)]
    lines, diagnostics = read(written(rows, delimiter=delimiter), encoding="utf-8")
    assert diagnostics.errors == []
    assert [(line.row, line.text) for _, line in lines] == list(enumerate(texts, start=2))


@given(st.binary() | st.text('",;\r\n a1').map(str.encode))
def test_any_bytes_give_lines_or_a_refusal(body):
    try:
        lines, _ = read(b"text,pause\n" + body)
    except InvalidRequestError as error:
        assert "Save it as UTF-8" in str(error)  # noqa: PT017
    else:
        rows = [line.row for _, line in lines]
        assert rows == sorted(set(rows))


def test_too_many_rows_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr(reader, "MAX_ROWS", 3)
    assert len(texts('A title\ntext\nA.\n\n"B\nb."\nC.\n,\n')) == 3
    with pytest.raises(InvalidRequestError, match="more than 3 rows by row 5"):
        read("text\n" + "A.\n" * 9)
    assert len(texts("text\n" + "A.\n" * 9, chapters="1")) == 9


def test_a_huge_cell_is_read():
    [(_, line)], _ = read("text\n" + "word " * 100_000)
    assert len(line.text) == 500_000


def test_a_broken_quote_swallows_no_rows():
    content = 'text,speed\n"Open,\nFine.,\nBad.,x\n"Hello" she said,\nLast.,\n'
    assert errors(content) == [(2, "text"), (4, "speed"), (5, "text")]
    assert [line.text for _, line in read(content)[0]] == ["Fine.", "Bad.", "Last."]


@pytest.mark.parametrize(
    "content",
    [
        "text,id\nWell, perhaps.,\n",
        "text,speaker\nWell, perhaps.\n",
        "text, speaker\nWell, perhaps.\n",
        "text,speaker\nWell, perhaps.,Ann\n",
        "speaker,text\nSmith, John,Hello.\n",
        "text\nHello,Ann\n",
        "text,speaker\nI paid 1,000 pounds.\n",
    ],
)
def test_an_unquoted_comma_is_an_error_and_not_a_lost_clause(content):
    assert errors(content) == [(2, "text")]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("chapter,text\nA,Well, perhaps, with 1,000.\n", "Well, perhaps, with 1,000."),
        ("text,\nWell, perhaps.,\n", "Well, perhaps."),
        ("id;text\n1;Go; now.\n", "Go; now."),
        ('speaker,text\nAnn,"Run," she said.\n', '"Run," she said.'),
    ],
)
def test_a_last_column_of_text_takes_the_rest_of_its_line(content, text):
    [(_, line)], diagnostics = read(content)
    assert line.text == text
    assert "read as part of the text" in diagnostics.warnings[0]


def test_a_stray_quote_that_a_later_one_closes_swallows_no_rows():
    assert errors('chapter,text\nA,"It was late.\nB,Fine.\nB,Only me."\n') == [(2, "text")]
    content = 'id\ttext\n1\t"It was late.\n2\tOnly me."\n3\t"Run," she said.\n'
    assert texts(content) == ['"It was late.', 'Only me."', '"Run," she said.']


def test_quotes_that_keep_opening_are_refused_and_not_read_over_and_over():
    with pytest.raises(InvalidRequestError, match="never closes"):
        read("id,text\n" + 'x","y\n' * 20_000)


@pytest.mark.parametrize("name", ["metadata.csv", "filelist.txt"])
@pytest.mark.parametrize("shape", ["{}|{}", "{}|{}|as said", "{}|p7|{}", "wavs/{}.wav\t{}"])
def test_a_list_without_a_header_has_literal_quotes(name, shape):
    said = ['"Stop, he said,', "and then; nothing", 'more."', '"Quoted whole."']
    content = "".join(shape.format(f"AB01-{n}", text) + "\n" for n, text in enumerate(said))
    lines, _ = read(content, name)
    assert [(line.row, line.text) for _, line in lines] == list(enumerate(said, start=1))
    assert "AB01-3" in lines[3][1].id


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("Who,Body,text\nAnn,Go.,Draft.\n", {"text": "body", "speaker": "Who"}),
        ("speaker,Body\nAnn,Go.\n", {"text": "Body"}),
        ("speaker,text,Body\nAnn,Draft.,Go.\n", {"text": "3"}),
        ("speaker,Body\nAnn,Go.\n", {"text": "2"}),
        ("Ann;Go.\n", {"text": "2", "speaker": "1"}),
    ],
)
def test_a_column_is_mapped_by_its_header_or_its_number(content, columns):
    [(_, line)], _ = read(content, columns=columns)
    assert (line.speaker, line.text) == ("Ann", "Go.")


def test_a_spreadsheets_unicode_text_is_a_table_and_a_sentence_about_text_is_not():
    assert texts(written(delimiter="\t").encode("utf-16"), name="a.txt")[-1] == "Fin."
    assert texts("Text, he said, is all.\n", name="a.txt") == ["Text, he said, is all."]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The café charged “only” £4 – and it was full.", "cp1252"),
        ("Il était déjà là, près de la fenêtre.", "mac_roman"),
        ("Dzień dobry, jak się masz?", "cp1250"),
        ("Привет, как твои дела?", "cp1251"),
        ("雨が降っています。", "cp932"),
    ],
)
def test_a_code_page_is_told_and_named(text, encoding):
    [(_, line)], diagnostics = read(f'text\n"{text}"\n'.encode(encoding))
    assert line.text == text
    named, word = re.search("read as (.+), which gives '(.+)' in", diagnostics.warnings[0]).groups()
    assert text.encode(encoding).decode(named) == text
    assert word in text
    assert not word.isascii()


def test_a_file_that_is_not_in_its_named_encoding_is_refused_by_line():
    with pytest.raises(InvalidRequestError, match=r"Line 3 is not valid utf-8.*--encoding"):
        read("text\nCafé\n".encode() + b"Caf\xe9\n", encoding="utf-8")


def test_a_named_encoding_is_believed():
    lines, diagnostics = read("text\nAčiū\n".encode("cp1257"), encoding="windows-1257")
    assert (lines[0][1].text, diagnostics.warnings) == ("Ačiū", [])


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("text\n#NAME?\n", (2, "text")),
        ("line,Body\n1,Go.\n", (1, "text")),
        ("dialogue,narration\nGo.,Stay.\n", (1, "text")),
        ("text,voice,ref_audio\nGo.,low,a.wav\n", (2, "voice")),
        ("text,ref_text\nGo.,Hello.\n", (2, "ref_text")),
    ],
)
def test_what_could_be_read_in_two_ways_is_an_error(content, error):
    assert errors(content) == [error]


def test_verse_and_spaced_columns_are_not_taken_for_slips():
    assert read('id,text\n1,"Come, night,\nand 1,000 stars,\nfall."\n')[1].warnings == []
    assert read("text, speaker\nGo., Ann\n")[1].warnings == []


def test_a_doubled_column_is_an_error():
    assert errors("text,Text\na,b\n") == [(1, "text")]


@pytest.mark.parametrize("pause", ["-1", "nan", "1e9", "500", "1,500ms", "1:30"])
def test_a_doubtful_pause_is_an_error(pause):
    assert errors(f'text,pause\nGo.,"{pause}"\n') == [(2, "pause")]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("text,speeker\nGo.,Ann\n", "Column 'speeker' is not used. Did you mean 'speaker'?"),
        ("text,id\nGo., Ann\n", "Row 2: the text may be cut short"),
        ("speaker,text\nWell, perhaps.\n", "Row 2: the text may be cut short"),
        ('chapter,text\nA,"It was late.\nB,Fine.\nOnly me."\n', "lines that look like rows"),
        ("text,speaker\nWell,perhaps not.\n", "Row 2: the text may be cut short"),
        ("id,text,speed,pause\n1,Go.,1,2\nTotal,,1,2\n", "Row 3: no text, so it is only a pause."),
        ("My book\ntext\nGo.\n", "Row 1: above the header, so not spoken."),
        ("text\nCafé\n".encode("cp1252"), "which gives 'Café' in line 2"),
    ],
)
def test_what_is_left_out_or_guessed_is_a_warning(content, warning):
    [found] = read(content)[1].warnings
    assert warning in found


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04....", "damaged"),
        (b"{\\rtf1", "an RTF document"),
        ("Body\nGo.\n", "no column named 'text'. Its first row holds 'Body'"),
        (bytes(range(256)), "not text.*--encoding"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(content, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        read(content)
