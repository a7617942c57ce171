"""Fills a service with all that users keep in one, and checks later that none of it is lost."""

import hashlib
import io

from PIL import Image

from store import tables
from store.api_keys import create_key, find_valid_key, revoke_key, sign_in
from store.device_failures import record_device_failure
from store.webhooks import claim_due_webhook
from tests.support.clips import babble, wav_of
from tests.support.harness import book_of, lines

KETTLE, TOAST = "Put the kettle on Marta.", "Butter the toast Zoë."
BOOK = f"chapter,text,voice\nÜber,{KETTLE},\nÜber,* * *,\nTwo,{TOAST},\nTwo,Good night.,Ann\n"
OPTIONS = {"proof": True, "subtitles": True, "format": "m4b", "title": "Zoë's Map; 1/2"}
ONCE = {"json": {"input": "Only once."}, "headers": {"Idempotency-Key": "order 1"}}
UNHEARD_URL = "http://127.0.0.1:9/hook"  # Nothing here sends webhooks.


def fill(service, ear):
    """Returns the notes that `check` needs."""
    http, db = service.http, service.db
    key = service.become("ann", is_admin=True)
    sign_in(db, find_valid_key(db, key))
    revoke_key(db, revoked := create_key(db, "bob", is_admin=False))
    http.post("/v1/queues/cuda/pause").raise_for_status()
    record_device_failure(db, service.worker().record, "CUDA error: unspecified launch failure")
    http.post(
        "/v1/audio/voices",
        data={"name": "Ann", "consent": "The speaker, in writing"},
        files={"audio_sample": ("ann.wav", wav_of(babble(1.2)))},
    ).raise_for_status()
    service.finish_everything()

    ear.slips = {text: dict.fromkeys(range(3), "The.") for text in (KETTLE, TOAST)}
    Image.new("RGB", (4, 6), "teal").save(cover := io.BytesIO(), "PNG")
    book = _post_book(service, cover.getvalue())
    service.finish_proofing()
    for choice in ({"action": "accept", "row": 2}, {"action": "correct", "row": 4, "text": "Eat."}):
        http.post(f"/v1/jobs/{book}/review", json=choice).raise_for_status()
    once = http.post("/v1/jobs", **ONCE).json()["id"]
    failed = service.book("chapter,text\nOne,Fine.\nTwo,MUTE.\n")
    cancelled = service.say("Never mind.", webhook_url=UNHEARD_URL, metadata={"shelf": "7"})
    http.post(f"/v1/jobs/{cancelled}/cancel").raise_for_status()
    service.finish_proofing()

    project = _edit_a_project(service)

    unfinished = service.book(book_of(*lines(6)))
    service.generate(service.claim(2))
    service.claim(2)

    ended = [f"/v1/jobs/{job_id}" for job_id in (book, once, failed, cancelled)]
    paths = [*ended, f"/v1/jobs/{book}/report", "/v1/audio/voices", "/v1/webhooks/secret"]
    paths += [project, *(f"{project}/{part}" for part in ("lines", "chapters", "conflicts"))]
    paths += ["/v1/lexicons/Series"]
    return {
        "key": key,
        "revoked_key": revoked,
        "cover": cover.getvalue().hex(),
        "jobs": {"book": book, "once": once, "cancelled": cancelled, "unfinished": unfinished},
        "answers": {path: http.get(path).json() for path in paths},
        "files": {job_id: _hashes(service, job_id) for job_id in (book, once, failed)},
    }


def check(service, notes, tone):
    http, jobs = service.http, notes["jobs"]
    for key, status in ((notes["revoked_key"], 401), (notes["key"], 200)):
        http.headers["Authorization"] = f"Bearer {key}"
        assert http.get("/v1/jobs").status_code == status
    for path, then in notes["answers"].items():
        assert _cut_to(http.get(path).json(), then) == _cut_to(then, then), path
    assert {job_id: _hashes(service, job_id) for job_id in notes["files"]} == notes["files"]
    for job in http.get("/v1/jobs").json()["data"]:
        assert job["output_count"] == len(job["outputs"])
        assert [reason["code"] for reason in job["attention"]] == ["failed"] * bool(job["error"])
    assert http.post("/v1/jobs", **ONCE).json()["id"] == jobs["once"]
    assert {choice.title for choice in service.rows(tables.choices)} == {OPTIONS["title"].lower()}
    assert claim_due_webhook(service.db, 60, []).job_id == jobs["cancelled"]

    spoken = len(tone.spoken)
    service.let_leases_expire()
    again = _post_book(service, bytes.fromhex(notes["cover"]))
    in_the_clone = service.say("Something new.", voice="Ann")
    service.finish_proofing()
    # No take, choice or voice has had to be made again.
    assert sorted(tone.spoken[spoken:]) == [*lines(6)[2:], "Something new."]
    assert _untagged(service, again) == _untagged(service, jobs["book"])
    rendering = http.post(f"/v1/projects/{service.job(again)['project']}/render").json()["id"]
    service.finish_proofing()
    assert _hashes(service, rendering) == _hashes(service, again)
    assert service.job(in_the_clone)["status"] == "succeeded"
    assert service.files(jobs["unfinished"]) == service.files(_finished(service, lines(6)))


def _edit_a_project(service):
    http = service.http
    http.put("/v1/lexicons/Series", files={"file": ("s.csv", "Zoë,Zo-ee")}).raise_for_status()
    job_id = service.book(book_of("Zoë came. She sat.", "It rained."), stored_lexicon="Series")
    service.finish_everything()
    project = f"/v1/projects/{service.job(job_id)['project']}"
    http.put(f"{project}/chapters/1/sign-off", json={"by": "Zoë"}).raise_for_status()
    http.put(f"{project}/checks/name_{0:016}/dismissal").raise_for_status()
    first, second = (
        f"{project}/lines/{e['id']}" for e in http.get(f"{project}/lines").json()["data"]
    )
    http.post(f"{first}/split", json={"at": 9}).raise_for_status()
    http.patch(second, json={"text": "It poured."}).raise_for_status()
    http.post(f"{first}/notes", json={"text": "Slower?"}).raise_for_status()
    revised = {"file": ("book.csv", book_of("Zoë came. She sat.", "It rained hard."))}
    assert http.post(f"{project}/manuscript", files=revised).json()["conflict_count"] == 1
    return project


def _finished(service, texts):
    job_id = service.book(book_of(*texts))
    service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"
    return job_id


def _post_book(service, cover):
    files = {"file": ("map.csv", BOOK), "cover": ("cover.png", cover)}
    return service.http.post("/v1/books", files=files, data=OPTIONS).raise_for_status().json()["id"]


def _hashes(service, job_id):
    return {name: hashlib.sha256(data).hexdigest() for name, data in service.files(job_id).items()}


def _untagged(service, job_id):
    """A later release may add tags to an M4B, which come before its audio."""
    return {name: data.split(b"mdat", 1)[-1] for name, data in service.files(job_id).items()}


def _cut_to(now, then):
    """Without the fields that are newer than `then`, or the links, which depend on the storage."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: _cut_to(now[name], then[name]) for name in then if name != "url"}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(_cut_to, now, then))
    return now
