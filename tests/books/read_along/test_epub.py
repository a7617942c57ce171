"""Whole books, from the request to the EPUB."""

from io import BytesIO

import pytest
from PIL import Image

from store import tables
from tests.support import ffmpeg
from tests.support.manuscripts import epub, zipped
from tests.support.projects import Edited
from tests.support.read_along import ReadAlong, epubcheck

pytestmark = pytest.mark.processes

DETAILS = {
    "title": "Zoë's <Map> & Co",
    "subtitle": "A Tale",
    "author": "Ida Finch",
    "series": "Fen",
    "series_number": "2",
    "isbn": "9780306406157",
    "date": "2024-03",
}
MARKDOWN = """# Frost

Rain fell on it. "Is it cold?" she asked.

* * *

Salt & pepper.

# Thaw

The river ran.
"""
CONTAINER = """<container version="1.0" xmlns="urn:oasis:names:tc:opendocument:xmlns:container">
<rootfiles><rootfile full-path="OPS/a.opf" media-type="application/oebps-package+xml"/></rootfiles>
</container>"""
OLD_PACKAGE = """<package xmlns="http://www.idpf.org/2007/opf" version="2.0" unique-identifier="i">
<metadata xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:opf="http://www.idpf.org/2007/opf">
<dc:title>The Marsh</dc:title><dc:language>en</dc:language><dc:subject/>
<dc:identifier id="i" opf:scheme="URI">marsh-1</dc:identifier>
<dc:creator opf:role="aut" opf:file-as="Finch, Zoë">Zoë Finch</dc:creator>
<dc:date opf:event="modification">2011</dc:date><dc:date opf:event="publication">1999</dc:date>
<meta name="cover" content="c"/></metadata>
<manifest><item id="c" href="c.png" media-type="image/png"/>
<item id="s" href="s.css" media-type="text/css"/>
<item id="n" href="toc.ncx" media-type="application/x-dtbncx+xml"/>
<item id="x" href="x.xhtml" media-type="application/xhtml+xml"/>
<item id="a" href="text/a%C3%A9.xhtml" media-type="application/xhtml+xml"/></manifest>
<spine toc="n"><itemref idref="x" linear="no"/><itemref idref="a"/></spine>
<guide><reference type="cover" href="c.png"/></guide></package>"""
NCX = """<!DOCTYPE ncx PUBLIC "-//NISO//DTD ncx 2005-1//EN" "ncx-2005-1.dtd">
<ncx xmlns="http://www.daisy.org/z3986/2005/ncx/" version="2005-1">
<head><meta name="dtb:uid" content="marsh-1"/></head><docTitle><text>The Marsh</text></docTitle>
<navMap><navPoint id="a"><navLabel><text>Frost</text></navLabel>
<content src="text/a%C3%A9.xhtml"/></navPoint><navPoint id="b">
<navLabel><text>Thaw</text></navLabel><content src="text/a%C3%A9.xhtml#thaw"/></navPoint>
</navMap></ncx>"""
OLD_PAGE = """<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.1//EN" "xhtml11.dtd">
<html xmlns="http://www.w3.org/1999/xhtml"><head><title/>
<meta http-equiv="Content-Type" content="application/xhtml+xml"/>{}</head><body>{}</body></html>"""
OLD_BODY = """<h2 align="center">Frost</h2>
<p><big>T</big>he&nbsp;oak<a class="noteref" href="#thaw">7</a> fell <i id="i">down. It lay</i>
there.</p><table summary="" width="50%"><col/><tr><td valign="top">Red oak</td><td>Ash</td></tr>
</table><h2><a name="thaw"></a>Thaw</h2><p>It dripped.</p>"""
SVG = '<div><svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1 1"/></div>'


def picture():
    Image.new("RGB", (4, 6), "teal").save(file := BytesIO(), "PNG")
    return file.getvalue()


