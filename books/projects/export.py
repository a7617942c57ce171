"""Writes a project's lines as a book's CSV."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile

from books.context import Context
from books.manuscripts.tables.csv_writer import write_csv
from books.projects.opening import open_stored
from models.text.script import Diagnostics
from store.blobs.protocol import CHUNK_BYTES
from store.errors import ConflictError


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
