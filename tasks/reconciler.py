"""Gets every accepted job finished, whatever was lost. Any number may run side by side."""

import logging
import threading
import time

from store.errors import StoreUnavailableError
from store.leases import release_expired
from store.moving import move_jobs
from store.preparing import release_waiting_jobs
from store.turns import queues_with_work
from store.workers import live_workers
from tasks.backends import Backends
from tasks.lease_watch import crash
from tasks.queues import served_queues

INTERVAL_SECONDS = 1.0

log = logging.getLogger(__name__)


def reconcile_once(backends: Backends, *, expire_leases: bool = True) -> None:
    db = backends.db
    if expire_leases and (count := release_expired(db, crash(backends.settings))):
        log.warning("Took back the work of %d silent worker(s).", count)
    release_waiting_jobs(db)
    workers = live_workers(db)
    for engine in backends.catalog.entries:
        if queues := served_queues(engine, workers):
            move_jobs(db, engine, queues[0])
    backends.dispatcher.wake(queues_with_work(db))


def reconcile_until(stop: threading.Event, backends: Backends) -> None:
    trust_leases_until = 0.0
    while not stop.is_set():
        try:
            reconcile_once(backends, expire_leases=time.monotonic() >= trust_leases_until)
        except StoreUnavailableError as error:
            if time.monotonic() >= trust_leases_until:
                log.warning("%s", error)
            # Live workers could not renew either. Give them time to.
            trust_leases_until = time.monotonic() + backends.settings.work.lease_seconds
        except Exception:
            log.exception("A pass of the reconciler failed.")
        stop.wait(INTERVAL_SECONDS)
