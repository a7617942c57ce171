"""The API and workers in the test's own process, moved a step at a time."""

import io
import itertools
import os
import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import soundfile
from fastapi.testclient import TestClient
from sqlalchemy import true, update

from service.api.app import create_app
from store.api_keys import create_key
from store.scheduling.claims import claim_next
from store.scheduling.fair_share import BatchLimit, Claimant, next_job, queues_with_work
from store.scheduling.leases import release_where
from store.workers import WorkerRecord, record_heartbeat
from tasks.maintenance.lease_expiry import crash_failure
from tasks.maintenance.reconciler import reconcile_once
from tasks.runtime.slots import Slot
from tasks.runtime.worker import Worker
from tasks.stages.common.attempt import Attempt
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.generate import Generation

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


def book_of(*texts):
    return "text\n" + "".join(f"{text}\n" for text in texts)


def lines(count, name="Line"):
    return [f"{name} {number}." for number in range(count)]


def samples_of(wav):
    return soundfile.read(io.BytesIO(wav), dtype="int16")


class Harness:
    def __init__(self, backends):
        self.backends = backends
        self.db = backends.db
        self.http = TestClient(create_app(backends), "http://localhost")
        self._numbers = itertools.count()

    def become(self, owner, *, is_admin=False):
        """Makes a key, and sends it from now on."""
        key = create_key(self.db, owner, is_admin=is_admin)
        self.http.headers["Authorization"] = f"Bearer {key}"
        return key

    def say(self, text, **fields):
        return self._accepted(self.http.post("/v1/jobs", json={"input": text, **fields}))

    def post_book(self, content, name="book.csv", headers=None, **fields):
        files = {"file": (name, content)}
        return self.http.post("/v1/books", files=files, data=fields, headers=headers)

    def book(self, content, **fields):
        return self._accepted(self.post_book(content, **fields))

    def job(self, job_id):
        return self.http.get(f"/v1/jobs/{job_id}").json()

    def files(self, job_id):
        names = [output["name"] for output in self.job(job_id)["outputs"]]
        return {name: self.http.get(f"/v1/jobs/{job_id}/outputs/{name}").content for name in names}

    def worker(self, queue="cpu"):
        engines = Slot("cpu", queue).serves(self.backends.settings, self.backends.catalog)
        record = WorkerRecord(
            f"w{next(self._numbers)}", "test", "test", os.getpid(), "cpu", queue, engines
        )
        record_heartbeat(self.db, record, 600)
        return Worker(self.backends, record)

    def finish_everything(self):
        workers = [self.worker(queue) for queue in ("cpu.voices", "cpu.proofs", "cpu", "cpu.slow")]
        self.plan_everything()
        for worker in workers:
            worker.work()
        return workers

    def plan_everything(self):
        for queue in queues_with_work(self.db) & {"cpu.plan", "cpu.plan-slow"}:
            self.worker(queue).work()

    def finish_proofing(self):
        """Work goes to and fro between the queues, once for each retake."""
        workers = self.finish_everything()
        while any(next_job(self.db, self._claimant(worker)) for worker in workers):
            for worker in workers:
                worker.work()

    def _claimant(self, worker):
        record = worker.record
        return Claimant(record.id, record.queue, 600, dict.fromkeys(record.engines), True)

    def claim(self, segments=8, queue="cpu", worker_id="by-hand"):
        limits = {"tone": BatchLimit(segments, 10_000)}
        return claim_next(self.db, Claimant(worker_id, queue, 600, limits))

    def generate(self, claim):
        models = LoadedModels(self.backends, "cpu")
        Generation(self.backends, models, ["tone"]).run(claim, Attempt(claim.lease))

    def let_leases_expire(self):
        release_where(self.db, true(), crash_failure(self.backends.settings))
        reconcile_once(self.backends)

    def backdate(self, column):
        with self.db.write() as tx:
            tx.execute(update(column.table).values({column: LONG_AGO}))

    def rows(self, table):
        with self.db.read() as tx:
            return tx.execute(table.select().order_by(*table.primary_key)).all()

    def _accepted(self, response):
        assert response.status_code == 202, response.text
        return response.json()["id"]


@contextmanager
def working(service):
    """Keep a worker busy in a thread, for requests that wait for their own audio."""
    worker, stopping = service.worker(), threading.Event()

    def work():
        while not stopping.wait(0.02):
            worker.work()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
