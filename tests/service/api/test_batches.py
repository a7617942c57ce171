import csv
import io
import json
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import groupby

import pytest
import time_machine
from sqlalchemy import select, text

from store import tables
from store.batches.status import follow_batches
from store.garbage.rows import expire_batches, expire_jobs
from store.projects.projects import lock_project
from store.scheduling.progress import lock_job
from tests.support.harness import book_of, lines
from tests.support.waiting import until

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
UNHEARD_URL = "http://127.0.0.1:9/hook"  # Nothing here sends webhooks.


@pytest.fixture
def environment(environment):
    return environment | {"RHAPSODE_FETCH__ALLOW": '["127.0.0.1/32"]'}


def new_batch(service, **fields):
    response = service.http.post("/v1/batches", json=fields)
    assert response.status_code == 201, response.text
    return response.json()["id"]


def show(service, batch_id):
    return service.http.get(f"/v1/batches/{batch_id}").json()


def events(service):
    follow_batches(service.db)
    return [json.loads(row.body) for row in service.rows(tables.webhooks)]


def add_books(service, batch_id, *sizes):
    return [
        service.book(book_of(*lines(size, f"Book {number}")), batch=batch_id)
        for number, size in enumerate(sizes)
    ]


@on_every_database
def test_a_bad_book_fails_alone_and_the_batch_announces_its_end_once(service):
    batch_id = new_batch(service, title="Spring", size=3, webhook_url=UNHEARD_URL)
    good = service.book(book_of("Fine."), batch=batch_id)
    bad = service.book("text,speed\nFast.,9\n", batch=batch_id)
    service.finish_everything()
    batch = show(service, batch_id)
    assert (batch["status"], batch["waiting_for"]) == ("running", "1 more job to be sent")
    assert events(service) == []

    text = service.say("A short text.", batch=batch_id)
    service.say("No part of it.")
    service.finish_everything()
    listed = service.http.get("/v1/jobs", params={"batch": batch_id}).json()["data"]
    assert [(job["id"], job["batch"]) for job in listed] == [
        (j, batch_id) for j in (text, bad, good)
    ]
    batch = show(service, batch_id)
    assert (batch["status"], batch["fraction"], batch["waiting_for"]) == ("failed", 1, None)
    assert batch["counts"] | {"total": 3, "succeeded": 2, "failed": 1} == batch["counts"]
    seconds = sum(output["seconds"] for job in listed for output in job["outputs"])
    assert batch["audio_seconds"] == pytest.approx(seconds, abs=0.05)
    assert events(service) == events(service)
    [event] = events(service)
    assert (event["type"], event["data"]["counts"]) == ("batch.failed", batch["counts"])
    assert show(service, batch_id)["webhook"]["status"] == "pending"


def test_a_batch_of_no_stated_size_waits_a_moment_for_more_jobs(service):
    batch_id = new_batch(service, webhook_url=UNHEARD_URL)
    service.say("The first.", batch=batch_id)
    service.finish_everything()
    assert (show(service, batch_id)["status"], events(service)) == ("succeeded", [])
    service.backdate(tables.batches.c.added_at)
    assert [event["type"] for event in events(service)] == ["batch.succeeded"]


@on_every_database
def test_its_books_go_in_order_and_it_takes_turns_as_one_job(service):
    first, second, third = add_books(service, new_batch(service), 3, 1, 2)
    alone = service.book(book_of(*lines(9)))
    service.plan_everything()
    # No claim is finished, so this is also what several workers at once would be given.
    order = [service.claim(1).lease.job_id for _ in range(12)]
    assert [job for job in order if job != alone] == [first] * 3 + [second] + [third] * 2
    assert len(list(groupby(job == alone for job in order))) == 12


@on_every_database
def test_cancelling_and_retrying_keep_what_is_finished(service, tone):
    batch_id = new_batch(service, size=9, webhook_url=UNHEARD_URL)
    add_books(service, batch_id, 1)
    service.finish_everything()
    service.book(book_of("Planned."), batch=batch_id)
    service.plan_everything()
    service.book(book_of("Unplanned."), batch=batch_id)
    cancelled = service.http.post(f"/v1/batches/{batch_id}/cancel").json()
    assert (cancelled["status"], cancelled["counts"]["cancelled"]) == ("cancelled", 2)
    assert len(events(service)) == 1

    assert service.http.post(f"/v1/batches/{batch_id}/retry").json()["counts"]["queued"] == 2
    service.finish_everything()
    assert tone.spoken == ["Book 0 0.", "Planned.", "Unplanned."]
    assert [event["type"] for event in events(service)] == ["batch.cancelled", "batch.succeeded"]


