"""Makes small DOCX, ODT and PDF files."""

import hashlib
import textwrap
import zlib

from tests.support.manuscripts import zipped

PROSE = (
    "The heron stood in the shallows all that morning, and the boy who had been sent to watch "
    "the nets watched the heron instead, until the tide had turned and it was much too late."
)
WORD_STYLES = (
    '<w:docDefaults><w:rPrDefault><w:rPr><w:sz w:val="24"/><w:lang w:val="en-GB"/></w:rPr>'
    "</w:rPrDefault></w:docDefaults>"
    + "".join(
        f'<w:style w:type="paragraph" w:styleId="{key}"><w:name w:val="{name}"/>{more}</w:style>'
        for key, name, more in (
            ("H1", "heading 1", '<w:pPr><w:outlineLvl w:val="0"/></w:pPr>'),
            ("H2", "heading 2", ""),
            ("Mine", "Opener", '<w:basedOn w:val="H1"/>'),
            ("Titel", "Title", '<w:rPr><w:sz w:val="56"/></w:rPr>'),
            ("Sub", "Subtitle", ""),
            ("Toc", "toc 1", ""),
        )
    )
)


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(content, style="", properties="", font=""):
    """Return a paragraph of Word's. Its content is a text, or the XML of its runs."""
    style = f'<w:pStyle w:val="{style}"/>' * bool(style)
    runs = content if "<" in content else run(content, font)
    return f"<w:p><w:pPr>{style}{properties}</w:pPr>{runs}</w:p>"


def docx(*body, files=None, **parts):
    parts = {"document": f"<w:body>{''.join(body)}</w:body>", "styles": WORD_STYLES} | parts
    wrapped = {
        f"word/{name}.xml": f'<w:root xmlns:w="w">{xml}</w:root>' for name, xml in parts.items()
    }
    return zipped(wrapped | (files or {}))


def odt(*body, automatic="", styles="", meta="", files=None):
    content = f"<automatic-styles>{automatic}</automatic-styles><body>{''.join(body)}</body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": f"<office:document>{content}</office:document>",
            "styles.xml": f"<office:document>{styles}</office:document>",
            "meta.xml": f"<office:meta>{meta}</office:meta>",
            **(files or {}),
        }
    )


def line(text, y, x=72, points=10, *, is_bold=False):
    """Return the drawing of a line in Courier, whose letters are 0.6 of its size wide."""
    font = "B" if is_bold else "R"
    return f"BT /{font} {points} Tf {x} {y} Td <{text.encode('cp1252').hex()}> Tj ET\n"


def column(*paragraphs, top=700, x=72, gap=0, indent=18):
    """Return the drawing of paragraphs that are wrapped at 50 letters."""
    drawn = ""
    for text in paragraphs:
        lines = (
            text
            if isinstance(text, list)
            else textwrap.wrap(text, 50, initial_indent=" " * (indent // 6))
        )
        for each in lines:
            drawn += line(each.strip(), top, x + 6 * (len(each) - len(each.lstrip())))
            top -= 12
        top -= gap
    return drawn


SCAN = "q 500 0 0 700 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q\n"


def pdf(*pages, outline=(), info="", trailer="", copies=1, is_packed=False):
    """Each page is a drawing. An entry of the outline is a title, a page's index and a height."""
    fonts = "".join(
        f"/{key} <</Type/Font/Subtype/Type1/BaseFont/{name}/Encoding/WinAnsiEncoding>>"
        for key, name in (("R", "Courier"), ("B", "Courier-Bold"))
    )
    first_page, first_bookmark = 5 + len(pages), 5 + len(pages) * (1 + copies)
    kids = " ".join(f"{number} 0 R" for number in range(first_page, first_bookmark))
    objects = [
        "<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>",
        f"<</Type/Pages/Count {len(pages) * copies}/Kids[{kids}]/MediaBox[0 0 612 792]"
        f"/Resources<</Font<<{fonts}>>>>>>",
        f"<</First {first_bookmark} 0 R>>" if outline else "<<>>",
        f"<<{info}>>",
    ]
    for drawing in pages:
        data = drawing if isinstance(drawing, bytes) else drawing.encode()
        data = zlib.compress(data) if is_packed else data
        filters = "/Filter/FlateDecode" * is_packed
        objects.append(
            f"<</Length {len(data)}{filters}>>\nstream\n{data.decode('latin-1')}\nendstream"
        )
    objects += [
        f"<</Type/Page/Parent 2 0 R/Contents {5 + n} 0 R>>" for n in range(len(pages))
    ] * copies
    for number, (title, page, top) in enumerate(outline, start=1):
        following = f"/Next {first_bookmark + number} 0 R" * (number < len(outline))
        objects.append(
            f"<</Title({title})/Dest[{first_page + page} 0 R/XYZ 0 {top} 0]{following}>>"
        )
    parts, size, table = ["%PDF-1.4\n"], 9, []
    for number, body in enumerate(objects, start=1):
        table.append(f"{size:010} 00000 n \n")
        parts.append(f"{number} 0 obj\n{body}\nendobj\n")
        size += len(parts[-1])
    parts += f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n", *table
    parts.append(f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R/Info 4 0 R{trailer}>>\n")
    return "".join([*parts, f"startxref\n{size}\n%%EOF\n"]).encode("latin-1")


def encryption(permissions, password=b""):
    """Return a trailer's entries for PDF's standard security handler, at revision 2."""
    padding = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")
    stated = bytes(32) + permissions.to_bytes(4, "little", signed=True) + b"id"
    key = hashlib.md5((password + padding)[:32] + stated).digest()[:5]
    state, j, check = list(range(256)), 0, bytearray()
    for i in range(256):
        j = (j + state[i] + key[i % 5]) % 256
        state[i], state[j] = state[j], state[i]
    j = 0
    for i, byte in enumerate(padding, start=1):
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        check.append(byte ^ state[(state[i] + state[j]) % 256])
    entries = f"/P {permissions}/O<{'00' * 32}>/U<{check.hex()}>"
    return f"/ID[(id)(id)]/Encrypt<</Filter/Standard/V 1/R 2{entries}>>"
