"""Servers that are many, slow, down or broken."""

import threading
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

from models.engines.remote import pool
from store import tables
from tests.support.families import URI
from tests.support.harness import book_of, lines
from tests.support.vllm_omni import Server, speech_for

STREAMED, WHOLE = {"model": "voxtral"}, {"model": "voxtral", "speed": 2}
ROWS = "chapter,text\nA,Good one.\nB,Odd one.\nC,Last one.\n"


@pytest.fixture(autouse=True)
def _voxtral(switch_on, server, monkeypatch):
    switch_on("voxtral", "remote", servers=[server.url])
    monkeypatch.setattr(pool, "FIRST_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(pool, "LONGEST_BACKOFF_SECONDS", 0.01)


def try_again(desk, job):
    desk.service.backdate(tables.load_failures.c.retry_at)
    return desk.finish(job["id"])


def test_every_server_has_a_full_batch_in_flight(switch_on, server, open_desk):
    with closing(Server()) as other:
        switch_on("voxtral", "remote", servers=[server.url, f"{other.url}/v1/"], api_key="k3y")
        # Nothing is answered until each holds eight requests.
        server.barrier = other.barrier = threading.Barrier(16, timeout=60)
        job = open_desk().book(book_of(*lines(32)), **STREAMED)
    assert job["status"] == "succeeded"
    assert (len(server.requests), len(other.requests)) == (16, 16)
    assert set(server.keys) == {"Bearer k3y"}


def test_jobs_wait_for_a_server_however_long_it_is_down(environment, switch_on, server, open_desk):
    environment["RHAPSODE_WORK__LOAD_PATIENCE_SECONDS"] = "0"
    switch_on("fish", "remote", servers=[server.url.replace("//", "//me:secret@")])
    desk = open_desk()
    server.close()
    jobs = [desk.book(ROWS, model=model) for model in ("voxtral", "fish")]
    for _ in range(4):
        jobs = [try_again(desk, job) for job in jobs]
    for job in jobs:
        assert job["status"] == "running"
        assert f"127.0.0.1:{server.server_port} is down" in job["activity"]["description"]
        assert "secret" not in str(job)
    with closing(Server(server.server_port)):
        assert [try_again(desk, job)["status"] for job in jobs] == ["succeeded"] * 2


def test_a_server_that_dies_under_a_batch_fails_no_row(desk, server):
    server.faults = {"one": ["die"]}
    job = desk.book(ROWS, **STREAMED)
    for _ in range(4):
        job = try_again(desk, job)
    assert "health check answers 503" in job["activity"]["description"]
    server.health = 200
    assert try_again(desk, job)["status"] == "succeeded"


def test_another_server_takes_over_and_a_busy_one_is_left_alone(switch_on, server, open_desk):
    with closing(Server()) as busy, closing(Server()) as ill:
        switch_on("voxtral", "remote", servers=[server.url, busy.url, ill.url])
        busy.faults, ill.health = {"": [429] * 99}, 503
        desk = open_desk()
        assert desk.book(ROWS, **STREAMED)["status"] == "succeeded"
        asked = len(busy.requests)
        assert desk.book(book_of(*lines(6)), **STREAMED)["status"] == "succeeded"
    assert 1 <= asked == len(busy.requests)
    assert (len(server.requests), ill.requests) == (9, [])


def test_rests_double_up_to_a_limit(monkeypatch):
    def sleep(seconds):
        clock[0] += seconds

    clock, probed = [0.0], []
    monkeypatch.undo()
    monkeypatch.setattr(pool, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=sleep))

    class Down:
        def chunks(self, body, token_cap):
            probed.append(clock[0])
            raise pool.ServerDownError("Down.")

    servers = pool.ServerPool([Down()])
    while clock[0] < 100:
        with pytest.raises(pool.ServerDownError, match="Down"):
            list(servers.chunks({}, None))
        sleep(0.25)
    assert np.diff(probed).tolist() == [0.25, 0.5, 1, 2, 4, 8, 16, 30, 30]


def test_a_400_fails_its_row_at_once_with_the_servers_reason(desk, server):
    server.faults = {"Odd": [400] * 9}
    job = desk.book(ROWS, **STREAMED)
    [fault] = job["error"]["errors"]
    assert (fault["row"], "refused this: The reed is split." in fault["message"]) == (3, True)
    assert sorted(server.inputs) == ["Good one.", "Last one.", "Odd one."]
    assert len(job["outputs"]) == 2


