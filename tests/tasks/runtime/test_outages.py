"""An outage, a full disk or a wrong clock uses up no attempt, and strands no work."""

import errno
import io
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import time_machine

import tasks.runtime.worker
from books.manuscripts.spool import Spool
from store import tables
from store.errors import StoreUnavailableError
from store.scheduling import leases
from store.scheduling.leases import Activity, renew_if_held
from store.webhooks import claim_due_webhook
from store.workers import WorkerRecord, record_heartbeat
from tasks.maintenance import lease_expiry
from tasks.maintenance.lease_expiry import MAX_LEASE_LENGTHS, LeaseExpiry
from tasks.runtime.heartbeat import Heartbeat, StalledError
from tasks.stages.common.output_writer import OutputWriter
from tests.support.harness import book_of
from tests.support.waiting import until

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

LEASE = 5
FAR_AHEAD = datetime(2100, 1, 1, tzinfo=UTC)


@pytest.fixture
def environment(environment, monkeypatch):
    monkeypatch.setattr(tasks.runtime.worker, "STAND_ASIDE_SECONDS", 0.01)
    monkeypatch.setattr(tasks.runtime.worker, "OUTAGE_LOOK_SECONDS", 0.01)
    return environment | {
        "RHAPSODE_WORK__LEASE_SECONDS": str(LEASE),
        "RHAPSODE_WORK__STALL_SECONDS": "0.05",
        "RHAPSODE_FETCH__ALLOW": '["127.0.0.1/32"]',
    }


def down(*_arguments):
    raise StoreUnavailableError("It is down.")


def failures(service):
    return sum(row.failures for t in (tables.segments, tables.chapters) for row in service.rows(t))


def looks_until_taken_back(service, watch):
    looks = 0
    while service.rows(tables.leases):
        looks += 1
        assert looks < 100
        watch.check()
    return looks


@pytest.fixture
def watch(service):
    watch = LeaseExpiry(service.backends)
    watch.check()
    return watch


@on_every_database
def test_a_lease_lasts_while_it_is_renewed_however_far_behind_its_clock(service, watch):
    job_id, claim = service.say("Hello."), service.claim()
    for _ in range(2 * LEASE):
        assert renew_if_held(service.db, claim.lease, -3600, Activity("Downloading", 0.5))
        watch.check()
    assert service.job(job_id)["activity"] == {"description": "Downloading", "fraction": 0.5}
    assert looks_until_taken_back(service, watch) == LEASE
    assert failures(service) == 1


def test_a_silent_lease_ends_however_far_ahead_its_clock(service, watch):
    service.say("Hello.")
    with time_machine.travel(FAR_AHEAD):
        service.claim()
    assert looks_until_taken_back(service, watch) == MAX_LEASE_LENGTHS * LEASE + 1


@pytest.mark.parametrize("outage", ["no reads", "no writes", "watched by nobody"])
def test_silence_in_an_outage_counts_for_nothing(service, watch, monkeypatch, outage):
    service.say("Hello."), service.claim()
    service.backdate(tables.leases.c.expires_at)
    if outage == "watched by nobody":
        watch = LeaseExpiry(service.backends)
    else:
        with monkeypatch.context() as patch:
            failing = leases.latest_renewals if outage == "no reads" else leases.mark_stale
            patch.setattr(lease_expiry, failing.__name__, down)
            for _ in range(3 * LEASE):
                with suppress(StoreUnavailableError):
                    watch.check()
    assert looks_until_taken_back(service, watch) > LEASE - 2
    assert failures(service) == 0


def test_a_new_worker_frees_what_a_long_dead_neighbour_held(service):
    worker = service.worker()
    dead = WorkerRecord(**vars(worker.record) | {"id": "dead"})
    record_heartbeat(service.db, dead, -3600)
    service.say("Hello."), service.claim(worker_id="dead")
    Heartbeat(service.backends, worker).register()
    assert service.rows(tables.leases) == []


def test_a_worker_that_is_stopped_in_an_outage_has_not_crashed(service, monkeypatch):
    stopping = service.worker()
    service.say("Hello."), service.claim(worker_id=stopping.record.id)
    with monkeypatch.context() as patch:
        patch.setattr(service.db, "write", down)
        Heartbeat(service.backends, stopping).sign_off(0)
    Heartbeat(service.backends, service.worker()).register()
    assert (service.rows(tables.leases), failures(service)) == ([], 0)


def test_a_claim_whose_answer_was_lost_is_not_left_to_expire(service, monkeypatch):
    claim_next = tasks.runtime.worker.claim_next

    def commit_then_fail(*arguments):
        monkeypatch.setattr(tasks.runtime.worker, "claim_next", claim_next)
        down(claim_next(*arguments))

    monkeypatch.setattr(tasks.runtime.worker, "claim_next", commit_then_fail)
    job_id = service.say("Hello.")
    service.worker().work()
    assert (service.job(job_id)["status"], failures(service)) == ("succeeded", 0)


