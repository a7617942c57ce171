"""What `gc` removes, and what it never does."""

import io
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import text as sql

from books.planning.references import References
from configs.loading import load_settings
from store import tables
from store.retention_lock import keep_cache
from tasks.backends import open_backends
from tasks.maintenance.garbage_collection import collect_garbage, erase_deleted_voices
from tests.support.clips import babble, data_uri, wav_of
from tests.support.harness import Harness, book_of, lines
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("use_mimic")
on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

CLIP, OTHER_CLIP = wav_of(babble(2, 300)), wav_of(babble(2, 500))
VOICES = "/v1/audio/voices"


def gc(service, **retention):
    settings = service.backends.settings
    changed = {"retention": settings.retention.model_copy(update=retention)}
    return collect_garbage(replace(service.backends, settings=settings.model_copy(update=changed)))


def blobs(service, *folders):
    folders = folders or ("takes", "outputs", "clips")
    return {name for folder in folders for name, _ in service.backends.blobs.list_under(folder)}


def rendered(service, text, **fields):
    job_id = service.say(text, **fields)
    service.finish_everything()
    return job_id


def upload(service, name, clip=CLIP):
    data = {"name": name, "consent": "Given", "ref_text": "Private words."}
    assert service.http.post(VOICES, data=data, files={"audio_sample": ("a", clip)}).is_success
    service.finish_everything()


@pytest.mark.parametrize("backend", ["embedded", "postgres", "s3"], indirect=True)
def test_by_default_only_old_strays_and_deleted_jobs_files_go(service):
    kept, deleted = rendered(service, "Kept."), rendered(service, "Deleted.")
    service.http.delete(f"/v1/jobs/{deleted}")
    service.backdate(tables.jobs.c.ended_at)
    for name in ("takes/ab/stray.wav", "clips/stray.wav", "theirs/file"):
        service.backends.blobs.put(name, io.BytesIO(b"x"))
    first = gc(service)
    assert (first.jobs, first.outputs, first.takes, first.stray_blobs) == (0, 1, 0, 0)
    assert gc(service, stray_hours=0).stray_blobs == 2
    assert len(blobs(service)) == 3
    assert blobs(service, "theirs") == {"theirs/file"}
    assert service.files(kept)["speech.wav"].startswith(b"RIFF")


@on_every_database
def test_jobs_expire_by_when_they_ended(service):
    old = rendered(service, "Old.")
    service.backdate(tables.jobs.c.ended_at)
    recent, parked = rendered(service, "Recent."), service.say("Parked.")
    service.http.post(f"/v1/jobs/{parked}/park")
    service.backdate(tables.jobs.c.created_at)
    assert gc(service, job_days=30).jobs == 1
    assert {job.id for job in service.rows(tables.jobs)} == {recent, parked}
    assert service.http.get(f"/v1/jobs/{old}").status_code == 404
    assert len(blobs(service, "outputs")) == 1


@on_every_database
def test_the_cache_is_held_to_its_size_and_loses_the_least_recently_used(service):
    jobs = [rendered(service, text) for text in ("Aaa.", "Bbb.", "Ccc.", "Aaa.")]
    size = service.rows(tables.takes)[0].size
    assert gc(service, cache_gb=2 * size / 1e9).takes == 1
    assert len(blobs(service, "takes")) == 2
    cached = [service.job(service.say(text))["progress"]["cached"] for text in ("Aaa.", "Bbb.")]
    assert cached == [1, 0]
    assert all(service.files(job_id)["speech.wav"].startswith(b"RIFF") for job_id in jobs)


@on_every_database
def test_an_unfinished_job_keeps_its_takes_and_a_cancelled_one_makes_them_again(service, tone):
    job_id = service.book(book_of(*lines(4)))
    service.generate(service.claim(segments=2))
    held = gc(service, cache_gb=0)
    assert (held.takes, len(held.warnings)) == (0, 1)
    for _ in range(2):
        service.generate(service.claim(segments=1))
    service.http.post(f"/v1/jobs/{job_id}/cancel")
    assert gc(service, cache_gb=0).takes == 4
    assert service.http.post(f"/v1/jobs/{job_id}/retry").json()["progress"]["done"] == 0
    service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"
    assert tone.spoken == lines(4) * 2


