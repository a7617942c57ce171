"""Writes a project's lines as a book's CSV."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile

from books.context import Context
from books.manuscripts.tables.csv_writer import write_csv
from books.planning.planner import Planner
from books.projects.opening import open_book, open_stored
from books.speakers.cast_file import write_cast
from books.speakers.lines import in_memory
from books.spec import BookSpec
from books.uploads import Uploads
from models.text.script import Diagnostics
from store.blobs.protocol import CHUNK_BYTES
from store.errors import ConflictError


def export_cast(context: Context, owner: str, spec: BookSpec, uploads: Uploads) -> str:
    """Return the characters and voices that a render would use, as a cast file."""
    with Planner(context, owner, spec, uploads) as planner:
        if planner.speakers is None:
            raise ConflictError(
                "project_uncast", "The project has no cast. Render it with full_cast=true first."
            )
        with open_book(planner, spec, uploads) as book:
            casting = planner.speakers.cast(in_memory(book.manuscript), book.manuscript.book)
    return write_cast(casting.characters.values(), casting.lines)


def export_csv(context: Context, owner: str, project_id: str) -> Iterator[bytes]:
    """Write the whole file before returning, so that an error comes before any of it is sent."""
    with ExitStack() as on_error, ExitStack() as files:
        book = open_stored(context, owner, project_id, files)
        if book is None:
            raise ConflictError(
                "project_unread", "The manuscript has not been read. The project's job says why."
            )
        file = on_error.enter_context(TemporaryFile(dir=context.settings.folder("scratch")))
        # Without the byte order mark, Excel would take it for a code page.
        text = io.TextIOWrapper(file, "utf-8-sig", errors="replace", newline="")
        write_csv(book.manuscript, text, Diagnostics())
        text.detach().seek(0)
        on_error.pop_all()

    def chunks() -> Iterator[bytes]:
        with file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    return chunks()
