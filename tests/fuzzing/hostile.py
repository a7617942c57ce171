"""Requests that are past a limit, and a server that has a cap on its memory and time."""

import base64
import io
import json
import struct
import zlib
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import numpy as np
import psutil
import soundfile

from configs.limits import MB
from tests.fuzzing.samples import SHEET, members, sharing, workbook
from tests.support.documents import PROSE, column, docx, odt, paragraph, pdf
from tests.support.manuscripts import epub, page, zipped

SPARE_MEMORY_BYTES = 512 * MB
_LAUGHS = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
_DOCTYPE = f'<!DOCTYPE speak [<!ENTITY e0 "ha">{_LAUGHS}]>'


def with_planners(pid):
    """Returns the server's process, and the others in which it reads books."""
    server = psutil.Process(pid)
    return [server, *(each for each in server.children() if "rhapsode-planner" in each.cmdline())]


@contextmanager
def capped(pid, cpu_seconds):
    """Past its time a process is killed, and past its memory it answers 500."""
    with ExitStack() as undoing:
        for process in with_planners(pid):
            for resource, cap in (
                (psutil.RLIMIT_CPU, round(sum(process.cpu_times()[:2])) + cpu_seconds),
                (psutil.RLIMIT_DATA, process.memory_info().data + SPARE_MEMORY_BYTES),
            ):
                before = process.rlimit(resource)
                undoing.callback(process.rlimit, resource, before)
                process.rlimit(resource, (cap, before[1]))
        yield


@dataclass(frozen=True)
class Hostile:
    request: Callable[[], dict]
    says: str
    is_quick: bool = True  # To build and to refuse.


def raw(body):
    return {"url": "/v1/jobs", "content": body, "headers": {"Content-Type": "application/json"}}


def speech(text="Hello.", **fields):
    return raw(json.dumps({"input": text, **fields}).encode())


def book(name, content, **fields):
    files = {key: ("file", fields.pop(key)) for key in ("cover", "clips") if key in fields}
    return {"url": "/v1/books", "files": {"file": (name, content), **files}, "data": fields}


def _padded(files):
    """With enough that does not pack for the archive to be allowed its full size."""
    return files | {"padding": np.random.default_rng(0).bytes(3 * MB)}


def _epub(*bodies, css=None):
    link = '<link rel="stylesheet" href="a.css"/>' * bool(css)
    pages = {f"{number}.xhtml": link + body for number, body in enumerate(bodies)}
    return book("a.epub", epub(pages, files=_padded({"OPS/a.css": css or ""})))


def _xlsx(part, old, new, text="Hello."):
    files = members(workbook([["text"], [text]]))
    assert old.encode() in files[part]
    files[part] = files[part].replace(old.encode(), new.encode(), 1)
    return book("a.xlsx", zipped(_padded(files)))


def _docx(body, **parts):
    return book("a.docx", docx(body, files=_padded({}), **parts))


def _pdf(*pages, **details):
    return book("a.pdf", pdf(*pages, is_packed=True, **details))


def _png(side):
    def chunk(content):
        return (len(content) - 4).to_bytes(4) + content + zlib.crc32(content).to_bytes(4)

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 16, 6, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(MB))) + chunk(b"IEND")
    )