def test_a_short_outage_of_storage_wastes_no_audio(service, tone, monkeypatch):
    blobs, put = service.backends.blobs, service.backends.blobs.put
    answers = iter([down] * 2)
    monkeypatch.setattr(blobs, "put", lambda *arguments: next(answers, put)(*arguments))
    job_id = service.say("Hello.")
    service.finish_everything()
    assert (service.job(job_id)["status"], failures(service)) == ("succeeded", 0)
    assert tone.spoken == ["Hello."]


@pytest.mark.parametrize("trouble", ["fails", "hangs"])
def test_a_worker_that_alone_has_no_storage_leaves_its_work_to_others(
    service, monkeypatch, trouble
):
    blobs, put = service.backends.blobs, service.backends.blobs.put
    is_cut_off, is_back = threading.Event(), threading.Event()

    def put_unless_cut_off(*arguments):
        if threading.current_thread() is thread and not is_back.is_set():
            is_cut_off.set()
            down() if trouble == "fails" else is_back.wait()
        put(*arguments)

    monkeypatch.setattr(blobs, "put", put_unless_cut_off)
    job_id, worker = service.say("Hello."), service.worker()
    heartbeat, thread = Heartbeat(service.backends, worker), threading.Thread(target=worker.work)
    thread.start()
    try:
        is_cut_off.wait()
        until(lambda: heartbeat.tick() or not service.rows(tables.leases))
        if trouble == "fails":
            until(lambda: "It is down." in str(service.job(job_id)["activity"]))
        else:
            monkeypatch.setattr("tasks.runtime.heartbeat.HUNG_IN_A_STORE_SECONDS", 0)
            with pytest.raises(StalledError):
                heartbeat.tick()
        service.worker().work()
        assert (service.job(job_id)["status"], failures(service)) == ("succeeded", 0)
    finally:
        is_back.set()
        thread.join()


class FillingDisk(io.BytesIO):
    def __init__(self, room):
        super().__init__()
        self.room = room

    def write(self, content):
        if self.tell() + len(content) > self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(content)


@pytest.mark.parametrize("format_", ["wav", "flac", "mp3", "opus", "m4b"])
def test_a_scratch_disk_that_fills_at_any_point_changes_nothing(service, monkeypatch, format_):
    """Each encoder's library must pass the error on, and not deliver a file that is cut short."""
    first = service.book(book_of("Some words to say."), format=format_)
    service.finish_everything()
    expected = service.files(first)
    service.http.delete(f"/v1/jobs/{first}")
    size = min(row.size for row in service.rows(tables.outputs))
    with service.db.write() as tx:
        tx.execute(tables.outputs.delete())
    rooms = iter([0, size // 2, size - 1, size - 1, *[10**9, 10**9, size] * 2])
    monkeypatch.setattr(
        OutputWriter, "scratch", lambda _: io.BufferedRandom(FillingDisk(next(rooms, 10**9)), 64)
    )
    second = service.book(book_of("Some words to say."), format=format_)
    service.finish_everything()
    assert (service.files(second) == expected, failures(service)) == (True, 0)
    assert "No space left on device" in service.rows(tables.load_failures)[0].message


def test_a_full_disk_refuses_a_submission_as_an_outage(service, monkeypatch):
    monkeypatch.setattr(Spool, "append", lambda *_: FillingDisk(0).write(b"row"))
    service.http._transport.raise_server_exceptions = False
    answer = service.post_book("Some prose.", "book.txt")
    assert (answer.status_code, "Free some space" in answer.text) == (503, True)


def test_a_clock_that_was_ahead_holds_up_no_voice_and_no_webhook(service, tone):
    job_id = service.say("Hello.", voice="absent", webhook_url="http://127.0.0.1:9/never-sent")
    worker = service.worker()
    with time_machine.travel(FAR_AHEAD):
        worker.work()
    tone.mend()
    with time_machine.travel(FAR_AHEAD.replace(year=2099)):
        worker.work()
    assert claim_due_webhook(service.db, 1, ()).job_id == job_id


def test_a_process_that_hangs_with_the_interpreters_lock_exits():
    hanging = """
import ctypes
from tasks.runtime.heartbeat import exit_if_the_interpreter_hangs
exit_if_the_interpreter_hangs(0.2)
ctypes.PyDLL(None).pause()
"""
    ended = subprocess.run([sys.executable, "-c", hanging], capture_output=True, text=True)
    assert (ended.returncode, "Timeout" in ended.stderr) == (1, True)
