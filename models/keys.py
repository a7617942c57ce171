"""Content hashes that stay the same from one release to the next.

Each key hashes the fields that it had in the first release. A field that was added later counts
only when it is used, so a new option changes no key of a request that leaves it out.
"""

import hashlib
import json
from collections.abc import Container, Mapping
from dataclasses import MISSING, fields
from functools import cache
from typing import Any


def digest(value: object) -> str:
    """Return the SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def keyed_fields(value: Any, original: Container[str]) -> dict[str, Any]:
    """Return the `original` fields of a dataclass, and any other that is not at its default."""
    return without_unused(vars(value), _defaults(value.__class__), original)


def without_unused(
    values: Mapping[str, Any], defaults: Mapping[str, Any], original: Container[str]
) -> dict[str, Any]:
    return {
        name: value
        for name, value in values.items()
        if name in original or value != defaults.get(name)
    }


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    return {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in fields(kind)
    }


def cover_blob(owner: str, content: bytes) -> str:
    """Name a cover by its content, so that a damaged one can be recognised."""
    return f"covers/{digest([owner, hashlib.sha256(content).hexdigest()])}"


def upload_blob(owner: str, sha256: str) -> str:
    return f"uploads/{digest([owner, sha256])}"
