"""Small, sound input of each kind, with as many of its format's features as will fit."""

import datetime
import io
import zipfile
from functools import cache

import numpy as np
import openpyxl
import soundfile
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from PIL import Image

from tests.support.documents import PROSE, SCAN, column, docx, line, odt, paragraph, pdf
from tests.support.manuscripts import epub, zipped

SHEET = "xl/worksheets/sheet1.xml"
CSV = '''Title row
id,Chapter,speaker,text,pause (ms),speed,seed,language,ref_audio,ref_text,notes
a/1.wav,One,ANN:,"""Run,"" she said, at 3:30 p.m. on 1/2/1905.",500,110%,42,en,,,x
a/1.wav,,Zoë,"Two lines,

<break time='1s'/> and $1,200.50.",,"0,9",-1,English,c.wav,Hello,
,Two,,* * *,,,,,,,
'''
TABBED = 'text\tpause\tchapter\r\n"Run," she said.\t1,5\tOne\r\n\t2s\t\r\n'
LIST = 'LJ001-0001|Printing, in the only "sense".|Printing\nLJ001-0002|In 1455.|In fourteen\n'
TEXT = """Title: The Marsh Author: Zoë Finch
*** START OF THE PROJECT GUTENBERG EBOOK THE MARSH ***

The Marsh
by Zoë Finch

Contents

Chapter I. Mud
Chapter II. Reeds

CHAPTER I
Mud

It was wet,[1] and Dr. Gray of No. 7, St. James's St., walked the 3½ mi. to the ferry be-

  12

fore dawn. [Pg 7] [Illustration: A [small]

boat]

[1] Very wet.

第二章 葦

"Henry VIII paid £5 3s. 6d. in the '90s," see www.example.org/a_b or call 555-0100.
*** END OF THE PROJECT GUTENBERG EBOOK THE MARSH ***
"""
MARKDOWN = """---
title: The Marsh
author: [Zoë Finch, Al]
---
# The Marsh {#top}

## One

It was *wet*[^1], 2*3 ~~times~~ [over][ref] &amp; ![a boat](b.png) `now` <sub alias="x">y</sub>.

1. First
   > - deep <I can hear you>

| a | b |
|---|---|
| 1 | 2 | 3 |

Two
---

<div style="display: none">Hidden <!-- note --></div>

[^1]: A note.
[ref]: http://example.org "Title"
"""
SRT = (
    "1\n00:00:01,000 --> 00:00:02,000\n<i>Wet</i>\n{\\an8}mud.\n\n2\n00:00:03,000 --> 0:4\n- Go.\n"
)
VTT = "WEBVTT\nLanguage: en\n\nNOTE Why?\n\na\n00:01.000 --> 00:02.000\n<v Ann>Wet &amp; cold.\n"
SSML = """<?xml version="1.0"?><speak xml:lang="en"><p><s>At <say-as interpret-as="date"
format="dmy">1.2.1905</say-as> <break time="0.5s"/><voice name="low"><prosody rate="+20%">Dr
<sub alias="Shawn 2">Sean</sub>'s</prosody></voice>!</s><![CDATA[a < b]]> &amp; [Sean](/ʃɔn/)
<phoneme ph="ˈtuː">two</phoneme> <say-as interpret-as="ordinal">IV</say-as> <desc>x</desc>
<say-as interpret-as="cardinal">-1,000.5</say-as> 5 km/h, 10-12%, 1e6, −3 °C, 2nd.</p></speak>"""
LEXICON = "word,respelling,ipa,language\nSean,Shawn,/ʃɔn/,en\nSt. John,Sinjin 2,,\n&,and,,en-GB\n"
PLS = """<?xml version="1.0" encoding="UTF-8"?><lexicon alphabet="ipa" xml:lang="en"><lexeme>
<grapheme>Sean</grapheme><alias prefer="true">Shawn</alias><phoneme>ʃɔn</phoneme>
</lexeme></lexicon>"""
_CSS = """@import url("b.css") screen; @media screen { div > p.x, [epub|type~="z"] #y {
display: none !important } } .x { visibility: visible }"""
_PAGE = """<link rel="stylesheet" href="a.css"/><style>i { speak: none }</style>
<h1 id="a"><span>Chapter 1</span><span>Mud</span></h1><div class="poem"><p class="x">It was<br/>wet
<a epub:type="noteref" href="#n">1</a>, 10<sup>3</sup> <ruby>葦<rt>あし</rt></ruby> <i>&#233;</i>
<span class="pagenum">7</span><img alt="A boat"/><b ssml:ph="wɛt">wet</b></p>
<svg><text y="1">a</text></svg></div><hr/><h2 id="b">Chapter 2</h2><pre>a
b</pre><table><tr><td>1</td><td><math alttext="x"/></td></tr></table><aside id="n"
epub:type="footnote"><p>A note.</p></aside>"""


def _epub(version):
    contents = [("Part 1", "a.xhtml", ("One", "a.xhtml#a"), ("Two", "a.xhtml#b"))]
    return epub(
        {"a.xhtml": _PAGE, "extra.xhtml": "<p>More.</p>"},
        [*contents, ("Copyright", "extra.xhtml")],
        version=version,
        items='<item id="c" href="c.png" properties="cover-image" media-type="image/png"/>'
        '<item id="l" href="l.pls" media-type="application/pls+xml"/>',
        guide='<reference type="colophon" href="extra.xhtml"/>',
        files={
            "OPS/a.css": _CSS,
            "OPS/b.css": "b { display: none }",
            "OPS/c.png": picture("png"),
            "OPS/l.pls": PLS,
        },
    )


