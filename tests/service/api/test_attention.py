"""A job's reasons for attention, from where they arise to where they show and how they clear."""

import json
from datetime import UTC, datetime, timedelta, timezone

import pytest

from store import tables
from tests.support.ear import Ear
from tests.support.harness import book_of

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
UNHEARD_URL = "http://127.0.0.1:9/hook"  # Nothing here sends webhooks.
KETTLE = "Put the kettle on Marta."
GAP = "Chapter 1\n\nIt left.\n\nChapter 2\n\nIt came back.\n\nChapter 5\n\nThe end.\n"
CAFE = book_of("The café on the quay serves crème brûlée for £4.").encode("cp1252")


@pytest.fixture
def environment(environment):
    return environment | {
        "RHAPSODE_FETCH__ALLOW": '["127.0.0.1/32"]',
        "RHAPSODE_PROOF__MODE": "auto",
    }


def codes(service, job_id):
    return [reason["code"] for reason in service.job(job_id)["attention"]]


def listed(service, **params):
    response = service.http.get("/v1/jobs", params=params)
    return [job["id"] for job in response.raise_for_status().json()["data"]]


def review(service, job_id, action, row, **fields):
    choice = {"action": action, "row": row, **fields}
    service.http.post(f"/v1/jobs/{job_id}/review", json=choice).raise_for_status()


@on_every_database
def test_reasons_show_in_lists_webhooks_metrics_and_a_batch(service):
    batch = service.http.post("/v1/batches", json={}).json()["id"]
    shared = {"batch": batch, "webhook_url": UNHEARD_URL}
    expected = {
        service.book(GAP, name="gap.txt", **shared): ["chapter_gap"],
        service.book(CAFE, **shared): ["guessed_encoding"],
        service.book(CAFE, encoding="cp1252", **shared): [],
        service.book("speaker,text\nAnn,Hi.\nAnn,MUTE\n", **shared): ["failed", "uncast_speaker"],
        (refused := service.book("text,speed\nFast.,9\n", **shared)): ["failed"],
        (routine := service.book("speaker,text,mood\nNarrator,Hi. 🎉,odd\n", **shared)): [],
    }
    service.finish_everything()

    assert {job_id: codes(service, job_id) for job_id in expected} == expected
    assert "Row 2: " in service.job(refused)["attention"][0]["message"]
    assert "Row 2, column speed: " in service.http.get(f"/admin/jobs/{refused}").text
    assert len(service.job(routine)["warnings"]) > 1
    assert set(listed(service, attention=True)) == {job for job in expected if expected[job]}
    assert set(listed(service, attention=False)) == {job for job in expected if not expected[job]}
    for event in (json.loads(row.body)["data"] for row in service.rows(tables.webhooks)):
        assert event["attention"] == service.job(event["id"])["attention"]
    assert service.http.get(f"/v1/batches/{batch}").json()["counts"]["attention"] == 4
    assert 'rhapsode_jobs_needing_attention{code="failed"} 2' in service.http.get("/metrics").text


def test_review_clears_flagged_lines_and_failed_rows(service, monkeypatch):
    Ear(monkeypatch).slips[KETTLE] = dict.fromkeys(range(3), "Put the kettle on.")
    job_id = service.book(book_of(KETTLE, KETTLE, "MUTE"), proof=True)
    service.finish_proofing()
    failure, flags = service.job(job_id)["attention"]
    assert failure["message"].startswith("Row 4 failed.")
    assert flags["message"].startswith("Rows 2, 3: 2 segments are flagged")
    for code in ("failed", "flagged_line"):
        assert service.http.delete(f"/v1/jobs/{job_id}/attention/{code}").status_code == 409

    review(service, job_id, "accept", 2)
    assert service.job(job_id)["attention"][1]["message"].startswith("Row 3: 1 segment is")
    review(service, job_id, "accept", 3)
    assert codes(service, job_id) == ["failed"]
    review(service, job_id, "correct", 4, text="Sit down.")
    service.finish_proofing()
    assert (service.job(job_id)["status"], codes(service, job_id)) == ("succeeded", [])
    review(service, job_id, "flag", 2)
    assert codes(service, job_id) == ["flagged_line"]


def test_a_missed_limit_stays_dismissed_until_the_file_is_made_again(service):
    prose = "The ferry came back to the quay long after the lamps were lit"
    book = f'chapter,text\nOne,{prose}.\nTwo,"{prose} <break time=""8s""/>"\n'
    job_id = service.book(book, master="acx", format="mp3")
    service.finish_everything()
    [reason] = service.job(job_id)["attention"]
    assert reason["code"] == "missed_limit"
    assert reason["message"] in service.job(job_id)["warnings"]

    assert service.http.delete(f"/v1/jobs/{job_id}/attention/missed_limit").status_code == 200
    review(service, job_id, "retake", 2)
    service.finish_proofing()
    assert codes(service, job_id) == []
    review(service, job_id, "retake", 3)
    service.finish_proofing()
    assert codes(service, job_id) == ["missed_limit"]


def test_a_retry_clears_the_failure_and_keeps_what_planning_found(service):
    job_id = service.book("speaker,text\nAnn,MUTE\n")
    service.finish_everything()
    service.http.post(f"/v1/jobs/{job_id}/retry").raise_for_status()
    assert codes(service, job_id) == ["uncast_speaker"]
    service.become("bob")
    assert service.http.delete(f"/v1/jobs/{job_id}/attention/uncast_speaker").status_code == 404
    assert listed(service, attention=True) == []


@on_every_database
def test_jobs_are_filtered_by_metadata_and_date(service):
    old = service.say("One.", metadata={'série "a".b': "x=½", "volume": 7, "final": True})
    service.backdate(tables.jobs.c.created_at)
    new = service.say("Two.", metadata={"volume": "7", "final": False})

    assert listed(service, metadata="volume=7") == [new, old]
    assert listed(service, metadata=["volume=7", "final=false"]) == [new]
    assert listed(service, metadata='série "a".b=x=½') == [old]
    assert listed(service, metadata="volume=70") == listed(service, metadata="shelf=7") == []
    assert listed(service, created_after="2000-01-01") == [new, old]
    assert listed(service, created_before="2000-01-01") == []
    an_hour_ago = datetime.now(UTC).astimezone(timezone(timedelta(hours=9))) - timedelta(hours=1)
    assert listed(service, created_after=an_hour_ago.isoformat()) == [new]
    assert listed(service, created_before=an_hour_ago.isoformat()) == [old]
    for wrong in ({"metadata": "volume"}, {"created_after": "0001-01-01T00:00+09:00"}):
        error = service.http.get("/v1/jobs", params=wrong).json()["error"]
        assert error["param"] in wrong


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_a_nul_in_one_jobs_metadata_does_not_break_the_filter(service):
    job_id = service.say("One.", metadata={"a\0": "\0\0\\\0", "path": "C:\\u0000"})
    assert listed(service, metadata="path=C:\\u0000") == [job_id]
