import pytest

from tests.support.manuscripts import read

CHAPTERS = "<h2>Frost</h2><p>It froze.<h2>Thaw</h2><p>It dripped."


def test_a_page_gives_its_chapters_and_details_without_the_site_around_it():
    result = read(
        '<!DOCTYPE html><html lang="en-GB"><title>The Marsh | Reed Press</title>'
        '<meta name="author" content="Zoë Finch"><meta name="DC.publisher" content="Reed Press">'
        "<style>.ad { display: none }</style><body><header>Welcome</header><nav>Home</nav>"
        f'<main><h1>The Marsh</h1><p class="ad">Buy now.</p>{CHAPTERS}</main>'
        f"<footer>Cookies</footer>",
        "book.html",
    )
    assert result.texts == [["Frost", "It froze."], ["Thaw", "It dripped."]]
    assert result.details == {
        "title": "The Marsh", "author": "Zoë Finch", "publisher": "Reed Press", "language": "en-GB"
    }  # fmt: skip
    assert [text for _, text in result.left_out] == [
        "Welcome",
        "Home",
        "The Marsh",
        "Buy now.",
        "Cookies",
    ]


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.htm", CHAPTERS),
        ("saved.txt", f"<HTML><BODY>{CHAPTERS.replace('p>', 'P>')}"),
        ("a.xhtml", f'<?xml version="1.0"?><html><body>{CHAPTERS}</body></html>'),
        ("word.htm", CHAPTERS.replace("It froze", "<![if !vml]>It<o:p></o:p> <![endif]>froze")),
        ("old.html", CHAPTERS + "<p><font size=2>" * 300),
    ],
)
def test_html_is_read_however_it_was_saved(name, source):
    assert read(source, name).texts == [["Frost", "It froze."], ["Thaw", "It dripped."]]


@pytest.mark.parametrize(("attribute", "warnings"), [("", 1), ('alttext="a half"', 0)])
def test_a_formula_with_no_words_for_it_gets_a_warning(attribute, warnings):
    source = f"<p>Take <math {attribute}><mfrac><mn>1</mn><mn>2</mn></mfrac></math>.</p>"
    found = read(source, "a.html").diagnostics.warnings
    assert sum("set as mathematics" in each for each in found) == warnings