def old_book():
    style = '<link rel="stylesheet" type="text/css" href="../s.css"/>'
    return zipped(
        {
            "META-INF/container.xml": CONTAINER,
            "OPS/a.opf": OLD_PACKAGE,
            "OPS/toc.ncx": NCX,
            "OPS/c.png": picture(),
            "OPS/s.css": "p { color: teal }",
            "OPS/x.xhtml": OLD_PAGE.format("", SVG),
            "OPS/text/aé.xhtml": OLD_PAGE.format(style, OLD_BODY),
        }
    )


def words_heard(book, folder):
    """Counts the sounds in each clip. The stand-in makes one for each word."""
    sounds = {}
    for clip in book.clips():
        if clip.audio not in sounds:
            sounds[clip.audio] = ffmpeg.sounds(book.zip.extract(clip.audio, folder), 0.02).spans
        yield sum(clip.begin <= start and stop <= clip.end for start, stop in sounds[clip.audio])


def test_a_book_with_no_pages_gets_plain_ones(render, service, tmp_path):
    fields = {"opening_credits": "Hello there.", "closing_credits": "Bye.", "sample": True}
    job, files = render(MARKDOWN, "b.md", format="epub", **fields, **DETAILS)
    assert [*files] == ["zoë-s-map-co.epub", "retail-sample.mp3"]
    assert job["outputs"][0]["media_type"] == "application/epub+zip"
    path = files["zoë-s-map-co.epub"]
    assert epubcheck(path) == []
    book = ReadAlong(path)
    assert [clip.text for clip in book.clips()] == [
        "Hello there.",
        "Frost",
        "Rain fell on it.",
        '"Is it cold?" she asked.',
        "Salt & pepper.",
        "Thaw",
        "The river ran.",
        "Bye.",
    ]
    assert list(words_heard(book, tmp_path)) == [2, 1, 4, 5, 3, 1, 3, 1]
    assert book.contents == ["Opening credits", "Frost", "Thaw", "Closing credits"]
    body = book.xml(book.pages[1]).find("{*}body")
    assert [each.tag.partition("}")[2] for each in body] == ["h1", "p", "hr", "p"]
    assert book.metadata("title") == [DETAILS["title"], "A Tale"]
    assert book.metadata("media:narrator") == ["AI Voice"]
    last = service.http.get(f"/v1/jobs/{job['id']}/report").json()["rows"][-1]
    assert 0 < job["outputs"][0]["seconds"] - last["end_seconds"] < 0.5


def test_an_old_epub_keeps_its_pages_and_can_be_read_again(render, tmp_path):
    fields = {"format": "epub", "voice": "high", "publisher": "Heron"}
    _, files = render(old_book(), "b.epub", credits=True, **fields)
    path = files["the-marsh.epub"]
    assert epubcheck(path) == []
    book = ReadAlong(path)
    own = [
        (clip.text, words)
        for clip, words in zip(book.clips(), words_heard(book, tmp_path), strict=True)
        if clip.page == "OPS/text/aé.xhtml"
    ]
    assert own == [
        ("Frost", 1),
        ("The oak7 fell down.", 4),
        ("It lay there.", 3),
        ("Red oak", 2),
        ("Ash", 1),
        ("Thaw", 1),
        ("It dripped.", 2),
    ]
    assert book.contents == ["Opening credits", "Frost", "Thaw", "Closing credits"]
    assert book.zip.read("OPS/s.css") == b"p { color: teal }"
    page = book.zip.read("OPS/text/aé.xhtml").decode()
    assert '<h2 style="text-align: center"' in page
    assert '<i id="i">down.</i></span><i> </i><span' in page
    assert [book.metadata(name) for name in ("date", "creator", "publisher")] == [
        ["1999"],
        ["Zoë Finch"],
        ["Heron"],
    ]

    # It is now an EPUB 3 with overlays of its own, which the new ones replace.
    _, files = render(path.read_bytes(), "c.epub", chapters="2", title="Again", **fields)
    again = ReadAlong(files["again-002.epub"])
    assert [clip.text for clip in again.clips()] == [text for text, _ in own[:5]]
    assert sum(name.endswith(".mp3") for name in again.zip.namelist()) == 1


