"""Gets every accepted job finished, whatever was lost. Any number may run side by side."""

import logging
import threading

from store.errors import StoreUnavailableError
from store.scheduling.fair_share import queues_with_work
from store.scheduling.rerouting import reroute_jobs
from store.scheduling.routing import served_queues
from store.stages.voice_preparation import release_waiting_jobs
from store.workers import live_workers
from tasks.backends import Backends

INTERVAL_SECONDS = 1.0

log = logging.getLogger(__name__)


def reconcile_once(backends: Backends) -> None:
    db = backends.db
    release_waiting_jobs(db)
    workers = live_workers(db)
    for engine in backends.catalog.entries:
        if queues := served_queues(engine, workers):
            reroute_jobs(db, engine, queues[0])
    backends.dispatcher.wake(queues_with_work(db))


def reconcile_until(stop: threading.Event, backends: Backends) -> None:
    was_reachable = True
    while not stop.is_set():
        try:
            if backends.membership.problem is None:
                reconcile_once(backends)
            was_reachable = True
        except StoreUnavailableError as error:
            if was_reachable:
                log.warning("%s", error)
            was_reachable = False
        except Exception:
            log.exception("A pass of the reconciler failed.")
        stop.wait(INTERVAL_SECONDS)
