import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from books.errors import InvalidRequestError
from tests.support.manuscripts import epub, page, read, zipped

LONG = "<p>" + "The reeds stood still. " * 50 + "</p>"


def read_epub(*args, reading=None, **details):
    return read(epub(*args, **details), "book.epub", **(reading or {}))


def read_body(body, **reading):
    return read_epub({"a.xhtml": body}, reading=reading)


@pytest.mark.parametrize("version", [2, 3])
def test_the_spine_orders_and_the_contents_cut_and_name(version):
    pages = {
        "c1.xhtml": '<h2 id="a">One</h2><p>A.</p><h2>Two</h2><p id="b">B.</p>',
        "c2.xhtml": "<p>More of B.</p>",
        "c10 é.xhtml": '<div>C.<a name="d"/>D.</div>',
    }
    contents = [
        ("Frost", "c1.xhtml#a"), ("Thaw", "c1.xhtml#b"), ("Rain", "c10%20%C3%A9.xhtml"),
        ("Sun", "./c10 é.xhtml#d"),
    ]  # fmt: skip
    result = read_epub(pages, contents, version=version)
    assert result.titles == ["Frost", "Thaw", "Rain", "Sun"]
    assert result.texts == [["One", "A."], ["Two", "B.", "More of B."], ["C."], ["D."]]
    assert result.diagnostics.warnings == []


def test_parts_are_opened_and_chapters_keep_their_sections():
    pages = {
        "p.xhtml": "<h1>Part One</h1>",
        "a.xhtml": '<h2>Frost</h2><h3 id="s">Dawn</h3><p>A.</p><h3 id="t">Dusk</h3><p>B.</p>',
        "b.xhtml": "<h2>Thaw</h2><p>C.</p>",
    }
    frost = ("Frost", "a.xhtml", ("Dawn", "a.xhtml#s"), ("Dusk", "a.xhtml#t"))
    result = read_epub(pages, [("Part One", "p.xhtml", frost, ("Thaw", "b.xhtml"))])
    assert result.titles == ["Frost", "Thaw"]
    assert result.texts[0] == ["Part One", "Frost", "Dawn", "A.", "Dusk", "B."]


@pytest.mark.parametrize(
    ("first", "second", "titles"),
    [
        ("<h2>Frost</h2><p>A.</p>", "<h2>Thaw</h2><p>B.</p>", ["Frost", "Thaw"]),
        ("<p>Chapter 1</p><p>A.</p>", "<p>Chapter 2</p><p>B.</p>", ["Chapter 1", "Chapter 2"]),
        ("<div>A.</div>", "<div>B.</div>", ["Chapter 1", "Chapter 2"]),
    ],
)
def test_without_contents_headings_and_then_pages_are_chapters(first, second, titles):
    assert read_epub({"part_a.xhtml": first, "part_b.xhtml": second}).titles == titles


def test_contents_that_lead_nowhere_are_named_and_lose_nothing():
    pages = {"a.xhtml": "<p>A.</p>", "b.xhtml": "<p>B.</p>"}
    result = read_epub(pages, [("One", "a.xhtml"), ("Lost", "x.xhtml"), ("Two", "b.xhtml#gone")])
    assert (result.titles, result.texts) == (["One", "Two"], [["A."], ["B."]])
    assert ["'Lost'" in w or "'Two'" in w for w in result.diagnostics.warnings] == [True, True]


