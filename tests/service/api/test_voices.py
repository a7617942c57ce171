"""Replacing, withdrawing and deleting voices, and the reasons that they fail for."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from store import tables
from store.cache import voices as stored_voices
from store.stages import voice_preparation
from tasks.runtime.heartbeat import Heartbeat
from tests.support.clips import babble, wav_of
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("use_mimic")
on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

ANN = "/v1/audio/voices/Ann"


def upload(service, pitch, **fields):
    data = {"name": "Ann", "consent": "Given", "ref_text": f"Pitch {pitch}."} | fields
    clip = {"audio_sample": ("a.wav", wav_of(babble(2, pitch)))}
    return service.http.post("/v1/audio/voices", data=data, files=clip)


def shown(service, *fields):
    voice = service.http.get(ANN).json()
    return tuple(voice[field] for field in fields)


def clips(service):
    return len(list((service.backends.settings.home / "data/blobs/clips").rglob("*.wav")))


@on_every_database
def test_of_uploads_that_may_not_replace_only_the_first_is_kept(service):
    with ThreadPoolExecutor(4) as pool:
        responses = list(
            pool.map(lambda p: upload(service, p, replace=False), range(300, 700, 100))
        )
    assert sorted(each.status_code for each in responses) == [200, 409, 409, 409]
    stored = clips(service)
    error = upload(service, 800, name="ANN", replace=False).json()["error"]
    assert (error["code"], clips(service)) == ("voice_exists", stored)
    assert len(service.rows(tables.voices)) == len(service.rows(tables.jobs)) == 1
    assert upload(service, 800).json()["voice"]["is_replacement"]


@on_every_database
@pytest.mark.parametrize(("path", "clips_left"), [(f"{ANN}/replacement", 1), (ANN, 0)])
def test_withdrawing_or_deleting_stops_the_fit_and_erases_its_clip(service, tone, path, clips_left):
    upload(service, 300)
    service.finish_everything()
    tone.gate.touch()
    job_ids = [upload(service, pitch).json()["voice"]["job_id"] for pitch in (400, 500)]
    worker = service.worker("cpu.voices")
    with ThreadPoolExecutor(1) as pool:
        fitting = pool.submit(worker.work)
        try:
            until(lambda: len(tone.encoded) == 2)
            assert service.http.delete(path).status_code == 200
            assert [service.job(each)["status"] for each in job_ids] == ["cancelled"] * 2
            Heartbeat(service.backends, worker).tick()
            fitting.result()
        finally:
            tone.gate.unlink()
    assert (len(tone.encoded), clips(service)) == (2, clips_left)
    assert service.http.post(f"/v1/jobs/{job_ids[0]}/retry").status_code == 409
    if clips_left:
        assert shown(service, "status", "transcript") == ("ready", "Pitch 300.")


def test_deleting_also_stops_the_fit_of_a_voice_that_was_replaced_before_it_was_ready(service):
    upload(service, 300, name="Twin")
    service.finish_everything()
    job_id = upload(service, 400).json()["voice"]["job_id"]
    assert upload(service, 300).json()["voice"]["status"] == "ready"
    service.http.delete(ANN)
    assert service.job(job_id)["status"] == "cancelled"


def test_a_withdrawn_correction_leaves_the_clip_and_cannot_come_back(service):
    upload(service, 300)
    service.finish_everything()
    job_id = service.http.patch(ANN, json={"ref_text": "Other."}).json()["voice"]["job_id"]
    accepted = service.say("In the corrected voice.", voice="Ann")
    assert service.http.delete(f"{ANN}/replacement").json()["voice"]["transcript"] == "Pitch 300."
    service.finish_everything()
    assert [service.job(each)["status"] for each in (job_id, accepted)] == [
        "cancelled",
        "succeeded",
    ]
    assert (shown(service, "transcript"), clips(service)) == (("Pitch 300.",), 1)


def test_only_a_replacement_that_is_not_ready_can_be_withdrawn(service):
    assert service.http.delete(f"{ANN}/replacement").status_code == 404
    for pitch in (300, 400):
        upload(service, pitch)
        if pitch == 400:
            service.finish_everything()
        assert service.http.delete(f"{ANN}/replacement").json()["error"]["code"] == "no_replacement"
    assert shown(service, "transcript") == ("Pitch 400.",)


@pytest.mark.parametrize("backend", ["postgres"], indirect=True)
def test_withdrawing_as_another_job_finishes_the_fit_leaves_a_voice(service, monkeypatch):
    upload(service, 300)
    service.finish_everything()
    service.http.post(f"/v1/jobs/{upload(service, 400).json()['voice']['job_id']}/park")
    service.say("This job prepares the replacement.", voice="Ann")
    withdrawing = threading.Thread(target=service.http.delete, args=[f"{ANN}/replacement"])

    def drop_and_linger(tx, key):
        stored_voices.drop_replaced_voices(tx, key)
        withdrawing.start()
        withdrawing.join(0.5)  # It is to wait for this transaction, and so may not end by then.

    monkeypatch.setattr(voice_preparation, "drop_replaced_voices", drop_and_linger)
    service.finish_everything()
    withdrawing.join()
    assert shown(service, "status", "transcript") == ("ready", "Pitch 400.")


@on_every_database
def test_a_clip_with_no_speech_keeps_its_reason_and_can_be_given_a_transcript(service, whisper):
    whisper.transcribe = lambda _audio: None
    job_id = upload(service, 300, ref_text="").json()["voice"]["job_id"]
    service.finish_everything()
    service.http.delete(f"/v1/jobs/{job_id}")
    status, error = shown(service, "status", "error")
    assert (status, "hears no speech" in error) == ("failed", True)
    refusal = service.http.post("/v1/jobs", json={"input": "Hi.", "voice": "Ann"})
    assert (refusal.status_code, "hears no speech" in refusal.text) == (400, True)
    service.http.patch(ANN, json={"ref_text": "Words."})
    service.finish_everything()
    assert shown(service, "status", "error", "replacement_error") == ("ready", None, None)


def test_every_failed_voice_or_replacement_says_why(service):
    job = f"/v1/jobs/{upload(service, 300).json()['voice']['job_id']}"
    service.http.post(f"{job}/cancel")
    assert "was cancelled" in shown(service, "error")[0]
    service.http.delete(job)
    assert "was deleted" in shown(service, "error")[0]
    for transcript in ("Words.", "MUTE"):
        upload(service, 400, ref_text=transcript)
        service.finish_everything()
    assert shown(service, "status", "replacement_error") == (
        "ready",
        "No voice can be made of this.",
    )
    assert service.http.delete(f"{ANN}/replacement").json()["voice"]["replacement_error"] is None


def test_the_command_can_refuse_to_replace_and_can_withdraw(service, shell):
    upload(service, 300)
    service.finish_everything()
    upload(service, 400)
    assert "Pitch 300." in shell.run("voices", "withdraw", "Ann").stdout
    (shell.folder / "a.wav").write_bytes(wav_of(babble(2)))
    adding = shell.run(
        "voices", "add", "Ann", "a.wav", "--consent", "Given", "--no-replace", status=1
    )
    assert "already" in adding.stderr
