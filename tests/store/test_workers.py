"""What becomes of workers that are drained, stopped or dead."""

import socket
from dataclasses import replace

import pytest

from store import tables
from store.workers import WorkerRecord, deregister, mark_dead, record_heartbeat

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

FIRST = WorkerRecord("first", socket.gethostname(), "m", 1, "cpu", "cpu", ["tone"])


def states(service):
    return {each["id"]: each["state"] for each in service.http.get("/v1/workers").json()["data"]}


def start(service, name, slot):
    return record_heartbeat(service.db, replace(FIRST, id=name, slot_id=slot), 600)


@on_every_database
def test_a_dead_worker_is_listed_for_a_day_even_if_no_other_starts(service):
    record_heartbeat(service.db, FIRST, 0)
    assert states(service) == {"first": "dead"}
    service.backdate(tables.workers.c.expires_at)
    assert states(service) == {}
    assert 'state="dead"' not in service.http.get("/metrics").text


@on_every_database
def test_a_drain_passes_to_each_replacement_until_it_is_resumed(service):
    start(service, "first", "slot")
    service.http.post("/v1/workers/first/drain")
    mark_dead(service.db, ["first"])
    assert start(service, "second", "slot")
    deregister(service.db, "second")
    assert not start(service, "neighbour", "another slot")
    assert start(service, "third", "slot")
    assert states(service) == {"first": "dead", "neighbour": "idle", "third": "drained"}
    service.http.post("/v1/workers/third/resume")
    deregister(service.db, "third")
    assert not start(service, "fourth", "slot")


def test_an_alarm_names_a_drained_worker_only_if_that_could_do_the_work(service):
    def alarm():
        queues = service.http.get("/v1/queues").json()["data"]
        [found] = [alarm for queue in queues for alarm in queue["alarms"]]
        return found["drained_worker"], "resume" in found["message"]

    service.say("Hello.")
    for name, engines, expected in (
        ("other", [], (None, False)),
        ("able", ["tone"], ("able", True)),
    ):
        record_heartbeat(service.db, replace(FIRST, id=name, engines=engines), 600)
        service.http.post(f"/v1/workers/{name}/drain")
        assert alarm() == expected
    mark_dead(service.db, ["able"])
    assert alarm() == (None, False)


def test_a_drained_worker_passes_the_health_check_and_doctor_says_to_resume_it(service, shell):
    record_heartbeat(service.db, FIRST, 600)
    service.http.post("/v1/workers/first/drain")
    assert "1 live worker" in shell.run("worker", "--check").stderr
    service.say("Hello.")
    doctor = shell.start("doctor")
    doctor.process.wait()
    assert "drained cpu worker that serves tone. Resume it at /admin." in doctor.stdout
