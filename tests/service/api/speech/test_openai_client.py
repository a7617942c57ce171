"""The real `openai` client, over a real socket."""

import base64
import http.client
import json
import wave
from io import BytesIO

import httpx2
import numpy as np
import openai
import pytest

from models.audio.formats import FORMATS
from service.api.speech import request_jobs
from store import tables
from tests.support.decoding import decode
from tests.support.live import openai_client
from tests.support.waiting import until

TEXT = "The ferry left at midnight. Nobody waved.\n\nIt rained until dawn."
LONG = "and on it went through the reeds and the rain"


@pytest.fixture
def environment(environment):
    drip = environment["RHAPSODE_ENGINES__TONE"].replace(
        "tone:ToneEntry", "tone_variants:DripEntry"
    )
    return environment | {"RHAPSODE_ENGINES__DRIP": drip, "RHAPSODE_WORK__LEASE_SECONDS": "600"}


@pytest.fixture
def speech(service, tone):
    with openai_client(service) as client:
        yield client.audio.speech
        tone.gate.unlink(missing_ok=True)


def ask(text=TEXT, **fields):
    return {"model": "tts-1", "voice": "alloy", "input": text, "response_format": "pcm"} | fields


def whole(speech, *text, **fields):
    return speech.create(**ask(*text, **fields), extra_body={"stream": False}).content


def events(response):
    return (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))


def audio_of(deltas):
    assert {delta["type"] for delta in deltas} == {"speech.audio.delta"}
    return b"".join(base64.b64decode(delta["audio"]) for delta in deltas)


def statuses(service):
    return [job.status for job in service.rows(tables.jobs)]


def test_every_format_has_the_same_samples_whole_and_streamed(speech):
    for name in ("mp3", "opus", "aac", "flac", "wav", "pcm"):
        fields = ask(f"In {name}. {TEXT}", response_format=name)
        with speech.with_streaming_response.create(**fields, stream_format="audio") as response:
            assert response.headers["Content-Type"] == FORMATS[name].media_type
            assert "Content-Length" not in response.headers
            raw = response.read()
        with speech.with_streaming_response.create(**fields, stream_format="sse") as response:
            *deltas, done = events(response)
        assert done["type"] == "speech.audio.done"
        assert done["usage"]["input_tokens"] == len(fields["input"])
        file = decode(speech.create(**fields, extra_body={"stream": False}).content, name)
        assert file.rate == (48_000 if name == "opus" else 24_000)
        assert file.seconds == pytest.approx(len(fields["input"]) / 100 + 1.26, abs=0.1)
        for content in (raw, audio_of(deltas), speech.create(**fields).content):
            assert np.array_equal(decode(content, name).samples, file.samples), name


def test_it_is_an_ordinary_job_and_shares_the_cache(speech, service, tone):
    response = speech.create(**ask(model="tone", response_format="wav")).response
    with wave.open(BytesIO(response.content)) as file:
        assert (file.getframerate(), file.getnframes()) == (8000, 12_880)
    assert service.job(response.headers["X-Job-Id"])["status"] == "succeeded"
    job_id = service.say(TEXT)
    until(lambda: service.job(job_id)["status"] == "succeeded")
    assert service.files(job_id)["speech.wav"] == response.content
    assert len(tone.spoken) == 3
    assert decode(speech.create(model="tts-1", voice="nova", input=TEXT).content).codec == "mp3"


@pytest.mark.parametrize(
    ("backend", "model", "text", "seconds"),
    [
        # The first sentence alone sets the worker's pace. The next two share a batch.
        ("embedded", "tts-1", "One. Two is heard. Then a GATE.", 0.77),
        ("postgres", "drip", f"HOLD {LONG} {LONG}.", 0.48),
    ],
    indirect=["backend"],
)
def test_audio_arrives_while_the_rest_is_being_made(speech, service, tone, model, text, seconds):
    tone.gate.touch()
    with speech.with_streaming_response.create(**ask(text, model=model)) as response:
        pieces, early = response.iter_bytes(), b""
        while len(early) < (seconds - 0.2) * 48_000:  # The resampler holds a little back.
            early += next(pieces)
        assert statuses(service) == ["running"]
        tone.gate.unlink()
        content = early + b"".join(pieces)
    assert content == whole(speech, text, model=model)
    assert service.rows(tables.chunks) == []


