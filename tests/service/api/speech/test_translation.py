"""What the speech routes make of OpenAI's and vLLM-Omni's names and fields."""

import base64
import json
from typing import get_args

import openai
import pytest

from configs.loading import load_settings
from models.audio.tags import CLONE_TAG
from models.catalog import Catalog
from service.api.speech.batch import BatchResult
from store import tables
from tests.support.clips import babble, data_uri, wav_of
from tests.support.decoding import decode
from tests.support.live import openai_client
from tests.support.tone import pitch_of

CLIP = {"ref_audio": data_uri(wav_of(babble(2, pitch=300))), "ref_text": "Hello there."}
SENTENCE = "A sentence that is long enough to have a pitch."


@pytest.fixture
def environment(environment):
    tone = environment["RHAPSODE_ENGINES__TONE"]
    return environment | {
        "RHAPSODE_ENGINES__MIMIC": tone.replace("ToneEntry", "MimicEntry"),
        "RHAPSODE_ENGINES__STRICT": tone.replace("tone:ToneEntry", "tone_variants:StrictEntry"),
        "RHAPSODE_OPENAI__VOICES__ONYX__TONE": "high",
        "RHAPSODE_OPENAI__MODELS": '{"tts-1-hd": "strict"}',
    }


@pytest.fixture
def client(service):
    with openai_client(service) as opened:
        yield opened


def say(client, model="tts-1", voice="alloy", text=SENTENCE, **extra):
    fields = {"response_format": "wav"} | extra
    return client.audio.speech.create(model=model, voice=voice, input=text, extra_body=fields)


def last_segment(service):
    return service.rows(tables.segments)[-1]


def test_names_lead_to_engines_and_voices(client, service):
    for model, voice, wanted in [
        ("tts-1", "alloy", ("tone", "low")),
        ("gpt-4o-mini-tts-2025-12-15", "Onyx", ("tone", "high")),
        ("tts-1", {"id": "high"}, ("tone", "high")),
        ("tts-1-hd", "onyx", ("strict", "low")),
        ("mimic", "default", ("mimic", "low")),
    ]:
        say(client, model, voice)
        assert (last_segment(service).engine, last_segment(service).voice) == wanted


def test_every_name_in_the_client_has_a_real_voice_with_no_configuration(piper_files):
    from openai.types.audio import SpeechModel, speech_create_params

    settings = load_settings(environ={})
    catalog = Catalog(settings)
    assert {name.partition("-202")[0] for name in get_args(SpeechModel)} == set(
        settings.openai.models
    )
    names = {name for kind in get_args(speech_create_params.Voice) for name in get_args(kind)}
    assert len(names) >= 10
    assert names <= set(settings.openai.voices)
    for by_engine in settings.openai.voices.values():
        assert all(catalog.entries[engine].find_voice(name) for engine, name in by_engine.items())


def test_a_clip_or_an_uploaded_voice_comes_before_an_alias(client, service):
    streamed = decode(say(client, response_format="flac", stream_format="audio", **CLIP).content)
    assert pitch_of(streamed.samples, streamed.rate) == 300
    assert streamed.tags["comment"] == CLONE_TAG
    fields = {"name": "nova", "consent": "Mine.", "ref_text": "Hello there."}
    files = {"audio_sample": wav_of(babble(2, pitch=400))}
    service.http.post("/v1/audio/voices", data=fields, files=files).raise_for_status()
    whole = decode(say(client, voice="nova", response_format="opus", stream=False).content)
    assert pitch_of(whole.samples, whole.rate) == 400
    assert whole.tags["comment"] == CLONE_TAG


def test_the_fields_of_vllm_omni_reach_the_engine(client, service):
    fields = {"max_new_tokens": 99, "task_type": "Base", "x_vector_only_mode": True}
    body = {"model": "strict", "speaker": "high", "input": "Hi.", "language": "Auto"}
    response = service.http.post(
        "/v1/audio/speech", json=body | fields | {"sample_rate": 11_025, "response_format": "wav"}
    )
    assert decode(response.content).rate == 11_025
    assert last_segment(service).voice == "high"
    assert last_segment(service).manner["extra_params"] == fields


