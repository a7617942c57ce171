"""What a fault can see and reach: the deployment, its customers, and the work under way."""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import httpx2
import psutil
from sqlalchemy import Executable, text

from tests.campaign.orders import Order
from tests.campaign.stack import Setup, Stack
from tests.campaign.visits import Visit
from tests.campaign.waiting import Waiting

T = TypeVar("T")

WORKERS_STAGES = ("plan", "prepare", "generate", "proof", "assemble", "bind")
STAGES = (*WORKERS_STAGES, "webhook")
AIM_SECONDS = 1  # How long a fault waits for the stages that it wants, before one more will do.
LOOKS_BEFORE_MISSING = 40

_UNDER_WAY = text("""
    SELECT held.stage, workers.pid, leases.id FROM (
        SELECT 'prepare' AS stage, lease_id FROM preparations WHERE state = 'leased'
        UNION SELECT 'plan', lease_id FROM plannings WHERE state = 'leased'
        UNION SELECT 'generate', lease_id FROM segments WHERE state = 'leased'
        UNION SELECT 'proof', lease_id FROM proofs WHERE state = 'leased'
        UNION SELECT CASE WHEN position < 0 THEN 'bind' ELSE 'assemble' END, lease_id
            FROM chapters WHERE state = 'leased'
    ) AS held
    JOIN leases ON leases.id = held.lease_id JOIN workers ON workers.id = leases.worker_id
    UNION SELECT 'webhook', NULL, NULL FROM webhooks WHERE due_at IS NOT NULL AND attempts > 0
""")


class MissedError(Exception):
    """What the fault was to hit had just gone, so it does not count."""


class Scene:
    def __init__(self, stack: Stack, http: httpx2.Client) -> None:
        self.stack, self.db, self._http = stack, stack.backends.db, http
        self.waiting = Waiting()
        self.visits: list[Visit] = []  # Those that are under way.
        self.finished: list[Visit] = []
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
        for stage, pid, _ in self.rows(_UNDER_WAY):
            if pid is None:
                found[stage] = []
            elif worker := self._running_worker(pid):
                found.setdefault(stage, []).append(worker)
        return found

    def held_by(self, worker: psutil.Process) -> dict[int, str]:
        """The stage of each of its leases."""
        return {lease: stage for stage, pid, lease in self.rows(_UNDER_WAY) if pid == worker.pid}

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
    earlier: Counter[str]  # The stages that its kind has hit.
    stages: Sequence[str] = ()  # Those that were under way when it hit.

    def aim(self, among: Sequence[str] = STAGES) -> list[psutil.Process]:
        """Returns at a random instant of the work, with the workers aimed at. It waits longest
        for the stage that its kind has hit least."""
        ranked = sorted(self.chance.sample(among, len(among)), key=self.earlier.__getitem__)
        began, pace = time.monotonic(), self.scene.stack.setup.pace
        while True:
            active = self._look()
            wanted = ranked[: 1 + int((time.monotonic() - began) / (AIM_SECONDS * pace))]
            if hit := next((stage for stage in wanted if stage in active), None):
                return active[hit]

    def aim_at(self, find: Callable[[], Sequence[T]]) -> T:
        """One of what `find` gives, if it soon gives any while work is under way."""
        for _ in range(LOOKS_BEFORE_MISSING):
            if self._look() and (found := find()):
                return self.chance.choice(found)
        raise MissedError

    @contextmanager
    def frozen_worker(self) -> Iterator[tuple[psutil.Process, set[int]]]:
        """With its leases. They are read while it is frozen, so it cannot have just finished."""
        worker = self.chance.choice(self.aim(WORKERS_STAGES))
        with frozen(worker):
            held = self.scene.held_by(worker)
            if not held:
                raise MissedError
            self.stages = list(set(held.values()))
            yield worker, set(held)

    def last(self, least: float, most: float) -> None:
        """In lengths of a campaign's lease."""
        seconds = Setup.lease_seconds * self.scene.stack.setup.pace
        self.scene.waiting.sleep(self.chance.uniform(least, most) * seconds)

    def _look(self) -> dict[str, list[psutil.Process]]:
        self.scene.waiting.sleep(self.chance.uniform(0.03, 0.2))
        active = self.scene.under_way()
        self.stages = list(active)
        return active


@contextmanager
def frozen(process: psutil.Process) -> Iterator[None]:
    process.suspend()
    try:
        yield
    finally:
        with suppress(psutil.NoSuchProcess):
            process.resume()