def test_a_stream_carries_on_when_its_engine_fails_and_tries_again(speech, tone):
    text = f"HOLD and SNAP {LONG} {LONG[:30]}."
    tone.gate.touch()
    with speech.with_streaming_response.create(**ask(text, model="drip")) as response:
        tone.gate.unlink()
        content = response.read()
    assert tone.spoken == [text, text]
    assert content == whole(speech, text, model="drip")


def test_a_stream_never_joins_two_different_readings(speech, tone):
    tone.gate.touch()
    fields = ask(f"HOLD, SNAP and WAVER {LONG} {LONG[:20]}.", model="drip", stream_format="sse")
    with speech.with_streaming_response.create(**fields) as response:
        tone.gate.unlink()
        *_, last = events(response)
    assert last["type"] == "speech.audio.error"
    assert "said it differently" in last["error"]["message"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_fault_before_any_audio_is_a_500_that_the_client_does_not_repeat(service, stream):
    with openai_client(service) as client, pytest.raises(openai.InternalServerError) as raised:
        client.with_options(max_retries=2).audio.speech.create(
            **ask("MUTE."), extra_body={"stream": stream}
        )
    assert raised.value.body["message"] == "There are no sounds for this."
    assert len(statuses(service)) == 1


def test_a_later_fault_never_passes_for_the_end(speech):
    with speech.with_streaming_response.create(
        **ask("Fine. MUTE.", stream_format="sse")
    ) as response:
        *deltas, last = events(response)
    assert audio_of(deltas)
    assert last["type"] == "speech.audio.error"
    assert last["error"]["message"] == "There are no sounds for this."
    with (
        speech.with_streaming_response.create(**ask("Fine. MUTE.")) as response,
        pytest.raises(httpx2.RemoteProtocolError),
    ):
        response.read()


def test_leaving_a_stream_cancels_its_job(speech, service, tone):
    tone.gate.touch()
    with speech.with_streaming_response.create(**ask("Heard. A GATE. Never said.")):
        until(tone.pid_at_gate)
    until(lambda: statuses(service) == ["cancelled"])
    tone.gate.unlink()
    whole(speech, "Next.")
    assert tone.spoken == ["Heard.", "A GATE.", "Next."]


@pytest.mark.parametrize(
    ("route", "body", "jobs"),
    [
        ("speech", {"input": "Hello.", "stream": False}, 1),
        ("speech", {"input": "Hello.", "stream": True}, 1),
        ("speech/batch", {"items": [{"input": "One."}, {"input": "Two."}]}, 2),
    ],
)
def test_leaving_before_any_answer_cancels_the_work(service, route, body, jobs):
    with openai_client(service, queues=()) as client:
        connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port)
        connection.request(
            "POST", f"/v1/audio/{route}", json.dumps(body), {"Content-Type": "application/json"}
        )
        until(lambda: statuses(service) == ["queued"] * jobs)
        connection.close()
        until(lambda: statuses(service) == ["cancelled"] * jobs)


def test_a_job_cancelled_from_elsewhere_ends_its_stream(speech, service, tone):
    tone.gate.touch()
    with speech.with_streaming_response.create(**ask("Hi. GATE.", stream_format="sse")) as response:
        service.http.post(f"/v1/jobs/{response.headers['X-Job-Id']}/cancel")
        *_, last = events(response)
    assert "was cancelled" in last["error"]["message"]


def test_with_no_worker_the_client_is_told_what_is_missing(service, monkeypatch):
    monkeypatch.setattr(request_jobs, "UNSERVED_SECONDS", 0)
    response = service.http.post("/v1/audio/speech", json=ask(response_format="wav"))
    assert response.status_code == 503
    assert "rhapsode worker --device cpu" in response.json()["error"]["message"]
    assert statuses(service) == ["cancelled"]


def test_takes_lost_from_storage_are_made_again_when_the_client_retries(service, monkeypatch):
    monkeypatch.setattr(request_jobs, "RETRY_AFTER_SECONDS", 0.01)
    with openai_client(service) as client:
        before = whole(client.audio.speech)
        for take in service.rows(tables.takes):
            service.backends.blobs.delete(take.blob)
        assert client.with_options(max_retries=1).audio.speech.create(**ask()).content == before
