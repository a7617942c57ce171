"""Proofing and retakes, on each database, with a stand-in for Whisper."""

import os

import pytest

from configs.devices import TRANSCRIBER
from models.errors import ModelUnavailableError
from store import tables
from store.garbage.rows import evict_takes
from store.proofing.stage import TakeChoice, finish_proofs
from store.scheduling.claims import VoiceClaim, claim_next
from store.scheduling.fair_share import BatchLimit, Claimant
from store.workers import WorkerRecord, record_heartbeat, set_draining
from tasks.runtime.worker import Worker
from tasks.stages.common.loaded_models import LoadedModels
from tests.support.clips import babble, data_uri, wav_of
from tests.support.ear import Ear
from tests.support.harness import book_of, lines
from tests.support.tone import ToneEntry

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)

KETTLE, LOST = "Put the kettle on Marta.", "Put the kettle on."
CLIP = data_uri(wav_of(babble(2, 300)))
LOAD_TRANSCRIBER = LoadedModels.transcriber  # The ear replaces it.


@pytest.fixture
def environment(environment):
    return environment | {
        "RHAPSODE_PROOF__MODE": "auto",
        "RHAPSODE_WORK__LOAD_PATIENCE_SECONDS": "0",
    }


@pytest.fixture(autouse=True)
def ear(monkeypatch):
    return Ear(monkeypatch)


def proofed(service, *texts, **fields):
    job_id = service.book(book_of(*texts), **{"proof": True} | fields)
    service.finish_proofing()
    return job_id


def rows_of(service, job_id):
    return service.http.get(f"/v1/jobs/{job_id}/report").json()["rows"]


def claim_on_the_lane(service):
    claimant = Claimant("by-hand", "cpu.proofs", 600, {}, listens=True)
    return claim_next(service.db, claimant)


@on_every_database
def test_a_lost_last_word_is_retaken_and_the_next_render_does_no_work(service, ear, tone):
    ear.slips[KETTLE] = {0: LOST}
    first = proofed(service, "Good morning.", KETTLE)
    job = service.job(first)
    assert (job["status"], job["warnings"]) == ("succeeded", [])
    assert job["proof"] == {"listens": True, "waiting": 0, "flagged": 0}
    assert (job["progress"]["done"], job["progress"]["cached"]) == (2, 0)
    found = [(row["status"], row["heard"], row["retakes"]) for row in rows_of(service, first)]
    assert found == [("passed", "Good morning.", 0), ("passed", KETTLE, 1)]
    work = len(tone.spoken), len(ear.listened)
    assert work == (3, 3)

    ear.is_broken = True  # It is not even loaded.
    again = proofed(service, "Good morning.", KETTLE)
    assert (len(tone.spoken), len(ear.listened)) == work
    assert service.job(again)["progress"]["cached"] == 2
    assert service.files(again) == service.files(first)
    assert service.files(proofed(service, "Good morning.", KETTLE, proof=False)) != service.files(
        first
    )


def test_a_line_that_keeps_failing_is_flagged_with_its_best_take(service, ear, tone):
    text = "When the bell rings twice, put the kettle on Marta."
    ear.slips[text] = {0: "When the bell rings.", 1: text.removesuffix(" Marta."), 2: "When the."}
    job_id = service.book(f'text\nFine.\n"{text}"\n', proof=True)
    service.finish_proofing()
    job = service.job(job_id)
    assert (job["status"], job["proof"]["flagged"]) == ("succeeded", 1)
    assert job["warnings"][0].startswith("Row 3: 1 segment is flagged")
    assert tone.spoken[-2:] == ["When the bell rings twice,", "put the kettle on Marta."]
    [sentence] = rows_of(service, job_id)[1]["segments"]
    assert (sentence["flaws"], sentence["retakes"]) == (["end_lost"], 2)
    assert sentence["diff"][-1] == ["wrong", "Marta", ""]
    assert service.rows(tables.segments)[1].retake == 1


def test_generation_goes_on_while_chapters_wait_for_a_worker_that_listens(service):
    job_id = service.book(book_of(*lines(20)), proof=True)
    service.worker("cpu").work()
    job = service.job(job_id)
    assert (job["stage"], job["progress"]["done"], job["proof"]["waiting"]) == ("proofing", 20, 20)
    assert job["outputs"] == []
    assert "a cpu worker that has Whisper to proof-listen" in job["waiting_for"]
    assert claim_next(service.db, Claimant("deaf", "cpu.proofs", 600, {})) is None
    service.finish_proofing()
    assert service.job(job_id)["status"] == "succeeded"


