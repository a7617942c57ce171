"""What an operator sees of the queues and the workers, and can do to them."""

import json
import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from books import formatting
from configs.logs import start_logging
from store import tables
from store.monitoring.overview import measure_storage
from store.monitoring.queues import waiting_seconds
from store.monitoring.throughput import record_backlog
from store.workers import mark_dead
from tasks.maintenance.reconciler import reconcile_once
from tasks.runtime.heartbeat import Heartbeat
from tests.support.harness import book_of, lines

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)


def figures(service, **params):
    return service.http.get("/v1/queues", params=params).json()


def queue(service, name="cpu", **params):
    return next(each for each in figures(service, **params)["data"] if each["name"] == name)


def workers(service):
    return {worker["id"]: worker for worker in service.http.get("/v1/workers").json()["data"]}


@on_every_database
def test_a_queue_counts_down_in_segments_and_audio(service):
    estimate = service.post_book(book_of(*lines(10)), dry_run=True).json()["estimated_seconds"]
    service.book(book_of(*lines(10)))
    service.http.post(f"/v1/jobs/{service.say('Set aside.')}/park")
    cpu = queue(service)
    assert (cpu["waiting_segments"], cpu["workers"], cpu["drain_seconds"]) == (10, 0, None)
    assert cpu["waiting_audio_seconds"] == pytest.approx(estimate, abs=0.1)
    assert [alarm["command"] for alarm in cpu["alarms"]] == ["rhapsode worker --device cpu"]
    assert queue(service, "cuda")["alarms"] == []
    record_backlog(service.db, waiting_seconds(service.db))

    service.worker()
    service.generate(service.claim(segments=4))
    service.backdate(tables.jobs.c.queued_at)
    cpu = queue(service)
    assert (cpu["waiting_segments"], cpu["alarms"]) == (6, [])
    assert cpu["waiting_audio_seconds"] == pytest.approx(estimate * 0.6, abs=0.1)
    assert cpu["oldest_wait_seconds"] > 20 * 365 * 86400
    [pace] = service.rows(tables.engine_totals)
    assert cpu["drain_seconds"] == pytest.approx(pace.recent_busy_seconds * 6 / 4, abs=0.06)

    service.finish_everything()
    for span, periods in (("hour", 60), ("day", 96)):
        cpu = queue(service, span=span)
        assert (cpu["waiting_segments"], cpu["drain_seconds"]) == (0, 0)
        assert len(cpu["history"]["generated_audio_seconds"]) == periods
        assert sum(cpu["history"]["generated_audio_seconds"]) == pytest.approx(0.7)
        assert max(cpu["history"]["waiting_audio_seconds"]) == pytest.approx(estimate, abs=0.1)


@on_every_database
def test_hit_rates_and_storage_are_the_same_as_json_and_as_metrics(service):
    for count in (1, 3):
        job_id = service.book(book_of(*lines(count)))
        if claim := service.claim():
            service.generate(claim)
        for action in ("cancel", "retry"):
            service.http.post(f"/v1/jobs/{job_id}/{action}")
        service.finish_everything()
    measure_storage(service.db)
    found = figures(service)
    assert found["caches"]["takes"] == {"hits": 1, "lookups": 4, "hit_rate": 0.25}
    on_disk = (service.backends.settings.home / "data/blobs/takes").rglob("*.wav")
    size = sum(path.stat().st_size for path in on_disk)
    assert found["storage"]["takes"] == {"count": 3, "size_bytes": size}
    metrics = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(service.http.get("/metrics").text)
        for sample in family.samples
    }
    assert metrics["rhapsode_cache_hit_ratio", "takes"] == 0.25
    assert metrics["rhapsode_storage_bytes", "takes"] == size
    assert metrics["rhapsode_jobs", "succeeded"] == 2
    assert metrics["rhapsode_queue_generated_audio_seconds_total", "cpu"] == pytest.approx(0.21)


@on_every_database
def test_a_paused_queue_keeps_its_work_and_says_so(service):
    job_id, elsewhere = service.say("Hello."), service.say("Over there.", device="cuda")
    assert service.http.post("/v1/queues/cpu/pause").json()["paused"]
    service.finish_everything()
    assert service.job(job_id)["waiting_for"] == "an operator to resume the cpu queue"
    assert queue(service)["alarms"] == []
    assert service.claim(queue="cuda").lease.job_id == elsewhere
    service.http.post("/v1/queues/cpu/resume")
    service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"