@on_every_database
def test_a_job_replaces_the_earlier_one_of_its_entry(service):
    batch_id = new_batch(service, size=1)
    old, new = (
        service.book(book_of(text), batch=batch_id, batch_entry="ferry.csv")
        for text in ("Old.", "New.")
    )
    service.finish_everything()
    assert [(job["batch"], job["status"]) for job in map(service.job, (old, new))] == [
        (None, "cancelled"),
        (batch_id, "succeeded"),
    ]
    assert show(service, batch_id)["status"] == "succeeded"


def test_the_finish_time_follows_the_pace_and_counts_books_that_are_not_planned(service):
    with time_machine.travel(0, tick=False) as clock:
        batch_id = new_batch(service)
        add_books(service, batch_id, 10)
        service.plan_everything()
        clock.shift(1)
        service.book(book_of(*lines(10, "Book 1")), batch=batch_id)
        for seconds in (500, 10, 10, 3600):  # A long wait, two segments' work, and a pause.
            clock.shift(seconds)
            service.generate(service.claim(1))
            follow_batches(service.db)
        assert "cpu worker" in show(service, batch_id)["waiting_for"]
        assert show(service, batch_id)["eta_seconds"] is None
        service.worker()
        batch = show(service, batch_id)
    assert (batch["fraction"], batch["eta_seconds"]) == (0.2, 160)


def test_a_key_makes_one_batch_and_batches_are_listed_in_pages(service):
    def post(title, key):
        return service.http.post(
            "/v1/batches", json={"title": title}, headers={"Idempotency-Key": key}
        )

    first, again, second = post("A", "1"), post("A", "1"), post("B", "2")
    assert (first.json()["id"], post("B", "1").status_code) == (again.json()["id"], 409)
    page = service.http.get("/v1/batches", params={"limit": 1}).json()
    rest = service.http.get("/v1/batches", params={"cursor": page["next_cursor"]}).json()
    assert [each["id"] for each in page["data"] + rest["data"]] == [
        second.json()["id"],
        first.json()["id"],
    ]


def test_a_job_cannot_join_another_owners_batch(service):
    service.become("ann")
    batch_id = new_batch(service)
    service.become("bob")
    for response in (
        service.post_book(book_of("Hi."), batch=batch_id),
        service.http.post("/v1/jobs", json={"input": "Hi.", "batch": batch_id}),
    ):
        assert (response.status_code, response.json()["error"]["code"]) == (404, "batch_not_found")
    assert service.rows(tables.jobs) == []


def test_a_batch_is_deleted_with_its_jobs_and_expires_after_them(service):
    deleted, expiring = new_batch(service), new_batch(service)
    for batch_id in (deleted, expiring):
        add_books(service, batch_id, 1)
    assert service.http.delete(f"/v1/batches/{deleted}").status_code == 204
    expire_batches(service.db, timedelta(0))
    assert [job.batch_id for job in service.rows(tables.jobs)] == [expiring]
    assert [batch.id for batch in service.rows(tables.batches)] == [expiring]
    service.finish_everything()
    expire_jobs(service.db, timedelta(0))
    expire_batches(service.db, timedelta(0))
    assert service.rows(tables.batches) == []


@on_every_database
def test_the_zip_has_a_lasting_folder_for_each_title_and_a_summary(service):
    batch_id = new_batch(service)

    def add(entry, text, title):
        return service.book(text, batch=batch_id, batch_entry=entry, title=title)

    add("a", book_of("First."), "Poems")
    add("b", book_of("Second."), "POEMS!")
    formula = add("c", book_of("Third."), "=1+1 ../x")
    add("d", "text,speed\nFast.,9\n", "Con")
    second = add("b", book_of("Second, revised."), "POEMS!")
    first = add("a", book_of("First, revised."), "Poems")
    service.finish_everything()
    service.say("Not yet.", batch=batch_id)

    archive = zipfile.ZipFile(io.BytesIO(service.http.get(f"/v1/batches/{batch_id}/zip").content))
    summary = service.http.get(f"/v1/batches/{batch_id}/summary.csv").content
    assert {name: archive.read(name) for name in archive.namelist()} == {"summary.csv": summary} | {
        f"{folder}/{name}": content
        for folder, job_id in (("poems", first), ("poems_2", second), ("1-1-x", formula))
        for name, content in service.files(job_id).items()
    }
    rows = list(csv.DictReader(io.StringIO(summary.decode("utf-8-sig"))))
    assert [[row[name] for name in ("title", "status", "attention", "folder")] for row in rows] == [
        ["'=1+1 ../x", "succeeded", "", "1-1-x"],
        ["Con", "failed", "failed", ""],
        ["POEMS!", "succeeded", "", "poems_2"],
        ["Poems", "succeeded", "", "poems"],
        ["Not yet.", "queued", "", ""],
    ]
    page = service.http.get(f"/v1/batches/{batch_id}/entries", params={"limit": 1}).json()
    rest = service.http.get(f"/v1/batches/{batch_id}/entries?cursor={page['next_cursor']}").json()
    assert [each["name"] for each in page["data"] + rest["data"]] == [*"cdba", None]
    assert rest["data"][0]["folder"] == "con-audio"


