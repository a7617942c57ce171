"""Has PostgreSQL plan as SQLite does: by the index that fits best, whatever its statistics say.

They mislead it. A new book is in none of them, so it looks like one row, and any index that starts
with the job seems as good as another. Once it is in them, a queued segment looks so common that a
scan seems sure to meet one at once. Either way, each claim would read the whole book.

Nothing here needs a superuser. The settings are those of our own sessions, and a statistics target
is a table owner's to set. It is part of the schema, so a dump keeps it. Autovacuum still vacuums
these tables and counts their rows, and only skips sampling the columns. While a table has only a
few hundred rows, all its indexes look alike. A plan from then lasts until the next count.
"""

from sqlalchemy import ColumnElement, Connection, Exists, literal_column, select

from store.tables import chapters, proofs, queue_entries, segments

_SWITCHED_OFF = (
    "enable_seqscan",
    "enable_bitmapscan",
    "enable_hashjoin",
    "enable_mergejoin",
    "jit",
)
PLANNER_SETTINGS = dict.fromkeys(_SWITCHED_OFF, "off")


def disable_statistics(tx: Connection) -> None:
    """Turn off statistics on the indexed columns of the tables that work is claimed from.

    Those gathered already stay. So a migration that indexes an old column of these tables must also
    alter it to its own type, which discards them.
    """
    for table in () if tx.dialect.name == "sqlite" else (segments, chapters, proofs, queue_entries):
        names = sorted({column.name for index in table.indexes for column in index.columns})
        changes = ", ".join(f'ALTER "{name}" SET STATISTICS 0' for name in names)
        tx.exec_driver_sql(f"ALTER TABLE {table.name} {changes}")


def any_row(*conditions: ColumnElement[bool]) -> Exists:
    """EXISTS, by one look-up each time. Without the offset, it may first hash the whole table."""
    return select(literal_column("1")).where(*conditions).offset(literal_column("0")).exists()


def unindexed(column: ColumnElement[str]) -> ColumnElement[str]:
    """Return the same value in a form that keeps the planner off its index and on a better one."""
    return column + ""
