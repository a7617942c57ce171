"""Saves books as DOCX, ODT and PDF with LibreOffice, reads them back, and compares the scripts.

python -m benchmarks.manuscripts FOLDER BOOK...

Each book is laid out in two ways, with a title page, a copyright page, contents, running heads,
page numbers, footnotes, comments and tracked changes. A text file is also converted as it stands.
It needs `soffice`, and Debian's hyphen-en-us for the PDFs to have broken words.
"""

import argparse
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from html import escape
from itertools import product
from pathlib import Path

from rapidfuzz.distance import LCSseq

from benchmarks.common import describe_machine
from books.manuscripts.decoding import open_text
from books.manuscripts.reader import ReadOptions, read_manuscript
from books.manuscripts.titles import match_key
from models.text.script import Diagnostics

FORMATS = ("docx", "odt", "pdf")
FURNITURE = "quillmark"  # No book has this word, and every piece of furniture does.
NAMESPACES = {
    **{n: f"urn:oasis:names:tc:opendocument:xmlns:{n}:1.0" for n in ("office", "style", "text")},
    "fo": "urn:oasis:names:tc:opendocument:xmlns:xsl-fo-compatible:1.0",
    "dc": "http://purl.org/dc/elements/1.1/",
}
# Each style has its paragraph's properties, and its text's.
NEW_PAGE = 'fo:text-align="center" fo:break-before="page" fo:margin-bottom="1cm"'
COMMON_STYLES = {
    "Small": ("", 'fo:font-size="9pt"'),
    "Imprint": ('fo:break-before="page"', 'fo:font-size="9pt"'),
    "Centred": ('fo:text-align="center"', ""),
    "Large": ('fo:text-align="center" fo:margin-top="5cm"', 'fo:font-size="26pt"'),
    "Opening": (NEW_PAGE, 'fo:font-size="16pt" fo:font-weight="bold"'),
    "Section": ('fo:margin-top="0.4cm" fo:keep-with-next="always"', 'fo:font-weight="bold"'),
}
TEXT_WIDTHS = {"styles": "10.8cm", "looks": "17.5cm"}
LAYOUTS = {
    "styles": (
        'fo:page-width="14.8cm" fo:page-height="21cm"',
        ('fo:text-align="justify" fo:text-indent="0.6cm"', 'fo:hyphenate="true"'),
    ),
    "looks": (
        'fo:page-width="21.59cm" fo:page-height="27.94cm"',
        ('fo:line-height="150%" fo:margin-bottom="0.3cm"', ""),
    ),
}


@dataclass
class Script:
    titles: list[str]
    paragraphs: list[list[tuple[str, bool]]]  # Each chapter's texts, and whether each is a heading.

    @property
    def texts(self):
        return [text for chapter in self.paragraphs for text, _ in chapter]


def read(path):
    with (
        path.open("rb") as file,
        read_manuscript(file, path.name, ReadOptions(), Diagnostics()) as book,
    ):
        chapters = [
            (each.title, [(line.text, bool(line.pause_seconds)) for line in each.lines])
            for each in book
        ]
    return Script([title for title, _ in chapters], [lines for _, lines in chapters])


def with_titles_as_headings(source):
    """Return the script with each chapter's own heading replaced by its title."""
    chapters = []
    for title, lines in zip(source.titles, source.paragraphs, strict=True):
        body_at = next((at for at, (_, is_heading) in enumerate(lines) if not is_heading), 0)
        chapters.append([(title, True), *lines[body_at:]])
    return Script(source.titles, chapters)


