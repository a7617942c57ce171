"""A worker on an accelerator: mixed voices, overlapping batches, and a device that fails."""

import threading

import pytest

from configs.errors import SetupError
from models.devices import raise_if_device_failed
from models.errors import DeviceFailedError, ModelUnavailableError
from store import tables
from tasks.runtime.heartbeat import Heartbeat
from tests.support.families import URI
from tests.support.harness import LONG_AGO, book_of, lines
from tests.support.hungry import HungryEngine, MixingEntry, serve_on_cuda
from tests.support.waiting import PATIENCE_SECONDS

on_every_database = pytest.mark.parametrize("backend", ["embedded", "postgres"], indirect=True)
STICKY = RuntimeError("CUDA error: an illegal memory access was encountered\nAdvice follows.")


@pytest.fixture(autouse=True)
def batches(environment, monkeypatch):
    environment["RHAPSODE_WORK__LOAD_PATIENCE_SECONDS"] = "0"
    return serve_on_cuda(MixingEntry, environment, monkeypatch)


def start(desk):
    """Start a worker afresh, as the pool does."""
    desk.hire("cuda:0")
    desk.workers["cuda"].warm_up()
    return desk.workers["cuda"]


def alarms(desk):
    queues = desk.http.get("/v1/queues").json()["data"]
    return [alarm["message"] for queue in queues for alarm in queue["alarms"]]


def dialogue(voices):
    rows = zip(voices, lines(len(voices)), strict=True)
    return "chapter,voice,text\n" + "".join(f"{voice},{voice},{text}\n" for voice, text in rows)


@on_every_database
def test_stock_voices_share_a_batch_across_rows_and_jobs_but_a_clone_does_not(
    backend, desk, batches
):
    start(desk)
    clone = desk.service.say("In a cloned voice.", ref_audio=URI, ref_text="As was said.")
    book = desk.service.book(dialogue(["low", "high", "low"]))
    single = desk.service.say("Line 3.", voice="high")
    assert {desk.finish(job)["status"] for job in (clone, book, single)} == {"succeeded"}
    assert sorted(map(sorted, batches)) == [["In a cloned voice."], lines(4)]


def test_a_voice_that_does_not_load_fails_only_its_own_rows(desk, batches):
    start(desk)
    job = desk.book(dialogue(["low", "absent", "high"]))
    assert batches == [["Line 0.", "Line 2."]]
    assert "The voice is absent." in job["error"]["message"]
    assert len(job["outputs"]) == 2


@on_every_database
def test_full_batches_run_two_at_a_time_and_both_keep_their_leases(
    backend, desk, batches, monkeypatch
):
    worker, speak, renewed = start(desk), HungryEngine.speak, []

    def renew():
        desk.service.backdate(tables.leases.c.expires_at)
        Heartbeat(desk.service.backends, worker).tick()
        renewed.extend(each.expires_at > LONG_AGO for each in desk.service.rows(tables.leases))

    together = threading.Barrier(2, renew)

    def speak_in_pairs(engine, utterances):
        if len(utterances) == 4:
            together.wait(PATIENCE_SECONDS)
        else:
            assert len(worker.attempts) == 1
        return speak(engine, utterances)

    monkeypatch.setattr(HungryEngine, "speak", speak_in_pairs)
    desk.audio(desk.book(book_of(*lines(9))))
    assert sorted(batches) == [lines(4), lines(8)[4:], ["Line 8."]]
    assert renewed == [True, True]


def test_a_bad_text_in_overlapping_batches_fails_alone(desk, tone):
    start(desk)
    texts = [*lines(5), "RAISE 5.", *lines(10, "Row")]
    job = desk.book("chapter,text\n" + "".join(f"{text},{text}\n" for text in texts))
    assert (job["status"], len(job["outputs"])) == ("failed", 15)


@on_every_database
def test_a_failed_device_fails_no_row_and_raises_an_alarm_if_it_recurs(backend, desk, monkeypatch):
    def fail(*_arguments):
        raise STICKY

    worker = start(desk)
    with monkeypatch.context() as broken:
        broken.setattr(HungryEngine, "speak", fail)
        job_id = desk.book(book_of(*lines(20)))["id"]
        assert worker.has_lost_its_device
        assert (alarms(desk), desk.service.rows(tables.leases)) == ([], [])
        with pytest.raises(SetupError, match="Device cuda:0 failed"):
            start(desk)
    [alarm] = alarms(desk)
    assert "cuda:0 on test has failed 2 times (CUDA error: an illegal memory access" in alarm
    start(desk)
    desk.audio(desk.finish(job_id))
    desk.service.backdate(tables.device_failures.c.failed_at)
    assert alarms(desk) == []


def test_a_text_that_fails_a_sound_device_every_time_fails_alone(desk):
    job_id, starts = desk.service.book("chapter,text\nA,Fine.\nB,ASSERT.\nC,Good.\n"), 0
    while desk.service.job(job_id)["status"] in ("queued", "running") and starts < 9:
        start(desk)
        desk.work()
        starts += 1
    job = desk.service.job(job_id)
    assert "The device failed each time" in job["error"]["message"]
    assert (starts, len(job["outputs"])) == (4, 2)


def test_a_failure_while_preparing_a_voice_is_the_devices_too(desk, monkeypatch):
    def fail(*_arguments):
        raise ModelUnavailableError("It did not load.") from STICKY

    start(desk)
    with monkeypatch.context() as broken:
        broken.setattr(HungryEngine, "encode", fail)
        job_id = desk.service.say("Hello.", ref_audio=URI, ref_text="As was said.")
        desk.work()
    assert desk.workers["cuda.voices"].has_lost_its_device
    start(desk)
    desk.audio(desk.finish(job_id))


def test_only_the_devices_own_errors_count_as_its_failures():
    torch = pytest.importorskip("torch")
    for error in (
        torch.AcceleratorError("unspecified launch failure"),
        RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"),
        RuntimeError("Native API returns: 20 (UR_RESULT_ERROR_DEVICE_LOST)"),
    ):
        with pytest.raises(DeviceFailedError):
            raise_if_device_failed(error)
    raise_if_device_failed(torch.AcceleratorError("CUDA error: out of memory"))
    raise_if_device_failed(RuntimeError("CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"))
    raise_if_device_failed(RuntimeError("Sizes of tensors must match."))
    raise_if_device_failed(ModelUnavailableError("CUDA error, said the server."))