def _silent_clip(seconds, rate, channels):
    content = io.BytesIO()
    with soundfile.SoundFile(content, "w", rate, channels, format="FLAC") as flac:
        for _ in range(seconds // 10):
            flac.write(np.zeros((10 * rate, channels), np.int16))
    return speech(ref_audio=f"data:;base64,{base64.b64encode(content.getvalue()).decode()}")


def _slow(request, says):
    return Hostile(request, says, is_quick=False)


_BREAK = '<break time="60s"/>'
HOSTILE = {
    "A body of 100 MB": Hostile(lambda: raw(bytes(100 * MB)), "limits.body_mb"),
    "A body of 100 MB in chunks": _slow(lambda: raw(iter([b" " * MB] * 100)), "limits.body_mb"),
    "JSON of 20 million objects": Hostile(lambda: raw(b"[" + b"{}," * 20 * MB), "100,000 values"),
    "JSON a million deep": Hostile(lambda: raw(b'{"input":' + b"[" * MB), "The JSON"),
    "JSON of 20 million objects in a form": Hostile(
        lambda: book("a.csv", "text\nHi.", metadata="[" + "{}," * 20 * MB), "metadata"
    ),
    "A form of 20,000 fields": Hostile(
        lambda: book("a.csv", "text\nHi.", cast=["a=b"] * 20_000), "1000"
    ),
    "An input of 40 million characters": _slow(
        lambda: speech("ab " * 13 * MB), "10,000,000 characters"
    ),
    "An input of 2 million sentences": _slow(lambda: speech("Go. " * 2 * MB), "500,000 sentences"),
    "Instructions of 10 MB for every sentence": Hostile(
        lambda: speech("Go. " * 1000, instructions="a" * 10 * MB), "2,000 characters"
    ),
    "A pause of a year": Hostile(lambda: speech('A<break time="31536000s"/>'), "up to 60s"),
    "1,000 pauses on end": Hostile(lambda: speech("A" + _BREAK * 1000), "60 minutes"),
    "40,000 pauses between words": _slow(lambda: speech(f"A{_BREAK}" * 40_000), "100 hours"),
    "SSML with entities": Hostile(lambda: speech(f"{_DOCTYPE}<speak>&e9;</speak>"), "entities"),
    "SSML 100,000 deep": Hostile(lambda: speech("<speak>" + "<s>" * 100_000), "250 deep"),
    "A lexicon that makes a text 100 times as long": Hostile(
        lambda: speech("a " * 1000, lexicon=f"a,{'ha ' * 66}"), "20 times as long"
    ),
    "The same, of 2 million characters": _slow(
        lambda: speech("a " * MB, lexicon=f"a,{'ha ' * 66}"), "20 times as long"
    ),
    "A lexicon of a million entries": Hostile(
        lambda: speech(lexicon="a,b\n" * 10**6), "200,000 entries"
    ),
    "A lexicon with entities": Hostile(
        lambda: speech(lexicon=f"{_DOCTYPE}<lexicon>&e9;</lexicon>"), "entities"
    ),
    "A CSV of 10 million rows": Hostile(
        lambda: book("a.csv", "text\n" + "a\n" * 10**7), "1,000,000 lines"
    ),
    "A CSV of 300,000 rows": Hostile(
        lambda: book("a.csv", "text\n" + "a\n" * 300_000), "250,000 rows"
    ),
    "A CSV of 200,000 errors": _slow(
        lambda: book("a.csv", "text,pause\n" + "a,b\n" * 200_000), "more errors than the 10,000"
    ),
    "A cell of 40 MB": Hostile(lambda: book("a.csv", "text\n" + "a" * 40 * MB), "Row 2 has more"),
    "A row of 3 million cells": Hostile(
        lambda: book("a.csv", "text\n" + "ab," * 3 * MB), "Row 2 has more"
    ),
    "A chapter's title of 5 MB": Hostile(
        lambda: book("a.csv", f"chapter,text\n{'a' * 5 * MB},Hi."), "2,000 characters"
    ),
    "Quotes that never close": _slow(
        lambda: book("a.csv", "text\n" + 'a","b\n' * 300 + "a" * 9 * MB), "never closes"
    ),
    "A text of 60 million characters": _slow(
        lambda: book("a.txt", ("a" * 99 + "\n") * 600_000), "32,000,000 characters"
    ),
    "A text of 490,000 paragraphs": Hostile(
        lambda: book("a.txt", "A.\n\n" * 490_000), "250,000 paragraphs"
    ),
    "Markdown of 5 million brackets": Hostile(lambda: book("a.md", "[" * 5 * MB), "1,000,000 of"),
    "Markdown of one list of 400,000 items": _slow(
        lambda: book("a.md", "- a\n" * 400_000), "500,000 tags"
    ),
    "Markdown 10,000 deep": Hostile(lambda: book("a.md", ">" * 10_000 + " a"), "100 deep"),
    "An EPUB that unpacks to 300 MB": _slow(lambda: _epub(" " * 300 * MB), "256 MB"),
    "An EPUB that unpacks a thousandfold": Hostile(
        lambda: book("a.epub", epub({"a.xhtml": " " * 20 * MB})), "unpacks to more than 16 MB"
    ),
    "An EPUB of 60,000 files": _slow(
        lambda: book("a.epub", zipped(dict.fromkeys(map(str, range(60_000)), ""))), "50,000 files"
    ),
    "An EPUB of 8 million elements": _slow(
        lambda: _epub(*["<i/>" * 400_000] * 20), "1,500,000 elements"
    ),
    "An EPUB of 100 million characters": _slow(
        lambda: _epub(*[f"<p>{'word ' * 2000}</p>" * 1000] * 10), "32,000,000 characters"
    ),
    "An EPUB with entities": Hostile(
        lambda: book("a.epub", epub({"a": ""}, files={"OPS/a": _DOCTYPE + page("&e9;")})), "entity"
    ),
    "An EPUB 100,000 deep": Hostile(lambda: _epub("<b>" * 100_000), "too deeply"),
    "A tag with a million attributes": Hostile(lambda: _epub(f"<p{' a' * MB}>"), "attributes"),
    "Styles of 5,000 rules for each of 10,000 elements": _slow(
        lambda: _epub("<div>" * 200 + "<p>a</p>" * 10_000, css="i p{display:none}" * 5000),
        "comparisons",
    ),
    "A selector that backtracks through 200 ancestors": _slow(
        lambda: _epub("<div>" * 200 + "<p>a</p>", css=f"i {'div ' * 20}p{{display:none}}"),
        "comparisons",
    ),
    "A workbook of 20 million cells": _slow(
        lambda: _xlsx(SHEET, "<sheetData>", "<sheetData>" + f"<row>{'<c/>' * 10**4}</row>" * 2000),
        "6,000,000 XML elements",
    ),
    "A worksheet's row of 2 million cells": Hostile(
        lambda: _xlsx(SHEET, "</row>", "<c/>" * 2 * MB + "</row>"), "500,000 XML elements at once"
    ),
    "A worksheet's row numbered a billion": _slow(
        lambda: _xlsx(SHEET, '<row r="2"', '<row r="1000000000"'), "below row 1,048,576"
    ),
    "A worksheet of 300 columns": Hostile(
        lambda: book("a.xlsx", workbook([["text"], ["Hi.", *[None] * 298, "Lost."]])), "column 256"
    ),
    "A workbook of a million styles": Hostile(
        lambda: _xlsx("xl/styles.xml", "</cellXfs>", "<xf/>" * MB + "</cellXfs>"), "250,000 XML"
    ),
    "A workbook that shares a string 2,000 times": Hostile(
        lambda: book("a.xlsx", sharing("a" * 8 * MB, 2000)), "64,000,000 characters"
    ),
    "A workbook with entities": Hostile(
        lambda: _xlsx(SHEET, "<worksheet", f"{_DOCTYPE}<worksheet"), "entities"
    ),
    "A workbook of 300,000 rows": Hostile(
        lambda: book("a.xlsx", zipped(_padded(members(sharing("text", 300_000))))), "250,000 rows"
    ),
    "A DOCX that unpacks a thousandfold": Hostile(
        lambda: book("a.docx", docx(" " * 20 * MB)), "unpacks to more than 16 MB"
    ),
    "A DOCX of 300,000 paragraphs": Hostile(
        lambda: _docx(paragraph("Go.") * 300_000), "250,000 paragraphs"
    ),
    "A DOCX of 4 million elements": Hostile(
        lambda: _docx(paragraph("<w:r/>" * 40_000) * 100), "3,000,000 XML elements"
    ),
    "A DOCX paragraph of 2 million runs": _slow(
        lambda: _docx(paragraph("<w:r/>" * 2 * MB)), "500,000 XML elements at once"
    ),
    "A DOCX of 100 million characters": _slow(
        lambda: _docx(paragraph("word " * 2000) * 10_000), "32,000,000 characters"
    ),
    "A DOCX 100,000 deep": Hostile(lambda: _docx("<w:sdt>" * 100_000), "250 deep"),
    "A DOCX tag of 40 MB": _slow(lambda: _docx(f'<w:p a="{"a" * 40 * MB}"/>'), "never closes"),
    "A DOCX with entities": Hostile(
        lambda: book("a.docx", zipped({"word/document.xml": f"{_DOCTYPE}<p>&e9;</p>"})), "entities"
    ),
    "An ODT of 300,000 paragraphs": Hostile(
        lambda: book("a.odt", odt("<text:p>Go.</text:p>" * 300_000)), "250,000 paragraphs"
    ),
    "An ODT with entities": Hostile(
        lambda: book("a.odt", odt(files={"content.xml": f"{_DOCTYPE}<p>&e9;</p>"})), "entities"
    ),
    "HTML of 40 MB": Hostile(lambda: book("a.html", "a" * 40 * MB), "over 32 MB"),
    "HTML of a million elements": Hostile(lambda: book("a.html", "<br>" * MB), "500,000 elements"),
    "Subtitles of 300,000 cues": Hostile(
        lambda: book("a.srt", "0:01 --> 0:02\nGo.\n\n" * 300_000), "250,000 cues"
    ),
    "A PDF of 30,000 pages": Hostile(lambda: _pdf("", copies=30_000), "10,000 pages"),
    "A PDF page that unpacks to 600 MB": _slow(lambda: _pdf(bytes(600 * MB)), "512 MB"),
    "A PDF page of 10 million letters": Hostile(
        lambda: _pdf("BT /R 1 Tf " + "(ab) Tj " * 5 * MB), "512 MB"
    ),
    "A PDF that shows one long page 9,000 times": _slow(
        lambda: _pdf(column(*[PROSE] * 14) + column(*[PROSE] * 14, x=380), copies=9000), "The PDF"
    ),
    "A cover of 256 megapixels": Hostile(
        lambda: book("a.csv", "text\nHi.", cover=_png(16_000)), "50 megapixels"
    ),
    "A clip of 45 MB": Hostile(
        lambda: book("a.csv", "text,ref_audio\nHi.,file", clips=bytes(45 * MB)), "reference_mb"
    ),
    "A clip of 3 hours": _slow(lambda: _silent_clip(3 * 3600, 8000, 1), "10 minutes"),
    "A clip of 8 channels at 192 kHz": _slow(lambda: _silent_clip(120, 192_000, 8), "samples"),
}
