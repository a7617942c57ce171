"""Measures JSON as it arrives, since parsing it takes up to 25 times its size in memory."""

import re
from itertools import accumulate

from starlette.exceptions import HTTPException

from configs.limits import MAX_JSON_DEPTH, MAX_JSON_VALUES

_BRACKET = re.compile(rb"[\[\]{}]")


class JsonShape:
    """Counts JSON's values and depth as it arrives, since parsing takes up to 25 times its size in
    memory. Invalid JSON is left for the parser to refuse."""

    def __init__(self) -> None:
        self._values = self._depth = self._quotes = 0
        self._begun_escape = b""

    def add(self, chunk: bytes) -> None:
        if b"\0" in chunk:  # The parser would take UTF-16, whose quotes cannot be told apart here.
            raise HTTPException(400, "The body holds a NUL byte. Send JSON as UTF-8.")
        plain = (self._begun_escape + chunk).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._begun_escape = b"\\" * plain.endswith(b"\\")
        structure = b"".join(plain.split(b'"')[self._quotes % 2 :: 2])
        self._quotes += plain.count(b'"')
        brackets = _BRACKET.findall(structure)
        self._values += structure.count(b",") + structure.count(b"[") + structure.count(b"{")
        if max(self._values, self._quotes // 4) > MAX_JSON_VALUES:
            raise HTTPException(
                413,
                f"The JSON has more than {MAX_JSON_VALUES:,} values. "
                "Send a text as one string, and many texts as a CSV to /v1/books.",
            )
        depths = list(accumulate((1 if b in b"[{" else -1 for b in brackets), initial=self._depth))
        self._depth = depths[-1]
        if max(depths) > MAX_JSON_DEPTH:
            raise HTTPException(
                400, f"The JSON is nested more than {MAX_JSON_DEPTH} levels deep. Flatten it."
            )
