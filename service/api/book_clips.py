"""The clips that a book's rows name. A name is only ever matched to an upload, never opened."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import PureWindowsPath
from urllib.parse import unquote

from starlette.datastructures import UploadFile

from books.budget import Budget
from books.clips import read_clip
from books.errors import InvalidRequestError
from books.manuscripts.tables.columns import quote_cell
from configs.limits import MAX_CLIPS_FETCH_SECONDS, MB
from configs.settings import Settings
from models.errors import RefusedError

_FEWER = "Split the book, or add the voices with `rhapsode voices add`."


class BookClips:
    def __init__(self, uploads: Sequence[UploadFile], settings: Settings) -> None:
        self._uploads = {upload.filename or "": upload for upload in uploads}
        if len(self._uploads) < len(uploads):
            raise InvalidRequestError(
                "Two clips have one file name. Send each under the name that its rows give.",
                param="clips",
            )
        # A form cannot carry every character in a file name, so clients may escape them.
        self._uploads = {
            unquote(name): each for name, each in self._uploads.items()
        } | self._uploads
        self._read = partial(read_clip, field="ref_audio", settings=settings)
        self._megabytes = Budget(
            settings.limits.body_mb, "The rows' clips are larger than {:g} MB together", _FEWER
        )
        self._seconds = Budget(
            MAX_CLIPS_FETCH_SECONDS, "Fetching the rows' clips took more than {} seconds", _FEWER
        )
        self._found: dict[str, bytes | str] = {}  # The clip, or what is wrong with it.
        self._names_by_upload: dict[str, str] = {}

    def __call__(self, name: str) -> bytes:
        if name not in self._found:
            started = time.monotonic()
            try:
                self._found[name] = self._read(self._source(name))
            except InvalidRequestError as error:
                self._found[name] = str(error)
            self._megabytes.spend(len(self._found[name]) / MB, quote_cell(name))
            self._seconds.spend(time.monotonic() - started, quote_cell(name))
        if isinstance(found := self._found[name], str):
            raise RefusedError(ref_audio=found)
        return found

    def _source(self, name: str) -> UploadFile | str:
        if name.lower().startswith(("data:", "http://", "https://")):
            return name
        # A browser sends a file without its folder. That must not give two names one clip.
        last_part = PureWindowsPath(name).name
        sent_as = name if name in self._uploads else last_part
        if sent_as not in self._uploads or self._names_by_upload.setdefault(sent_as, name) != name:
            raise InvalidRequestError(
                f"The clip {quote_cell(name)} did not come with the book. The command line sends "
                "audio files that it finds from the book's folder. Over HTTP, upload it as `clips`."
            )
        return self._uploads[sent_as]
