"""Stores arrays and plain records as a checksum, an outline in JSON, and the numbers.

The arrays are mapped and not read, so opening is quick and all of a machine's workers share one
copy in memory. Unlike a pickle, a file can name no class but those marked `serialisable`.
"""

import json
import mmap
import struct
import zlib
from dataclasses import dataclass, fields
from typing import Any, BinaryIO, TypeVar, dataclass_transform

import numpy as np

from models.compiled.memory import LINE_BYTES

T = TypeVar("T")

_HEAD = struct.Struct("<IQ")  # It holds the checksum of the rest, and the outline's length.
_KINDS: dict[str, type] = {}


@dataclass_transform(frozen_default=True)
def serialisable(kind: type[T]) -> type[T]:
    """Make a frozen dataclass that can be stored, as can arrays, lists, strings and numbers."""
    _KINDS[_name(kind)] = dataclass(frozen=True)(kind)
    return kind


def pack(value: object, file: BinaryIO) -> None:
    body: list[bytes | memoryview] = []

    def describe(part: Any) -> dict[str, Any]:
        if not isinstance(part, np.ndarray):
            values = {field.name: getattr(part, field.name) for field in fields(part)}
            return {"kind": _name(type(part)), "fields": values}
        offset = sum(map(len, body))
        body.extend([np.ascontiguousarray(part).data.cast("B"), bytes(-part.nbytes % LINE_BYTES)])
        return {"shape": part.shape, "dtype": part.dtype.str, "offset": offset}

    outline = json.dumps(value, default=describe).encode()
    outline += b" " * (-(_HEAD.size + len(outline)) % LINE_BYTES)
    checksum = zlib.crc32(outline)
    for piece in body:
        checksum = zlib.crc32(piece, checksum)
    file.writelines([_HEAD.pack(checksum, len(outline)), outline, *body])


def unpack(file: BinaryIO) -> Any:
    """Raises `ValueError` for a file that `pack` did not write just so."""
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    rest = content[_HEAD.size :]

    def build(part: dict[str, Any]) -> Any:
        if part.keys() == {"shape", "dtype", "offset"}:
            if np.dtype(part["dtype"]).hasobject:
                raise ValueError("an array holds more than numbers")
            return np.ndarray(buffer=rest[length:], **part)
        return _KINDS[part["kind"]](**part["fields"]) if "kind" in part else part

    try:
        checksum, length = _HEAD.unpack_from(content)
        if zlib.crc32(rest) != checksum:
            raise ValueError("the checksum is wrong")
        return json.loads(bytes(rest[:length]), object_hook=build)
    except (struct.error, KeyError, TypeError) as error:
        raise ValueError("the outline is wrong") from error


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"
