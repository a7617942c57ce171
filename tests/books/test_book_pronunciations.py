import pytest

from books.book_pronunciations import with_books_lexicon, with_marked_words
from books.lexicons import read_lexicon
from models.text.pipeline import TextPipeline
from models.text.script import Diagnostics
from tests.support.manuscripts import epub, read

PLS = """<lexicon alphabet="ipa" xml:lang="en">
<lexeme><grapheme>Loch Ewe</grapheme><phoneme>lɒx juː</phoneme></lexeme>
<lexeme><grapheme>Ng</grapheme><alias>Ing</alias></lexeme>
<lexeme><grapheme>Bad</grapheme><phoneme>b4d</phoneme></lexeme></lexicon>"""
BOOK = epub(
    {
        "a.xhtml": '<p>I read it, as <b ssml:ph="ʃɪˈvɔːn">Siobhan</b> <i ssml:ph="rɛd">read</i> it '
        'to Ng at Loch Ewe.</p><p ssml:alphabet="x-sampa"><b ssml:ph="Si">She</b> left.</p>'
    },
    items='<item id="l" href="l.pls" media-type="application/pls+xml"/>',
    files={"OPS/l.pls": PLS},
)


@pytest.mark.parametrize(
    ("users", "spoken"),
    [
        (
            b"",
            "I read it, as [Siobhan](/ʃɪˈvɔːn/) [read](/rɛd/) it to Ing at [Loch Ewe](/lɒx juː/).",
        ),
        (
            b"siobhan,Shivawn\nEwe,You\nng,Eng",
            "I read it, as Shivawn [read](/rɛd/) it to Eng at Loch You.",
        ),
    ],
)
def test_a_books_pronunciations_apply_where_the_users_lexicon_is_silent(users, spoken):
    result = read(BOOK, "a.epub")
    line = result.chapters[0][1][0]
    users = read_lexicon(users, Diagnostics())
    lexicon = with_books_lexicon(users, result.book.lexicon)
    parts = with_marked_words([line.text], line.marked_words, users, "en")
    [phrase] = TextPipeline("en", lexicon=lexicon, takes_phonemes=True).phrases(*parts)
    assert line.text == phrase.source == "I read it, as Siobhan read it to Ng at Loch Ewe."
    assert phrase.spoken == spoken


def test_what_cannot_be_used_is_a_warning_and_the_planner_uses_the_rest(service):
    response = service.post_book(BOOK, name="a.epub", dry_run=True, language="en")
    assert "to Ing at" in response.text
    skipped, marked = response.json()["warnings"][:2]
    assert skipped.startswith("OPS/l.pls: These entries are skipped. Lexeme 3")
    assert "pronunciation of 'She' is not used" in marked
