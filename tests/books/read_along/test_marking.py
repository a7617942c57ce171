from xml.etree.ElementTree import fromstring

from hypothesis import given, settings
from hypothesis import strategies as st

from books.read_along.alignment import locate
from books.read_along.documents import as_bytes, parse_xml
from books.read_along.marking import PageText
from books.read_along.sentences import letters_of


def marked(body, sentences):
    """Returns the page, and the text of each sentence's elements."""
    page = parse_xml(f"<html><body>{body}</body></html>", "page")
    text = PageText(page)
    wanted = list(map(letters_of, sentences))
    places = locate(wanted, text.letters, text.word_starts(), lambda: None)
    elements = [
        [element for element, _ in text.mark(place, sentence)] if place else []
        for place, sentence in zip(places, sentences, strict=True)
    ]
    return page, [["".join(each.itertext()) for each in own] for own in elements]


@settings(max_examples=50)
@given(st.data())
def test_every_sentence_gets_one_element_whatever_inline_tags_cross_it(data):
    sentence = st.sampled_from(
        ["Go.", "“Is it?”", "The oak fell down in the long wet grass.", "雨。"]
    )
    sentences = data.draw(st.lists(sentence, min_size=1, max_size=6))
    text, body, open_tags = " ".join(sentences), "", []
    for character in text:
        step = data.draw(st.sampled_from(["", "", "", "i", "b", "close", "img"]))
        if step in ("i", "b"):
            body, open_tags = f"{body}<{step}>", [*open_tags, step]
        elif step == "close" and open_tags:
            body += f"</{open_tags.pop()}>"
        body += character + "<img/>" * (step == "img")
    body += "".join(f"</{tag}>" for tag in reversed(open_tags))
    page, texts = marked(f"<p>{body}</p>", sentences)
    assert [[each.strip() for each in own] for own in texts] == [[each] for each in sentences]
    written = fromstring(as_bytes(page))
    assert "".join(written.itertext()) == text
    assert len(written.findall(".//img")) == body.count("<img/>")


def test_a_heading_is_not_taken_for_its_entry_in_the_contents():
    body = "<p>I Frost</p><p>II Thaw</p><h2>I Frost</h2><p>It froze, and I waited for spring.</p>"
    text = PageText(page := parse_xml(f"<body>{body}</body>", "page"))
    wanted = ["ifrost", "itfrozeandiwaitedforspring"]
    place, _ = locate(wanted, text.letters, text.word_starts(), lambda: None)
    assert [element for element, _ in text.mark(place, "I Frost")] == [page[2]]


def test_edited_added_and_skipped_sentences_leave_the_others_in_place():
    on_page = ["It froze.", "The oak fell in the long wet grass.", "Nobody came.", "It thawed."]
    spoken = ["It froze.", "The elm fell in the long dry grass.", "Quite new words.", "It thawed."]
    _, texts = marked(f"<p>{' '.join(on_page)}</p>", spoken)
    assert texts == [[on_page[0]], [on_page[1]], [], [on_page[3]]]


def test_lines_of_verse_and_of_a_drawing_are_marked_one_by_one():
    verse = '<p class="verse"><span>The oak</span><br/><span>fell down.</span></p>'
    drawing = "<svg><text>The ash</text><text>stood.</text></svg>"
    page, texts = marked(verse + drawing, ["The oak fell down.", "The ash stood."])
    assert texts == [["The oak", "fell down."], ["The ash", "stood."]]
    assert len(page.findall(".//span")) == 2