@on_every_database
def test_racing_with_work_it_takes_nothing_that_a_job_needs(service, caplog):
    stop = threading.Event()

    def collect():
        removed = 0
        while not stop.wait(0.002):
            removed += gc(service, cache_gb=0).takes
        return removed

    dice, sounds = random.Random(4), {}
    with ThreadPoolExecutor(1) as pool:
        collecting = pool.submit(collect)
        try:
            for _ in range(12):
                count, clone = dice.randint(1, 3), dice.choice([{}, {"ref_text": "Words."}])
                clip = {"ref_audio": data_uri(CLIP)} if clone else {}
                job_id = service.book(book_of(*lines(count)), **clone, **clip)
                service.finish_everything()
                assert service.job(job_id)["status"] == "succeeded"
                assert [row.failures for row in service.rows(tables.chapters)] == [0]
                files = service.files(job_id)
                assert files == sounds.setdefault((count, bool(clone)), files)
                service.http.delete(f"/v1/jobs/{job_id}")
        finally:
            stop.set()
    assert collecting.result() + gc(service, cache_gb=0).takes >= 6
    assert blobs(service) == set()


def test_a_clip_that_is_taken_just_before_its_job_commits_is_put_back(service, monkeypatch):
    def store_and_collect(clones, references):
        store_clips(clones, references)
        monkeypatch.undo()
        assert gc(service, stray_hours=0).stray_blobs == 1

    store_clips = References.store_clips
    monkeypatch.setattr(References, "store_clips", store_and_collect)
    job_id = rendered(service, "Hello.", ref_audio=data_uri(CLIP), ref_text="Words.")
    assert service.job(job_id)["status"] == "succeeded"


def test_a_restored_copy_of_the_database_does_not_empty_the_storage(service, environment, tmp_path):
    with closing(sqlite3.connect(service.db.url.database)) as original:
        original.execute("VACUUM INTO ?", [str(tmp_path / "copy.db")])
    rendered(service, "Precious.")
    copy = {"RHAPSODE_DATABASE_URL": f"sqlite:///{tmp_path}/copy.db"}
    with closing(open_backends(load_settings(environ=environment | copy))) as backends:
        assert "another database" in gc(Harness(backends), stray_hours=0).warnings[0]
    assert len(blobs(service)) == 2


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_it_waits_for_a_long_submission_without_holding_others_up(service):
    service.http.delete(f"/v1/jobs/{rendered(service, 'Gone.')}")
    waiting = sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")
    with ThreadPoolExecutor(1) as pool:
        with service.db.write() as long_submission:
            keep_cache(long_submission)
            collecting = pool.submit(gc, service)
            until(lambda: long_submission.scalar(waiting))
            service.say("Meanwhile.")
            assert not collecting.done()
        assert collecting.result().outputs == 1


@on_every_database
def test_a_deleted_voice_is_erased_once_its_jobs_have_ended(service):
    upload(service, "Kept", OTHER_CLIP)
    rendered(service, "In another voice.", voice="Kept")
    untouched = blobs(service, "takes", "clips"), service.rows(tables.voice_references)
    upload(service, "Ann", wav_of(babble(2, 700)))
    rendered(service, "From an earlier clip.", voice="Ann")
    upload(service, "Ann")
    finished = rendered(service, "Quickly.", voice="Ann", extra_params={"effort": "quick"})
    service.http.patch(f"{VOICES}/Ann", json={"ref_text": "Corrected."})
    cancelled, live = (service.say(text, voice="Ann") for text in ("Stopped.", "Still to come."))
    service.http.post(f"/v1/jobs/{cancelled}/cancel")

    service.http.delete(f"{VOICES}/Ann")
    service.finish_everything()
    assert service.job(live)["status"] == "succeeded"
    erase_deleted_voices(service.backends)
    assert (blobs(service, "takes", "clips"), service.rows(tables.voice_references)) == untouched
    assert service.job(finished)["reference"] is None
    assert service.files(finished)["speech.wav"].startswith(b"RIFF")
    assert (
        service.http.post(f"/v1/jobs/{cancelled}/retry").json()["error"]["code"] == "voice_deleted"
    )


@on_every_database
def test_a_clip_is_erased_with_the_last_voice_that_has_it(service):
    upload(service, "Once"), upload(service, "Once", OTHER_CLIP)
    upload(service, "Ann"), upload(service, "Twin")
    service.http.delete(f"{VOICES}/Ann")
    gc(service, cache_gb=0, job_days=0, stray_hours=0)
    job_id = rendered(service, "Hello.", voice="Twin")
    assert service.job(job_id)["reference"]["cache_hit"]
    assert len(blobs(service, "clips")) == 2
    service.http.delete(f"{VOICES}/Twin")
    assert (len(blobs(service, "clips")), blobs(service, "takes")) == (1, set())
