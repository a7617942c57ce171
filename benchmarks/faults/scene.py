"""What a fault can see and reach: the deployment, its customers, and the work under way."""

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2
import psutil
from sqlalchemy import Executable, text

from benchmarks.faults.orders import Order
from benchmarks.faults.stack import Stack
from benchmarks.faults.visits import Visit
from benchmarks.faults.waiting import Waiting

T = TypeVar("T")

WORKERS_STAGES = ("prepare", "generate", "proof", "assemble", "bind")
STAGES = ("submit", *WORKERS_STAGES, "webhook", "download")
AIM_SECONDS = 2  # How long a fault waits for the stage that it drew, before any will do.

_UNDER_WAY = text("""
    SELECT held.stage, workers.pid FROM (
        SELECT 'prepare' AS stage, lease_id FROM preparations WHERE state = 'leased'
        UNION SELECT 'generate', lease_id FROM segments WHERE state = 'leased'
        UNION SELECT 'proof', lease_id FROM proofs WHERE state = 'leased'
        UNION SELECT CASE WHEN position < 0 THEN 'bind' ELSE 'assemble' END, lease_id
            FROM chapters WHERE state = 'leased'
    ) AS held
    JOIN leases ON leases.id = held.lease_id JOIN workers ON workers.id = leases.worker_id
    UNION SELECT 'webhook', NULL FROM webhooks WHERE due_at IS NOT NULL AND attempts > 0
""")


class MissedError(Exception):
    """What the fault was to hit had just gone, so it does not count."""


class Scene:
    def __init__(self, stack: Stack, http: httpx2.Client) -> None:
        self.stack, self.db, self._http = stack, stack.backends.db, http
        self.waiting = Waiting()
        self.visits: list[Visit] = []  # Those that are under way.
        self.finished: list[Visit] = []
        self.tally: defaultdict[str, Counter[str]] = defaultdict(Counter)  # By kind, then stage.
        self._lock = threading.Lock()
        self._blows_under_way = 0

    def visit(self, order: Order, *, is_hasty: bool = True) -> None:
        visit = Visit(self.stack, self._http, self.waiting, order)
        with self._lock:
            visit.blows = self._blows_under_way
            self.visits.append(visit)
        visit.run(is_hasty=is_hasty)
        with self._lock:
            self.visits.remove(visit)
            self.finished.append(visit)

    @contextmanager
    def dealing_blows(self, count: int) -> Iterator[None]:
        """Whichever customer they hit, all who are there may put lost attempts down to them."""
        with self._lock:
            self._blows_under_way += count
            for visit in self.visits:
                visit.blows += count
        try:
            yield
        finally:
            with self._lock:
                self._blows_under_way -= count

    def rows(self, query: str | Executable, **values: object) -> Sequence[Any]:
        def read() -> Sequence[Any]:
            with self.db.read() as tx:
                return tx.execute(text(query) if isinstance(query, str) else query, values).all()

        return self.waiting.through_outages(read)

    def under_way(self) -> dict[str, list[psutil.Process]]:
        """Each stage that is active, with the workers that are running it."""
        found: dict[str, list[psutil.Process]] = {}
        for stage, pid in self.rows(_UNDER_WAY):
            if pid is None:
                found[stage] = []
            elif worker := self._running_worker(pid):
                found.setdefault(stage, []).append(worker)
        return found | {stage: [] for visit in list(self.visits) if (stage := visit.stage)}

    def _running_worker(self, pid: int) -> psutil.Process | None:
        try:
            worker = psutil.Process(pid)
            is_ours = worker.ppid() == self.stack.launcher.process.pid
            return worker if is_ours and worker.status() not in ("zombie", "stopped") else None
        except psutil.NoSuchProcess:
            return None


@dataclass
class Strike:
    """One fault. It aims, does its harm, and has undone what it can by the time that it returns."""

    scene: Scene
    chance: random.Random
    stages: Sequence[str] = ()  # Those that were under way when it hit.

    def aim(self, among: Sequence[str] = STAGES) -> list[psutil.Process]:
        """Returns at a random instant at which work is under way, with the workers aimed at."""
        self.scene.waiting.sleep(self.chance.uniform(0, 0.3))
        drawn, until = self.chance.choice(among), time.monotonic() + AIM_SECONDS
        while True:
            active = self.scene.under_way()
            wanted = [drawn] if time.monotonic() < until else among
            if hit := next((stage for stage in wanted if stage in active), None):
                self.stages = list(active)
                return active[hit]
            self.scene.waiting.sleep(self.chance.uniform(0.02, 0.08))

    def aim_at(self, find: Callable[[], Sequence[T]]) -> T:
        """One of what `find` gives, once it gives any while work is under way."""
        while True:
            self.scene.waiting.sleep(self.chance.uniform(0.05, 0.15))
            if (found := find()) and (active := self.scene.under_way()):
                self.stages = list(active)
                return self.chance.choice(found)

    def last(self, least: float, most: float) -> None:
        """In lengths of a lease."""
        lease_seconds = self.scene.stack.setup.lease_seconds
        self.scene.waiting.sleep(self.chance.uniform(least, most) * lease_seconds)
