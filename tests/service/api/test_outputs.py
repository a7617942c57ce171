"""Polling a job without its files, and paging through them."""

import json

import pytest

from store.jobs.controls import cancel_job
from tests.support.waiting import when_watched

BOOK = "chapter,text\n" + "".join(f"{name},Here is {name}.\n" for name in "ABCDEF")
on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)


def paged(service, job_id, **params):
    found = []
    while True:
        page = service.http.get(f"/v1/jobs/{job_id}/outputs", params=params).json()
        assert len(page["data"]) <= params.get("limit", 1000)
        found += page["data"]
        if page["next_cursor"] is None:
            return found
        params["cursor"] = page["next_cursor"]


def correct(service, job_id, row):
    body = {"action": "correct", "row": row, "text": "Something else."}
    service.http.post(f"/v1/jobs/{job_id}/review", json=body).raise_for_status()


@on_every_database
@pytest.mark.parametrize("format_", ["wav", "m4b"])
def test_pages_and_the_count_agree_with_outputs_at_every_step(service, format_):
    job_id, worker = service.book(BOOK, format=format_, subtitles="true"), service.worker()
    counts = []

    def check():
        job = service.job(job_id)
        assert paged(service, job_id, limit=2) == job["outputs"]
        assert job["output_count"] == len(job["outputs"])
        counts.append(job["output_count"])

    def run():
        while claim := service.claim(2) or service.claim(queue="cpu.slow"):
            worker._run(claim)
            check()

    run()
    whole = counts[-1]
    correct(service, job_id, row=3)
    check()
    assert counts[-1] != whole
    run()
    assert (service.job(job_id)["status"], counts[-1]) == ("succeeded", whole)


@on_every_database
def test_a_follower_gets_only_the_files_that_are_new(service):
    job_id = service.book(BOOK, subtitles="true")
    service.finish_everything()
    before = service.job(job_id)
    assert paged(service, job_id, since=0) == before["outputs"]
    assert paged(service, job_id, since=before["outputs_version"]) == []
    correct(service, job_id, row=3)
    assert service.job(job_id)["outputs_version"] > before["outputs_version"]
    service.finish_everything()
    new = paged(service, job_id, since=before["outputs_version"], limit=1)
    assert new == [out for out in service.job(job_id)["outputs"] if out["title"] == "B"]
    assert len(new) == 4


def test_polls_lists_and_events_can_leave_the_files_out(service, monkeypatch):
    job_id = service.book(BOOK)
    signed = []
    monkeypatch.setattr(service.backends.blobs, "link", lambda *file: signed.append(file))
    thread = when_watched(service, service.finish_everything)
    events = service.http.get(f"/v1/jobs/{job_id}/events?outputs=false").text
    thread.join()
    last = json.loads(events.rpartition("data: ")[2])
    polled = service.http.get(f"/v1/jobs/{job_id}?outputs=false").json()
    [listed] = service.http.get("/v1/jobs?outputs=false").json()["data"]
    assert signed == []
    assert last == polled == listed == service.job(job_id) | {"outputs": []}
    assert (polled["status"], polled["output_count"]) == ("succeeded", 6)


def test_an_event_stream_signs_files_only_for_the_events_that_it_sends(service, monkeypatch):
    monkeypatch.setattr("service.api.jobs.EVENT_SECONDS", 0.001)
    job_id, worker = service.book(BOOK), service.worker()
    for _ in range(2):
        worker._run(service.claim(1))
    signed, waits = [], iter(range(5))
    monkeypatch.setattr(service.backends.blobs, "link", lambda *file: signed.append(file))

    async def wait(*_arguments):
        if next(waits, None) is None:
            cancel_job(service.db, "local", job_id)

    monkeypatch.setattr(service.http.app.state.watcher, "until_ended", wait)
    blocks = service.http.get(f"/v1/jobs/{job_id}/events").text.split("data: ")[1:]
    assert [len(json.loads(block.split("\n")[0])["outputs"]) for block in blocks] == [1, 1]
    assert len(signed) == 2


@on_every_database
def test_a_wrong_cursor_or_another_owners_job_is_refused(service):
    url = f"/v1/jobs/{service.book(BOOK)}/outputs"
    for cursor in ("nothing.wav", "\0"):
        error = service.http.get(url, params={"cursor": cursor}).json()["error"]
        assert (error["param"], "next_cursor" in error["message"]) == ("cursor", True)
    service.become("another")
    assert service.http.get(url).status_code == 404