@pytest.mark.parametrize(
    ("body", "texts"),
    [
        ("<p><span>T</span>he <span>Heron</span>\n sank.</p>", ["The Heron sank."]),
        ('<p><img alt="T" src="t.png"/>he end.</p>', ["The end."]),
        ("Loose.<div>Outer.<div>Inner.</div>Tail.</div>", ["Loose.", "Outer.", "Inner.", "Tail."]),
        ("<p>One<br/>line.<br/> <br/>Next.</p>", ["One line.", "Next."]),
        ("<h2>Chapter 1<br/>Frost</h2><p>A.</p>", ["Chapter 1. Frost", "A."]),
        ('<div class="stanza"><div>Cold</div><div>night.</div></div>', ["Cold night."]),
        ("<hr/><p>A.</p><hr/><hr/><p>B.</p><hr/>", ["A.", "* * *", "B."]),
        ("<p>A&nbsp;&amp; B & <![CDATA[C <]]> &#x44;.<p>Open.", ["A & B & C < D.", "Open."]),
        ('<p>See <a href="b.xhtml">the map</a> on page <a href="#p">7</a> there.</p>',
         ["See the map on page 7 there."]),
        ("<p>10<sup>3</sup> m<sup>2</sup> on the 1<sup>st</sup>.</p>", ["10³ m² on the 1st."]),
        ("<table><tr><td>Oak</td><td>12</td></tr></table>", ["Oak, 12"]),
        ('<div epub:type="pagebreak"><p>A whole page was put inside it.</p></div>',
         ["A whole page was put inside it."]),
        ('<svg><text y="1">By the</text><text y="2">old har-<tspan x="0" dy="1em">bo</tspan>'
         '<tspan x="9">ur</tspan></text><text y="2">wall.</text>'
         '</svg>', ["By the old harbour wall."]),
        ("<script/><p>har&shy;bour</p><style>p {}</style>", ["harbour"]),
    ],
)  # fmt: skip
def test_all_body_text_is_read_as_a_reader_sees_it(body, texts):
    result = read_body(body)
    assert (result.texts, result.left_out) == ([texts], [])


@pytest.mark.parametrize(
    ("markup", "kind", "text"),
    [
        ('<a epub:type="noteref" href="#n">7</a>', "note-markers", "7"),
        ('<a role="doc-noteref">*</a>', "note-markers", "*"),
        ('<sup><a href="n.xhtml#n">7</a></sup>', "note-markers", "7"),
        ('<a href="#n">[7]</a>', "note-markers", "[7]"),
        ("<sup>7</sup>", "note-markers", "7"),
        ('<span class="footnote">It is old.</span>', "notes", "It is old."),
        ('<span epub:type="pagebreak">12</span>', "page-numbers", "12"),
        ('<span class="pagenum">[Pg 12]</span>', "page-numbers", "[Pg 12]"),
        ("[Pg 12]", "page-numbers", "[Pg 12]"),
        ('<span class="lnum">10</span>', "line-numbers", "10"),
        ('<img alt="A tree"/>', "pictures", "A tree"),
        ('<span style="display: none">Psst</span>', "hidden", "Psst"),
    ],
)
def test_a_mark_is_listed_and_leaves_its_sentence_whole(markup, kind, text):
    result = read_body(f"<p>The oak{markup} fell.</p>")
    assert (result.texts, result.left_out) == ([["The oak fell."]], [(kind, text)])


@pytest.mark.parametrize(
    ("css", "is_hidden"),
    [
        ("div > p.x { display: none }", True),
        ('section [epub|type~="aside"] { speak: never }', True),
        ('@import "more.css";', True),
        ("@media print { p.x { display: none } }", False),
        ("#a { display: block } .x { display: none }", False),
        ("#a { display: block } .x { display: none !important }", True),
        (".x { display: none } .x { display: block }", False),
        (".x::before, p:hover, section > p.x { display: none }", False),
    ],
)
def test_the_cascade_decides_what_is_hidden(css, is_hidden):
    body = (
        '<link rel="stylesheet" href="a.css"/><section>Said.'
        '<div><p id="a" class="x" epub:type="aside">Psst.</p></div></section>'
    )
    files = {"OPS/a.css": css, "OPS/more.css": "P { visibility: hidden }"}
    result = read_epub({"a.xhtml": body}, files=files)
    assert result.left_out == [("hidden", "Psst.")] * is_hidden


FURNISHED = {
    "title.xhtml": '<section epub:type="titlepage"><h1>The Marsh</h1>'
    '<p epub:type="dedication">For Ida</p></section>',
    "rights.xhtml": "<p>All of it is ours.</p>",
    "list.xhtml": '<h2>Contents</h2><p><a href="a.xhtml">Frost</a></p>',
    "a.xhtml": '<h2>Frost</h2><p>A.</p><aside epub:type="footnote"><p>A note.</p></aside>',
    "extra.xhtml": "<p>The answers.</p>",
    "b.xhtml": "<h2>Thaw</h2><p>B.</p>",
    "end.xhtml": '<section epub:type="colophon"><p>Set in lead.</p></section>',
}


