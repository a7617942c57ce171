"""Books that are accepted first and planned by a worker."""

from datetime import timedelta

import pytest

from store import tables
from store.errors import StoreUnavailableError
from store.garbage.blobs import delete_if_unnamed, old_blobs
from store.jobs import background
from store.jobs.drafts import ROWS_PER_PAGE
from store.scheduling.claims import claim_next
from store.scheduling.fair_share import Claimant
from tests.support.harness import book_of, lines

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
BOOK = "chapter,text\nOne,Good morning Ann.\nTwo,Good night.\n"
OPTIONS = {"format": "flac", "subtitles": True, "lexicon": "word,respelling\nAnn,An\n"}


@on_every_database
def test_it_is_only_stored_until_a_worker_plans_it_as_a_request_would(service, tone):
    job_id = service.book(BOOK, background=True, title="The Ferry", priority=3, **OPTIONS)
    job = service.job(job_id)
    assert (job["status"], job["stage"], job["title"]) == ("queued", "planning", "The Ferry")
    assert job["progress"]["total"] == 0
    assert "worker that plans books" in job["waiting_for"]
    for path in (f"/v1/books/{job_id}", f"/v1/jobs/{job_id}/report"):
        assert service.http.get(path).status_code == 200
    for page in old_blobs(service.db, service.backends.blobs, timedelta(0)):
        assert delete_if_unnamed(service.db, service.backends.blobs, page) == 0

    service.http.patch(f"/v1/jobs/{job_id}", json={"priority": 9})
    service.plan_everything()
    job = service.job(job_id)
    assert (job["stage"], job["progress"]["total"], job["priority"]) == ("generating", 2, 9)
    service.finish_everything()
    at_once = service.book(BOOK, title="The Ferry", **OPTIONS)
    service.finish_everything()
    assert service.files(job_id) == service.files(at_once) != {}
    assert tone.spoken == ["Good morning An.", "Good night."]


@pytest.mark.parametrize(
    ("content", "fields"),
    [("text,speed\nOne.,9\nTwo.,1\nThree.,x\n", {}), (BOOK, {"voice": "nobody"}), ("", {})],
)
def test_what_a_request_would_refuse_fails_the_job_with_the_same_error(service, content, fields):
    refusal = service.post_book(content, **fields).json()["error"]
    job_id = service.book(content, background=True, **fields)
    for _ in range(2):
        service.plan_everything()
        job = service.job(job_id)
        assert job["status"] == "failed"
        for name in ("message", "code", "errors"):
            assert job["error"][name] == refusal[name]
        assert service.http.post(f"/v1/jobs/{job_id}/retry").json()["stage"] == "planning"


@on_every_database
@pytest.mark.parametrize("mishap", ["crash", "outage", "cancel"])
def test_a_half_written_plan_is_never_worked_on_and_is_written_again(
    service, tone, monkeypatch, mishap
):
    texts = lines(ROWS_PER_PAGE + 1)
    job_id = service.book(book_of(*texts), background=True)
    worker = service.worker("cpu.plan")

    def interrupt(_db):
        assert len(service.rows(tables.segments)) == ROWS_PER_PAGE
        assert service.claim() is None
        worker.stop(0)
        if mishap == "cancel":
            service.http.post(f"/v1/jobs/{job_id}/cancel").raise_for_status()
        else:
            raise RuntimeError if mishap == "crash" else StoreUnavailableError("It is down.")

    with monkeypatch.context() as patch:
        patch.setattr(background, "yield_write_lock", interrupt)
        worker.work()
    [planning] = service.rows(tables.plannings)
    assert (planning.state, planning.failures) == ("queued", int(mishap == "crash"))
    assert service.claim() is None

    service.http.post(f"/v1/jobs/{job_id}/retry")
    service.plan_everything()
    assert [segment.text for segment in service.rows(tables.segments)] == texts
    assert service.job(job_id)["progress"]["total"] == len(texts)
    assert service.claim().lease.job_id == job_id
    assert service.rows(tables.plannings) == service.rows(tables.planning_files) == []


def test_a_book_that_kills_its_planner_fails_alone(service):
    deadly, other = (service.book(book_of(text), background=True) for text in ("One.", "Two."))
    for _ in range(service.backends.settings.work.max_attempts):
        assert claim_next(service.db, Claimant("w", "cpu.plan", 600, {})).lease.job_id == deadly
        service.let_leases_expire()
    service.finish_everything()
    assert "worker died" in service.job(deadly)["error"]["message"]
    assert service.job(other)["status"] == "succeeded"


def test_owners_take_turns_and_a_short_book_waits_for_no_long_one(service):
    service.become("ann")
    long = service.book(book_of(*lines(12_000)), background=True)
    anns = [service.book(book_of(f"Ann {number}."), background=True) for number in range(3)]
    service.become("bob")
    bobs = service.book(book_of("Bob."), background=True)

    def next_on(queue):
        return claim_next(service.db, Claimant("w", queue, 600, {})).lease.job_id

    assert [next_on("cpu.plan") for _ in range(3)] == [anns[0], bobs, anns[1]]
    assert next_on("cpu.plan-slow") == long