@pytest.mark.parametrize("fields", [STREAMED, WHOLE], ids=["streamed", "whole"])
def test_a_broken_answer_is_never_kept_and_its_row_is_tried_again(desk, server, fields):
    faults = [500, 503, "cut", "error event", "empty", "junk", "no samples", "silence"]
    rows = [f"Row {letter} here." for letter in "bcdefghj"]
    server.faults = {row: [fault] for row, fault in zip(rows, faults, strict=True)}
    job = try_again(desk, desk.book(book_of(*rows), **fields))
    assert sorted(server.inputs) == sorted(rows * 2)
    assert len({(body["input"], body["seed"]) for body in server.requests}) == len(rows)
    sound = np.count_nonzero(desk.audio(job)[0])
    whole = {body["input"]: speech_for(body)[0] for body in server.requests}
    assert sound == sum(map(np.count_nonzero, whole.values()))


@pytest.mark.parametrize(
    ("fault", "tries", "says"),
    [
        (500, 3, "500, The reed is split"),
        ("cut", 3, "stream ended early"),
        ("runs on", 3, "without finishing this text, in every take"),
    ],
)
def test_a_row_that_keeps_failing_fails_alone(server, desk, fault, tries, says):
    server.faults = {"Odd": [fault] * 9}
    job = desk.book(ROWS, **STREAMED, extra_params={"max_new_tokens": 64})
    assert says in job["error"]["message"]
    assert (server.inputs.count("Odd one."), len(job["outputs"])) == (tries, 2)


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        (STREAMED, "runs on"),
        (WHOLE, "runs on"),
        (STREAMED, "runs on, then cut"),
        (STREAMED, "no end of speech"),
        (WHOLE, "no end of speech"),
        ({"model": "voxcpm2"}, "runs on"),
        ({"model": "qwen3"}, "runs on"),
        ({"model": "ming"}, "runs on"),
        ({"model": "cosyvoice3", "ref_audio": URI, "ref_text": "As was said."}, "runs on"),
    ],
    ids=lambda value: value["model"] if isinstance(value, dict) else value,
)
def test_a_runaway_is_retaken_with_another_seed(use_remote, desk, server, fields, fault):
    server.faults = {"Odd": [fault]}
    job = desk.book(book_of("Odd one."), **fields)
    assert (job["status"], job["attention"]) == ("succeeded", [])
    first, second = server.requests
    assert first["seed"] != second["seed"]
    samples, _ = desk.audio(job)
    assert "ref_audio" in fields or np.array_equal(samples, speech_for(second)[0])
    again = desk.book(book_of("Odd one."), **fields)
    assert np.array_equal(desk.audio(again)[0], samples)
    assert len(server.requests) == 2


def test_each_sentence_has_its_own_seed_and_fish_gets_one_only_when_asked(use_remote, desk, server):
    def seeds(**fields):
        server.requests.clear()
        desk.book(book_of("One.", "Two."), **fields)
        return [body.get("seed") for body in server.requests]

    assert len({*seeds(model="voxtral"), *seeds(model="voxtral", seed=1)}) == 4
    # The first request is the sample that chooses the voice, which must be repeatable.
    assert seeds(model="fish") == [0, None, None]
    assert len(set(seeds(model="fish", seed=0)) - {None}) == 2


def test_a_stream_does_not_play_what_stands_in_for_a_runaway(desk, server):
    server.faults = {"Odd": ["runs on"]}
    desk.book(book_of("Odd one."), **STREAMED)
    body = STREAMED | {"input": "Odd one.", "response_format": "pcm", "stream_format": "audio"}
    streamed = desk.post("/v1/audio/speech", body)
    assert "does not finish a sentence" in streamed.json()["error"]["message"]


@pytest.mark.parametrize("fault", ["stall", "trickle"])
def test_an_answer_that_never_ends_is_given_up(environment, switch_on, server, open_desk, fault):
    environment["RHAPSODE_WORK__MAX_ATTEMPTS"] = "1"
    switch_on("voxtral", "remote", servers=[server.url], timeout_seconds=0.3)
    server.faults = {"Odd": [fault] * 9}
    desk = open_desk()
    job = desk.book(book_of("Odd one."), **STREAMED)
    while job["status"] == "running":  # A busy machine may fail so short a health check.
        job = try_again(desk, job)
    assert "did not finish this in 0.3 seconds" in job["error"]["message"]


def test_a_server_with_the_wrong_model_fails_the_job_in_the_end(desk, server):
    server.faults = {"": [404] * 99}
    job = desk.book(ROWS, **STREAMED)
    assert job["status"] == "running"
    desk.service.backdate(tables.load_failures.c.first_at)
    assert "Check servers, model and api_key" in try_again(desk, job)["error"]["message"]


def test_a_listener_gets_the_servers_chunks_and_they_are_the_take(desk, server):
    body = STREAMED | {"input": "Long enough for several chunks to come.", "response_format": "pcm"}
    streamed = desk.post("/v1/audio/speech", body | {"stream_format": "audio"})
    [sent] = server.requests
    assert streamed.content == speech_for(sent)[0].tobytes()
