"""Stores lexicons under their names, for any of their owner's jobs to use."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, select, update

from store.database import Database, now, upsert
from store.errors import NotFoundError
from store.projects.records import Fields, columns_of
from store.tables import lexicons


@dataclass(frozen=True)
class LexiconSummary:
    name: str
    version: int
    entry_count: int
    updated_at: datetime


@dataclass(frozen=True)
class StoredLexicon(LexiconSummary):
    entries: list[Fields]


_LEXICONS = select(*columns_of(lexicons, StoredLexicon))


def list_lexicons(db: Database, owner: str, *, limit: int, after: str) -> list[LexiconSummary]:
    query = (
        select(*columns_of(lexicons, LexiconSummary))
        .where(lexicons.c.owner == owner, lexicons.c.folded_name > after.casefold())
        .order_by(lexicons.c.folded_name)
    )
    with db.read() as tx:
        return [LexiconSummary(*row) for row in tx.execute(query.limit(limit))]


def get_lexicon(db: Database, owner: str, name: str) -> StoredLexicon:
    with db.read() as tx:
        row = tx.execute(_LEXICONS.where(_is_named(owner, name))).one_or_none()
    if row is None:
        raise no_such_lexicon(name)
    return StoredLexicon(*row)


def lexicon_versions(db: Database, owner: str, names: Collection[str]) -> list[str]:
    """Return texts that change whenever one of these lexicons does."""
    query = select(*lexicons.c["version", "updated_at"]).order_by(lexicons.c.folded_name)
    wanted = lexicons.c.owner == owner, lexicons.c.folded_name.in_(map(str.casefold, names))
    with db.read() as tx:
        return [f"{version} {moment}" for version, moment in tx.execute(query.where(*wanted))]


def put_lexicon(db: Database, owner: str, name: str, entries: list[Fields]) -> StoredLexicon:
    row = {"owner": owner, "folded_name": name.casefold(), "name": name, "version": 1}
    row |= {"entries": entries, "entry_count": len(entries)}
    with db.write() as tx:
        upsert(tx, lexicons, row | {"updated_at": (moment := now(tx))}, version=_next_version)
        version = tx.execute(select(lexicons.c.version).where(_is_named(owner, name))).scalar_one()
    return StoredLexicon(name, version, len(entries), moment, entries)


def change_entries(
    db: Database, owner: str, name: str, change: Callable[[list[Fields]], list[Fields]]
) -> StoredLexicon:
    """Run `change` outside any transaction, and again if another change came first."""
    while True:
        old = get_lexicon(db, owner, name)
        entries = change(old.entries)
        with db.write() as tx:
            new = StoredLexicon(old.name, old.version + 1, len(entries), now(tx), entries)
            unchanged = update(lexicons).where(_is_named(owner, name))
            unchanged = unchanged.filter_by(version=old.version, updated_at=old.updated_at)
            if tx.execute(unchanged.values(vars(new))).rowcount:
                return new


def delete_lexicon(db: Database, owner: str, name: str) -> None:
    with db.write() as tx:
        if not tx.execute(delete(lexicons).where(_is_named(owner, name))).rowcount:
            raise no_such_lexicon(name)


def no_such_lexicon(name: str) -> NotFoundError:
    return NotFoundError(
        "lexicon_not_found",
        f"There is no stored lexicon {name!r}. List them with GET /v1/lexicons.",
    )


def _is_named(owner: str, name: str) -> ColumnElement[bool]:
    return (lexicons.c.owner == owner) & (lexicons.c.folded_name == name.casefold())


def _next_version(old: ColumnElement[Any], _new: ColumnElement[Any]) -> ColumnElement[Any]:
    return old + 1
