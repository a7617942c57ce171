"""A job's progress and time left are true in every stage."""

from dataclasses import replace
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from store.scheduling.claims import claim_next
from store.scheduling.fair_share import Claimant
from store.tables import jobs
from tasks.stages.common.attempt import Attempt
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.proof import Proofing
from tests.support.ear import Ear
from tests.support.harness import book_of

HOUR = 3600
EQUAL_LINES = [f"Line {first}{second} is here." for first in "bdfg" for second in "aeiouyzk"]


@pytest.fixture
def environment(environment):
    return environment | {"RHAPSODE_PROOF__MODE": "auto"}


def let_time_pass(service, seconds):
    with service.db.write() as tx:
        paces = tx.scalar(select(jobs.c.paces))
        earlier = {stage: [*pace[:2], pace[2] - seconds] for stage, pace in paces.items()}
        tx.execute(update(jobs).values(paces=earlier))


def lasting(service, claim, seconds, busy_seconds=0):
    """Return the claim as if its work had taken this long."""
    let_time_pass(service, seconds)
    granted_at = claim.lease.granted_at - timedelta(seconds=seconds)
    return replace(
        claim, lease=replace(claim.lease, granted_at=granted_at, busy_seconds=busy_seconds)
    )


def progress_of(service, job_id):
    progress = service.job(job_id)["progress"]
    return progress["fraction"], progress["eta_seconds"]


@pytest.mark.parametrize(
    ("busy_seconds", "hours_left"), [(0, 2), (9 * HOUR, 6)], ids=["paused", "serving others"]
)
def test_a_wait_counts_as_work_only_if_the_worker_was_busy(service, busy_seconds, hours_left):
    job_id = service.book(book_of(*EQUAL_LINES), proof=False)
    service.worker()
    service.generate(lasting(service, service.claim(segments=8), HOUR))
    assert progress_of(service, job_id) == (0.25, pytest.approx(3 * HOUR, rel=0.02))

    let_time_pass(service, 4 * HOUR)
    assert progress_of(service, job_id) == (0.25, pytest.approx(3 * HOUR, rel=0.02))
    service.generate(lasting(service, service.claim(segments=8), HOUR, busy_seconds))
    assert progress_of(service, job_id) == (0.5, pytest.approx(hours_left * HOUR, rel=0.02))


def test_a_job_is_not_called_ready_while_it_is_proofed_or_assembled(service, monkeypatch):
    Ear(monkeypatch)
    job_id = service.book(book_of(*EQUAL_LINES), proof=True)
    service.worker("cpu.proofs")
    service.worker().work()
    assert service.job(job_id)["stage"] == "proofing"
    assert progress_of(service, job_id) == (0.5, None)

    def proof_for_an_hour():
        claim = claim_next(service.db, Claimant("w", "cpu.proofs", 600, {}, listens=True))
        claim = lasting(service, claim, HOUR)
        models = LoadedModels(service.backends, "cpu")
        Proofing(service.backends, models, claim, Attempt(claim.lease)).run()

    proof_for_an_hour()
    assert progress_of(service, job_id) == (0.75, pytest.approx(HOUR, rel=0.02))
    proof_for_an_hour()
    assert service.job(job_id)["stage"] == "assembling"
    assert progress_of(service, job_id) == (0.99, None)
    service.finish_everything()
    assert progress_of(service, job_id) == (1, 0)
