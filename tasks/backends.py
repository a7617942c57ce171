from contextlib import ExitStack, suppress
from dataclasses import dataclass

from books.context import Context
from configs.settings import Settings
from migrations.schema import ensure_schema
from models.catalog import Catalog
from store.blobs import open_blobs
from store.database import Database
from store.errors import StoreUnavailableError
from store.scheduling.fair_share import queues_with_work
from store.scheduling.routing import assembly_queues
from tasks.broker.celery_app import create_celery
from tasks.broker.dispatcher import Dispatcher
from tasks.membership import Membership, Role


@dataclass(frozen=True)
class Backends(Context):
    """Everything that a process works with, whether it is the API or a worker."""

    dispatcher: Dispatcher
    membership: Membership

    def wake_for(self, job_id: str) -> None:
        """Wake the workers of a job that has just gained work."""
        with suppress(StoreUnavailableError):  # It is committed, so the reconciler will see to it.
            self.dispatcher.expect(assembly_queues(self.db, job_id))
            self.dispatcher.wake(queues_with_work(self.db, job_id))

    def close(self) -> None:
        self.membership.leave()
        self.dispatcher.close()
        self.db.close()


def open_backends(settings: Settings, role: Role = "api") -> Backends:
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
        membership = Membership(Context(settings, catalog, db, blobs), role)
        on_failure.callback(membership.leave)
        membership.check()
        on_failure.pop_all()
    return Backends(settings, catalog, db, blobs, Dispatcher(create_celery(settings)), membership)
