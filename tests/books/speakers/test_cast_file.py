import io
from collections import Counter

import pytest

from books.errors import InvalidRequestError
from books.speakers.cast_file import read_cast, write_cast
from books.speakers.schema import Character
from models.text.script import Diagnostics

CAST = [
    Character("Zoë Lee", ("Zo", "Miss Lee"), "female", voice="af_bella", speed=1.1),
    Character("=Tom", (), None, is_narrator=True),
]


def read(text, encoding="utf-8"):
    return read_cast(io.BytesIO(text.encode(encoding)), Diagnostics())


def test_a_written_cast_is_read_back_and_holds_no_formula():
    written = write_cast([*CAST, Character("Jack", ("Worthing, J.P.",))], Counter(Jack=3))
    assert "'=Tom" in written
    assert read(written) == [*CAST, Character("Jack", ("Worthing, J.P.",))]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (
            "speaker,aliases,gender,voice,speed\nZoë Lee,Zo|Miss Lee,F,af_bella,1.1\n=Tom,I",
            "utf-16",
        ),
        (
            "Our cast\r\n\r\nSpeed;Character;Sex;Voice;Aliases\r\n"
            "1,1; Zoë Lee ;Woman;af_bella;Zo, Miss Lee\r\n;;;;\r\n;=Tom;;;I\r\n",
            "utf-8-sig",
        ),
        (
            "NAME\tALIASES\tGENDER\tVOICE\tSPEED\n"
            "Zoë Lee\t['Zo', 'Miss Lee']\tfemale\taf_bella\t110%\n=Tom\tI\tU\t\t\n",
            "utf-8",
        ),
        (f"```csv\n{write_cast(CAST, Counter())}```\n", "utf-8"),
    ],
)
def test_a_cast_is_the_same_however_it_was_saved(text, encoding):
    assert read(text, encoding) == CAST


def test_a_row_whose_name_was_put_among_anothers_aliases_is_merged_with_a_warning():
    diagnostics, table = Diagnostics(), b"speaker,aliases\nLizzy,\nElizabeth,Lizzy"
    assert read_cast(io.BytesIO(table), diagnostics) == [Character("Elizabeth", ("Lizzy",))]
    assert "'Lizzy' among the aliases" in diagnostics.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Ann,female", "no column named 'speaker'.*Begin it with the header"),
        ("speaker,gender\nAnn,girlish\n,male", "Row 2: 'girlish' is not a gender.* Row 3: name a"),
        ("speaker,speed\nAnn,9", "Row 2: speed 9 is out of range"),
        ("speaker,voice\nAnn,low\nANN,high", "Row 3: row 2 has 'ANN' too"),
        ("speaker,aliases\nAnn,Annie,Nan", "Row 2: it has more cells than the header"),
        ('speaker,aliases\nAnn,"Annie', "Row 2: A cell begins with a quotation mark"),
        ("character,name\nAnn,Annie", "Two of its columns could be 'speaker'"),
        ("speaker\n" + "".join(f"P{n}\n" for n in range(1001)), "more than 1,000 speakers"),
    ],
    ids=lambda value: value[:20],
)
def test_an_error_names_its_row_and_remedy(text, message):
    with pytest.raises(InvalidRequestError, match=message) as caught:
        read(text)
    assert caught.value.param == "cast_file"
