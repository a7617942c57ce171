"""Kokoro in an installation that has ONNX Runtime and no torch."""

import json
import subprocess
import sys

import numpy as np
import pytest

from configs.loading import load_settings
from models.catalog import Catalog, VoiceRequest
from models.engines.kokoro.without_torch import convolution
from models.engines.kokoro.without_torch.engine import OnnxKokoroEngine
from models.engines.kokoro.without_torch.network import Network
from models.engines.protocol import make_engine
from models.errors import ModelUnavailableError
from models.hub import quietly
from models.utterance import Utterance
from store import tables
from tasks.runtime.slots import Slot
from tests.support.clips import babble, data_uri, wav_of
from tests.support.commands import ROOT
from tests.support.tone import ToneEngine

pytestmark = pytest.mark.weights

TEXT, VOICE = "Wait for me, Ann.", "bf_emma(2)+am_adam"
# None in `sys.modules` makes a module look as if it were not installed.
WITHOUT_TORCH = """
import json, sys
sys.modules["torch"] = None
from tests.models.engines.kokoro.test_without_torch import say
takes = say(1, 2, 1)
print(json.dumps([[take.samples.tolist() for take in takes], repr(takes[0].words)]))
"""


def say(*seeds):
    catalog = Catalog(load_settings(environ={}))
    casts = [catalog.cast(VoiceRequest(voice=VOICE, speed=1.3, seed=seed)) for seed in seeds]
    engine = make_engine(casts[0].entry, "cpu")
    engine.load(casts[0].voice.name, casts[0].voice.fingerprint, quietly)
    return list(engine.speak([Utterance(TEXT, cast.manner) for cast in casts]))


def decibels(wanted, made):
    return 10 * np.log10(np.sum(wanted**2) / np.sum((wanted - made) ** 2))


def test_it_makes_the_take_that_torch_does(entry):
    run = subprocess.run([sys.executable, "-c", WITHOUT_TORCH], cwd=ROOT, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    takes, words = json.loads(run.stdout)
    first, other_seed, again = np.float32(takes)
    [wanted] = say(1)
    assert words == repr(wanted.words)
    assert len(wanted.words) == 4
    # The bound leaves room for torch's bfloat16 path, and another seed falls well short of it.
    assert decibels(wanted.samples, first) > 25 > decibels(wanted.samples, other_seed)
    np.testing.assert_array_equal(again, first)


@pytest.mark.parametrize("taps", convolution.TILE_SIZES)
@pytest.mark.parametrize("dilation", [1, 3, 5])
def test_a_convolution_is_right_at_any_length(taps, dilation, monkeypatch):
    monkeypatch.setattr(convolution, "BLOCK_TILES", 5)
    random = np.random.default_rng(taps)
    weight = random.standard_normal((4, 4, taps), np.float32)
    bias, alpha, scale, shift = random.uniform(0.5, 2, (4, 4)).astype(np.float32)
    layer = convolution.SnakeConvolution(weight, bias, alpha, dilation)
    for length in (1, 39, 40, 41, 123):
        x = random.standard_normal((length, 4), np.float32)
        normalised, margin = x * scale + shift, dilation * (taps // 2)
        activated = normalised + np.sin(alpha * normalised) ** 2 / alpha
        padded = np.pad(activated, [(margin, margin), (0, 0)])
        terms = (padded[tap * dilation :][:length] @ weight[..., tap].T for tap in range(taps))
        made = np.concatenate([block for _, block in layer.blocks(x, scale, shift)])
        assert decibels(bias + sum(terms), made) > 60


@pytest.mark.parametrize("content", [b"", b"not a graph"])
def test_damaged_weights_are_named(tmp_path, content):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ModelUnavailableError, match=r"Delete .*model\.onnx"):
        Network(tmp_path / "model.onnx")


class TestTheService:
    @pytest.fixture
    def environment(self, environment, monkeypatch):
        monkeypatch.setattr("models.catalog.kokoro.are_installed", lambda modules: False)
        return environment | {"RHAPSODE_ENGINES__KOKORO__DEVICES": '["cuda", "cpu"]'}

    def test_only_the_cpu_serves_it_and_no_lane_clones_for_it(self, backends):
        served = {
            queue: "kokoro" in Slot(queue, queue).serves(backends.settings, backends.catalog)
            for queue in ("cpu", "cuda", "cpu.voices")
        }
        assert served == {"cpu": True, "cuda": False, "cpu.voices": False}

    def test_a_stock_voice_is_accepted_and_a_clone_is_refused_with_the_remedy(self, service):
        service.say("Hello.", voice="af_heart")
        fields = {"input": "Hello.", "model": "kokoro", "ref_text": "Some words."}
        clip = {"ref_audio": ("clip.wav", wav_of(babble(4)))}
        error = service.http.post("/v1/jobs", data=fields, files=clip).json()["error"]
        assert error["code"] == "model_not_installed"
        assert "Cloning with kokoro" in error["message"]
        assert "pip install '.[torch]'" in error["message"]

    def test_a_clone_waits_however_long_the_workers_with_torch_are_away(
        self, use_mimic, whisper, service, monkeypatch
    ):
        clip = {"ref_audio": data_uri(wav_of(babble(4))), "ref_text": "Some words."}
        job_id, without_torch = service.say("Hello.", model="mimic", **clip), service.worker()
        service.worker("cpu.voices").work()
        with monkeypatch.context() as lacking:
            lacking.setattr(ToneEngine, "load_clone", OnnxKokoroEngine.load_clone)
            for _ in range(5):
                without_torch.work()
                job = service.job(job_id)
                service.backdate(tables.load_failures.c.first_at)
                service.backdate(tables.load_failures.c.retry_at)
        assert job["status"] == "running"
        assert "waits for a worker that has torch" in job["activity"]["description"]
        service.worker().work()
        assert service.job(job_id)["status"] == "succeeded"
