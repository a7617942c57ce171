"""Compares headers and titles as their writers mean them, however they are typed."""

import re
import unicodedata

from models.text.cleaning import clean


def key(label: str) -> str:
    """Without the differences that typing brings."""
    return "_".join(re.findall(r"[^\W_]+", plain(clean(label[:200]))))


def plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def is_same_title(one: str, other: str) -> bool:
    return plain(one).rstrip(".") == plain(other).rstrip(".")