@on_every_database
def test_a_worker_reports_drains_and_dies(service):
    worker = service.worker()
    name, heartbeat = worker.record.id, Heartbeat(service.backends, worker)
    service.say("Hello.")
    worker.work()
    heartbeat.tick()
    shown = workers(service)[name]
    assert (shown["state"], shown["models"]) == ("idle", ["tone"])
    assert min(shown["memory_bytes"], shown["speed"]) > 0

    job_id = service.book(book_of(*lines(3)))
    claim = service.claim(segments=1, worker_id=name)
    assert workers(service)[name]["job_id"] == job_id
    assert service.http.post(f"/v1/workers/{name}/drain").json()["state"] == "draining"
    service.generate(claim)
    assert workers(service)[name]["state"] == "drained"
    assert service.claim(worker_id=name) is None
    assert queue(service)["alarms"]
    assert service.http.post(f"/v1/workers/{name}/resume").json()["state"] == "idle"
    assert service.claim(worker_id=name)

    mark_dead(service.db, [name])
    assert workers(service)[name]["state"] == "dead"
    assert service.http.post("/v1/workers/nobody/drain").status_code == 404


@on_every_database
def test_owners_take_turns_whatever_their_numbers_and_priorities(service):
    service.become("many")
    for number in range(12):
        service.book(book_of(*lines(2, f"Book {number}")), priority=100)
    service.become("one")
    service.book(book_of(*lines(30)), priority=-100)
    owners = [service.claim(segments=1).lease.owner for _ in range(10)]
    assert owners == ["many", "one"] * 5


def test_a_job_returns_to_the_better_device_with_its_worker(service):
    service.worker()
    name = service.worker("cuda").record.id
    service.say("Hello.")
    for action, expected in (("drain", "cpu"), ("resume", "cuda")):
        service.http.post(f"/v1/workers/{name}/{action}")
        reconcile_once(service.backends)
        assert queue(service, expected)["waiting_segments"] == 1


def test_priority_can_be_changed(service):
    first, second = (service.book(book_of(*lines(5, name))) for name in "AB")
    assert service.http.patch(f"/v1/jobs/{second}", json={"priority": 3}).json()["priority"] == 3
    assert {service.claim(segments=1).lease.job_id for _ in range(2)} == {second}
    service.http.post("/admin/jobs", data={"action": "priority", "job": first, "priority": 4})
    assert {service.claim(segments=1).lease.job_id for _ in range(2)} == {first}


@pytest.mark.parametrize("log_format", ["json", "text"])
def test_the_api_and_the_worker_log_the_jobs_id(service, tmp_path, monkeypatch, log_format):
    monkeypatch.setattr(logging.root, "handlers", [])
    start_logging(log_format, tmp_path / "log")
    job_id = service.say("RAISE")
    service.finish_everything()
    logging.getLogger("tasks").warning("Text\nthat is \x1b[31m%s", "theirs")
    logging.root.handlers[0].close()
    *about_job, last = (tmp_path / "log").read_text().splitlines()
    assert "theirs" in last
    assert job_id not in last
    assert "\x1b" not in last
    if log_format == "text":
        assert f"Accepted a job. job={job_id} owner=local" in about_job[0]
        return
    records = [json.loads(line) for line in about_job]
    assert {record["job"] for record in records} == {job_id}
    assert {"books.submission", "tasks.runtime.worker", "tasks.stages.generate"} <= {
        r["logger"] for r in records
    }
    assert any("the reed split" in record.get("exception", "") for record in records)
    assert records[-1]["status"] == "failed"


@pytest.mark.parametrize(
    ("say", "value", "said"),
    [
        (formatting.duration, 0.01, "0.1 s"),
        (formatting.duration, 59.6, "1 min 00 s"),
        (formatting.duration, 3590, "1 h 00 min"),
        (formatting.duration, 3.6e7, "10,000 h"),
        (formatting.percent, 0.999, "99%"),
        (formatting.percent, 0.001, "1%"),
        (formatting.size, 999_900, "1.0 MB"),
    ],
)
def test_figures_round_without_misleading(say, value, said):
    assert say(value) == said