def test_proofing_does_not_wait_for_a_voice_fit(use_mimic, service):
    service.say("Hello.", ref_audio=CLIP)
    lane = service.worker("cpu.voices").record
    fitting = Claimant(lane.id, lane.queue, 600, {"mimic": BatchLimit(1, 1)})
    assert isinstance(claim_next(service.db, fitting), VoiceClaim)
    job_id = service.book(book_of(*lines(20)), proof=True)
    for queue in ("cpu", "cpu.proofs", "cpu"):
        service.worker(queue).work()
    assert service.job(job_id)["status"] == "succeeded"


def test_a_proofing_lane_that_is_on_call_is_not_reported_missing(service):
    job_id = service.book(book_of("Hello."), proof=True)
    service.worker("cpu").work()
    voices = service.worker("cpu.voices").record
    assert service.job(job_id)["waiting_for"] is None
    set_draining(service.db, voices.id, is_draining=True)
    assert "resume a drained cpu worker that has Whisper" in service.job(job_id)["waiting_for"]
    set_draining(service.db, voices.id, is_draining=False)
    set_draining(service.db, service.worker("cpu.proofs").record.id, is_draining=True)
    assert "resume a drained cpu worker that has Whisper" in service.job(job_id)["waiting_for"]


def test_a_late_finisher_changes_nothing(service):
    job_id = service.book(book_of(*lines(2)), proof=True)
    service.worker("cpu").work()
    stale = claim_on_the_lane(service)
    service.let_leases_expire()
    service.finish_proofing()
    before = service.rows(tables.segments)
    finish_proofs(service.db, stale, {0: TakeChoice(1, "another")})
    assert service.rows(tables.segments) == before
    assert service.job(job_id)["status"] == "succeeded"


def test_a_take_that_breaks_the_transcriber_fails_alone(service):
    job_id = service.book("chapter,text\nA,Fine.\nB,Good.\nB,DEAFEN me.\n", proof=True)
    service.finish_proofing()
    job = service.job(job_id)
    assert [error["row"] for error in job["error"]["errors"]] == [4]
    assert [output["title"] for output in job["outputs"]] == ["A"]
    assert [row["status"] for row in rows_of(service, job_id)] == ["passed", "passed", "failed"]


def test_a_transcriber_that_does_not_load_fails_the_job_until_it_is_retried(service, ear, tone):
    ear.is_broken = True
    job_id = proofed(service, KETTLE)
    assert (
        "could not be proof-listened. Whisper is broken." in service.job(job_id)["error"]["message"]
    )
    ear.is_broken = False
    service.http.post(f"/v1/jobs/{job_id}/retry")
    service.finish_proofing()
    assert (service.job(job_id)["status"], tone.spoken) == ("succeeded", [KETTLE])


def test_a_take_that_is_lost_from_storage_is_made_again(service, tone):
    job_id = service.book(book_of(KETTLE), proof=True)
    service.worker("cpu").work()
    service.backends.blobs.delete(service.rows(tables.takes)[0].blob)
    service.finish_proofing()
    assert (service.job(job_id)["status"], tone.spoken) == ("succeeded", [KETTLE, KETTLE])


@on_every_database
def test_what_was_heard_goes_with_its_take(service):
    proofed(service, KETTLE)
    assert [hearing.text for hearing in service.rows(tables.take_transcriptions)] == [KETTLE]
    evict_takes(service.db, 10**9)
    assert service.rows(tables.take_transcriptions) == []


@pytest.mark.parametrize("fault", ["HUSH", "NAN"])
def test_a_take_that_fails_a_cheap_check_is_retaken_with_no_listening(service, ear, tone, fault):
    for _ in range(2):
        job_id = service.book(book_of("Fine.", f"{fault} ONCE."))
        service.worker("cpu").work()
        assert service.job(job_id)["status"] == "succeeded"
        assert [row["retakes"] for row in rows_of(service, job_id)] == [0, 1]
        assert (len(tone.spoken), ear.listened) == (3, [])


def test_a_line_that_is_always_silent_is_flagged(service):
    job_id = proofed(service, "HUSH.", proof=False)
    [row] = rows_of(service, job_id)
    assert (row["status"], row["segments"][0]["reason"]) == ("flagged", "It is silent.")


