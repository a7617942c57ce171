"""The three ways to send a clip: an upload, a data URI or a URL."""

import base64
import hashlib
from contextlib import suppress

from starlette.datastructures import UploadFile

from books.errors import InvalidRequestError
from books.fetching.fetch import FetchError, fetch
from configs.settings import Settings

# Not `unquote` and `split`, which would make an object of each piece of a hostile text.
_ESCAPES = {f"%{ord(character):02X}": character for character in "+/= \r\n"}
_NO_SPACES = str.maketrans("", "", " \t\r\n")


def read_clip(source: UploadFile | str, field: str, settings: Settings) -> bytes:
    megabytes = settings.limits.reference_mb
    max_bytes = int(megabytes * 2**20)
    if isinstance(source, UploadFile):
        source.file.seek(0)
        content = source.file.read(max_bytes + 1)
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


def identify(source: UploadFile) -> str:
    """What stands for an upload when two requests are compared."""
    source.file.seek(0)
    return str(hashlib.file_digest(source.file, "sha256").hexdigest())  # type: ignore[call-overload]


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
