"""The requests that Open WebUI makes, in its way."""

import pytest

from tests.support.clips import babble, wav_of

BASE = "/v1/open-webui/audio"


def choices(service, kind, **options):
    response = service.http.get(f"{BASE}/{kind}", **options).raise_for_status()
    return {each["id"]: each["name"] for each in response.json()[kind]}


def test_it_lists_what_it_can_then_ask_for(service):
    assert choices(service, "voices")["low"] == "low (tone)"
    assert [*choices(service, "models")][::3] == ["tts-1", "tone"]
    assert service.http.get("/v1/audio/models").json() == service.http.get(f"{BASE}/models").json()
    assert "low" in service.http.get("/v1/audio/voices").json()["voices"]
    refused = service.http.post(f"{BASE}/speech", json={"input": "Go.", "voice": "nobody"})
    assert refused.json()["error"]["param"] == "voice"


@pytest.mark.usefixtures("use_mimic")
@pytest.mark.parametrize("is_open", [False, True])
def test_only_a_setting_opens_the_lists_and_never_an_owners_voices(environment, request, is_open):
    environment["RHAPSODE_OPENAI__LISTS_WITHOUT_KEY"] = str(is_open)
    service = request.getfixturevalue("service")
    service.become("local")
    voice = {"name": "Ann", "consent": "In writing", "ref_text": "Hello."}
    files = {"audio_sample": ("ann.wav", wav_of(babble(2)))}
    service.http.post("/v1/audio/voices", data=voice, files=files).raise_for_status()
    assert "Ann" in choices(service, "voices")
    del service.http.headers["Authorization"]
    response = service.http.get(f"{BASE}/voices")
    assert (response.status_code, "Ann" in response.text) == (200 if is_open else 401, False)
    assert service.http.post(f"{BASE}/speech", json={"input": "Go."}).status_code == 401