def read_furnished(**reading):
    contents = [(name, f"{to}.xhtml") for name, to in [("Frost", "a"), ("Thaw", "b"), ("Z", "end")]]
    guide = '<reference type="copyright-page" href="rights.xhtml"/>'
    return read_epub(FURNISHED, contents, guide=guide, reading=reading)


def test_what_is_not_the_book_is_listed_with_the_share_that_is_kept():
    result = read_furnished()
    assert result.texts == [["For Ida", "Frost", "A."], ["Thaw", "B."]]
    assert result.left_out == [
        ("title-page", "The Marsh"), ("imprint", "All of it is ours."), ("contents", "Contents"),
        ("contents", "Frost"), ("notes", "A note."), ("auxiliary", "The answers."),
        ("imprint", "Set in lead."),
    ]  # fmt: skip
    [warning] = result.diagnostics.warnings
    assert "imprint (8 words)" in warning
    assert "27.2% of the words are kept" in warning


def test_what_would_be_left_out_can_be_kept():
    result = read_furnished(keep="notes, title-page")
    assert result.texts[0] == ["The Marsh", "For Ida", "Frost", "A.", "A note."]


def test_an_unmarked_title_page_in_the_contents_is_no_chapter():
    body = (
        '<h1 id="t">The Marsh</h1><h4 id="p">Reed Press</h4><p>Copyright 1916.</p>'
        f'<h2 id="a">Frost</h2>{LONG}<h2 id="b">Thaw</h2>{LONG}'
    )
    inner = [("Reed Press", "a.xhtml#p"), ("Frost", "a.xhtml#a"), ("Thaw", "a.xhtml#b")]
    result = read_epub({"a.xhtml": body}, [("The Marsh", "a.xhtml#t", *inner)], version=2)
    assert (result.titles, result.texts[0][0]) == (["Frost", "Thaw"], "Frost")
    assert [kind for kind, _ in result.left_out] == ["title-page"] * 3


def test_the_metadata_gives_the_title_author_and_cover():
    metadata = (
        '<dc:title id="s">A Tale</dc:title><meta refines="#s" property="title-type">subtitle</meta>'
        '<dc:title>Reed &amp; Rush</dc:title><dc:creator opf:role="ill">An Artist</dc:creator>'
        "<dc:creator>Zoë</dc:creator><dc:creator>Ida</dc:creator><dc:language>en</dc:language>"
        '<meta name="cover" content="c"/>'
    )
    items = '<item id="c" href="c.png" media-type="image/png"/>'
    files = {"OPS/c.png": b"picture"}
    book = read_epub({"a.xhtml": "A."}, metadata=metadata, items=items, files=files).book
    assert (book.title, book.author, book.language) == ("Reed & Rush", "Zoë, Ida", "en")
    assert (book.cover.content, book.cover.media_type) == (b"picture", "image/png")


@pytest.mark.parametrize(
    "series",
    [
        '<meta property="belongs-to-collection" id="b">Best Books</meta>'
        '<meta refines="#b" property="collection-type">set</meta>'
        '<meta property="belongs-to-collection" id="f">Fenland</meta>'
        '<meta refines="#f" property="group-position">2</meta>',
        '<meta name="calibre:series" content="Fenland"/>'
        '<meta name="calibre:series_index" content="2.0"/>',
    ],
)
def test_the_metadata_gives_every_detail(series):
    metadata = (
        '<dc:title>The Marsh</dc:title><dc:title id="s">A Tale</dc:title>'
        '<meta refines="#s" property="title-type">subtitle</meta>'
        '<dc:creator id="a">Zoë</dc:creator>'
        '<meta refines="#a" property="role">aut</meta><meta refines="#a" property="role">ill</meta>'
        "<dc:identifier>1234567890</dc:identifier><dc:identifier>urn:isbn:9780306406157</dc:identifier>"
        '<dc:date opf:event="modification">2024</dc:date><dc:date>2021-03-04T00:00:00Z</dc:date>'
        "<dc:description>&lt;p>A boy.&lt;/p>&lt;p>A &lt;i>bird&lt;/i>.&lt;/p></dc:description>"
        f"<dc:publisher>Reed Press</dc:publisher><dc:rights>© Zoë</dc:rights>{series}"
    )
    assert read_epub({"a.xhtml": "A."}, metadata=metadata).details == {
        "title": "The Marsh", "subtitle": "A Tale", "author": "Zoë", "series": "Fenland",
        "series_number": "2", "publisher": "Reed Press", "isbn": "9780306406157",
        "date": "2021-03-04", "description": "A boy. A bird.", "copyright": "© Zoë",
    }  # fmt: skip


