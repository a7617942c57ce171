"""The Kokoro engine, on real weights."""

import re
from importlib.util import find_spec

import numpy as np
import onnx
import onnxruntime
import pytest

from configs.loading import load_settings
from models.audio.samples import Audio
from models.catalog import Catalog, VoiceRequest, kokoro_files
from models.catalog.kokoro import FRAME_SAMPLES, SAMPLE_RATE
from models.catalog.kokoro_packs import LANGUAGES
from models.errors import ModelUnavailableError, UnspeakableError, UnusableReferenceError
from models.hub import quietly
from models.references.reference import Reference, pack_tokens
from models.utterance import Manner, Utterance
from tests.models.engines.kokoro.conftest import CLIP_TEXT

if find_spec("torch"):
    import torch

    from models.engines.kokoro import decoder, phonemes, prosody
    from models.engines.kokoro.cloning import alignment, recipe, spectra
    from models.engines.kokoro.cloning.formants import sharpen_formants
    from models.engines.kokoro.cloning.pitch import track_pitch
    from models.engines.kokoro.layers import Layers
    from models.engines.kokoro.voices import draw_noise, read_pack, style_for

TEXT = "Wait for me."

pytestmark = [pytest.mark.weights, pytest.mark.usefixtures("entry")]


@pytest.fixture(scope="module")
def say(engine):
    catalog = Catalog(load_settings(environ={}))

    def say(*texts, **direction):
        casting = catalog.cast(VoiceRequest(model="kokoro", **direction))
        engine.load(casting.voice.name, casting.voice.fingerprint, quietly)
        return list(engine.speak([Utterance(text, casting.manner) for text in texts]))[-1]

    return say


@pytest.fixture(scope="module")
def phonemiser():
    return phonemes.Phonemiser.from_file(kokoro_files.model_file(kokoro_files.VOCABULARY, quietly))


def global_states():
    return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()


def median_pitch(audio):
    pitch = track_pitch(audio.samples)
    return np.median(pitch[pitch > 0])


def colour(audio):
    """The long-term spectrum in decibels, whatever the volume."""
    samples = torch.from_numpy(audio.samples / audio.samples.std())
    return 10 * spectra.band_power(spectra.spectrum(samples)).mean(0)[4:64].log10().numpy()


def signal_to_noise(theirs, ours):
    return 10 * np.log10(np.sum(theirs**2) / np.sum((theirs - np.asarray(ours)) ** 2))


def test_ipa_is_spelt_in_the_models_symbols_and_timed_as_its_word(phonemiser):
    text = "See [Nw Yk](/nuː ˈjɔːrk/) by [Dy](/ˈdeɪ/)."
    symbols = phonemiser.phonemise(text, "en-US")
    spans = {word: symbols[a:b] for word, a, b in phonemiser.word_spans(text, symbols, "en-US")}
    assert (spans["Nw Yk"], spans["Dy."]) == ("nu jˈɔɹk", "dˈA")


@pytest.fixture(scope="module")
def onnx_run(entry, phonemiser):
    ids = phonemiser.ids(phonemiser.phonemise("Quick, judge my vow!", "en-US"))
    row = style_for(read_pack(entry.packs.read("am_adam", quietly)), ids)
    model = onnx.load(kokoro_files.model_file(kokoro_files.WEIGHTS, quietly))
    for layer in ("F0_conv", "N_conv", "generator/noise_convs.0"):
        [node] = [n for n in model.graph.node if n.name == f"/decoder/decoder/{layer}/Conv"]
        model.graph.output.add(name=node.input[0])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    inputs = {"input_ids": [ids], "style": row[None].numpy(), "speed": np.ones(1, np.float32)}
    return ids, row, session.run(None, inputs)


