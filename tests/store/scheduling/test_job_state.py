"""Whatever happens to a job, in whatever order, it can still end with the same bytes."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from store import tables
from store.scheduling.claims import BatchClaim
from store.scheduling.leases import Failure, release
from store.states import ACTIVE, WorkState
from tasks.maintenance.garbage_collection import collect_garbage
from tasks.maintenance.lease_expiry import crash_failure
from tasks.stages.assemble import Assembly
from tasks.stages.common.attempt import AbandonedError, Attempt
from tests.support.receiver import receiving

# They share takes and a chapter, and one repeats a line.
BOOKS = [
    "chapter,voice,text\nA,low,One.\nA,high,Two.\nB,low,Three.\n",
    "chapter,voice,text\nA,low,One.\nA,high,Two.\nB,low,Four.\nB,low,Four.\n",
]


class LifeCycle(RuleBasedStateMachine):
    """Claims are kept when their leases end, so any of them may finish late."""

    def __init__(self, service, undisturbed, webhook_url):
        super().__init__()
        self.service, self.undisturbed, self.webhook_url = service, undisturbed, webhook_url
        self.books, self.claims = {}, []
        self.jobs, self.ends = {}, Counter()  # As last seen, and how often each was seen to end.
        clear(service)

    @rule(data=st.data())
    def step(self, data):
        """One rule for all: of several, Hypothesis switches most off in each of so few runs."""
        jobs = list(self.jobs.values())
        stopped = [job for job in jobs if job.parked or job.status in ("failed", "cancelled")]
        active = [job for job in jobs if job.status in ACTIVE and not job.parked]
        steps = [
            *[(self.claim, [1, 2] * bool(active))] * 5,
            *[(self.finish, range(len(self.claims)))] * 5,
            *[(self.submit, BOOKS * (len(active) < 2))] * 2,
            *[(self.retry, [job.id for job in stopped])] * 2,
            *[(step, range(len(self.claims))) for step in (self.fail, self.expire)],
            *[(step, list(self.books)) for step in (self.cancel, self.park, self.delete)],
            (self.gc, [0, 1] * bool(jobs)),
        ]
        name, arguments = data.draw(
            st.sampled_from([(step.__name__, among) for step, among in steps if among])
        )
        getattr(self, name)(data.draw(st.sampled_from(arguments)))

    def submit(self, book):
        self.books[self.service.book(book, webhook_url=self.webhook_url)] = book

    def claim(self, segments):
        if claim := self.service.claim(segments):
            self.claims.append(claim)

    def finish(self, number):
        claim = self.claims.pop(number)
        if isinstance(claim, BatchClaim):
            self.service.generate(claim)
        else:
            with suppress(AbandonedError):
                Assembly(self.service.backends, claim, Attempt(claim.lease)).run()

    def fail(self, number):
        release(self.service.db, self.claims.pop(number).lease, Failure("It broke.", 1))

    def expire(self, number):
        release(
            self.service.db,
            self.claims[number].lease,
            crash_failure(self.service.backends.settings),
        )

    def cancel(self, job_id):
        self._steer(job_id, "cancel", "cancelled")

    def park(self, job_id):
        self._steer(job_id, "park", "queued")

    def retry(self, job_id):
        assert self.service.http.post(f"/v1/jobs/{job_id}/retry").is_success
        del self.jobs[job_id]  # It starts anew.

    def delete(self, job_id):
        assert self.service.http.delete(f"/v1/jobs/{job_id}").is_success
        self.ends[job_id] += self.jobs[job_id].status in ACTIVE
        del self.books[job_id]

    def gc(self, cache_gb):
        backends, limits = self.service.backends, {"cache_gb": cache_gb, "stray_hours": 0}
        retention = backends.settings.retention.model_copy(update=limits)
        strict = backends.settings.model_copy(update={"retention": retention})
        collect_garbage(replace(backends, settings=strict))

    @invariant()
    def an_end_lasts_and_is_announced_once(self):
        before, self.jobs = self.jobs, {job.id: job for job in self.service.rows(tables.jobs)}
        assert set(self.jobs) == set(self.books)
        for job in self.jobs.values():
            if job.id in before and before[job.id].status not in ACTIVE:
                assert job.status == before[job.id].status
            else:
                self.ends[job.id] += job.status not in ACTIVE
        assert Counter(event.job_id for event in self.service.rows(tables.webhooks)) == self.ends

    @invariant()
    def counts_are_true_and_work_in_hand_is_leased(self):
        segments, chapters = map(self.service.rows, (tables.segments, tables.chapters))
        for job in self.service.rows(tables.jobs):
            left = [s for s in segments if s.job_id == job.id and s.state != WorkState.DONE]
            assert job.segments_cached <= job.segments_done == job.segments_total - len(left)
            assert job.characters_left == sum(len(segment.text) for segment in left)
            assert job.output_count == sum(
                bool(c.output_key) for c in chapters if c.job_id == job.id
            )
        in_hand = {unit.lease_id for unit in segments + chapters if unit.state == WorkState.LEASED}
        assert in_hand == {lease.id for lease in self.service.rows(tables.leases)}

    def teardown(self):
        """Only a job that has failed, or that its owner has stopped, may need a retry."""
        service = self.service
        service.let_leases_expire()
        service.finish_everything()
        for job in service.rows(tables.jobs):
            assert job.parked or job.status not in ACTIVE
            service.http.post(f"/v1/jobs/{job.id}/retry")
        service.finish_everything()
        for job_id, book in self.books.items():
            assert service.files(job_id) == self.undisturbed[book]
        assert not any(
            map(service.rows, (tables.leases, tables.reservations, tables.queue_entries))
        )

    def _steer(self, job_id, verb, status):
        answer = self.service.http.post(f"/v1/jobs/{job_id}/{verb}")
        if self.jobs[job_id].status in (*ACTIVE, status):
            assert answer.json()["status"] == status
        else:
            assert answer.status_code == 409


def clear(service):
    with service.db.write() as tx:
        for table in (tables.webhooks, tables.jobs, tables.outputs, tables.takes):
            tx.execute(table.delete())


@pytest.fixture
def environment(environment):
    return environment | {"RHAPSODE_FETCH__ALLOW": '["127.0.0.1/32"]'}


def test_the_life_cycle(service):
    undisturbed = {}
    for book in BOOKS:
        job_id = service.book(book)
        service.finish_everything()
        undisturbed[book] = service.files(job_id)
        assert len(undisturbed[book]) == 2
        clear(service)
    budget = settings(
        max_examples=6, stateful_step_count=40, suppress_health_check=list(HealthCheck)
    )
    with receiving() as receiver:
        run_state_machine_as_test(
            lambda: LifeCycle(service, undisturbed, receiver.url), settings=budget
        )
