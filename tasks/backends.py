from contextlib import ExitStack
from dataclasses import dataclass

from configs.settings import Settings
from migrations.schema import ensure_schema
from models.catalog import Catalog
from store.blobs import Blobs, open_blobs
from store.database import Database
from store.garbage.blobs import mark_storage
from tasks.broker.celery_app import create_celery
from tasks.broker.dispatcher import Dispatcher


@dataclass(frozen=True)
class Backends:
    """What every process, API or worker, works with."""

    settings: Settings
    catalog: Catalog
    db: Database
    blobs: Blobs
    dispatcher: Dispatcher

    def close(self) -> None:
        self.dispatcher.close()
        self.db.close()


def open_backends(settings: Settings) -> Backends:
    """Checks the stores, so that a wrong setting fails now and not at the first job.

    The broker is not checked: jobs are accepted while it is down.
    """
    catalog = Catalog(settings)
    db = Database(settings)
    with ExitStack() as on_failure:
        on_failure.callback(db.close)
        ensure_schema(db)
        blobs = open_blobs(settings)
        blobs.prepare()
        mark_storage(db, blobs)
        on_failure.pop_all()
    return Backends(settings, catalog, db, blobs, Dispatcher(create_celery(settings)))
