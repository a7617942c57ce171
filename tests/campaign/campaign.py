"""An undisturbed run, and then rounds in which customers come while faults overlap."""

import random
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial

import psutil

from tests.campaign import checks
from tests.campaign.job_faults import collect_all
from tests.campaign.kinds import Kind
from tests.campaign.orders import in_a_voice_to_download
from tests.campaign.scene import MissedError, Scene, Strike
from tests.campaign.visits import Visit

CUSTOMERS, FAULTS_AT_ONCE = 4, 6


class Campaign:
    def __init__(self, scene: Scene, seed: int, patience_seconds: float) -> None:
        self.findings: defaultdict[str, list[str]] = defaultdict(list)  # By check.
        self.counts: Counter[str] = Counter()
        self.tally: defaultdict[str, Counter[str]] = defaultdict(Counter)  # By kind, then stage.
        self._scene, self._seed, self._patience_seconds = scene, seed, patience_seconds
        self._max_attempts = scene.stack.backends.settings.work.max_attempts
        self._expected: checks.Files = {}
        self._targets: set[str] = set()
        self._lock = threading.Lock()

    def run(self, rounds: Sequence[Sequence[Kind]], report: Callable[[str], None]) -> None:
        """It stops at the first round that fails a check."""
        orders = [*self._scene.stack.setup.orders, in_a_voice_to_download(0)]
        self._together(partial(self._scene.visit, order) for order in orders)
        jobs = [job for visit in self._scene.finished for job in visit.jobs]
        self._expected = {job.order.name: job.files for job in jobs}
        self._check()
        self.counts.clear()
        for number, kinds in enumerate(rounds, 1):
            if not self.findings:
                self._play(number, kinds)
                self._check()
                verdict = f"failed {dict(self.findings)}" if self.findings else "passed"
                report(
                    f"round {number} of {len(rounds)} {verdict}, at {self.counts['faults']} faults"
                )

    def _play(self, number: int, kinds: Sequence[Kind]) -> None:
        seed = f"{self._seed} {number}"
        deck = deque((kind, random.Random(f"{seed} {place}")) for place, kind in enumerate(kinds))
        goal = self.counts["faults"] + len(kinds)

        def be_a_customer(chance: random.Random) -> None:
            while self.counts["faults"] < goal:
                order = chance.choice(self._scene.stack.setup.orders)
                self._scene.visit(order, is_hasty=chance.random() < 0.5)

        def make_trouble() -> None:
            while deck:
                self._inflict_next(deck, kinds)

        chances = (random.Random(f"{seed} customer {each}") for each in range(CUSTOMERS))
        customers = [partial(be_a_customer, chance) for chance in chances]
        self._together([*customers, *[make_trouble] * FAULTS_AT_ONCE])

    def _inflict_next(self, deck: deque[tuple[Kind, random.Random]], kinds: Sequence[Kind]) -> None:
        scene = self._scene
        with self._lock:
            free = (card for card in deck if self._targets.isdisjoint(card[0].targets.split()))
            if card := next(free, None):
                deck.remove(card)
                self._targets.update(card[0].targets.split())
        if card is None:
            scene.waiting.sleep(0.2)
            return
        kind, chance = card
        strike = Strike(scene, chance, self.tally[kind.name])
        try:
            with scene.dealing_blows(kind.blows):
                kind.inflict(strike)
        except (MissedError, psutil.NoSuchProcess):
            scene.waiting.sleep(0.2)
            # Once a kind has hit, the round does not wait for its chance to come again.
            deck.append((chance.choice(kinds), chance) if strike.earlier else card)
        else:
            with self._lock:
                self.tally[kind.name].update(["all", *strike.stages])
                self.counts["faults"] += 1
        finally:
            with self._lock:
                self._targets.difference_update(kind.targets.split())

    def _together(self, tasks: Iterable[Callable[[], object]]) -> None:
        """Gives up once no fault has been dealt, and no job has moved, for too long."""
        scene = self._scene
        with ThreadPoolExecutor(32) as pool, ExitStack() as on_failure:
            on_failure.callback(scene.waiting.given_up.set)
            pending, state, idle = {pool.submit(task) for task in tasks}, None, 0
            while pending and idle < self._patience_seconds:
                done, pending = wait(pending, 1, FIRST_EXCEPTION)
                for each in done:
                    each.result()
                jobs = [job for visit in list(scene.visits) for job in visit.jobs]
                done_in = [(job.id, job.shown.get("progress", {}).get("done")) for job in jobs]
                before, state = state, (self.counts["faults"], len(scene.finished), done_in)
                idle = idle + 1 if state == before else 0
            if not pending:
                on_failure.pop_all()
                return
            scene.stack.log_where_threads_are()
        stuck = [job for visit in scene.visits for job in visit.jobs]
        self.findings["jobs end"] += [f"{job.id} is stuck: {job.shown}" for job in stuck] or [
            "Nothing moves."
        ]

    def _check(self) -> None:
        scene, expected, most = self._scene, self._expected, self._max_attempts
        visits, scene.finished = scene.finished, []
        if self.findings:
            return
        self._count(visits)
        self._note("jobs end", checks.endings(visits, most))
        self._note("same bytes", checks.bytes_delivered(visits, expected))
        self._note("nothing damaged is served", checks.bytes_served(visits, expected))
        self._note("no attempt used", checks.attempts(scene, visits, most))
        self._note("no lease left", checks.leases(scene))
        unsent = "SELECT id FROM webhooks WHERE due_at IS NOT NULL"
        self._note("one event id", self._lasting(lambda: map(str, scene.rows(unsent))))
        self._note("one event id", checks.events(scene, visits))
        self._note("one event id", self._lasting(partial(checks.batch_events, scene, visits)))
        self._note("no process left", self._lasting(partial(checks.processes, scene)))
        self._note("no file left", self._lasting(partial(checks.temporary_files, scene)))
        if not self.findings:  # Else the evidence is kept.
            self._note("no file left", self._lasting(self._strays_after_gc))

    def _strays_after_gc(self) -> list[str]:
        collect_all(self._scene, job_days=0, stray_hours=0)
        return self._scene.waiting.through_outages(lambda: list(checks.stray_blobs(self._scene)))

    def _lasting(self, find: Callable[[], Iterable[str]]) -> list[str]:
        """What does not go by itself: a late finisher may still be at work, or on its way out."""
        for _ in range(round(self._patience_seconds * 4)):
            if not (found := list(find())):
                break
            time.sleep(0.25)
        return found

    def _count(self, visits: Sequence[Visit]) -> None:
        for visit in visits:
            for job in visit.jobs:
                end = "deleted" if job.is_deleted else job.shown["status"]
                if job.order.cause_of_failure:
                    end = "poisoned"
                if checks.is_worn_out(visit, job, self._max_attempts):
                    end = "worn out"
                self.counts.update(["jobs", end])
                self.counts["jobs that met no blow"] += not visit.blows
                self.counts["files"] += len(job.files)

    def _note(self, check: str, findings: Iterable[str]) -> None:
        for finding in findings:
            self.findings[check].append(finding)