def test_a_spoken_title_that_the_page_lacks_is_heard_and_reported(render):
    pages = {"a.xhtml": "<p>It froze.</p>", "b.xhtml": "<p>It dripped. It ran.</p>"}
    book = epub(pages, [("Frost", "a.xhtml"), ("Thaw", "b.xhtml")])
    job, files = render(book, "b.epub", format="epub", speak_titles=True)
    clips = ReadAlong(files["the-marsh.epub"]).clips()
    assert [clip.text for clip in clips] == ["", "It froze.", "", "It dripped.", "It ran."]
    assert job["warnings"][0].startswith("Rows 2, 3: this text is not on the EPUB's own pages")


@pytest.mark.parametrize("body", ["<p>It froze.<br>", f"{'<p>' * 900}It froze.{'</p>' * 900}"])
def test_pages_that_cannot_be_kept_are_replaced_with_a_warning(render, body):
    job, files = render(epub({"a.xhtml": body}), "b.epub", format="epub")
    assert [clip.text for clip in ReadAlong(files["the-marsh.epub"]).clips()] == ["It froze."]
    assert "plain pages in place of its own, since OPS/a.xhtml" in job["warnings"][0]


def test_a_file_that_is_listed_in_many_spellings_is_not_copied_for_each(service):
    items = "".join(f'<item id="{n}" href="{n}.png" media-type="image/png"/>' for n in "cC")
    book = epub({"a.xhtml": "<p>It froze.</p>"}, items=items, files={"OPS/c.png": picture()})
    (warning,) = service.post_book(book, "b.epub", format="epub", dry_run=True).json()["warnings"]
    assert "it lists one file as OPS/c.png and as OPS/C.png" in warning


def test_an_epub_reuses_the_chapters_of_the_same_book_as_mp3(render, service):
    mp3s, _ = render(MARKDOWN, "b.md", format="mp3", title="Fen")
    job_id = service.book(MARKDOWN, name="b.md", format="epub", title="Fen")
    service.worker("cpu").work()
    parts = service.job(job_id)["outputs"]
    assert [each["name"] for each in parts] == ["01-frost.part.mp3", "02-thaw.part.mp3"]
    assert [each["sha256"] for each in parts] == [each["sha256"] for each in mp3s["outputs"]]
    service.finish_everything()
    assert service.http.get(f"/v1/jobs/{job_id}/audio").content[30:38] == b"mimetype"


def test_a_damaged_draft_fails_the_job_with_its_remedy(service):
    job_id = service.book(MARKDOWN, name="b.md", format="epub")
    service.backends.blobs.put(service.rows(tables.books)[0].epub_draft_blob, BytesIO(b"PK"))
    service.finish_everything()
    assert "Send the book again" in service.job(job_id)["error"]["message"]


def test_a_project_that_was_edited_renders_the_whole_package_again(service):
    page = "<p>It froze.</p><p>The oak fell in the long wet grass.</p><p>Nobody came.</p><p>So.</p>"
    fields = {"format": "epub", "sample": True, "publisher": "Heron", "closing_credits": "Bye."}
    project = Edited(
        service, epub({"a.xhtml": page, "b.xhtml": "<p>It ended.</p>"}), name="b.epub", **fields
    )
    service.finish_everything()
    project.change("The oak", text="The old oak fell in the long grass.")
    project.change("Nobody", skipped=True)
    files = service.files(project.render(opening_credits="From {publisher}.", series_number=2))
    assert [*files] == ["the-marsh.epub", "retail-sample.mp3"]
    book = ReadAlong(BytesIO(files["the-marsh.epub"]))
    assert [clip.text for clip in book.clips()] == [
        "From Heron.",
        "It froze.",
        "The oak fell in the long wet grass.",
        "So.",
        "It ended.",
        "Bye.",
    ]
