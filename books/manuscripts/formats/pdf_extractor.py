"""Prints a PDF's text and positions as JSON lines: first the document's, then each page's.

It runs as a process of its own, with limits on its time and memory. PDFium is not thread-safe, has
no limits of its own, and ends its process when memory runs out. It imports nothing of Rhapsode's.

    python -P pdf_extractor.py MAX_PAGES MAX_SECONDS MAX_BYTES < book.pdf
"""

import ctypes
import json
import math
import re
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from statistics import median
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

MAX_BOOKMARKS = 10_000
TIMED_PAGES = 7
MAY_COPY_TEXT = 1 << 4

_LINE = re.compile(r"\S[^\r\n\x02]*\x02?")  # PDFium writes a line's final hyphen as U+0002.
_MAY_BE_RAISED = re.compile(r"\d+|[*†‡§]+")
_FINAL_NUMBER = re.compile(r"\S (\d{1,4})$")
_BOLD = re.compile(rb"(?i)bold|black|heavy|demi|bx\d|-medi\b")


def main(max_pages: int, max_seconds: int, max_bytes: int) -> None:
    for limit, value in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, max_seconds),
        (resource.RLIMIT_DATA, max_bytes),
    ):
        with suppress(ValueError, OSError):  # A lower limit may be in force already.
            resource.setrlimit(limit, (value, resource.getrlimit(limit)[1]))
    try:
        document = pdfium.PdfDocument(sys.stdin.buffer.read())
        if not raw.FPDF_GetDocPermissions(document) & MAY_COPY_TEXT:
            _print(error="copying")
        elif len(document) > max_pages:
            _print(error="pages")
        elif (sample := _read_sample(document, max_seconds)) is None:
            _print(error="resources")
        else:
            _print(details=list(_details(document)), outline=list(_outline(document)))
            for index in range(len(document)):
                _print(**(sample.pop(index, None) or _read_page(document[index])))
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        _print(error="password" if is_locked else "damaged")
    except MemoryError:
        _print(error="resources")


def _print(**fields: object) -> None:
    print(json.dumps(fields))


def _read_sample(document: Any, max_seconds: int) -> dict[int, dict[str, object]] | None:
    """Read pages from all through the file, or return None if most are too slow for it to finish.

    The limit on time would stop such a file too, but only when all of that time was spent.
    """
    sample, slow_pages, count = {}, 0, len(document)
    for index in range(0, count, math.ceil(count / TIMED_PAGES) or 1):
        started = time.thread_time()
        sample[index] = _read_page(document[index])
        slow_pages += (time.thread_time() - started) * count > max_seconds
        if slow_pages > TIMED_PAGES / 2:
            return None
    return sample


def _details(document: Any) -> Iterator[tuple[str, str]]:
    for name, key in (("title", "Title"), ("author", "Author"), ("description", "Subject")):
        yield name, _string(raw.FPDF_GetMetaText, document, key.encode())
    yield "language", _string(raw.FPDFCatalog_GetLanguage, document)


def _outline(document: Any) -> Iterator[tuple[int, str, int, float | None]]:
    """Yield each bookmark's level, title, page, and height on the page if it has one."""
    for bookmark in islice(document.get_toc(), MAX_BOOKMARKS):
        if (place := bookmark.get_dest()) and (page := place.get_index()) is not None:
            mode, view = place.get_view()
            top = view[1] if mode == raw.PDFDEST_VIEW_XYZ and len(view) > 1 else None
            yield (
                bookmark.level + 1,
                _string(raw.FPDFBookmark_GetTitle, bookmark),
                page,
                top or None,
            )


def _string(getter: Any, *arguments: object) -> str:
    """Call one of PDFium's getters of UTF-16, which leave the buffer empty if it is too small."""
    buffer = (ctypes.c_ushort * 8000)()
    getter(*arguments, buffer, ctypes.sizeof(buffer))
    return bytes(buffer).decode("utf-16-le", "replace").partition("\0")[0]


def _read_page(page: Any) -> dict[str, object]:
    text_page = page.get_textpage()
    # Asking for each character keeps the text's indexes the same as PDFium's.
    codes = (raw.FPDFText_GetUnicode(text_page.raw, i) for i in range(text_page.count_chars()))
    text = "".join(chr(code) if 0 < code <= sys.maxunicode else "\ufffd" for code in codes)
    lines = [_line(text_page.raw, match) for match in _LINE.finditer(text)]
    is_picture = sum(map(str.isalpha, text)) < 20 and any(
        True for _ in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])
    )
    page.close()
    return {"lines": lines, "is_picture": is_picture}


def _line(text_page: Any, match: re.Match[str]) -> dict[str, object]:
    text, start = match[0].rstrip().replace("\x02", "-"), match.start()
    drawn = [start + at for at, character in enumerate(text) if not character.isspace()]
    # Letters set the size and the baseline, since a note's marker may be most of a short line.
    measured = [index for index in drawn if text[index - start].isalpha()] or drawn
    samples = [measured[len(measured) * fifth // 5] for fifth in (1, 3, 4)]
    points = median(_points(text_page, index) for index in samples)
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text_page, samples[1], matrix)
    angle = math.atan2(matrix.b, matrix.a)

    def position(index: int) -> tuple[float, float]:
        """Return the character's origin, on axes that are turned to follow its line."""
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetCharOrigin(text_page, index, x, y)
        cos, sin = math.cos(angle), math.sin(angle)
        return x.value * cos + y.value * sin, y.value * cos - x.value * sin

    baseline = median(position(index)[1] for index in samples)
    number = _FINAL_NUMBER.search(text, max(0, len(text) - 10))
    gap = (
        position(start + number.start(1))[0] - position(start + number.start())[0] if number else 0
    )
    return {
        "text": text,
        "has_tabbed_number": gap > 2.5 * points,
        "left": position(drawn[0])[0],
        "right": position(drawn[-1])[0] + points / 2,
        "baseline": baseline,
        "points": round(points, 1),
        "is_bold": all(_is_bold(text_page, index) for index in samples),
        "degrees": round(math.degrees(angle) / 10) * 10,
        "raised": [
            found.span()
            for found in _MAY_BE_RAISED.finditer(text)
            if position(start + found.start())[1] > baseline + points / 5
        ],
    }


def _points(text_page: Any, index: int) -> float:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text_page, index, matrix)
    return abs(float(raw.FPDFText_GetFontSize(text_page, index))) * math.hypot(matrix.c, matrix.d)


def _is_bold(text_page: Any, index: int) -> bool:
    name = ctypes.create_string_buffer(200)
    raw.FPDFText_GetFontInfo(text_page, index, name, len(name), None)
    return _BOLD.search(name.value) is not None


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