def test_a_model_that_can_lose_its_place_is_proofed_unasked(service, monkeypatch):
    assert not service.job(service.say(KETTLE))["proof"]["listens"]
    monkeypatch.setattr(ToneEntry, "can_lose_its_place", True)
    assert service.job(service.say(KETTLE))["proof"]["listens"]
    assert not service.job(service.say(KETTLE, proof=False))["proof"]["listens"]

    monkeypatch.setattr("models.asr.checkpoint.NEEDS", ["a_module_that_nobody_has"])
    assert "not proof-listened" in service.job(service.say(KETTLE))["warnings"][0]
    refusal = service.http.post("/v1/jobs", json={"input": KETTLE, "proof": True})
    assert (refusal.status_code, refusal.json()["error"]["param"]) == (400, "proof")
    assert "Whisper is not installed" in refusal.text


def test_a_language_that_whisper_lacks_is_not_passed_as_heard(service):
    job_id = proofed(service, "nuqneH.", language="tlh")
    assert "does not know the language 'tlh'" in service.job(job_id)["warnings"][0]
    assert rows_of(service, job_id)[0]["status"] == "not_listened"


def test_leaked_words_fail_and_a_transcript_of_another_clip_is_warned_of(use_mimic, service, ear):
    ear.clip_text = "The tide was out beyond the harbour wall."
    ear.slips[KETTLE] = dict.fromkeys(range(3), f"The harbour wall. {KETTLE}")
    fields = {"ref_audio": CLIP, "proof": True, "language": "en"}
    wrong = service.say(KETTLE, ref_text="Nobody had lit the lamps that evening.", **fields)
    right = service.say(
        "Good morning.", ref_text="The tide was out beyond the harbor wall", **fields
    )
    service.finish_proofing()
    assert "does not fit its clip" in service.job(wrong)["warnings"][0]
    assert rows_of(service, wrong)[0]["segments"][0]["flaws"] == ["reference_leaked"]
    assert service.job(right)["warnings"] == []


def test_proofing_that_runs_out_of_memory_is_tried_again_and_blames_no_row(
    service, ear, monkeypatch
):
    listen, errors = ear.transcribe_and_align, [RuntimeError("CUDA out of memory.")]

    def fail_once(*arguments):
        if errors:
            raise errors.pop()
        return listen(*arguments)

    monkeypatch.setattr(ear, "transcribe_and_align", fail_once)
    job_id = service.book(book_of(KETTLE), proof=True)
    service.worker("cpu").work()
    service.worker("cpu.proofs").work()
    assert not errors
    assert not any(each.failures or each.is_suspect for each in service.rows(tables.proofs))
    service.finish_proofing()
    assert [row["status"] for row in rows_of(service, job_id)] == ["passed"]


@pytest.mark.parametrize("runs_out_while", ["loading", "listening"])
def test_proofing_that_does_not_fit_on_its_device_moves_to_the_cpu_until_it_is_unloaded(
    service, ear, monkeypatch, frozen_heap, runs_out_while
):
    loaded_on, no_room = [], RuntimeError("CUDA out of memory.")

    class Transcriber:
        knows = ear.knows

        def __init__(self, _checkpoint, device, _report):
            loaded_on.append(device)
            if device != "cpu" and runs_out_while == "loading":
                raise ModelUnavailableError("It did not load.") from no_room

        def transcribe_and_align(self, *arguments):
            if loaded_on[-1] != "cpu":
                raise no_room
            return ear.transcribe_and_align(*arguments)

    def on_cuda(queue, serves):
        record = WorkerRecord(queue, "test", "test", os.getpid(), "cuda:0", queue, [serves])
        record_heartbeat(service.db, record, 600)
        return Worker(service.backends, record)

    def proof(text):
        job_id = service.book(book_of(text), proof=True)
        for worker in (generator, lane, service.worker("cpu")):
            worker.work()
        assert [row["status"] for row in rows_of(service, job_id)] == ["passed"]

    pytest.importorskip("whisper")
    monkeypatch.setattr("models.asr.transcriber.Transcriber", Transcriber)
    monkeypatch.setattr(LoadedModels, "transcriber", LOAD_TRANSCRIBER)
    generator, lane = on_cuda("cuda", "tone"), on_cuda("cuda.proofs", TRANSCRIBER)
    proof("First.")
    proof("Second.")
    assert loaded_on == ["cuda:0", "cuda:0", "cpu"]
    lane.models.unload_unneeded(10**6, uses_whisper=True)
    proof("Third.")
    assert loaded_on == ["cuda:0", "cuda:0", "cpu"] * 2