def test_only_the_fallback_of_a_switch_is_spoken():
    result = read_body(
        "<p>It is <epub:switch><epub:case><cml>H2O</cml></epub:case>"
        "<epub:default>water</epub:default></epub:switch>.</p>"
    )
    assert (result.texts, result.left_out) == ([["It is water."]], [("hidden", "H2O")])


@pytest.mark.parametrize("encoding", ["utf-16", "cp1251"])
def test_a_page_is_read_in_the_encoding_that_it_declares(encoding):
    content = page("Привет.").replace("?>", f' encoding="{encoding}"?>').encode(encoding)
    assert read_epub({"a.xhtml": ""}, files={"OPS/a.xhtml": content}).texts == [["Привет."]]


def encrypted(algorithm):
    xml = f'<encryption><enc:EncryptionMethod Algorithm="{algorithm}"/></encryption>'
    return {"META-INF/encryption.xml": xml}


def test_obfuscated_fonts_are_not_drm():
    files = encrypted("http://www.idpf.org/2008/embedding")
    assert read_epub({"a.xhtml": "A."}, files=files).texts == [["A."]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (encrypted("aes128-cbc") | {"META-INF/rights.xml": "<rights/>"}, r"DRM \(Adobe"),
        (encrypted("aes256-cbc") | {"META-INF/license.lcpl": "{}"}, r"DRM \(Readium LCP"),
        ({"rights.xml": "<kdrm/>", "OPS/a.xhtml": b"\x93\x07\xfe"}, r"DRM \(Kobo"),
        ({"OPS/a.opf": '<itemref idref="gone"/>'}, "lacks its page 'gone'"),
        ({"OPS/a.xhtml": page("A.<!-- B.")}, "OPS/a.xhtml: a tag or comment at line 1 never"),
        ({"OPS/a.xhtml": '<!DOCTYPE a [<!ENTITY big "&b;&b;">]>' + page("&big;")}, "entity 'big'"),
        ({"OPS/a.xhtml": page("<div>" * 1000)}, "line 1 nests tags too deeply"),
        ({"OPS/a.xhtml": " " * 20_000_000}, "unpacks to more than 16 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_book_that_cannot_be_read_whole_is_refused_by_name(files, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        read_epub({"a.xhtml": "A."}, files=files)


def test_other_archives_and_cut_off_downloads_are_refused_by_name():
    with pytest.raises(InvalidRequestError, match="a ZIP archive that holds no book"):
        read(zipped({"notes.txt": ""}), "a.zip")
    with pytest.raises(InvalidRequestError, match="damaged"):
        read(epub({"a.xhtml": "A."})[:-40], "a.epub")


PIECES = [
    "<p>", "</p>", "<div>", "</div>", "<h2>", "</h2>", "<br/>", "<hr/>", "<sup>", "</sup>", "<td>",
    '<a href="#x">', "</a>", '<aside epub:type="footnote">', "</aside>", '<span class="pagenum">',
    "</span>", '<div class="poem">', '<p id="x">', "<pre>", '<span hidden="">', "{}", "{}", "{}.",
]  # fmt: skip


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_every_word_of_any_page_is_spoken_in_order_or_listed(pieces):
    body = "".join(piece.format(f" w{n} ") for n, piece in enumerate(pieces))
    result = read_epub({"a.xhtml": body}, [("A", "a.xhtml"), ("B", "a.xhtml#x")])
    spoken = re.findall(r"w(\d+)", str(result.texts))
    listed = re.findall(r"w(\d+)", str(result.left_out))
    assert spoken == sorted(spoken, key=int)
    assert Counter(spoken + listed) == Counter(re.findall(r"w(\d+)", body))
