"""Writes, reads and removes editions, a page at a time so that no transaction is long."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from itertools import islice

from sqlalchemy import Connection, Table, delete, insert, select, update

from store.database import Database, now
from store.errors import ProjectChangedError, StoreUnavailableError
from store.jobs.drafts import ROWS_PER_PAGE, yield_write_lock
from store.projects.records import Conflict, Edition, Fields, StoredChapter, StoredLine, columns_of
from store.tables import edition_chapters, edition_conflicts, edition_lines, editions

DRAFT, CURRENT, DISCARDED = "draft", "current", "discarded"
# A draft waits while its job's segments are written, which takes minutes for the longest books.
ABANDONED_AFTER = timedelta(hours=1)

_PAGING_KEYS = (edition_lines.c.id, edition_chapters.c.position, edition_conflicts.c.id)


def get_edition(snapshot: Database, edition_id: str) -> Edition:
    query = select(*columns_of(editions, Edition)).where(editions.c.id == edition_id)
    with snapshot.read() as tx:
        return Edition(*tx.execute(query).one())


@contextmanager
def drafting_edition(
    db: Database,
    edition: Edition,
    chapters: Iterable[StoredChapter],
    lines: Iterable[StoredLine],
    conflicts: Iterable[Conflict],
) -> Iterator[Callable[[Connection], None]]:
    """Write all but its last rows as a draft, and yield the step that makes it whole and current.

    A draft that is left over at the end is discarded.
    """
    held: list[tuple[Table, list[Fields]]] = []
    is_begun = False

    def write_held(tx: Connection, state: str) -> None:
        if not is_begun:
            tx.execute(insert(editions), vars(edition) | {"state": state, "created_at": now(tx)})
        else:
            still_a_draft = update(editions).filter_by(id=edition.id, state=DRAFT)
            if not tx.execute(still_a_draft.values(state=state)).rowcount:
                raise ProjectChangedError
        for table, page in held:
            tx.execute(insert(table), page)

    try:
        tables = (edition_chapters, edition_lines, edition_conflicts)
        for table, records in zip(tables, (chapters, lines, conflicts), strict=True):
            rows = (vars(record) | {"edition_id": edition.id} for record in records)
            while page := list(islice(rows, ROWS_PER_PAGE)):
                held.append((table, page))
                if len(page) == ROWS_PER_PAGE:
                    with db.write() as tx:
                        write_held(tx, DRAFT)
                    held, is_begun = [], True
                    yield_write_lock(db)
        yield partial(write_held, state=CURRENT)
    finally:
        if is_begun:
            with suppress(StoreUnavailableError):  # It is then swept once it counts as abandoned.
                _discard_if_draft(db, edition.id)


def discard_editions(tx: Connection, edition_ids: Collection[str]) -> list[str]:
    """Leave them for `sweep_editions`, and return the blobs of their covers."""
    chosen = editions.c.id.in_(edition_ids)
    covers = tx.scalars(select(editions.c.cover_blob).where(chosen)).all()
    tx.execute(update(editions).where(chosen).values(state=DISCARDED, cover_blob=None))
    return [cover for cover in covers if cover]


def sweep_editions(db: Database) -> None:
    """Remove the editions that were replaced, and the drafts that a dead process left."""
    with db.read() as tx:
        is_abandoned = (editions.c.state == DRAFT) & (
            editions.c.created_at < now(tx) - ABANDONED_AFTER
        )
        unwanted = is_abandoned | (editions.c.state == DISCARDED)
        edition_ids = tx.scalars(select(editions.c.id).where(unwanted)).all()
    for edition_id in edition_ids:
        _discard_if_draft(db, edition_id)
        purge_if_discarded(db, edition_id)


def purge_if_discarded(db: Database, edition_id: str) -> None:
    with db.read() as tx:
        if tx.scalar(select(editions.c.state).where(editions.c.id == edition_id)) != DISCARDED:
            return
    for key in _PAGING_KEYS:
        own = key.table.c.edition_id == edition_id
        while True:
            with db.read() as tx:
                page = tx.scalars(select(key).where(own).order_by(key).limit(ROWS_PER_PAGE)).all()
            if len(page) < ROWS_PER_PAGE:
                break  # The rest go with the edition's own row.
            with db.write() as tx:
                tx.execute(delete(key.table).where(own, key.between(page[0], page[-1])))
            yield_write_lock(db)
    with db.write() as tx:
        tx.execute(delete(editions).where(editions.c.id == edition_id))


def _discard_if_draft(db: Database, edition_id: str) -> None:
    with db.write() as tx:
        tx.execute(update(editions).filter_by(id=edition_id, state=DRAFT).values(state=DISCARDED))