def _docx():
    numbered = '<w:numPr><w:ilvl w:val="0"/><w:numId w:val="1"/></w:numPr>'
    runs = (
        '<w:r><w:fldChar w:fldCharType="begin"/><w:instrText>TOC</w:instrText><w:t>Mud 1</w:t>'
        '<w:fldChar w:fldCharType="end"/></w:r></w:p><w:p><w:del><w:delText>Dry</w:delText></w:del>'
        '<w:r><w:t>Wet</w:t><w:br w:type="page"/><w:footnoteReference w:id="2"/></w:r>'
        f"<w:txbxContent>{paragraph('Boxed', font='<w:b/>')}</w:txbxContent>"
    )
    return docx(
        paragraph("The Marsh", "Titel") + paragraph("by Zoë Finch") + paragraph("ISBN 0306406152"),
        paragraph("Mud", "H1", numbered) + paragraph(runs) + paragraph(PROSE),
        paragraph("Reeds", font='<w:sz w:val="32"/>') + f"<w:tc>{paragraph(PROSE)}</w:tc>",
        footnotes=f'<w:footnote w:id="2">{paragraph("A note.")}</w:footnote>',
        numbering='<w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0"><w:lvlText w:val="%1."/>'
        '</w:lvl></w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num>',
        header1=paragraph("FINCH"),
    )


def _odt():
    return odt(
        '<text:h text:outline-level="1">Mud</text:h>'
        '<text:p text:style-name="P">It<text:s text:c="2"/>'
        "was <text:note><text:p>A note.</text:p></text:note>wet.</text:p><text:h>Reeds</text:h>",
        f"<text:p>{PROSE}<office:annotation><text:p>Why?</text:p></office:annotation></text:p>",
        automatic='<style name="P" family="paragraph" parent-style-name="P">'
        '<a font-size="9pt"/></style>',
        styles='<outline-level-style level="1" num-format="1" start-value="2" display-levels="2"/>',
        meta='<dc:title>The Marsh</dc:title><user-defined name="Date">1905</user-defined>',
    )


def _pdf():
    furniture = line("FINCH", 760) + line("1", 704, 372, 6) + line("1 A note.", 90, points=8)
    pages = (
        line(title, 730, points=16) + column(PROSE, PROSE) + furniture + line(str(number), 40)
        for number, title in enumerate(("Mud", "Reeds"), start=1)
    )
    return pdf(*pages, SCAN, outline=[("Mud", 0, 750), ("Reeds", 1, 750)], info="/Title(Marsh)")


def workbook(rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.create_sheet("Notes").append(["unread"])
    book.save(content)
    return content.getvalue()


def sharing(text, rows):
    """A workbook whose cells all name one string, as Excel writes them and the library does not."""
    files = members(workbook([["text"]]))
    row = b'<row><c t="s"><v>0</v></c></row>'
    files[SHEET] = files[SHEET].replace(b"</sheetData>", row * rows + b"</sheetData>")
    files["xl/strings.xml"] = f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>{text}</t></si></sst>'
    part = f'<Override PartName="/xl/strings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
    files["[Content_Types].xml"] = files["[Content_Types].xml"].replace(b"</Types>", part.encode())
    return zipped(files)


def picture(kind):
    content = io.BytesIO()
    Image.linear_gradient("L").resize((24, 24)).convert("RGB").save(content, kind)
    return content.getvalue()


def clip(kind):
    """It swells as speech does."""
    content, time = io.BytesIO(), np.arange(12_000) / 8000
    samples = np.sin(2000 * time) * np.sin(12 * time) ** 2 / 2
    soundfile.write(content, np.stack([samples, samples], axis=1), 8000, format=kind)
    return content.getvalue()


def members(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        return {name: opened.read(name) for name in opened.namelist()}


@cache
def samples():
    """By kind, and then by file name."""
    rows = [["text", "speaker", "pause"], ["Hi.", "Ann", 0.5], [7, None, None, "=A2"]]
    rows[0] += "sum", "day"
    rows[1] += True, datetime.date(1905, 2, 1)
    texts = {
        "csv": {"a.csv": CSV, "b.csv": TABBED, "list.csv": LIST},
        "text": {"a.txt": TEXT},
        "markdown": {"a.md": MARKDOWN},
        "html": {"a.html": f'<html lang="en"><title>Marsh</title><nav>Home</nav>{_PAGE}'},
        "subtitles": {"a.srt": SRT, "a.vtt": VTT},
        "ssml": {"a.xml": SSML, "b.txt": TEXT[150:]},
        "lexicon": {"a.csv": LEXICON, "a.pls": PLS},
    }
    return {
        **{k: {name: text.encode() for name, text in v.items()} for k, v in texts.items()},
        "xlsx": {"a.xlsx": workbook(rows), "b.xlsx": sharing("Hi_x000D_ there.", 2)},
        "epub": {f"{version}.epub": _epub(version) for version in (2, 3)},
        "docx": {"a.docx": _docx()},
        "odt": {"a.odt": _odt()},
        "pdf": {"a.pdf": _pdf()},
        "cover": {f"a.{kind}": picture(kind) for kind in ("png", "jpeg", "gif", "webp")},
        "clip": {f"a.{kind}": clip(kind) for kind in ("wav", "flac", "ogg", "mp3", "aiff")},
    }
