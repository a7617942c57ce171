"""What shares a batch on an accelerator, and what goes on meanwhile. Stand-ins take part."""

import math
import threading
from dataclasses import replace

import pytest

from store import tables
from store.scheduling.claims import claim_next
from store.scheduling.cross_job_batching import claim_from_other_jobs
from store.scheduling.fair_share import BatchLimit, Claimant
from store.scheduling.leases import release_held_by
from store.workers import record_heartbeat
from tasks.maintenance.lease_expiry import crash_failure
from tasks.runtime.heartbeat import Heartbeat
from tests.support.families import URI
from tests.support.harness import LONG_AGO, book_of, lines
from tests.support.hungry import HungryEngine, HungryEntry, serve_on_cuda
from tests.support.waiting import PATIENCE_SECONDS

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)


@pytest.fixture(autouse=True)
def batches(environment, monkeypatch):
    return serve_on_cuda(HungryEntry, environment, monkeypatch)


@pytest.fixture
def gpu(desk):
    desk.hire("cuda:0")
    desk.workers["cuda"].warm_up()
    return desk.workers["cuda"]


def statuses(desk, job_ids):
    desk.work()
    return [desk.service.job(job_id)["status"] for job_id in job_ids]


def test_texts_of_like_length_share_a_batch(desk, gpu, batches):
    short, long = lines(4), lines(4, "A much longer line, which would pad the short ones, is")
    desk.audio(
        desk.book(book_of(*(f'"{t}"' for pair in zip(short, long, strict=True) for t in pair)))
    )
    assert batches == [short, long]


@on_every_database
def test_one_owners_jobs_in_one_voice_share_a_batch(backend, desk, gpu, batches):
    service = desk.service
    job_ids = [service.say(text) for text in lines(5)]
    other_voice = service.say("In a cloned voice.", ref_audio=URI, ref_text="As was said.")
    service.become("stranger")
    service.say("Line 9.")
    gpu.work()
    assert sorted(batches) == [lines(4), ["Line 4."], ["Line 9."]]
    service.become("local")
    assert statuses(desk, [*job_ids, other_voice]) == ["succeeded"] * 6
    assert len({service.job(job_id)["outputs"][0]["sha256"] for job_id in job_ids}) == 5


def test_an_error_in_a_shared_batch_fails_only_its_own_job(desk, gpu, batches):
    job_ids = [desk.service.say(text) for text in ("Fine.", "RAISE.", "Also fine.")]
    assert statuses(desk, job_ids) == ["succeeded", "failed", "succeeded"]
    assert batches[0] == ["Fine.", "RAISE.", "Also fine."]
    assert {len(batch) for batch in batches[1:]} == {1}


def test_a_crash_of_a_shared_batch_counts_against_no_job(desk, gpu, batches, settings):
    db, job_ids = desk.service.db, [desk.service.say(text) for text in lines(3)]
    limits = {"tone": BatchLimit(4, 1000, is_parallel=True)}
    assert (
        len(claim_from_other_jobs(db, claim_next(db, Claimant("doomed", "cuda", 9, limits)), 9))
        == 2
    )
    release_held_by(db, ["doomed"], crash_failure(settings))
    assert statuses(desk, job_ids) == ["succeeded"] * 3
    assert sorted(batches) == [[text] for text in lines(3)]


def test_a_shared_batch_keeps_its_leases_and_outlives_its_first_job(desk, gpu, tone, monkeypatch):
    service, speak, expiries = desk.service, HungryEngine.speak, []
    first, *others = (service.say(text) for text in lines(3))

    def interrupt(engine, utterances):
        service.http.post(f"/v1/jobs/{first}/cancel")
        service.backdate(tables.leases.c.expires_at)
        Heartbeat(service.backends, gpu).tick()
        expiries.extend(lease.expires_at for lease in service.rows(tables.leases))
        return speak(engine, utterances)

    monkeypatch.setattr(HungryEngine, "speak", interrupt)
    assert statuses(desk, others) == ["succeeded"] * 2
    assert [expiry > LONG_AGO for expiry in expiries] == [True, True]


def test_a_take_is_uploaded_while_the_next_is_generated(desk, gpu, backends, monkeypatch):
    together, speak, put = threading.Barrier(2), HungryEngine.speak, backends.blobs.put

    def speak_slowly(engine, utterances):
        first, second = speak(engine, utterances)
        yield first
        together.wait(PATIENCE_SECONDS)
        yield second

    def put_slowly(name, content):
        monkeypatch.setattr(backends.blobs, "put", put)
        together.wait(PATIENCE_SECONDS)
        put(name, content)

    monkeypatch.setattr(HungryEngine, "speak", speak_slowly)
    job_id = desk.service.book(book_of(*lines(2)))
    monkeypatch.setattr(backends.blobs, "put", put_slowly)
    assert statuses(desk, [job_id]) == ["succeeded"]


@pytest.mark.parametrize("is_warm_elsewhere", [True, False])
def test_a_reloading_worker_holds_no_work_that_another_could_do(
    desk, gpu, monkeypatch, is_warm_elsewhere
):
    service, load, held = desk.service, HungryEngine.load, []

    def note_leases(*arguments):
        held.append(len(service.rows(tables.leases)))
        load(*arguments)

    gpu.models.unload_unneeded(10**6, uses_whisper=False)
    other = replace(gpu.record, id="other")
    record_heartbeat(service.db, other, 600, ["tone"] * is_warm_elsewhere)
    monkeypatch.setattr(HungryEngine, "load", note_leases)
    assert statuses(desk, [service.say("Hello.")]) == ["succeeded"]
    assert held == ([0, 1] if is_warm_elsewhere else [1])


@pytest.mark.parametrize(("characters", "sizes"), [(1000, [4, 2, 1, 1]), (math.inf, [4, 4])])
def test_a_jobs_last_batches_shrink_if_their_time_grows_with_their_size(desk, characters, sizes):
    desk.service.book(book_of(*lines(8)))
    claimant = Claimant("any", "cuda", 9, {"tone": BatchLimit(4, characters)})
    claims = iter(lambda: claim_next(desk.service.db, claimant), None)
    assert [len(claim.segments) for claim in claims] == sizes
