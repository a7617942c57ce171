import hashlib
import json

import httpx2
import pytest

from rhapsode import Job
from tests.support.harness import book_of, lines, samples_of
from tests.support.waiting import until, when_watched


def test_a_job_is_accepted_then_polled_then_fetched(service):
    response = service.http.post(
        "/v1/jobs", json={"input": "One. Two.", "metadata": {"isbn": 7}, "voice": None}
    )
    assert response.status_code == 202
    job = response.json()
    assert response.headers["Location"] == f"/v1/jobs/{job['id']}"
    assert (job["status"], job["progress"]["total"], job["outputs"]) == ("queued", 2, [])
    assert "rhapsode worker" in job["waiting_for"]
    assert service.http.get(f"/v1/jobs/{job['id']}/audio").status_code == 409

    service.finish_everything()
    job = service.job(job["id"])
    assert (job["status"], job["waiting_for"], job["metadata"]) == ("succeeded", None, {"isbn": 7})
    audio = service.http.get(f"/v1/jobs/{job['id']}/audio")
    [output] = job["outputs"]
    assert audio.headers["Content-Type"] == output["media_type"] == "audio/wav"
    assert hashlib.sha256(audio.content).hexdigest() == output["sha256"]
    assert service.http.get(output["url"]).content == audio.content
    samples, rate = samples_of(audio.content)
    assert len(samples) / rate == output["seconds"] == 0.38


def test_the_client_knows_every_field_of_a_job(service):
    job_id = service.book("chapter,text\nA,Fine.\nB,RAISE.\n")
    service.finish_everything()
    job = Job(**service.job(job_id))
    for part in (job, job.progress, job.error, job.error.errors[0], job.outputs[0]):
        assert part.model_extra == {}


def test_a_long_poll_answers_when_the_job_ends(service):
    job_id = service.say("Hello.")
    assert service.http.get(f"/v1/jobs/{job_id}?wait=0.1").json()["status"] == "queued"
    thread = when_watched(service, service.finish_everything)
    assert service.http.get(f"/v1/jobs/{job_id}?wait=300").json()["status"] == "succeeded"
    thread.join()


@pytest.mark.parametrize("ending", ["succeeded", "cancelled", "deleted"])
def test_events_follow_a_job_to_its_end(service, ending):
    job_id = service.say("Hello.")
    end = {
        "succeeded": service.finish_everything,
        "cancelled": lambda: service.http.post(f"/v1/jobs/{job_id}/cancel"),
        "deleted": lambda: service.http.delete(f"/v1/jobs/{job_id}"),
    }
    thread = when_watched(service, end[ending])
    response = service.http.get(f"/v1/jobs/{job_id}/events")
    thread.join()
    assert response.headers["Content-Type"].startswith("text/event-stream")
    events = [
        dict(line.split(": ", 1) for line in block.splitlines())
        for block in response.text.strip().split("\n\n")
    ]
    assert (events[0]["event"], events[-1]["event"]) == ("progress", ending)
    assert {json.loads(event["data"])["id"] for event in events} == {job_id}


def test_pages_list_each_job_once_newest_first(service):
    job_ids = [service.say(text) for text in lines(5)] + [service.book(book_of("A book."))]
    service.http.post(f"/v1/jobs/{job_ids[1]}/cancel")
    first = service.http.get("/v1/jobs?limit=3").json()
    service.say("A newcomer shifts nothing.")
    second = service.http.get(f"/v1/jobs?limit=3&cursor={first['next_cursor']}").json()
    assert [job["id"] for job in first["data"] + second["data"]] == job_ids[::-1]
    assert second["next_cursor"] is None
    for query, expected in (("status=cancelled", job_ids[1]), ("kind=book", job_ids[5])):
        assert [job["id"] for job in service.http.get(f"/v1/jobs?{query}").json()["data"]] == [
            expected
        ]


def test_an_idempotency_key_replays_one_request_and_refuses_another(service):
    def send(key, text):
        return service.http.post("/v1/jobs", json={"input": text}, headers={"Idempotency-Key": key})

    first, again = send('"k"', "Hello."), send("k", "Hello.")
    assert (again.status_code, again.json()["id"]) == (202, first.json()["id"])
    other = send("k", "Goodbye.")
    assert (other.status_code, other.json()["error"]["code"]) == (409, "idempotency_key_reused")
    assert send("other", "Hello.").json()["id"] != first.json()["id"]


def test_a_finished_job_cannot_be_cancelled_parked_or_retried(service):
    job_id = service.say("Hello.")
    service.finish_everything()
    for verb in ("cancel", "park", "retry"):
        assert service.http.post(f"/v1/jobs/{job_id}/{verb}").status_code == 409
    assert service.job(job_id)["status"] == "succeeded"


@pytest.mark.parametrize("backend", ["embedded", "s3"], indirect=True)
def test_audio_is_served_by_range(service):
    url = f"/v1/jobs/{service.say('Hello.')}/audio"
    service.finish_everything()
    whole = service.http.get(url).content
    size = len(whole)
    spans = {"0-9": (0, 10), "100-": (100, size), "-7": (size - 7, size), "5-99999": (5, size)}
    for span, (start, stop) in spans.items():
        response = service.http.get(url, headers={"Range": f"bytes={span}"})
        assert (response.status_code, response.content) == (206, whole[start:stop])
        assert response.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{size}"
    for ignored in ("bytes=9-1", "bytes=0-1,5-6", "lines=1-2", "bytes=-"):
        assert service.http.get(url, headers={"Range": ignored}).content == whole
    assert (
        service.http.get(url, headers={"Range": "bytes=0-1", "If-Range": '"old"'}).content == whole
    )
    beyond = service.http.get(url, headers={"Range": f"bytes={size}-"})
    assert (beyond.status_code, beyond.headers["Content-Range"]) == (416, f"bytes */{size}")
    assert service.http.head(url).headers["Content-Length"] == str(size)


@pytest.mark.parametrize("backend", ["s3"], indirect=True)
def test_each_poll_signs_a_fresh_link(service, seaweedfs):
    job_id = service.say("Hello.")
    service.finish_everything()

    def link():
        return service.job(job_id)["outputs"][0]["url"]

    first = link()
    assert first.startswith(seaweedfs.url)
    until(lambda: link() != first)
    assert httpx2.get(link()).content == service.files(job_id)["speech.wav"]


def test_another_owners_job_is_not_found_and_its_cache_is_not_shared(service, tone):
    job_id = service.say("Hello.")
    service.finish_everything()
    service.become("another")
    for method, path in [("GET", ""), ("GET", "/audio"), ("POST", "/cancel"), ("DELETE", "")]:
        assert service.http.request(method, f"/v1/jobs/{job_id}{path}").status_code == 404
    assert service.http.get("/v1/jobs").json()["data"] == []
    assert service.job(service.say("Hello."))["progress"]["cached"] == 0


@pytest.mark.parametrize("backend", ["embedded", "servers"], indirect=True)
def test_health(service):
    for path in ("/healthz", "/readyz"):
        assert service.http.get(path).json() == {"status": "ok"}