def test_what_cannot_be_honoured_is_refused_by_name(client, service):
    for fields, param, words in [
        ({"model": "tts-9"}, "model", "no model 'tts-9'"),
        ({"voice": "aloy"}, "voice", "no voice 'aloy'"),
        ({"voice": {"name": "x"}}, "voice", "Invalid voice"),
        ({"text": " "}, "input", "no words"),
        ({"speed": 5}, "speed", "4"),
        ({"response_format": "wma"}, "response_format", "'mp3'"),
        ({"response_format": "opus", "sample_rate": 44_100}, "sample_rate", "48000"),
        ({"max_new_tokens": 5}, "max_new_tokens", "Model tone"),
        ({"max_new_tokens": 5, "extra_params": {"max_new_tokens": 6}}, "max_new_tokens", "once"),
        ({"model": "tts-1-hd", "instructions": "Whisper."}, "instructions", "cannot follow"),
        ({"voice": "high", **CLIP}, "voice", "Send one"),
        ({"webhook_url": "ferry"}, "webhook_url", "URL"),
        ({"volume": 2}, "volume", "not supported"),
    ]:
        for stream in (False, True):
            with pytest.raises(openai.BadRequestError, match=words) as raised:
                say(client, stream=stream, **fields)
            assert raised.value.param == param
    assert service.rows(tables.jobs) == []


@pytest.fixture
def drop_instructions(environment):
    environment["RHAPSODE_OPENAI__DROP_INSTRUCTIONS"] = "true"


def test_instructions_can_be_dropped_but_not_in_silence(drop_instructions, client, service):
    response = say(client, "tts-1-hd", instructions="Whisper.").response
    assert "instructions were dropped" in json.loads(response.headers["X-Warnings"])[0]
    assert "X-Warnings" not in say(client, instructions="Whisper.").response.headers
    assert last_segment(service).manner["instructions"] == "Whisper."


def test_a_batch_gives_each_item_its_audio_or_its_own_error(client, service, tone):
    items = [
        {"input": SENTENCE},
        {"input": "MUTE."},
        {"input": SENTENCE, "voice": "high", "response_format": "flac", "speed": 1},
        {"input": "Hi.", "voice": "nobody"},
        {"input": SENTENCE, "extra_params": {"effort": "quick"}},
    ]
    response = service.http.post(
        "/v1/audio/speech/batch", json={"items": items, "speed": 0.5, **CLIP}
    )
    batch = BatchResult(**response.json())
    assert (batch.total, batch.succeeded, batch.failed) == (5, 3, 2)
    assert [result.index for result in batch.results] == list(range(5))
    cloned, mute, own, unknown, _ = batch.results
    assert (mute.status, mute.error) == ("error", "There are no sounds for this.")
    assert (unknown.job_id, unknown.audio_data) == (None, None)
    assert "no voice 'nobody'" in unknown.error
    assert (cloned.media_type, own.media_type) == ("audio/wav", "audio/flac")
    assert base64.b64decode(cloned.audio_data) == say(client, None, speed=0.5, **CLIP).content
    assert decode(base64.b64decode(own.audio_data)).seconds == len(SENTENCE) / 100
    assert tone.encoded == ["best en Hello there.", "quick en Hello there."]


def test_a_batch_of_the_wrong_shape_queues_nothing(service):
    fine = {"input": "Hi."}
    for items, param in [
        ([], "items"),
        ([fine] * 33, "items"),
        ([fine, {"voice": "low"}], "items[1].input"),
        ([fine | {"stream": True}], "items[0].stream"),
    ]:
        response = service.http.post("/v1/audio/speech/batch", json={"items": items})
        assert (response.status_code, response.json()["error"]["param"]) == (400, param)
    assert service.rows(tables.jobs) == []
