"""The Piper engine, on real weights."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from piper import PiperVoice, SynthesisConfig

from configs.loading import load_settings
from models.catalog import Catalog, VoiceRequest
from models.engines.protocol import make_engine
from models.errors import ModelUnavailableError, RefusedError, UnspeakableError
from models.text.espeak import espeak_in_use
from models.text.phonemes import MAX_PHONEMES, PiperPhonemiser
from models.utterance import Utterance
from tests.support.piper_graphs import add_speaker_input

TEXT = "The ferry leaves at midnight."


@pytest.fixture(scope="module")
def voices_dir(tmp_path_factory, piper_files):
    """Holds `duo`: the real voice with a speaker input added, which divides its loudness.

    No real voice does that, so it is run untuned.
    """
    folder = tmp_path_factory.mktemp("voices")
    model = onnx.load(piper_files[0])
    graph = model.graph
    [last] = [node for node in graph.node if "output" in node.output]
    last.output[0] = "plain"
    add_speaker_input(graph)
    graph.node.extend(
        [
            helper.make_node("Cast", ["sid"], ["speaker"], to=TensorProto.FLOAT),
            helper.make_node("Exp", ["speaker"], ["divisor"]),
            helper.make_node("Div", ["plain", "divisor"], ["output"]),
        ]
    )
    onnx.save(model, folder / "duo.onnx")
    speakers = {"num_speakers": 2, "speaker_id_map": {"Near": 0, "0": 1}}
    config = json.loads(piper_files[1].read_bytes()) | speakers
    (folder / "duo.onnx.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def catalog(voices_dir):
    environ = {"RHAPSODE_ENGINES__PIPER__OPTIONS__VOICES_DIR": str(voices_dir)}
    return Catalog(load_settings(environ=environ))


@pytest.fixture(scope="module")
def engine(catalog):
    return make_engine(catalog.entries["piper"], "cpu")


@pytest.fixture(scope="module")
def say(catalog, engine):
    def say(*texts, **asked):
        casting = catalog.cast(VoiceRequest(**asked))
        engine.load(casting.voice.name, casting.voice.fingerprint, lambda *_: None)
        spoken = engine.speak([Utterance(text, casting.manner) for text in texts])
        return list(spoken)[-1].samples

    return say


@pytest.fixture(scope="module")
def config(piper_files):
    return json.loads(piper_files[1].read_bytes())


def test_a_seed_decides_the_samples_whatever_else_is_said(say):
    global_state = np.random.get_state()[1].copy()
    first = say(TEXT)
    assert np.array_equal(first, say("Something else first.", TEXT))
    assert not np.array_equal(first, say(TEXT, seed=1))
    assert np.array_equal(say(TEXT, seed=-5), say(TEXT, seed=-5))
    assert np.array_equal(global_state, np.random.get_state()[1])


def test_without_noise_the_samples_are_pipers_own(say, piper_files):
    silent = SynthesisConfig(noise_scale=0, noise_w_scale=0, normalize_audio=False)
    with espeak_in_use():
        [theirs] = PiperVoice.load(*piper_files).synthesize(TEXT, silent)
    ours = say(TEXT, extra_params={"noise_scale": 0, "noise_w_scale": 0})
    np.testing.assert_allclose(ours, theirs.audio_float_array, atol=1e-3)


@pytest.mark.parametrize("voice", [None, "duo"])
def test_a_long_sentence_streams_in_chunks_that_join_to_the_whole(say, catalog, engine, voice):
    text = (
        "The ferry, which had waited all evening for the tide and for the last of the drovers, "
        "left at midnight with its lamps out."
    )
    whole = say(text, voice=voice)
    chunks = list(engine.stream(Utterance(text, catalog.cast(VoiceRequest(voice=voice)).manner)))
    assert len(chunks[0].samples) < len(whole) / 3
    np.testing.assert_allclose(np.concatenate([c.samples for c in chunks]), whole, atol=1e-6)


def test_speed_changes_the_length(say):
    slow, normal, fast = (len(say(TEXT, speed=speed)) for speed in (0.5, 1, 2))
    assert slow > 1.4 * normal > 1.4 * 1.2 * fast


def test_a_speaker_is_chosen_by_name_or_position(say):
    plain = say(TEXT)
    for voice, divisor in {"duo": 1, "DUO:near": 1, "duo:0": np.e, "duo:#1": np.e}.items():
        np.testing.assert_allclose(say(TEXT, voice=voice), plain / divisor, atol=2e-4)
    assert np.array_equal(say(TEXT), plain)


@pytest.mark.parametrize(
    ("asked", "field", "says"),
    [
        ({"voice": "duo:far"}, "voice", "such as Near"),
        ({"voice": "duo:#2"}, "voice", "#0 to #1"),
        ({"voice": "en_US-ljspeech-medium:2"}, "voice", "has one speaker"),
        ({"voice": "ljspeech"}, "voice", "en_US-ljspeech-medium"),
        ({"voice": "../../duo"}, "voice", "no voice"),
        ({"voice": "en_US-ljspeech-medium", "language": "de"}, "language", "speaks en_US"),
        ({"instructions": "Softly."}, "instructions", "cannot follow"),
        ({"extra_params": {"cfg_value": 2}}, "extra_params", "noise_scale"),
    ],
)
def test_what_piper_cannot_honour_is_refused_by_name(catalog, asked, field, says):
    with pytest.raises(RefusedError) as caught:
        catalog.cast(VoiceRequest(**asked))
    assert says in caught.value.reasons[field]


def test_the_hubs_speakers_are_known_without_their_download(catalog):
    first, second = (
        catalog.cast(VoiceRequest(voice=f"en_GB-vctk-medium:{n}")) for n in ("p239", "p236")
    )
    assert (first.voice.name, second.voice.name) == ("en_GB-vctk-medium:#0", "en_GB-vctk-medium:#1")
    assert first.manner != second.manner


def test_naming_the_voices_own_language_changes_nothing(catalog):
    assert (
        catalog.cast(VoiceRequest(language="en-GB")).manner == catalog.cast(VoiceRequest()).manner
    )


def test_a_replaced_voice_is_not_passed_off_as_the_one_accepted(engine):
    with pytest.raises(ModelUnavailableError, match="version of voice duo"):
        engine.load("duo", "an-older-fingerprint", lambda *_: None)


def test_text_with_no_sounds_is_a_failure_and_not_silence(say):
    with pytest.raises(UnspeakableError):
        say("٣")


def test_brackets_are_text_and_not_phonemes(config):
    phonemiser = PiperPhonemiser(config)
    assert phonemiser.id_runs("[[[hello]]]") == phonemiser.id_runs("hello")


def test_text_that_swells_is_said_in_runs_under_the_limit(config):
    runs = PiperPhonemiser(config).id_runs("777777 " * 40)
    assert len(runs) > 1
    assert max(map(len, runs)) <= 2 * MAX_PHONEMES + 3


def test_threads_with_different_languages_do_not_mix(config):
    both = [PiperPhonemiser(config | {"espeak": {"voice": voice}}) for voice in ("en", "de")]
    expected = [phonemiser.id_runs("Wind and winter.") for phonemiser in both]
    assert expected[0] != expected[1]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda each: each.id_runs("Wind and winter."), both * 200))
    assert found == expected * 200
