import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.text.cleaning import clean
from models.text.script import Findings
from service.errors import InvalidRequestError
from service.manuscripts.csv_book import read_csv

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


def read(content):
    findings = Findings()
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    lines = [(each.title, line) for each in read_csv(file, findings) for line in each.lines]
    return lines, findings


def faults(content):
    return [(fault.row, fault.column) for fault in read(content)[1].faults]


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
    "spaces round quotes": written(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
}


@pytest.mark.parametrize("content", ORDINARY.values(), ids=ORDINARY)
def test_an_ordinary_file_reads_like_a_clean_one(content):
    lines, findings = read(content)
    assert findings.faults == []
    assert [(t, x.speaker, clean(x.text), x.pause_seconds) for t, x in lines] == EXPECTED


@given(
    st.lists(st.text(st.characters(codec="utf-8")).map(lambda text: f"a{text}"), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_text_that_a_spreadsheet_writes_reads_back(texts, delimiter):
    rows = [["id", "text"], *(["1", text] for text in texts)]
    lines, findings = read(written(rows, delimiter=delimiter))
    assert findings.faults == []
    assert [(line.row, line.text) for _, line in lines] == list(enumerate(texts, start=2))


@given(st.binary() | st.text('",;\r\n a1').map(str.encode))
def test_any_bytes_give_lines_or_a_refusal(body):
    try:
        lines, _ = read(b"text,pause\n" + body)
    except InvalidRequestError as error:
        assert "Save it as" in str(error)  # noqa: PT017
    else:
        rows = [line.row for _, line in lines]
        assert rows == sorted(set(rows))


def test_a_huge_cell_is_read():
    [(_, line)], _ = read("text\n" + "word " * 100_000)
    assert len(line.text) == 500_000


def test_a_broken_quote_swallows_no_rows():
    content = 'text,speed\n"Open,\nFine.,\nBad.,x\n"Hello" she said,\nLast.,\n'
    assert faults(content) == [(2, "text"), (4, "speed"), (5, "text")]
    assert [line.text for _, line in read(content)[0]] == ["Fine.", "Bad.", "Last."]


def test_an_unquoted_comma_is_a_fault_and_not_a_lost_clause():
    assert faults("chapter,text\nA,Well, perhaps.\n") == [(2, "text")]
    assert faults("text,\nWell, perhaps.\n") == [(2, "text")]
    assert faults("text,id\nWell, perhaps.,\n") == [(2, "text")]


def test_verse_and_spaced_columns_are_not_taken_for_slips():
    assert read('id,text\n1,"Come, night,\nand 1,000 stars,\nfall."\n')[1].warnings == []
    assert read("text, speaker\nGo., Ann\n")[1].warnings == []


def test_a_doubled_column_is_a_fault():
    assert faults("text,Text\na,b\n") == [(1, "text")]


@pytest.mark.parametrize("pause", ["-1", "nan", "1e9", "500", "1,500ms", "1:30"])
def test_a_doubtful_pause_is_a_fault(pause):
    assert faults(f'text,pause\nGo.,"{pause}"\n') == [(2, "pause")]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("text,speeker\nGo.,Ann\n", "Column 'speeker' is not used. Did you mean 'speaker'?"),
        ("text,id\nWell, perhaps.\n", "Row 2: the text may be cut short"),
        ('chapter,text\nA,"It was late.\nB,Only me."\n', "lines that look like rows"),
        ("My book\ntext\nGo.\n", "Row 1: above the header, so not spoken."),
        ("text\nCafé\n".encode("cp1252"), "read as Windows-1252"),
    ],
)
def test_what_is_left_out_or_guessed_is_a_warning(content, warning):
    [found] = read(content)[1].warnings
    assert warning in found


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"PK\x03\x04....", "workbook"),
        ("line\nGo.\n", "no column named 'text'"),
        ("text\nFine.\nПривет\n".encode("cp1251"), "Line 3"),
        ("text\nCafé\n".encode() + b"Caf\xe9\n", "Line 3"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(content, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        read(content)
