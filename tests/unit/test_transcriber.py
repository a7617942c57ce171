import pytest

from configs.errors import SetupError
from configs.loading import load_settings
from models.asr.checkpoint import Checkpoint
from models.audio.samples import Audio
from models.errors import ModelUnavailableError
from models.hub import quietly
from models.references.decoding import decode
from tests.support.clips import RATE, babble, hiss, silence


def load(checkpoint):
    from models.asr.transcriber import Transcriber

    return Transcriber(checkpoint, "cpu", quietly)


@pytest.fixture(scope="module")
def transcriber(whisper_tiny):
    return load(whisper_tiny)


@pytest.fixture
def folder(whisper_tiny, tmp_path):
    weights = whisper_tiny.weights(quietly)
    for name in (weights.name, "config.json"):
        (tmp_path / name).symlink_to(weights.with_name(name))
    return tmp_path


def test_it_hears_words_and_their_language_from_a_folder_too(transcriber, folder, recording):
    import torch

    state = torch.get_rng_state()
    heard = transcriber.hear(decode(recording, 24000))
    assert heard.language == "en"
    assert "warm bread to the window" in heard.text
    assert load(Checkpoint(str(folder))).hear(decode(recording, 24000)) == heard
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "samples",
    [silence(8), hiss(8), babble(8, pitch=50), hiss(8) * babble(8, pitch=0, level=2)],
    ids=["silence", "hiss", "hum", "gusts"],
)
def test_what_it_invents_for_noise_is_not_a_transcript(transcriber, samples):
    assert transcriber.hear(Audio(samples, RATE)) is None


def test_damaged_weights_are_named(folder):
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(ModelUnavailableError, match=r"model\.safetensors is damaged"):
        load(Checkpoint(str(folder)))


def test_a_folder_that_holds_no_whisper_fails_the_check(tmp_path):
    with pytest.raises(SetupError, match=r"asr\.model: There is no config\.json"):
        Checkpoint(str(tmp_path)).check()
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(SetupError, match="not a Whisper model"):
        Checkpoint(str(tmp_path)).check()


def test_the_default_model_depends_on_the_device():
    asr = load_settings(environ={}).asr
    assert Checkpoint.of(asr, "cuda:0").name == "openai/whisper-large-v3-turbo"
    assert Checkpoint.of(asr, "cpu") != Checkpoint.of(asr, "cuda:0")
