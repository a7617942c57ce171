import csv
from contextlib import nullcontext

import pytest
from click.testing import CliRunner

from books.lexicons import read_lexicon
from models.text.script import Diagnostics
from rhapsode.cli import connection
from rhapsode.cli.names import names
from rhapsode.cli.speech import render

pytestmark = pytest.mark.usefixtures("use_kokoro")
NAMES = [f"Zorv{first}n{second}k" for first in "aeiou" for second in "aeiou"]


@pytest.fixture
def run(client_through, monkeypatch, tmp_path):
    monkeypatch.setattr(connection, "connect", lambda *_: nullcontext(client_through()))
    book = tmp_path / "book.txt"
    book.write_text(f"+{NAMES[0]} made a row.\n\n" + "\n\n".join(f"Ask {n}." for n in NAMES))
    return lambda command, *more: CliRunner().invoke(
        command, [str(book), "--voice", "af_heart", *map(str, more)]
    )


def test_names_writes_a_lexicon_to_fill_in_and_never_overwrites_one_that_is(run, tmp_path):
    path = tmp_path / "names.csv"
    assert run(names, "-o", path).exit_code == 0
    assert run(names, "-o", path).exit_code == 0
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [row["word"] for row in rows] == NAMES
    assert (rows[0]["count"], rows[0]["example"]) == ("2", "'+Zorvanak made a row.")
    assert rows[0]["guessed_ipa"].startswith("zˈɔːɹv")

    edited = path.read_bytes().replace(b"Zorvanak,,", b"Zorvanak,zorva,")
    path.write_bytes(edited)
    diagnostics = Diagnostics()
    (entry,) = read_lexicon(edited, diagnostics)
    assert (entry.respelling, entry.ipa, diagnostics.warnings) == ("zorva", None, [])
    assert "would be lost" in run(names, "-o", path).output
    assert path.read_bytes() == edited


def test_phonemes_are_printed_under_each_row(run):
    assert "Row 3: Ask Zorvanak.\n  ˈæsk zˈɔːɹv" in run(render, "--phonemes").output
