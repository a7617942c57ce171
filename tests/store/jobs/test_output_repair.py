"""What storage has lost or damaged is made again, and never served."""

import io

import pytest
from PIL import Image
from sqlalchemy import update

from store import tables
from store.blobs import checksums, read_verified
from store.errors import StoreUnavailableError
from tests.support.clips import babble, data_uri, wav_of
from tests.support.harness import book_of

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

BOOK = "chapter,text\nA,One.\nB,Two.\nC,Three.\nD,Four.\n"
HOOK = "http://127.0.0.1:9/never-sent"


@pytest.fixture
def environment(environment):
    return environment | {"RHAPSODE_FETCH__ALLOW": '["127.0.0.1/32"]'}


def damage(service, blob, how="flipped", at=-1):
    path = service.backends.settings.home / "data/blobs" / blob
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.unlink()
    if how == "unreadable":
        path.mkdir()
    elif how != "missing":
        path.write_bytes(content if how == "flipped" else content[:4])


def finished(service, content, **fields):
    job_id = service.book(content, **fields)
    service.finish_everything()
    return job_id, service.files(job_id)


@pytest.mark.parametrize(
    ("backend", "how"),
    [("postgres", "flipped"), *(("embedded", how) for how in ("missing", "short", "unreadable"))],
    indirect=["backend"],
)
def test_a_new_job_uses_no_damaged_take_or_file(service, tone, how):
    first, expected = finished(service, book_of("One.", "Two."))
    for table in (tables.takes, tables.outputs):
        damage(service, service.rows(table)[0].blob, how)
    second, files = finished(service, book_of("One.", "Two."))
    assert files == service.files(first) == expected
    assert len(tone.spoken) == 3
    assert service.job(second)["progress"]["cached"] == 1


@on_every_database
def test_a_download_that_finds_damage_has_the_file_made_again_unannounced(service):
    job_id, expected = finished(service, book_of("One."), subtitles=True, webhook_url=HOOK)
    for name, how in zip(expected, ("flipped", "missing", "short", "flipped"), strict=True):
        [row] = [r for r in service.rows(tables.outputs) if r.blob.endswith(name[-4:])]
        damage(service, row.blob, how)
        for path in (f"outputs/{name}", f"outputs/{name}", "audio", "zip"):
            answer = service.http.get(f"/v1/jobs/{job_id}/{path}")
            assert (answer.status_code, "being made again" in answer.text) == (503, True)
        service.finish_everything()
        assert service.files(job_id) == expected
    assert service.job(job_id)["status"] == "succeeded"
    assert len(service.rows(tables.webhooks)) == 1


def test_a_book_whose_chapter_is_lost_too_is_never_said_not_to_exist(service):
    job_id, expected = finished(service, book_of("One."), format="m4b")
    for row in service.rows(tables.outputs):
        damage(service, row.blob, "missing")
    [name], worker, statuses = expected, service.worker(), []
    for _ in range(4):
        statuses.append(service.http.get(f"/v1/jobs/{job_id}/outputs/{name}").status_code)
        if claim := service.claim(queue="cpu.slow") or service.claim():
            worker._run(claim)
    assert statuses == [503, 503, 503, 200]
    assert service.files(job_id) == expected


def test_no_range_holds_a_damaged_byte(service, monkeypatch):
    monkeypatch.setattr(checksums, "BLOCK_BYTES", 100)
    job_id, files = finished(service, book_of("Some words."))
    [content], [row] = files.values(), service.rows(tables.outputs)

    def get(first, last):
        asked = {"Range": f"bytes={first}-{last}"}
        return service.http.get(f"/v1/jobs/{job_id}/audio", headers=asked)

    damage(service, row.blob, at=750)
    for first, last in ((0, 0), (99, 100), (150, 699), (800, 10**6)):
        assert get(first, last).content == content[first : last + 1]
    assert get(750, 750).status_code == 503
    service.finish_everything()
    assert get(0, 10**6).content == content


def test_a_file_that_cannot_be_made_again_is_gone(service):
    job_id, files = finished(service, BOOK.replace("Four", "MUTE"))
    for row in service.rows(tables.outputs):
        damage(service, row.blob)
    answer = service.http.get(f"/v1/jobs/{job_id}/outputs/{next(iter(files))}")
    assert (answer.status_code, service.job(job_id)["status"]) == (410, "failed")


def test_a_book_is_bound_again_however_many_of_its_chapters_are_damaged(service):
    job_id, expected = finished(service, BOOK, format="m4b")
    for row in service.rows(tables.outputs):
        damage(service, row.blob)
    assert service.http.get(f"/v1/jobs/{job_id}/audio").status_code == 503
    service.finish_everything(), service.finish_everything()
    assert service.files(job_id) == expected


def test_a_damaged_cover_is_named_and_not_bound(service):
    Image.new("RGB", (8, 8)).save(cover := io.BytesIO(), "PNG")
    files = {"file": ("b.csv", BOOK), "cover": ("c.png", cover.getvalue())}
    job_id = service.http.post("/v1/books", files=files, data={"format": "m4b"}).json()["id"]
    damage(service, service.rows(tables.books)[0].cover_blob)
    service.finish_everything()
    assert "cover is lost or damaged" in service.job(job_id)["error"]["message"]


@on_every_database
def test_damaged_tokens_are_made_again_from_the_clip(use_mimic, service, tone):
    clip = {"ref_audio": data_uri(wav_of(babble(2))), "ref_text": "Hello there."}
    service.say("One.", **clip)
    service.finish_everything()
    [sound] = service.rows(tables.voice_references)
    with service.db.write() as tx:
        tx.execute(update(tables.voice_references).values(tokens=sound.tokens[:-1] + b"?"))
    job_id = service.say("Two.", **clip)
    service.finish_everything(), service.finish_everything()
    assert service.job(job_id)["status"] == "succeeded"
    assert service.rows(tables.voice_references) == [sound]
    assert (len(tone.encoded), service.rows(tables.segments)[-1].failures) == (2, 0)


def test_storage_that_cuts_large_reads_short_has_lost_nothing(backends, monkeypatch):
    blobs, read = backends.blobs, backends.blobs.read
    blobs.put("takes/long", io.BytesIO(bytes(1000)))

    def cut_short(name):
        if blobs.size(name) > 100:
            raise StoreUnavailableError("cut")
        return read(name)

    monkeypatch.setattr(blobs, "read", cut_short)
    with pytest.raises(StoreUnavailableError):
        read_verified(blobs, "takes/long", "")
    assert [name for name, _ in blobs.list_under("takes")] == ["takes/long"]
