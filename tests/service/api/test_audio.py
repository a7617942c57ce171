import hashlib
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest

from models.audio.levels import true_runs
from store import tables
from store.garbage.rows import remove_unused_outputs
from tests.support.decoding import decode

BOOK = "chapter,text,voice\nOne,Rain fell.,low\n,It rose.,high\nTwo,The river ran.,low\n"
CODECS = {
    "wav": "pcm_s16le",
    "flac": "flac",
    "mp3": "mp3",
    "opus": "opus",
    "aac": "aac",
    "pcm": "pcm",
}
MEDIA_TYPES = {"mp3": "audio/mpeg", "opus": "audio/ogg"}


def test_a_text_comes_in_every_format_from_the_same_take(service, tone):
    jobs = {
        name: service.say("The ferry left at midnight.", response_format=name) for name in CODECS
    }
    service.finish_everything()
    for name, job_id in jobs.items():
        (output,) = service.job(job_id)["outputs"]
        response = service.http.get(f"/v1/jobs/{job_id}/audio")
        assert output["name"] == f"speech.{name}"
        assert output["sha256"] == hashlib.sha256(response.content).hexdigest()
        assert output["seconds"] == 0.27
        assert response.headers["Content-Type"] == output["media_type"]
        assert output["media_type"] == MEDIA_TYPES.get(name, f"audio/{name}")
        assert decode(response.content, name).codec == CODECS[name]
    assert tone.spoken == ["The ferry left at midnight."]


def test_an_edit_encodes_only_its_own_chapter_again(service):
    first = service.book(BOOK, format="mp3")
    service.finish_everything()
    second = service.book(BOOK.replace("ran", "froze"), format="mp3")
    service.finish_everything()
    before, after = service.files(first), service.files(second)
    assert list(after) == ["01-one.mp3", "02-two.mp3"]
    assert [before[name] == after[name] for name in after] == [True, False]
    assert len(service.rows(tables.outputs)) == 3
    heard = decode(after["01-one.mp3"])
    assert (heard.rate, round(heard.seconds, 3)) == (
        16000,
        service.job(second)["outputs"][0]["seconds"],
    )


def test_a_lost_file_is_encoded_again_to_the_same_bytes(service):
    first = service.book(BOOK, format="opus")
    service.finish_everything()
    before = service.files(first)
    for output in service.rows(tables.outputs):
        service.backends.blobs.delete(output.blob)
    second = service.book(BOOK, format="opus")
    service.finish_everything()
    assert service.files(second) == before


def test_a_cached_file_that_is_removed_as_it_is_reused_is_made_again(service, monkeypatch):
    first = service.say("Rain fell.", response_format="flac")
    service.finish_everything()
    before, blobs = service.files(first), service.backends.blobs
    service.http.delete(f"/v1/jobs/{first}")

    size_of, removed = blobs.size, []

    def size_and_remove(name):
        size = size_of(name)
        if name.startswith("outputs/") and not removed:
            remove_unused_outputs(service.db)
            blobs.delete(name)
            removed.append(name)
        return size

    second = service.say("Rain fell.", response_format="flac")
    monkeypatch.setattr(blobs, "size", size_and_remove)
    service.finish_everything()
    assert removed
    assert service.files(second) == before


@pytest.mark.parametrize("name", ["pcm", "wma"])
def test_a_book_is_refused_a_format_that_it_cannot_have(service, name):
    error = service.post_book(BOOK, format=name).json()["error"]
    assert error["param"] == "format"
    assert "'wav', 'flac', 'mp3', 'opus', 'mulaw'" in error["message"]


def test_a_zip_holds_every_file_or_is_refused(service):
    job_id = service.book(BOOK.replace("Two", "Zoë"), format="flac")
    url = f"/v1/jobs/{job_id}/zip"
    assert service.http.get(url).json()["error"]["code"] == "job_not_succeeded"
    service.finish_everything()
    with ZipFile(BytesIO(service.http.get(url).content)) as archive:
        names = ["01-one.flac", "02-zoë.flac"]
        assert archive.namelist() == [*names, "metadata.csv", "report.csv"]
        assert {name: archive.read(name) for name in names} == service.files(job_id)
    service.backends.blobs.delete(service.rows(tables.outputs)[-1].blob)
    assert not service.http.get(url).is_success


@pytest.fixture
def use_quiet(environment):
    tone = environment["RHAPSODE_ENGINES__TONE"]
    environment["RHAPSODE_ENGINES__QUIET"] = tone.replace(
        "tone:ToneEntry", "tone_variants:QuietEntry"
    )


def test_voices_of_other_rates_and_levels_mix_evenly_without_clicks(use_quiet, service):
    job_id = service.book(
        "chapter,text,model,voice\n"
        "Mixed,The narrator says much more here than anyone else in this chapter.,tone,high\n"
        ",The guest has only a little to add to it.,quiet,low\n"
        ",A WHISPER.,quiet,low\n"
        "Alone,The guest has only a little to add to it.,quiet,low\n"
    )
    service.finish_everything()
    mixed, alone = (decode(file).samples for file in service.files(job_id).values())

    def decibels(samples):
        return 10 * np.log10(np.mean(samples**2))

    narrator, guest, whisper = (decibels(mixed[a:b]) for a, b in true_runs(mixed > 0.01))
    assert narrator == pytest.approx(decibels(alone * 5), abs=0.2)
    assert guest == pytest.approx(narrator, abs=1)
    assert whisper == pytest.approx(guest - 6, abs=0.3)
    # The tone starts and stops far from zero, so a bare join would jump by 0.25 or more.
    assert np.abs(np.diff(mixed, prepend=0, append=0)).max() < 0.05
    assert alone[0] >= 0.05
