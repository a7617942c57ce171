"""Makes small books, and reads them."""

import io
import zipfile
from dataclasses import dataclass

from books.manuscripts.book import Book
from books.manuscripts.reader import ReadOptions, read_manuscript
from books.manuscripts.transforms import picked
from models.text.script import Diagnostics

METADATA = "<dc:title>The Marsh</dc:title><dc:creator>Zoë Finch</dc:creator>"


@dataclass
class Result:
    chapters: list
    book: Book
    diagnostics: Diagnostics

    @property
    def titles(self):
        return [title for title, _ in self.chapters]

    @property
    def texts(self):
        return [[line.text for line in lines] for _, lines in self.chapters]

    @property
    def details(self):
        return {name: value for name, value in vars(self.book).items() if isinstance(value, str)}

    @property
    def left_out(self):
        return [(each["kind"], each["text"]) for each in self.book.left_out]


def read(content, name, **reading):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    diagnostics, options = Diagnostics(), ReadOptions(**reading)
    with read_manuscript(file, name, options, diagnostics) as manuscript:
        chapters = [(each.title, list(each.lines)) for each in picked(manuscript, options.chapters)]
    return Result(chapters, manuscript.book, diagnostics)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def page(body):
    return (
        f'<?xml version="1.0"?><html><head><title>Unsaid</title></head><body>{body}</body></html>'
    )


def epub(pages, contents=(), *, version=3, metadata=METADATA, items="", guide="", files=None):
    """`pages` has each body by its file's name, in reading order. The manifest is in reverse.
    An entry of `contents` is a title, a link and perhaps more entries."""
    is_new = version == 3
    items += (
        '<item id="toc" href="nav.xhtml" properties="nav" media-type="application/xhtml+xml"/>'
        if is_new
        else '<item id="toc" href="toc.ncx" media-type="application/x-dtbncx+xml"/>'
    )
    for name in reversed(pages):
        items += f'<item id="{name}" href="{name}" media-type="application/xhtml+xml"/>'
    linear = {name: "no" if name.startswith("extra") else "yes" for name in pages}
    spine = "".join(f'<itemref idref="{name}" linear="{linear[name]}"/>' for name in pages)
    return zipped(
        {
            "mimetype": "application/epub+zip",
            "META-INF/container.xml": '<container><rootfile full-path="OPS/a.opf"/></container>',
            "OPS/a.opf": f"<package><metadata>{metadata}</metadata><manifest>{items}</manifest>"
            f"<spine>{spine}</spine><guide>{guide}</guide></package>",
            "OPS/nav.xhtml": page(f'<nav epub:type="toc">{_nav(contents)}</nav>'),
            "OPS/toc.ncx": f"<ncx><navMap>{_ncx(contents)}</navMap></ncx>",
            **{f"OPS/{name}": page(body) for name, body in pages.items()},
            **(files or {}),
        }
    )


def _nav(entries):
    items = (f'<li><a href="{to}">{title}</a>{_nav(more)}</li>' for title, to, *more in entries)
    return f"<ol>{''.join(items)}</ol>" if entries else ""


def _ncx(entries):
    return "".join(
        f'<navPoint><navLabel><text>{title}</text></navLabel><content src="{to}"/>{_ncx(more)}'
        "</navPoint>"
        for title, to, *more in entries
    )