@pytest.mark.parametrize("is_tuned", [False, True], ids=["plain", "tuned"])
def test_the_model_computes_what_onnx_runtime_does(engine, onnx_run, is_tuned):
    ids, row, (waveform, their_pitch, their_energy, their_source) = onnx_run
    tuned = engine._load_model(quietly).layers
    layers = tuned if is_tuned else Layers(tuned.weights, tuned.device)
    timbre, style = row.chunk(2)
    encoded = prosody.encode_prosody(layers, prosody.run_albert(layers, layers.ids(ids)), style)
    frames = prosody.whole_frames(prosody.predict_durations(layers, encoded))
    pitch, energy = prosody.predict_curves(layers, prosody.repeat_by_frames(encoded, frames), style)
    assert frames.sum() * FRAME_SAMPLES == waveform.size
    np.testing.assert_allclose(pitch, their_pitch[0], atol=0.05)
    np.testing.assert_allclose(energy, their_energy[0], atol=0.01)

    # The graph's source has no noise, so the waveforms agree only if both start from it.
    source = torch.from_numpy(their_source).transpose(1, 2)
    noise = layers.tensor(draw_noise(np.random.default_rng(0), int(frames.sum())))
    ours = decoder.source_spectrum(layers, pitch, noise[None])
    voiced = (pitch[0] > 50).repeat_interleave(decoder.CURVE_SAMPLES // decoder.FFT_HOP)
    assert signal_to_noise(source[0, :-1][voiced, :11].numpy(), ours[0, :-1][voiced, :11]) > 15
    by_token, norm = decoder.encode_phonemes(layers, layers.ids(ids)), layers.adain(timbre)
    features = decoder.decode(
        layers, prosody.repeat_by_frames(by_token, frames), pitch, energy, norm
    )
    samples = decoder.generate(layers, features, decoder.excite(layers, source, norm), norm)
    # The graph also leaves out the division by its windows' overlap.
    decibels = signal_to_noise(waveform[:, 20:-20] / 1.5, samples[:, 20:-20])
    assert decibels > (28 if layers.has_bfloat16 else 60)


def test_a_seed_decides_the_samples_whatever_else_is_said_and_the_threads(say, request):
    before, threads = global_states(), torch.get_num_threads()
    first = say(TEXT).samples
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(threads + 1)
    assert np.array_equal(first, say("Go.", TEXT).samples)
    assert not np.array_equal(first, say(TEXT, seed=-1).samples)
    assert global_states() == before


def test_speed_changes_the_length_and_not_the_pitch(say):
    slow, fast = say(TEXT, speed=0.8), say(TEXT, speed=1.6)
    assert len(slow.samples) / len(fast.samples) == pytest.approx(2, rel=0.25)
    assert median_pitch(slow) == pytest.approx(median_pitch(fast), rel=0.2)


def test_a_blend_lies_between_its_voices(say):
    voices = ("am_onyx", "am_onyx+af_bella", "af_bella")
    low, middle, high = (median_pitch(say(TEXT, voice=voice)) for voice in voices)
    assert 1.1 * low < middle < high / 1.1


def test_words_are_timed_where_they_sound(say):
    text = "Stop... In the 42 — go!"
    audio = say(text)
    assert [word.text for word in audio.words] == text.split()
    times = [time for word in audio.words for time in (word.start_seconds, word.end_seconds)]
    assert times == sorted(times)
    sounding = np.flatnonzero(np.abs(audio.samples) > 0.01) / SAMPLE_RATE
    assert times[0] == pytest.approx(sounding[0], abs=0.1)
    assert times[-1] == pytest.approx(sounding[-1], abs=0.2)
    lengths = {word.text: word.end_seconds - word.start_seconds for word in audio.words}
    assert lengths["42"] > 2 * lengths["the"] > lengths["—"] == 0


def test_text_over_the_limit_keeps_its_tail(say, phonemiser, monkeypatch):
    symbols = phonemiser.phonemise("777777 " * 40, "en-US")
    pieces = phonemes.split_chunks(symbols)
    assert "".join(pieces) == symbols
    assert max(map(len, pieces)) <= phonemes.MAX_SYMBOLS < len(symbols)
    monkeypatch.setattr(phonemes, "MAX_SYMBOLS", 12)
    audio = say("Come here, my friend.")
    last = audio.words[-1]
    start, end = (round(time * SAMPLE_RATE) for time in (last.start_seconds, last.end_seconds))
    assert last.text == "friend."
    assert audio.samples[start:end].std() > 0.01 > np.abs(audio.samples[end + 4800 :]).max()


@pytest.mark.parametrize(
    ("language", "text", "symbols"),
    [
        ("en-US", "Mr. Joyce, go home—now!", "mˈɪstəɹ ʤˈYs, ɡˌO hˈOm— nˈW!"),
        ("en-US", "Yes, I have. I'll buy ice.", "jˈɛs, ˌI hˈæv. ˌIl bˈI ˈIs."),
        ("en-GB", "A square boat.", "ɐ skwˈɛː bˈQt."),
        ("es", "¿Mucho?", "mˈuʧo?"),
        ("fr", "Les amis.", "lez amˈi."),
        ("hi", "नमस्ते।", "nəmˈʌsteː."),
        ("it", "Pizza.", "pˈiʦːa."),
        ("pt-BR", "Não.", "nˈɐ̃ʊ̃."),
    ],
)
def test_each_language_is_spelt_as_the_model_learnt_it(phonemiser, language, text, symbols):
    assert language in LANGUAGES.values()
    assert phonemiser.phonemise(text, language) == symbols


def test_a_voice_reads_in_its_own_language(say):
    english, french = (
        say("99", voice=voice) for voice in ("af_sky(51)+ff_siwis(50)", "af_sky(50)+ff_siwis(51)")
    )
    assert len(french.samples) > len(english.samples) + 2400  # Quatre-vingt-dix-neuf.


def test_text_with_no_sounds_is_a_failure_and_not_silence(say):
    with pytest.raises(UnspeakableError):
        say("…")


def test_a_replaced_voice_is_not_passed_off_as_the_one_accepted(engine):
    with pytest.raises(ModelUnavailableError, match="version of voice af_sky"):
        engine.load("af_sky", "an-older-fingerprint", quietly)


@pytest.mark.parametrize("hertz", [75, 140, 330])
def test_the_tracker_finds_a_pitch_and_its_absence(hertz):
    clock = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    tone = sum(np.sin(2 * np.pi * n * hertz * clock) / n for n in range(2, 8))  # No fundamental.
    hiss = np.random.default_rng(0).standard_normal(len(clock))
    pitch = track_pitch(np.concatenate([tone, 0.3 * hiss]).astype(np.float32))
    np.testing.assert_allclose(pitch[4:36], hertz, rtol=0.01)
    assert not pitch[44:].any()


def test_warping_follows_a_stretch_and_leaves_no_token_without_a_frame():
    stretched = np.repeat(np.arange(4), [1, 5, 1, 3])
    columns, distance = alignment.time_warp(1.0 * (np.arange(4)[:, None] != stretched))
    assert (columns.tolist(), distance) == ([0, 3, 6, 8], 0)
    assert alignment.lengths_between(np.array([0, 5, 5, 5, 10]), 10).tolist() == [1, 3, 1, 1, 3, 1]


def test_a_clone_is_nearer_to_its_clip_than_a_stock_voice_is(engine, say, reference, tokens):
    text = "Nobody knows why the lamp was lit."
    stock = say(text)
    engine.load_clone(tokens, quietly)
    [cloned] = engine.speak([Utterance(text, Manner("", ""))])
    assert median_pitch(cloned) == pytest.approx(median_pitch(reference.audio), rel=0.12)
    cloned_gap, stock_gap = (np.std(colour(a) - colour(reference.audio)) for a in (cloned, stock))
    assert cloned_gap < 0.75 * stock_gap
    assert [word.text for word in cloned.words] == text.split()


def test_a_new_fit_is_sharpened_and_a_fit_from_revision_4_is_not(entry, engine, tokens):
    def speak(voice):
        engine.load_clone(voice, quietly)
        return torch.from_numpy(next(engine.speak([Utterance(TEXT, Manner("", ""))])).samples)

    assert "4" in entry.cloning.earlier_revisions
    old = speak({name: array for name, array in tokens.items() if name != "sharpening"})
    assert torch.allclose(speak(tokens), sharpen_formants(old, recipe.SHARPENING), atol=1e-5)


def test_sharpening_deepens_formants_and_keeps_the_colour_and_the_level(reference):
    def depth(samples):
        power = spectra.band_power(spectra.spectrum(samples))
        loud = power[power.sum(1) > power.sum(1).median()]
        return (loud.log() @ spectra.cosine_basis(32)[:, 8:]).std(0).mean()

    plain = torch.from_numpy(reference.audio.samples)
    sharp = sharpen_formants(plain, recipe.SHARPENING)
    assert depth(sharp) > 1.2 * depth(plain)
    assert 0.9 < sharp.std() / plain.std() < 1.1
    assert np.abs(colour(Audio(sharp.numpy(), SAMPLE_RATE)) - colour(reference.audio)).max() < 1.5


@pytest.mark.parametrize("frames", [1, 40])
def test_sharpening_leaves_silence_silent(frames):
    silence = torch.zeros(frames * FRAME_SAMPLES)
    assert torch.equal(sharpen_formants(silence, recipe.SHARPENING), silence)


def test_a_clone_speaks_the_language_asked_for_or_else_its_own(engine, tokens):
    engine.load_clone(tokens, quietly)
    own, english, french = (
        next(engine.speak([Utterance("90", Manner("", "", language=language))])).samples
        for language in (None, "en-US", "fr")
    )
    assert np.array_equal(own, english)
    assert len(french) > len(own)  # Quatre-vingt-dix.


def test_fitting_repeats_exactly_and_reports_its_progress(engine, reference, monkeypatch):
    monkeypatch.setitem(recipe.EFFORTS, "best", recipe.Effort(prosody_steps=1, timbre_steps=1))
    monkeypatch.setattr("models.engines.kokoro.engine.STOCK_PACKS", ["af_sky", "bf_emma"])
    monkeypatch.setattr(phonemes, "MAX_SYMBOLS", 12)  # As if the clip were long.
    short = Reference(
        Audio(reference.audio.samples[:36000], SAMPLE_RATE), "The ferry leaves.", "en-GB"
    )
    before, fractions = global_states(), []
    first = engine.encode(short, {}, lambda _, fraction: fractions.append(fraction))
    assert pack_tokens(first) == pack_tokens(engine.encode(short, {}, quietly))
    assert global_states() == before
    known = [fraction for fraction in fractions if fraction is not None]
    assert known == sorted(known)
    assert 0 <= known[0] < known[-1] <= 1


@pytest.mark.parametrize(
    ("transcript", "language", "is_noise", "says"),
    [
        (CLIP_TEXT, "de", False, "'de', which Kokoro cannot read"),
        ("Oh.", None, False, "too short"),
        (CLIP_TEXT * 8, None, False, "too long"),
        (CLIP_TEXT, None, True, "no voiced speech"),
    ],
    ids=["language", "short", "long", "noise"],
)
def test_an_unusable_reference_is_explained(
    engine, reference, transcript, language, is_noise, says
):
    hiss = np.random.default_rng(0).standard_normal(3 * SAMPLE_RATE, dtype=np.float32)
    audio = Audio(0.1 * hiss, SAMPLE_RATE) if is_noise else reference.audio
    with pytest.raises(UnusableReferenceError, match=re.escape(says)):
        engine.encode(Reference(audio, transcript, language), {}, quietly)
