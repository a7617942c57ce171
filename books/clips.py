"""Reads a clip that is an upload, a data URI or a URL, and finds those that a book's rows name."""

import base64
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import PureWindowsPath
from typing import IO
from urllib.parse import unquote

from books.budget import Budget
from books.errors import InvalidRequestError
from books.fetching.fetch import FetchError, fetch
from books.manuscripts.tables.columns import quote_cell
from books.uploads import StoredFile, Uploads
from configs.limits import MAX_CLIPS_FETCH_SECONDS, MB
from configs.settings import Settings
from models.errors import RefusedError

# Not `unquote` and `split`, which would make an object of each piece of a hostile text.
_ESCAPES = {f"%{ord(character):02X}": character for character in "+/= \r\n"}
_NO_SPACES = str.maketrans("", "", " \t\r\n")
_FEWER = "Split the book, or add the voices with `rhapsode voices add`."


def read_clip(source: IO[bytes] | str, field: str, settings: Settings) -> bytes:
    megabytes = settings.limits.reference_mb
    max_bytes = int(megabytes * 2**20)
    if not isinstance(source, str):
        content = source.read(max_bytes + 1)
    elif source[:5].lower() == "data:":
        content = _decode_data_uri(source, field)
    elif source[:8].lower().startswith(("http://", "https://")):
        try:
            content = fetch(source, settings.fetch, max_bytes)
        except FetchError as error:
            raise InvalidRequestError(
                f"Cannot fetch {field}: {error}. Check the URL, or send the clip itself.",
                param=field,
            ) from error
    else:
        raise InvalidRequestError(
            f"Send {field} as an upload, a data URI (data:audio/wav;base64,…) or an http(s) URL. "
            "The service opens no path.",
            param=field,
        )
    if len(content) > max_bytes:
        raise InvalidRequestError(
            f"The clip is larger than {megabytes:g} MB (limits.reference_mb). "
            "Ten seconds of speech is enough.",
            param=field,
        )
    return content


def _decode_data_uri(uri: str, field: str) -> bytes:
    header, _, data = uri.partition(",")
    # Encoders differ: some wrap lines, drop the padding, or use the alphabet meant for URLs.
    for escape, character in _ESCAPES.items():
        data = data.replace(escape, character).replace(escape.lower(), character)
    data = data.translate(_NO_SPACES).rstrip("=")
    with suppress(ValueError):
        if header.lower().endswith(";base64"):
            return base64.b64decode(data + "=" * (-len(data) % 4), altchars="-_", validate=True)
    raise InvalidRequestError(
        f"The data URI in {field} is not valid base64. Write it as data:audio/wav;base64,DATA.",
        param=field,
    )


class BookClips:
    """A row's name for a clip is only ever matched to an upload, and never opened as a path."""

    def __init__(self, clips: Sequence[StoredFile], uploads: Uploads, settings: Settings) -> None:
        self._open = uploads.open
        self._uploads = {clip.filename: clip for clip in clips}
        if len(self._uploads) < len(clips):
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

    def _source(self, name: str) -> IO[bytes] | str:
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
        return self._open(self._uploads[sent_as])
