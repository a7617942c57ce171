"""Faults at one chosen instant, for what the random ones of test_campaign.py cannot show."""

import os
import signal
from collections import Counter
from datetime import timedelta

import psutil
import pytest

from rhapsode import Client
from store import tables
from tests.support.harness import book_of, lines
from tests.support.waiting import PATIENCE_SECONDS, until

SAID = [*lines(10), "Wait at the GATE.", *lines(10, "Later")]

on_servers = pytest.mark.parametrize("backend", ["servers"], indirect=True)


@pytest.fixture
def environment(environment):
    return environment | {"RHAPSODE_WORK__LEASE_SECONDS": "3"}


@pytest.fixture
def client(shell):
    with Client(shell.start("serve", "--port", "0", "--workers", "0").url) as opened:
        yield opened


@pytest.fixture
def held_job(shell, client, tone):
    """A book that its one worker has begun, and is held up in."""
    tone.gate.touch()
    job = client.submit_book(shell.folder / shell.write("b.csv", book_of(*SAID)))
    workers = start_worker(shell)
    until(tone.pid_at_gate)
    return job, workers


def start_worker(shell, **env):
    return shell.start("worker", "--workers", "1", **env)


def assert_whole(client, job, shell):
    job = client.wait(job.id, timeout=PATIENCE_SECONDS)
    assert job.status == "succeeded"
    seconds = sum(len(text) / 100 + 0.7 for text in SAID) - 0.7
    assert job.outputs[0].seconds == pytest.approx(seconds)
    client.download(job, shell.folder / "out")


def test_a_killed_worker_is_replaced_and_what_it_finished_is_kept(shell, client, held_job, tone):
    os.kill(tone.pid_at_gate(), signal.SIGKILL)
    tone.gate.unlink()
    assert_whole(client, held_job[0], shell)
    assert tone.spoken.count("Line 0.") == 1


@on_servers
def test_a_frozen_workers_lease_goes_to_another(shell, client, held_job, tone):
    frozen = psutil.Process(tone.pid_at_gate())
    frozen.suspend()
    tone.gate.unlink()
    start_worker(shell)
    assert_whole(client, held_job[0], shell)
    frozen.resume()
    held_job[1].process.terminate()
    held_job[1].ends_with(0)
    assert client.job(held_job[0].id).progress.done == len(SAID)


@on_servers
def test_an_outage_of_the_database_wastes_no_work(shell, client, held_job, tone, postgres):
    with postgres.down():
        tone.gate.unlink()
        held_job[1].says(f'"The database .*"job": "{held_job[0].id}"')
    assert_whole(client, held_job[0], shell)
    assert tone.spoken == SAID


@on_servers
def test_a_worker_on_the_wrong_broker_still_finds_the_job(shell, client):
    start_worker(shell, RHAPSODE_BROKER_URL="").says(r'ready on queue cpu\."')
    assert client.wait(client.submit("Hello.").id, timeout=PATIENCE_SECONDS).outputs


def test_a_slow_segment_keeps_its_lease_and_holds_nobody_up(shell, client, held_job, tone, service):
    [first] = service.rows(tables.leases)
    start_worker(shell)
    assert client.wait(client.submit("Past it.").id, timeout=PATIENCE_SECONDS).outputs
    beyond = first.expires_at + timedelta(seconds=4)
    until(lambda: service.rows(tables.leases)[0].expires_at > beyond)
    assert service.rows(tables.leases)[0].id == first.id
    tone.gate.unlink()
    assert_whole(client, held_job[0], shell)
    assert set(Counter(tone.spoken).values()) == {1}


@pytest.mark.parametrize(
    ("word", "cause"),
    [("CRASH", "worker died"), ("HANG", "no progress"), ("ASSERT", "device failed")],
)
def test_a_segment_that_takes_its_worker_down_fails_alone(shell, client, word, cause):
    book = shell.write("b.csv", f"chapter,text\nA,One.\nA,Two.\nB,{word}.\nC,Three.\n")
    start_worker(shell, RHAPSODE_WORK__STALL_SECONDS="3", RHAPSODE_WORK__MAX_ATTEMPTS="2")
    job = client.wait(client.submit_book(shell.folder / book).id, timeout=PATIENCE_SECONDS)
    assert job.status == "failed"
    assert [(fault.row, cause in fault.message) for fault in job.error.errors] == [(4, True)]
    assert [output.name for output in job.outputs] == ["01-a.wav", "03-c.wav"]
