import pytest

from books.errors import InvalidRequestError
from books.lexicons import read_lexicon
from models.text.script import Diagnostics

PLS = """<?xml version="1.0" encoding="UTF-8"?>
<lexicon version="1.0" xmlns="http://www.w3.org/2005/01/pronunciation-lexicon"
    alphabet="ipa" xml:lang="en-GB">
  <lexeme><grapheme>Zoë</grapheme><grapheme>Zoe</grapheme><alias>zoh-ee</alias></lexeme>
  <lexeme>
    <grapheme>Niamh</grapheme><phoneme>nɪəv</phoneme><phoneme prefer="true">niːv</phoneme>
  </lexeme>
</lexicon>"""
CSV = "word,respelling,ipa\nZoë,zoh-ee,\nNiamh,,niːv\n"


def readings(content, diagnostics=None):
    found = read_lexicon(content, diagnostics or Diagnostics()).find("Zoë met Niamh.")
    return [(entry.respelling, entry.ipa) for _, _, entry in found]


@pytest.mark.parametrize(
    "content",
    [
        PLS.encode(),
        PLS.replace("UTF-8", "UTF-16").encode("utf-16"),
        CSV.encode("utf-8-sig"),
        CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        ("sep=;\n" + CSV.replace(",", ";")).encode(),
        'My names\n\n Grapheme , Say As ,Notes\nZoë, zoh-ee\n\nNiamh,/ni:v/,"a,\nb"\n'.encode(),
        "Zoe\u0308,zoh-ee\nNiamh,niːv".encode(),
    ],
)
def test_every_usual_form_gives_the_same_entries(content):
    diagnostics = Diagnostics()
    assert readings(content, diagnostics) == [("zoh-ee", None), (None, "niːv")]
    assert diagnostics.warnings == []


def test_a_repeated_header_is_no_entry():
    assert [each.word for each in read_lexicon((CSV * 2).encode(), Diagnostics())] == [
        "Zoë",
        "Niamh",
    ]


def test_a_column_with_its_own_name_wins_over_a_synonym():
    diagnostics = Diagnostics()
    content = "word,respelling,text\nZoë,zoh-ee,Zoë met Niamh.\n".encode()
    assert readings(content, diagnostics) == [("zoh-ee", None)]
    assert "'text' is ignored, since 'word' gives the word" in diagnostics.warnings[0]


def test_what_is_ignored_is_named():
    diagnostics = Diagnostics()
    assert readings("word,say,mood\nZoë,zoh-ee\nNiamh,\n".encode(), diagnostics) == [
        ("zoh-ee", None)
    ]
    assert ["'mood'" in diagnostics.warnings[0], "'Niamh'" in diagnostics.warnings[1]] == [
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CSV + "Zoë,zo,\n", "Row 4: Row 2 says 'Zoë' another way"),
        (CSV + "Ann,,AE1 N\n", "Row 4: 'AE1 N' is not IPA"),
        (CSV + ",anne,\n", "Row 4: give a word"),
        ("word,say\nLi,lee, or lie\n", "Row 2: it has more cells"),
        ('word,say\nLi,"lee\nAnn,an\n', "Row 2 opens a quote"),
        ("names.csv", "no header"),
        (PLS[:-3], "not well-formed XML"),
        (PLS.replace('"ipa"', '"x-sampa"'), "Lexeme 2 is in 'x-sampa'"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><lexicon/>', "DOCTYPE"),
        ("<html/>", "not PLS"),
    ],
)
def test_a_fault_is_refused_with_its_place(content, cause):
    with pytest.raises(InvalidRequestError, match=cause) as raised:
        readings(content.encode())
    assert raised.value.param == "lexicon"


def spoken_with(service, *lexicons, text="Ann met Bo and Cy."):
    files = [("file", ("book.csv", f"text\n{text}\n"))]
    files += [("lexicon", (f"{number}.csv", each)) for number, each in enumerate(lexicons)]
    script = service.http.post("/v1/books", files=files, data={"dry_run": True}).json()
    return script["chapters"][0]["lines"][0]["spoken"], script["warnings"]


def test_several_lexicons_are_merged_and_the_later_wins(service, tone):
    series, book = (
        "word,respelling\nAnn,An\nBo,Boh\nCy,Sigh\n",
        "word,respelling\nBo,Beau\ncy,See\n",
    )
    assert spoken_with(service, series, book) == ("An met Beau and See.", [])
    assert spoken_with(service, book, series) == ("An met Boh and Sigh.", [])
    service.say("Ann met Bo.", lexicon=[series, book])
    service.finish_everything()
    assert tone.spoken == ["An met Beau."]


@pytest.mark.parametrize("empty", ["", "\n \n", "word,respelling\n", "<lexicon/>"])
def test_an_empty_lexicon_warns_by_its_name(service, empty):
    assert spoken_with(service, empty)[1] == ["The lexicon has no entries."]
    spoken, warnings = spoken_with(service, "word,respelling\nAnn,An\n", empty)
    assert (spoken, warnings) == ("An met Bo and Cy.", ["1.csv: The lexicon has no entries."])


def test_the_command_merges_repeated_lists_and_warns_of_other_repeats(shell):
    book = shell.write("book.csv", "chapter,text\nOne,Ann.\nTwo,Cy.\nThree,Bo.\n")
    first = shell.write("first.csv", "word,respelling\nAnn,An\nBo,Boh\n")
    second = shell.write("second.csv", "word,respelling\nBo,Beau\n")
    options = f"--lexicon {first} --lexicon {second} --chapters 1 --chapters 3"
    options += " --voice low --voice high --dry-run --json"
    command = shell.run("render", book, *options.split())
    lines = [line for chapter in command.json["chapters"] for line in chapter["lines"]]
    assert [(line["spoken"], line["voice"]) for line in lines] == [
        ("An.", "high"),
        ("Beau.", "high"),
    ]
    assert "--voice is given 2 times. The last, high, is used." in command.stderr
