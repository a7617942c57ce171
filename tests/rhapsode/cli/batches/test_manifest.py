import datetime

import openpyxl
import pytest

from books.errors import InvalidRequestError
from models.text.script import Diagnostics
from rhapsode.cli.batches import manifest
from rhapsode.cli.batches.checks import check_books
from rhapsode.cli.batches.manifest import read_folder, read_manifest
from rhapsode.cli.speech import render


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Books").mkdir()
    for name in ("Books/Émile.txt", "b.txt", "names.csv", "more.csv"):
        (tmp_path / name).write_text("Some words.\n")
    return tmp_path


def read(folder, content, **given):
    path, diagnostics = folder / "manifest.csv", Diagnostics()
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    books = check_books(read_manifest(path, given, diagnostics), folder, diagnostics)
    found = [(b.name, {k: v for k, v in b.options.items() if k != "clips"}) for b in books]
    return found, diagnostics


EXPECTED = [
    ("Books/Émile.txt", {"title": "Émile, Again", "speed": 1.1, "speak_titles": True}),
    ("b.txt", {"format": "mp3", "speak_titles": False}),
]


@pytest.mark.parametrize(
    "content",
    [
        'file,title,speed,format,speak_titles\nBooks/Émile.txt,"Émile, Again",1.1,,yes\n'
        "b.txt,,,mp3,no\n",
        "Spring list;;\r\n\r\nFile name;TITLE;Speed;Format;Speak titles;\r\n;;;;;\r\n"
        "books\\émile.TXT;Émile, Again;1,1;;WAHR;\r\n b.txt ;;;MP3;FALSCH;\r\n",
        "file\ttitle\t--speed\tformat\t--speak-titles\n"
        "./Books/E\u0301mile.txt\tÉmile, Again\t110%\t\tx\n"
        "b.txt\t\t\t.mp3\t0\n".encode("utf-16"),
    ],
    ids=["clean", "spreadsheet", "typed"],
)
def test_a_manifest_is_read_as_people_save_it(folder, content):
    found, diagnostics = read(folder, content)
    assert (found, diagnostics.errors, diagnostics.warnings) == (EXPECTED, [], [])


def test_a_workbook_is_read_with_its_dates_and_merged_cells(folder):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes"])
    sheet = workbook.create_sheet("List")
    sheet.append(["file", "title", "author", "date", "subtitles", "chapters"])
    sheet.append(["b.txt", 1984, "Ida", datetime.date(2024, 3, 31), True])
    sheet.append(["b.txt"])
    sheet.append(["names.csv", None, None, None, None, datetime.date(2024, 3, 5)])
    sheet.merge_cells("C2:C3")
    workbook.save(folder / "manifest.csv")
    found, diagnostics = read(folder, None)
    assert found[:2] == [
        ("b.txt", {"title": "1984", "author": "Ida", "date": "2024-03-31", "subtitles": True}),
        ("b.txt (2)", {"author": "Ida"}),
    ]
    assert [(error.row, error.column) for error in diagnostics.errors] == [(4, "chapters")]


def test_every_option_of_render_is_a_column():
    own = {"output", "dry_run", "phonemes", "as_json", "workers", "server", "config"}
    assert {each.name for each in render.params} - own == set(manifest.MANIFEST.columns)


def test_a_cell_replaces_the_commands_option_or_adds_to_it(folder):
    given = {"ref_audio": folder / "b.txt", "cast": {"A": "x", "B": "y"}, "subtitles": True}
    [(_, options)], _ = read(
        folder,
        'file,voice,cast,lexicon,subtitles,metadata\nb.txt,v,"B=z, C=w",more.csv,no,sku=7; n=a\n',
        lexicon=folder / "names.csv",
        **given,
    )
    assert options == {
        "voice": "v",
        "cast": {"A": "x", "B": "z", "C": "w"},
        "lexicon": [folder / "names.csv", folder / "more.csv"],
        "subtitles": False,
        "metadata": {"sku": "7", "n": "a"},
    }


def test_every_error_is_found_in_one_pass(folder):
    _, diagnostics = read(
        folder,
        "file,speed,format,per_row,cast,seed,chapters,voic\n"
        "gone.txt,9,\n"
        ",fast,mp9,maybe,Ida,1.5\n"
        "b.txt,,m4b,yes\n"
        "b.txt,,,,,,5-3\n"
        "b.txt,#N/A,,,,1.000,,,stray\n"
        '"b.txt\n',
    )
    assert {(error.row, error.column) for error in diagnostics.errors} == {
        *((2, column) for column in ("file", "speed")),
        *((3, column) for column in ("file", "speed", "format", "per_row", "cast", "seed")),
        (4, "format"),
        (5, "chapters"),
        *((6, column) for column in ("speed", "seed", None)),
        (7, None),
    }
    assert diagnostics.warnings == ["Column 'voic' is not used. Did you mean 'voice'?"]


def test_a_file_that_is_no_manifest_or_too_long_is_refused(folder, monkeypatch):
    with pytest.raises(InvalidRequestError, match=r"no column named 'file'.*rhapsode render"):
        read(folder, "speaker,text\nIda,Hello.\n")
    monkeypatch.setattr(manifest, "MAX_MANIFEST_ROWS", 2)
    with pytest.raises(InvalidRequestError, match="more than 2 rows by row 4"):
        read(folder, "file\n" + "b.txt\n" * 3)


def test_a_folder_gives_its_manuscripts_in_order_and_names_the_rest(folder):
    for name in ("b10.EPUB", "b2.md", "cover.jpg", "~$b.docx", ".DS_Store", "manifest.csv"):
        (folder / name).touch()
    diagnostics = Diagnostics()
    books = read_folder(
        folder, {"lexicon": [folder / "names.csv", folder / "more.csv"]}, diagnostics
    )
    assert [book.file.name for book in books] == ["b.txt", "b2.md", "b10.EPUB"]
    assert "'Books/', 'cover.jpg', 'manifest.csv'." in diagnostics.warnings[0]
