import pytest

from books.errors import InvalidRequestError
from tests.support.documents import PROSE, odt
from tests.support.manuscripts import read, zipped

BODY = f"<text:p>{PROSE}</text:p>" * 4


def read_odt(*body, **parts):
    return read(odt(*body, **parts), "book.odt")


def style(name, properties, family="paragraph", parent=""):
    return (
        f'<style:style name="{name}" family="{family}" style:parent-style-name="{parent}">'
        f"<style:text-properties {properties}/></style:style>"
    )


@pytest.mark.parametrize(
    "heading",
    [
        '<text:h text:outline-level="2">{}</text:h>',
        '<text:p text:style-name="P1">{}</text:p>',
        '<text:p><text:span text:style-name="T1">{}</text:span></text:p>',
    ],
)
def test_chapters_are_found_by_heading_or_only_by_look(heading):
    result = read_odt(
        *(heading.format(title) + BODY for title in ("Frost", "Thaw")),
        styles=style("Big", 'fo:font-size="150%"'),
        automatic=style("P1", "", parent="Big") + style("T1", 'fo:font-weight="bold"', "text"),
    )
    assert (result.titles, result.texts[1]) == (["Frost", "Thaw"], ["Thaw", *[PROSE] * 4])


def test_headings_get_their_automatic_numbers():
    numbers = '<text:outline-level-style level="1" num-prefix="Chapter " num-format="I"/>'
    result = read_odt(f"<text:h>Frost</text:h>{BODY}<text:h/>{BODY}", styles=numbers)
    assert result.titles == ["Chapter 1. Frost", "Chapter 2"]


def test_what_is_not_the_text_is_listed():
    result = read_odt(
        "<text:tracked-changes><text:deletion><text:p>elm</text:p></text:deletion></text:tracked-changes>",
        "<text:table-of-content><text:p>Frost<text:tab/>1</text:p></text:table-of-content>",
        "<text:p>The<text:s/>oak<text:note><text:note-citation>1</text:note-citation><text:note-body>"
        "<text:p>An old<text:s/>one.</text:p></text:note-body></text:note><office:annotation>"
        "<dc:creator>Ed</dc:creator><text:p>Which?</text:p></office:annotation>\n   fell."
        "<draw:frame><svg:title>A tree</svg:title><text:p>Boxed.</text:p></draw:frame></text:p>",
        '<text:section text:display="none"><text:p>Psst.</text:p></text:section>',
        styles="<style:master-page><style:header><text:p>FINCH</text:p></style:header></style:master-page>",
    )
    assert result.texts == [["The oak fell.", "Boxed."]]
    assert result.left_out == [
        ("running-heads", "FINCH"), ("deletions", "elm"), ("contents", "Frost 1"),
        ("comments", "Which?"), ("pictures", "A tree"), ("notes", "An old one."),
        ("hidden", "Psst."),
    ]  # fmt: skip


def test_the_details_come_from_the_title_style_and_the_properties():
    result = read_odt(
        f'<text:p text:style-name="Title">The Marsh</text:p>{BODY}',
        styles=style("Title", "")
        + '<style:default-style style:family="paragraph"><p fo:language="fr" fo:country="CA"/>'
        "</style:default-style>",
        meta="<meta:initial-creator>Zoë Finch</meta:initial-creator><dc:creator>Ed</dc:creator>"
        '<meta:user-defined meta:name="ISBN">0-306-40615-2</meta:user-defined>',
    )
    assert result.details == {
        "title": "The Marsh", "author": "Zoë Finch", "isbn": "0306406152", "language": "fr-CA"
    }  # fmt: skip


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (odt(files={"META-INF/manifest.xml": "<m><m:encryption-data/></m>"}), "a password"),
        (zipped({"mimetype": "x.opendocument.spreadsheet", "content.xml": ""}), "not a text doc"),
    ],
    ids=["locked", "a spreadsheet"],
)
def test_what_cannot_be_read_is_refused_by_name(content, cause):
    with pytest.raises(InvalidRequestError, match=cause):
        read(content, "book.odt")


def test_an_embedded_object_gets_a_warning():
    result = read_odt("<text:p>See <draw:frame><draw:object/></draw:frame>this.</text:p>")
    assert result.texts == [["See this."]]
    assert "embedded object, which is not read" in result.diagnostics.warnings[0]