def flat_odt(script, layout, *, has_deletion):
    """Write the book with heading styles and a contents field, or formatted all by hand."""

    def paragraph(style, content):
        return f'<text:p text:style-name="{style}">{content}</text:p>'

    def heading(style, level, text):
        if layout == "looks":
            return paragraph(style, escape(text))
        attributes = f'text:style-name="{style}" text:outline-level="{level}"'
        return f"<text:h {attributes}>{escape(text)}</text:h>"

    entries = [f"{escape(title)}<text:tab/>{3 + 7 * n}" for n, title in enumerate(script.titles)]
    contents = "".join(paragraph("Entry", entry) for entry in entries)
    if layout == "styles":
        contents = (
            '<text:table-of-content text:name="toc"><text:index-body>'
            f"{contents}</text:index-body></text:table-of-content>"
        )
    change = "<dc:creator>Editor</dc:creator><dc:date>2020-01-01T00:00:00</dc:date>"
    change = f"<office:change-info>{change}</office:change-info>"
    deletion = f"<text:deletion>{change}<text:p>{FURNITURE} deleted </text:p></text:deletion>"
    body = [
        '<text:tracked-changes><text:changed-region text:id="c">',
        f"{deletion}</text:changed-region></text:tracked-changes>",
        paragraph("Large", f"The {FURNITURE.title()} Edition"),
        paragraph("Centred", f"by Ann {FURNITURE.title()}"),
        paragraph("Imprint", f"Copyright © 2020 {FURNITURE.title()} Press. All rights reserved."),
        paragraph("Small", f"No part of this book may be copied without leave of {FURNITURE}."),
        paragraph("Opening", "Contents") + contents,
    ]
    for number, (first, *rest) in enumerate(script.paragraphs):
        body.append(heading("Opening", 1, first[0]))
        for at, (text, is_heading) in enumerate(rest):
            extras = ""
            if at % 40 == 2 and text.endswith("."):
                extras = (
                    f'<text:note text:note-class="footnote"><text:note-citation/><text:note-body>'
                    f"{paragraph('Small', f'See {FURNITURE}, who doubts it.')}</text:note-body>"
                    f"</text:note><office:annotation><text:p>{FURNITURE}?</text:p></office:annotation>"
                )
            if has_deletion and at == 1 and number == 0:
                extras += '<text:change text:change-id="c"/>'
            body.append(
                heading("Section", 2, text)
                if is_heading
                else paragraph("Body", escape(text) + extras)
            )
    page, body_style = LAYOUTS[layout]
    styles = "".join(
        f'<style:style style:name="{name}" style:family="paragraph">'
        f"<style:paragraph-properties {own}/><style:text-properties {font}/></style:style>"
        for name, (own, font) in (COMMON_STYLES | {"Body": body_style}).items()
    )
    leader = 'style:leader-style="dotted" style:leader-text="."' * (layout == "styles")
    styles += (
        '<style:style style:name="Entry" style:family="paragraph"><style:paragraph-properties>'
        f'<style:tab-stops><style:tab-stop style:position="{TEXT_WIDTHS[layout]}" '
        f'style:type="right" {leader}/>'
        "</style:tab-stops></style:paragraph-properties></style:style>"
    )
    number = "<text:page-number>1</text:page-number>"
    namespaces = " ".join(f'xmlns:{name}="{url}"' for name, url in NAMESPACES.items())
    spacing = '<style:header-footer-properties fo:margin-top="0.4cm" fo:margin-bottom="0.4cm"/>'
    return f"""<?xml version="1.0" encoding="UTF-8"?>
<office:document {namespaces} office:version="1.3"
 office:mimetype="application/vnd.oasis.opendocument.text">
<office:styles><style:default-style style:family="paragraph">
<style:text-properties fo:font-size="11pt" fo:language="en" fo:country="US"/></style:default-style>
{styles}</office:styles>
<office:automatic-styles><style:page-layout style:name="page">
<style:page-layout-properties {page} fo:margin="2cm"/>
<style:header-style>{spacing}</style:header-style><style:footer-style>{spacing}</style:footer-style>
</style:page-layout></office:automatic-styles>
<office:master-styles><style:master-page style:name="Standard" style:page-layout-name="page">
<style:header>{paragraph("Centred", f"{FURNITURE.upper()} / {number}")}</style:header>
<style:header-left>{paragraph("Centred", f"Ann {FURNITURE.title()}")}</style:header-left>
<style:footer>{paragraph("Centred", number)}</style:footer>
</style:master-page></office:master-styles>
<office:body><office:text>{"".join(body)}</office:text></office:body></office:document>"""


def convert(paths, kind):
    """Convert those that are not converted yet, in one call, since LibreOffice starts slowly."""
    if left := [path for path in paths if not path.with_suffix(f".{kind}").exists()]:
        folder = left[0].parent
        profile = f"-env:UserInstallation={(folder.parent / 'profile').resolve().as_uri()}"
        as_utf8 = ["--infilter=Text (encoded):UTF8"] * (left[0].suffix == ".txt")
        command = ["soffice", profile, "--headless", *as_utf8, "--convert-to", kind]
        subprocess.run([*command, "--outdir", folder, *left], check=True, capture_output=True)


def words(texts):
    return re.findall(r"[^\W_]+(?:-[^\W_]+)*", " ".join(texts).lower())


def compare(expected, path):
    started = sum(os.times()[:4])
    got = read(path)
    seconds = sum(os.times()[:4]) - started
    wanted, found = words(expected.texts), words(got.texts)
    in_order = LCSseq.similarity(wanted, found)
    whole = [Counter(" ".join(words([text])) for text in each.texts) for each in (expected, got)]
    same_titles = list(map(match_key, got.titles)) == list(map(match_key, expected.titles))
    return (
        f"{len(got.titles)}/{len(expected.titles)} {'same' if same_titles else 'DIFFERENT'} | "
        f"{in_order / len(wanted):.2%} | {len(found) - in_order} | {found.count(FURNITURE)} | "
        f"{(whole[0] & whole[1]).total() / whole[0].total():.1%} | {seconds:.1f}"
    )


def versions(book):
    """Yield each layout and format, with the script to expect and the file to convert."""
    source = read(book)
    laid_out = with_titles_as_headings(source)
    for layout, kind in product(LAYOUTS, FORMATS):
        # LibreOffice would print a tracked deletion on the page, struck through.
        yield layout, kind, laid_out, "fodt", flat_odt(laid_out, layout, has_deletion=kind != "pdf")
    for kind in FORMATS if book.suffix == ".txt" else ():
        with book.open("rb") as file:
            yield "as-it-stands", kind, source, "txt", open_text(file, Diagnostics()).read()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="Where the converted files are kept.")
    parser.add_argument("books", type=Path, nargs="+")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    print(describe_machine())
    print("Book | Layout | Format | Chapters | Words in order | Other words | Furniture spoken | "
          "Whole paragraphs | CPU s")  # fmt: skip
    cases = []
    for book in options.books:
        name = book.name.partition(".")[0]
        for layout, kind, expected, suffix, content in versions(book):
            path = options.folder / kind / f"{name}-{layout}.{suffix}"
            path.parent.mkdir(exist_ok=True)
            path.write_text(content, newline="")
            cases.append((f"{name} | {layout} | {kind}", expected, path))
    for kind, suffix in product(FORMATS, (".fodt", ".txt")):
        own = [each for each in cases if (each[2].parent.name, each[2].suffix) == (kind, suffix)]
        convert([path for _, _, path in own], kind)
        for label, expected, path in own:
            print(f"{label} | {compare(expected, path.with_suffix(f'.{kind}'))}", flush=True)


if __name__ == "__main__":
    main()
