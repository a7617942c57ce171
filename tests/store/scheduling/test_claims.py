"""How work is shared, leased, cached and mended, on each database."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from store import tables
from store.scheduling.claims import ChapterClaim
from store.scheduling.leases import FAILED_ROWS_OF_BROKEN_VOICE, renew_if_held
from store.stages.generation import finish_batch
from store.tables.deployment import deployment
from tasks.maintenance.reconciler import reconcile_once
from tests.support.harness import book_of, lines

pytestmark = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

THREE_CHAPTERS = "chapter,text\nA,Fine.\nB,Also fine.\nB,{}\nB,Fine too.\nC,The end.\n"


def texts(claim):
    return [segment.text for segment in claim.segments]


def test_a_sentence_behind_a_book_gets_the_next_turn_and_then_its_assembly(service):
    service.book(book_of(*lines(100)))
    service.book(book_of(*lines(100, "Other")))
    service.generate(service.claim())
    sentence = service.say("Me next.")
    claim = service.claim()
    assert claim.lease.job_id == sentence
    service.generate(claim)
    claim = service.claim()
    assert isinstance(claim, ChapterClaim)
    assert claim.lease.job_id == sentence


def test_books_take_turns(service):
    first, second = service.book(book_of(*lines(50))), service.book(book_of(*lines(50, "Other")))
    assert [service.claim().lease.job_id for _ in range(4)] == [first, second, first, second]


def test_a_higher_priority_goes_first(service):
    service.say("Ordinary.")
    urgent = service.book(book_of(*lines(50)), priority=5)
    assert [service.claim().lease.job_id for _ in range(2)] == [urgent, urgent]


def test_a_batch_is_in_one_voice(service):
    service.book("voice,text\nlow,One.\nhigh,Two.\nlow,Three.\n")
    assert [texts(service.claim()), texts(service.claim())] == [["One.", "Three."], ["Two."]]


def test_a_long_chapter_is_assembled_in_the_slow_lane(service):
    job_id = service.book("text,pause\nOne.,60\nTwo.,60\nThree.,60\n", format="flac")
    service.worker("cpu").work()
    job = service.job(job_id)
    assert (job["status"], job["progress"]["done"]) == ("running", 3)
    assert "assembles chapters" in job["waiting_for"]
    service.worker("cpu.slow").work()
    assert service.job(job_id)["status"] == "succeeded"


def test_racing_workers_render_nothing_twice_even_across_jobs(service, tone):
    said = lines(60)
    books = [service.book(book_of(*order)) for order in (said, said[::-1], said + said)]
    workers = [service.worker() for _ in range(6)]
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(lambda worker: worker.work(), workers))
    service.finish_everything()
    assert Counter(tone.spoken) == Counter(said)
    jobs = [service.job(job_id) for job_id in books]
    assert [job["status"] for job in jobs] == ["succeeded"] * 3
    assert sum(job["progress"]["done"] - job["progress"]["cached"] for job in jobs) == len(said)
    assert service.rows(tables.leases) == service.rows(tables.reservations) == []


def test_an_edit_renders_one_line_and_one_chapter(service, tone):
    before = service.book(THREE_CHAPTERS.format("Old words."))
    service.finish_everything()
    after = service.book(THREE_CHAPTERS.format("New words."))
    assert service.job(after)["progress"] == {
        "done": 4, "total": 5, "cached": 4, "eta_seconds": None, "fraction": 0.8,
    }  # fmt: skip
    service.finish_everything()
    assert tone.spoken[5:] == ["New words."]
    assert len(service.rows(tables.outputs)) == 4
    old, new = service.files(before), service.files(after)
    assert [name for name in old if old[name] != new[name]] == ["02-b.wav"]


def test_an_expired_lease_is_taken_over_and_its_holder_changes_nothing(service):
    job_id = service.book(book_of(*lines(3)))
    stale = service.claim()
    assert service.claim() is None
    service.let_leases_expire()
    fresh = service.claim()
    assert [segment.attempt for segment in fresh.segments] == [2]
    assert not renew_if_held(service.db, stale.lease, 60, None)
    service.generate(fresh)
    first_take = service.rows(tables.takes)
    service.generate(stale)
    assert service.job(job_id)["progress"]["done"] == 1
    assert first_take[0] in service.rows(tables.takes)
    stored = list((service.backends.settings.home / "data/blobs").rglob("*.wav"))
    assert len(stored) == len(service.rows(tables.takes)) == 3
    service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"


def test_finishing_twice_counts_once(service):
    job_id = service.book(book_of(*lines(4)))
    claim = service.claim(segments=2)
    service.generate(claim)
    service.generate(claim)
    finish_batch(service.db, claim, [])
    assert service.job(job_id)["progress"]["done"] == 2


def test_a_crash_counts_only_against_a_segment_that_ran_alone(service):
    job_id = service.book(book_of("Poison.", "Innocent."))
    assert texts(service.claim()) == ["Poison.", "Innocent."]
    service.let_leases_expire()
    assert [segment.failures for segment in service.rows(tables.segments)] == [0, 0]
    for _ in range(3):
        assert texts(service.claim()) == ["Poison."]
        service.let_leases_expire()
    service.finish_everything()
    job = service.job(job_id)
    assert (job["status"], job["progress"]["done"]) == ("failed", 1)
    assert [(fault["row"], "died" in fault["message"]) for fault in job["error"]["errors"]] == [
        (2, True)
    ]


@pytest.mark.parametrize(
    ("bad", "cause", "most_tries"),
    [("RAISE.", "the reed split", 4), ("NAN.", "not numbers", 4), ("MUTE.", "no sounds", 2)],
)
def test_a_bad_segment_fails_alone_and_a_retry_does_only_that(
    service, tone, bad, cause, most_tries
):
    job_id = service.book(THREE_CHAPTERS.format(bad))
    service.finish_everything()
    job = service.job(job_id)
    assert job["status"] == "failed"
    assert job["error"]["message"].startswith("Row 4 failed")
    assert [(f["row"], cause in f["message"]) for f in job["error"]["errors"]] == [(4, True)]
    assert list(service.files(job_id)) == ["01-a.wav", "03-c.wav"]
    assert tone.spoken.count(bad) <= most_tries
    assert len([text for text in tone.spoken if text != bad]) == 4

    said = len(tone.spoken)
    tone.mend()
    assert service.http.post(f"/v1/jobs/{job_id}/retry").status_code == 202
    service.finish_everything()
    job = service.job(job_id)
    assert (job["status"], job["error"], len(job["outputs"])) == ("succeeded", None, 3)
    assert tone.spoken[said:] == [bad]


def test_a_voice_that_will_not_load_fails_its_rows_together(service):
    rows = "".join(f"B,absent,{text}\n" for text in lines(40))
    job_id = service.book(f"chapter,voice,text\n{rows}C,low,Fine.\n")
    first, second = service.worker(), service.worker()
    first.work()
    assert service.job(job_id)["activity"]["description"] == "Trying again. The voice is absent."
    for column in (tables.load_failures.c.first_at, tables.load_failures.c.retry_at):
        service.backdate(column)
    first.work()
    assert service.job(job_id)["status"] == "running"  # The second may yet be able to.
    second.work()
    assert service.job(job_id)["status"] == "running"  # Its trouble may yet pass.
    for column in (tables.load_failures.c.first_at, tables.load_failures.c.retry_at):
        service.backdate(column)
    second.work()
    job = service.job(job_id)
    assert job["error"]["message"] == "Row 2 and 39 more failed. The voice is absent."
    assert list(service.files(job_id)) == ["02-c.wav"]


def test_a_voice_that_kills_every_worker_is_given_up_on(service):
    job_id = service.book(book_of(*lines(100)))
    crashes = 0
    while service.claim(segments=1):
        service.let_leases_expire()
        crashes += 1
    assert crashes == 3 * FAILED_ROWS_OF_BROKEN_VOICE
    assert len(service.job(job_id)["error"]["errors"]) == 100


def test_cancelling_stops_the_work_in_hand_and_a_retry_uses_it(service, tone):
    job_id = service.book(book_of(*lines(6)))
    claim = service.claim(segments=2)
    assert service.http.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    assert not renew_if_held(service.db, claim.lease, 60, None)
    service.generate(claim)
    assert service.claim() is None
    assert service.job(job_id)["progress"]["done"] == 0
    assert service.http.post(f"/v1/jobs/{job_id}/retry").json()["progress"]["cached"] == 2
    service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"
    assert tone.spoken == lines(6)


def test_deleting_a_running_job_and_its_project_leaves_no_rows(service):
    job_id = service.book(book_of(*lines(6)))
    claim, project = service.claim(segments=2), service.job(job_id)["project"]
    assert service.http.delete(f"/v1/jobs/{job_id}").status_code == 204
    assert service.http.delete(f"/v1/projects/{project}").status_code == 204
    service.generate(claim)
    for table in set(tables.metadata.tables.values()) - {
        tables.takes,
        tables.last_served,
        tables.identity,
        deployment,
        tables.processes,
    }:
        assert service.rows(table) == [], table.name


def test_a_parked_job_rests_until_the_same_book_is_sent_again(service):
    book = book_of(*lines(6))
    job_id = service.book(book)
    service.generate(service.claim(segments=2))
    assert "parked" in service.http.post(f"/v1/jobs/{job_id}/park").json()["waiting_for"]
    assert service.claim() is None
    assert service.book(book, seed=7) != job_id
    assert service.book(book) == job_id
    service.finish_everything()
    job = service.job(job_id)
    assert (job["status"], job["parked"], job["progress"]["cached"]) == ("succeeded", False, 2)


def test_a_job_goes_to_the_best_live_device_and_moves_when_that_dies(service):
    service.worker("cpu"), service.worker("cuda")
    free, pinned = service.say("Anywhere."), service.say("Here.", device="cuda")
    assert service.claim(queue="cpu") is None
    service.backdate(tables.workers.c.expires_at)
    assert "cuda worker that serves tone" in service.job(free)["waiting_for"]
    worker = service.worker("cpu")
    reconcile_once(service.backends)
    worker.work()
    assert service.job(free)["status"] == "succeeded"
    assert "rhapsode worker --device cuda" in service.job(pinned)["waiting_for"]
    service.worker("cuda").work()
    worker.work()
    assert service.job(pinned)["status"] == "succeeded"


def test_simultaneous_requests_with_one_key_make_one_job(service):
    def send(_):
        headers = {"Idempotency-Key": "once"}
        return service.post_book(book_of(*lines(200)), headers=headers).json()["id"]

    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(send, range(6)))) == 1
    assert len(service.rows(tables.jobs)) == 1


def test_hostile_text_is_stored_as_text(service):
    nasty = "Rob'); DROP TABLE jobs;-- %s :x \0 <b>😀"
    job_id = service.say(nasty, instructions=nasty, metadata={nasty: nasty})
    service.finish_everything()
    job = service.job(job_id)
    assert (job["status"], job["metadata"]) == ("succeeded", {nasty: nasty})
    assert service.http.get("/v1/jobs/a%00b").status_code == 404
