"""What people choose and check an engine with: the list, the table, the examples, the doctor."""

import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from configs.errors import SetupError
from configs.loading import load_settings
from models.catalog import Catalog
from models.catalog.entry import similar_names
from models.catalog.table import table
from models.engine_check import SENTENCE, is_the_sentence, verify_engine
from models.errors import ModelUnavailableError
from models.hub import quietly
from tests.support.commands import ROOT
from tests.support.families import REMOTE, URI
from tests.support.harness import samples_of


def test_models_are_listed_with_what_to_choose_them_by(switch_on, server, open_desk):
    switch_on("fish", "remote", servers=[server.url])
    desk = open_desk()
    listed = desk.http.get("/v1/models").json()
    models = {model["id"]: model for model in listed["data"]}
    assert (listed["object"], list(models)[:3]) == ("list", ["fish", "tone", "tts-1"])
    assert models["tts-1"]["engine"] == "tone"
    facts = ("sample_rate", "commercial_use", "run_with_real_weights", "live_devices")
    assert [models["fish"][name] for name in facts] == [44100, False, [], ["remote"]]
    assert desk.http.get("/v1/models/fishaudio/s2-pro").json() == models["fish"]
    assert desk.http.get("/v1/models/ming").status_code == 404
    assert "engines.ming.devices" in desk.refusal(model="ming")[1]
    desk.say("A clip goes to an engine that clones.", ref_audio=URI)
    assert len(server.requests) == 1


def test_an_engine_that_is_not_installed_names_its_extra(switch_on, monkeypatch, open_desk):
    switch_on("voxcpm2", "cpu")
    monkeypatch.setattr("models.catalog.entry.are_installed", lambda modules: not modules)
    assert "pip install '.[voxcpm]'" in open_desk().refusal(model="voxcpm2")[1]


@pytest.mark.parametrize(
    ("model", "says"), [("/no/such", "no folder"), ("no/such/x", "Cannot down")]
)
def test_pulling_weights_that_are_nowhere_says_so(environment, switch_on, model, says):
    switch_on("voxcpm2", "cpu", model=model)
    with pytest.raises(ModelUnavailableError, match=says):
        Catalog(load_settings(environ=environment)).entries["voxcpm2"].pull([], quietly)


def test_the_manuals_table_is_the_catalogs():
    assert table() in (ROOT / "docs/engines.md").read_text()


def test_every_family_has_an_example_that_loads():
    served = set()
    for example in (ROOT / "configs/examples").glob("*.yaml"):
        for entry in Catalog(load_settings(example, {})).entries.values():
            if entry.name in REMOTE:
                served.add((entry.name, entry.is_remote))
                is_marked = "non-commercial" in example.read_text()
                assert is_marked == (entry.about.commercial_use is False)
    assert served == {(name, True) for name in REMOTE} | {("omnivoice", False), ("voxcpm2", False)}


def test_fishs_server_has_the_overrides_that_its_xpu_example_relies_on(server):
    wheel = zipfile.ZipFile(next(Path(sys.prefix, "wheels").glob("vllm_omni-*.whl")))
    deploy = yaml.safe_load(wheel.read("vllm_omni/deploy/fish_qwen3_omni.yaml"))
    stage = deploy["platforms"]["xpu"]["stages"][0]
    assert (stage["max_model_len"], stage["gpu_memory_utilization"]) == (2048, 0.8)


def test_the_doctor_passes_the_sentence_and_fails_other_speech(
    environment, switch_on, server, whisper_tiny, recording
):
    switch_on("voxtral", "remote", servers=[server.url])
    environment["RHAPSODE_ENGINES__PIPER__DEVICES"] = '["cpu"]'
    settings = load_settings(environ=environment | {"RHAPSODE_ASR__MODEL": whisper_tiny.name})
    server.speak = lambda body: samples_of(recording)
    [good], [bad] = (verify_engine(settings, name, None, quietly) for name in ("piper", "voxtral"))
    assert (good.passed, bad.passed) == (True, False)
    assert "voxtral on remote, its own voice: Whisper heard 'The baker" in bad.line
    with pytest.raises(SetupError, match="not served on cuda"):
        list(verify_engine(settings, "piper", "cuda", quietly))


def test_the_doctor_allows_a_misheard_word_but_no_lost_ending():
    assert is_the_sentence(SENTENCE.upper().replace("WALKED", "walk"))
    assert not is_the_sentence(SENTENCE.removesuffix(" by."))
    assert not is_the_sentence(f"Early in the morning. {SENTENCE}")


def test_a_mistyped_voice_gets_the_closest_names_first():
    names = ["de_DE-thorsten-low", "en_US-joe-medium", "en_US-john-medium"]
    assert similar_names("en_US-jon-medium", names) == ["en_US-john-medium", "en_US-joe-medium"]
    assert similar_names("nobody", names) == []
