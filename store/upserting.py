"""Inserts a row or, if its key is taken, changes the one that is there."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Insert, Table
from sqlalchemy.dialects import postgresql, sqlite

Merge = Callable[[ColumnElement[Any], ColumnElement[Any]], ColumnElement[Any]]


def upsert(tx: Connection, table: Table, row: Mapping[str, Any], **merges: Merge) -> None:
    """A column gets the row's value, or else what its merge makes of the old one and that."""
    tx.execute(_upserting(tx.dialect.name, table, tuple(row), **merges), row)


@cache  # Building a statement takes several times as long as running it.
def _upserting(dialect: str, table: Table, names: tuple[str, ...], **merges: Merge) -> Insert:
    inserting = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    changes: dict[str, ColumnElement[Any]] = {
        name: inserting.excluded[name] for name in names if not table.c[name].primary_key
    }
    changes |= {name: merge(table.c[name], changes[name]) for name, merge in merges.items()}
    return inserting.on_conflict_do_update(index_elements=table.primary_key, set_=changes)
