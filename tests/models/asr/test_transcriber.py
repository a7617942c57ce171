import numpy as np
import pytest

from configs.errors import SetupError
from configs.loading import load_settings
from models.asr.checkpoint import Checkpoint
from models.asr.transcription import Transcription
from models.audio.samples import Audio
from models.errors import ModelUnavailableError
from models.hub import quietly
from models.proofing.defects import Defect
from models.proofing.verdicts import check_take
from models.references.decoding import decode
from tasks.stages.common.loaded_models import LoadedModels
from tests.support.clips import RATE, RECORDED, babble, hiss, silence


def load(checkpoint, linear=None):
    from models.asr.transcriber import Transcriber

    return Transcriber(checkpoint, "cpu", quietly, linear)


@pytest.fixture(scope="module")
def transcriber(whisper_tiny):
    return load(whisper_tiny)


@pytest.fixture
def folder(whisper_tiny, tmp_path):
    weights = whisper_tiny.weights(quietly)
    whisper_tiny.alignment_heads(quietly)
    for name in (weights.name, "config.json", "generation_config.json"):
        (tmp_path / name).symlink_to(weights.with_name(name))
    return tmp_path


@pytest.fixture(scope="module")
def speech(recording):
    return decode(recording, RATE)


@pytest.fixture(scope="module")
def whole(transcriber, speech):
    [hearing] = transcriber.transcribe_and_align([(speech, RECORDED)], None)
    return hearing


def test_whispers_own_decoder_and_both_of_ours_hear_the_same_from_a_folder_too(
    folder, speech, whole
):
    import torch

    from models.asr.quantisation import FloatLinear

    state = torch.get_rng_state()
    plain = load(Checkpoint(str(folder)), FloatLinear())
    heard, [hearing] = (
        plain.transcribe(speech),
        plain.transcribe_and_align([(speech, RECORDED)], None),
    )
    assert "warm bread to the window" in heard.text
    assert heard.text == hearing.text == whole.text
    assert heard.language == hearing.language == whole.language == "en"
    starts = [word.start_seconds for word in hearing.words]
    assert [word.start_seconds for word in whole.words] == pytest.approx(starts, abs=0.1)
    assert torch.equal(state, torch.get_rng_state())


def test_damage_is_heard_and_neither_company_nor_a_false_text_changes_a_hearing(
    transcriber, speech, whole
):
    assert check_take(RECORDED, None, [], whole).defects == []
    samples, starts = speech.samples, [round(word.start_seconds * RATE) for word in whole.words]
    assert starts == sorted(set(starts))
    damaged = [
        samples[: starts[-2]],
        np.concatenate([samples[: starts[6]], samples[starts[2] :]]),
        np.delete(samples, slice(starts[3], starts[6])),
    ]
    false_text = RECORDED.replace("warm bread", "cold meat").replace("a boy ", "")
    takes = [(Audio(each, RATE), RECORDED) for each in damaged]
    takes += [(speech, RECORDED), (speech, false_text)]
    *hearings, in_company, misled = transcriber.transcribe_and_align(takes, "en")
    assert [check_take(RECORDED, "en", [], each).defects[:1] for each in hearings] == [
        [Defect.END_LOST],
        [Defect.WORDS_REPEATED],
        [Defect.WORDS_MISSING],
    ]
    assert in_company == whole
    assert misled.text == whole.text


def test_integers_come_near_floats_and_a_row_owes_nothing_to_the_others(whisper_tiny):
    import torch

    from models.asr.quantisation import FloatLinear, Int8Linear

    with torch.random.fork_rng([]), torch.inference_mode():
        torch.manual_seed(0)
        layers = torch.nn.Linear(64, 200), torch.nn.Linear(200, 50, bias=False)
        x = torch.randn(6, 64) * torch.tensor([[0], [1e-3], [1], [3], [10], [1e4]])
        plain = FloatLinear().feed_forward(x, *layers)
        rounded = Int8Linear().feed_forward(x, *layers)
        alone = Int8Linear().feed_forward(x[2:3], *layers)
    assert ((rounded - plain).norm(dim=1) < 0.03 * plain.norm(dim=1)).all()
    assert torch.equal(alone, rounded[2:3])


@pytest.mark.parametrize(
    "samples",
    [silence(8), hiss(8), babble(8, pitch=50), hiss(8) * babble(8, pitch=0, level=2)],
    ids=["silence", "hiss", "hum", "gusts"],
)
def test_what_it_invents_for_noise_is_not_a_transcript(transcriber, samples):
    assert transcriber.transcribe(Audio(samples, RATE)) is None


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


def test_the_default_model_depends_on_the_device_except_for_proofing(backends):
    asr = load_settings(environ={}).asr
    proofing = LoadedModels(backends, "cuda:0", is_for_proofs=True)
    assert proofing.checkpoint == Checkpoint.of(asr, "cpu")
    assert Checkpoint.of(asr, "cuda:0").name == "openai/whisper-large-v3-turbo"
    assert Checkpoint.of(asr, "cpu") != Checkpoint.of(asr, "cuda:0")


def test_an_accelerator_hears_a_padded_batch_as_the_cpu_hears_each_take(
    whisper_tiny, transcriber, speech, monkeypatch
):
    from models.asr.quantisation import FloatLinear
    from models.asr.transcriber import Transcriber
    from tests.support.pretend_device import DEVICE, PretendDevice

    false_text = RECORDED.replace("warm bread", "cold meat").replace("a boy ", "")
    opening = Audio(speech.samples[: 2 * RATE], RATE)
    takes = [(opening, RECORDED), (speech, false_text), (speech, RECORDED)]
    with PretendDevice(monkeypatch) as device:
        accelerated = Transcriber(whisper_tiny, str(DEVICE), quietly)
        accelerated._model.float()  # A CPU emulates half precision slowly.
        device.planned = {"Download.wait"}
        results = accelerated.transcribe_and_align(takes, None)
    expected = load(whisper_tiny, FloatLinear()).transcribe_and_align(takes, None)
    for ours, theirs in zip(results, expected, strict=True):
        assert (ours.text, ours.language) == (theirs.text, "en")
        for word, their_word in zip(ours.words, theirs.words, strict=True):
            assert word[1:] == pytest.approx(their_word[1:], abs=0.05)
    # It waits for the languages, for the pass over the texts, and then once a step for all takes.
    assert device.syncs["Download.wait"] < 10


def test_a_batch_that_does_not_fit_in_memory_is_halved(transcriber, speech, monkeypatch):
    sizes = []

    def transcribe_two_at_most(_network, _heads, clips, *_):
        sizes.append(len(clips))
        if len(clips) > 2:
            raise RuntimeError("CUDA out of memory.")
        return [Transcription(text) for _, text in clips]

    monkeypatch.setattr("models.asr.transcriber.transcribe_batch", transcribe_two_at_most)
    monkeypatch.setattr(transcriber, "batch_size", 16)
    heard = transcriber.transcribe_and_align([(speech, text) for text in "abcde"], "en")
    assert ([each.text for each in heard], sizes) == (list("abcde"), [5, 2, 2, 1])
