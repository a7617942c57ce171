"""A service's rows and blobs as one ZIP, which loads into any kind of database and storage."""

import io
import json
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from alembic import command
from sqlalchemy import DateTime, LargeBinary, MetaData, func, select

from migrations.schema import alembic_config
from store.tables import metadata

FORMATS = Path(__file__).with_name("formats")
REQUESTS = Path(__file__).with_name("requests")
BLOBS = "blobs/"


def save(path, db, blob_folder, notes):
    with ZipFile(path, "x", ZIP_DEFLATED) as archive, db.read() as tx:
        rows = {
            table.name: [row._asdict() for row in tx.execute(table.select())]
            for table in metadata.sorted_tables
        }
        archive.writestr("rows.json", json.dumps(rows, default=_as_text))
        archive.writestr("notes.json", json.dumps(notes))
        for blob in sorted(each for each in blob_folder.rglob("*") if each.is_file()):
            archive.write(blob, BLOBS + blob.relative_to(blob_folder).as_posix())


def load(path, db, blobs):
    """Builds the schema that the archive is named for, and no later one. Returns its notes."""
    with ZipFile(path) as archive, db.write() as tx:
        command.upgrade(alembic_config(tx), path.stem)
        (schema := MetaData()).reflect(tx, only=lambda name, _: name != "alembic_version")
        saved = json.loads(archive.read("rows.json"))
        assert set(saved) == set(schema.tables), f"Migration {path.stem} has been changed"
        for table in schema.sorted_tables:
            _insert(tx, table, saved[table.name])
        blobs.prepare()
        for name in archive.namelist():
            if name.startswith(BLOBS):
                blobs.put(name.removeprefix(BLOBS), io.BytesIO(archive.read(name)))
        return json.loads(archive.read("notes.json"))


def _insert(tx, table, rows):
    for row in rows:
        assert set(row) == set(table.c.keys()), f"The migration of {table.name} has been changed"
        given = {name: value for name, value in row.items() if value is not None}
        tx.execute(table.insert(), {n: _from_text(table.c[n].type, v) for n, v in given.items()})
    serial = table.autoincrement_column
    if rows and serial is not None and tx.dialect.name == "postgresql":
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        tx.execute(select(func.setval(sequence, func.max(serial))))


def _as_text(value):
    return value.isoformat() if isinstance(value, datetime) else value.hex()


def _from_text(kind, value):
    if isinstance(kind, DateTime):
        return datetime.fromisoformat(value)
    return bytes.fromhex(value) if isinstance(kind, LargeBinary) else value