def test_a_batch_that_is_cancelled_before_any_job_has_joined_ends(service):
    batch_id = new_batch(service, size=2)
    assert service.http.post(f"/v1/batches/{batch_id}/cancel").json()["status"] == "cancelled"


def test_a_deleted_job_does_not_count_towards_a_new_size(service):
    batch_id = new_batch(service, size=2)
    deleted, _ = add_books(service, batch_id, 1, 1)
    service.http.delete(f"/v1/jobs/{deleted}")
    service.finish_everything()
    batch = service.http.patch(f"/v1/batches/{batch_id}", json={"size": 2}).json()
    assert batch["waiting_for"] == "1 more job to be sent"


@on_every_database
def test_a_refused_book_fails_its_batch_until_it_is_sent(service):
    batch_id = new_batch(service, size=1, webhook_url=UNHEARD_URL)
    path, refused = f"/v1/batches/{batch_id}", {"name": "a", "title": "A", "message": "Too big."}
    job_id = service.http.post(f"{path}/refusals", json=refused).json()["id"]
    assert service.http.post(f"/v1/jobs/{job_id}/retry").status_code == 409
    assert service.http.post(f"{path}/retry").json()["status"] == "failed"
    assert [event["type"] for event in events(service)] == ["batch.failed"]
    for page in (f"{path}/zip", f"/v1/books/{job_id}", f"/v1/jobs/{job_id}/report.csv"):
        assert service.http.get(page).status_code == 200
    service.book(book_of("Short."), batch=batch_id, batch_entry="a")
    service.finish_everything()
    assert show(service, batch_id)["status"] == "succeeded"

    service.become("another")
    assert service.http.post(f"{path}/refusals", json=refused).status_code == 404
    assert len(service.rows(tables.jobs)) == 2


def test_an_entrys_name_must_fit_an_index(service):
    response = service.post_book(book_of("One."), batch=new_batch(service), batch_entry="書" * 1000)
    assert (response.status_code, response.json()["error"]["param"]) == (400, "batch_entry")


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_a_job_is_replaced_while_its_planner_takes_their_projects_lock(service):
    entry = {"batch": new_batch(service), "batch_entry": "a"}
    earlier = service.job(service.book(book_of("One."), **entry))
    is_blocked = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
    with ThreadPoolExecutor(1) as pool:
        with service.db.write() as tx:
            lock_job(tx, earlier["id"])
            later = pool.submit(service.book, book_of("Two."), project=earlier["project"], **entry)
            while not (tx.scalar(is_blocked) or later.done()):
                time.sleep(0.01)
            lock_project(tx, "local", earlier["project"])
        assert service.job(later.result())["batch"] == entry["batch"]


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_of_two_jobs_that_race_for_one_entry_the_batch_keeps_one(service):
    batch_id = new_batch(service, size=2)
    entry = {"batch": batch_id, "batch_entry": "a"}
    blocked = text("SELECT count(*) FROM pg_locks WHERE NOT granted")
    with ThreadPoolExecutor(2) as pool, service.db.write() as tx:
        tx.execute(select(tables.batches).with_for_update())
        racing = [
            pool.submit(service.book, book_of("One."), **entry),
            pool.submit(service.say, "Two.", **entry),
        ]
        until(lambda: tx.scalar(blocked) == 2)
    assert sorted(service.job(each.result())["status"] for each in racing) == [
        "cancelled",
        "queued",
    ]
    service.finish_everything()
    batch = show(service, batch_id)
    assert (batch["counts"]["total"], batch["waiting_for"]) == (1, "1 more job to be sent")
