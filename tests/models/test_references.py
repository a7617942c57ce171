import contextlib
import io
import re

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.audio.levels import join_spans, sounding_spans, speech_rms
from models.audio.postprocessing import finish_clone
from models.audio.samples import Audio, Word
from models.catalog.entry import Cloning
from models.catalog.kokoro import KokoroEntry
from models.errors import UnusableReferenceError
from models.references.decoding import decode
from models.references.preparation import prepare, raise_level
from models.references.reference import pack_tokens, unpack_tokens
from models.references.transcripts import tidy_transcript
from tests.support.clips import RATE, babble, hiss, silence, wav_of
from tests.support.tone import pitch_of

CLONING = Cloning(RATE, hop=640, min_seconds=1, max_seconds=30, encoder_revision="")


def prepared(*pieces, has_transcript=False):
    return prepare(wav_of(*pieces), CLONING, has_transcript=has_transcript)


def encoded(container, codec, rate, layout):
    file = io.BytesIO()
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(babble(2, rate=rate)[None], "flt", "mono")
        frame.sample_rate = rate
        output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


@pytest.mark.parametrize(
    "kind",
    [
        ("wav", "pcm_u8", 8000, "mono"),
        ("wav", "pcm_s24le", 96000, "5.1"),
        ("wav", "pcm_f64le", 44100, "7.1"),
        ("flac", "flac", 22050, "stereo"),
        ("mp3", "libmp3lame", 44100, "stereo"),
        ("ipod", "aac", 48000, "stereo"),
        ("ogg", "libopus", 48000, "mono"),
        ("webm", "libopus", 48000, "stereo"),
    ],
    ids=str,
)
def test_every_usual_kind_of_file_is_decoded_to_mono_at_the_engines_rate(kind):
    samples = decode(encoded(*kind), RATE).samples
    assert len(samples) / RATE == pytest.approx(2, abs=0.06)
    assert pitch_of(samples, RATE) == 300


def test_speech_in_one_channel_of_many_is_kept():
    channels = np.zeros((2 * RATE, 11), np.float32)
    channels[:, 10] = babble(2)
    assert pitch_of(prepare(wav_of(channels), CLONING, has_transcript=False).pcm, RATE) == 300


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "cannot be decoded"),
        (b"This is not audio." * 50, "cannot be decoded"),
        (wav_of(silence(0)), "empty"),
        (wav_of(babble(2), [np.nan]), "NaN"),
        (wav_of(silence(8)), "silent"),
        (wav_of(babble(8, level=0.0004)), "silent"),
        (wav_of(np.stack([babble(2), -babble(2)], axis=1)), "silent"),
        (wav_of(hiss(8)), "steady noise"),
        (wav_of(silence(5), hiss(4), silence(5)), "steady noise"),
        (wav_of(0.1 * np.sin(np.arange(8 * RATE) * 2 * np.pi * 50 / RATE)), "steady noise"),
        (wav_of(silence(9), babble(0.3)), "needs 1"),
        (wav_of(babble(601, rate=4000), rate=4000), "longer than 10 minutes"),
        (wav_of(babble(2), rate=1), "too low"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_clip_is_refused_by_name(content, cause):
    with pytest.raises(UnusableReferenceError, match=cause):
        prepare(content, CLONING, has_transcript=False)


def test_a_playlist_cannot_make_the_decoder_open_a_file(tmp_path, monkeypatch):
    (tmp_path / "private.wav").write_bytes(wav_of(babble(2)))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UnusableReferenceError, match="cannot be decoded"):
        decode(b"ffconcat version 1.0\nfile private.wav\n", RATE)


@given(st.sampled_from([("flac", "flac"), ("mp3", "libmp3lame"), ("wav", "pcm_s16le")]), st.data())
def test_a_damaged_file_gives_samples_or_a_refusal(kind, data):
    content = bytearray(encoded(*kind, 8000, "mono")[:3000])
    for _ in range(3):
        content[data.draw(st.integers(0, 200))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(UnusableReferenceError):
        assert np.isfinite(decode(bytes(content), RATE).samples).all()


def test_a_raised_clip_is_clamped():
    click = np.zeros(7057, np.float32)
    click[0] = 1
    assert raise_level(click, rms=0.0119).max() == 1


@pytest.mark.parametrize("level", [0.002, 0.05, 0.6])
def test_a_quiet_clip_is_raised_before_silence_is_removed_and_a_loud_one_is_left(level):
    clip = prepared(babble(4, level=level))
    assert len(clip.pcm) == 4 * RATE
    assert speech_rms(clip.audio.samples, RATE) == pytest.approx(max(0.1, clip.rms), rel=0.01)
    assert clip.rms == pytest.approx(level * 0.469, rel=0.02)
    assert ["very quiet" in warning for warning in clip.warnings] == [True] * (level == 0.002)


@pytest.mark.parametrize(
    ("syllables", "noise", "faults"),
    [(12, 0.001, []), (7, 0.001, ["too short"]), (12, 0.02, ["too noisy"])],
)
def test_a_clip_that_will_clone_badly_gets_a_warning(syllables, noise, faults):
    speech = np.concatenate([babble(0.35), silence(0.25)] * syllables)
    content = wav_of(speech + hiss(len(speech) / RATE, noise))
    clip = prepare(content, KokoroEntry.cloning, has_transcript=False)
    assert [re.search(r"too \w+", warning)[0] for warning in clip.warnings] == faults


def test_neither_padding_nor_a_click_changes_the_volume():
    speech = babble(4, level=0.01)
    bare = prepared(speech).rms
    assert prepared(silence(9.003), speech, silence(20)).rms == bare
    assert prepared(hiss(9, 0.00005), speech).rms == pytest.approx(bare, rel=0.01)
    assert prepared(np.ones(20, np.float32), speech).rms == pytest.approx(bare, rel=0.1)


@pytest.mark.parametrize(("gap_ms", "lost_ms"), [(199, 0), (200, 0), (400, 0), (500, 100)])
def test_the_gap_rule(gap_ms, lost_ms):
    sound = np.full(RATE + 37, 0.1, np.float32)
    samples = np.concatenate([sound, silence(gap_ms / 1000), sound])
    kept = join_spans(samples, sounding_spans(samples, RATE, gap_ms=200, edge_ms=200))
    assert len(samples) - len(kept) == lost_ms * RATE // 1000


@given(st.lists(st.tuples(st.integers(0, 12000), st.integers(1, 3000)), min_size=1, max_size=5))
def test_removing_silence_never_removes_sound(runs):
    samples = np.concatenate([np.repeat(np.float32([0, 0.1]), run) for run in runs])
    kept = join_spans(samples, sounding_spans(samples, RATE, gap_ms=200, edge_ms=100))
    assert np.count_nonzero(kept) == np.count_nonzero(samples)


def test_the_length_is_a_whole_number_of_hops():
    assert len(prepared(babble(2.03)).pcm) == 50 * 640


@pytest.mark.parametrize("room", [0, 0.01], ids=["digital silence", "room noise"])
def test_a_long_clip_is_cut_at_pauses_to_a_piece_full_of_speech(room):
    phrases = np.concatenate([silence(20), *[babble(3.6), silence(0.4)] * 20])
    clip = prepared(phrases + hiss(100, room))
    samples = clip.audio.samples
    assert 11 < len(samples) / RATE <= 15
    assert np.mean(np.abs(samples) > 0.04) > 0.55
    assert max(np.abs(samples[:1600]).max(), np.abs(samples[-1600:]).max()) < 0.06
    assert "are used" in clip.warnings[0]


def test_a_long_clip_that_never_pauses_is_cut_all_the_same():
    assert 3 <= len(prepared(babble(40)).pcm) / RATE <= 15
    lead = [silence(5), babble(0.05), silence(15)]
    clip = prepared(np.concatenate([*lead, babble(80)]) + hiss(100.05, 0.005))
    assert np.mean(np.abs(clip.audio.samples) > 0.04) > 0.55


def test_a_clip_with_a_transcript_is_used_whole_or_refused_with_the_limit():
    assert len(prepared(babble(28), has_transcript=True).pcm) == 28 * RATE
    with pytest.raises(UnusableReferenceError, match="at most 30"):
        prepared(babble(31), has_transcript=True)


@pytest.mark.parametrize(
    ("given", "tidy"),
    [
        (None, None),
        ("", None),
        (" \n\u3000", None),
        ("Hello  there\n", "Hello there."),
        ("Hello,", "Hello."),
        ("“Who?”", "“Who?”"),
        ("雨が降っています", "雨が降っています。"),
        ("你好！", "你好！"),
        ("你好 Anna", "你好 Anna."),
    ],
)
def test_a_transcript_is_absent_or_closed_in_its_own_script(given, tidy):
    assert tidy_transcript(given) == tidy


def test_tokens_are_stored_in_a_form_that_cannot_hold_code():
    tokens = {"codes": np.arange(12).reshape(3, 4).T, "scale": np.float32(0.5)}
    again = unpack_tokens(pack_tokens(tokens))
    assert all(np.array_equal(again[name], tokens[name]) for name in tokens)
    with pytest.raises(Exception, match="object"):
        pack_tokens({"code": np.array([print])})


@pytest.mark.parametrize(("reference_rms", "rms"), [(0.05, 0.05), (0.001, 0.01)])
def test_cloned_speech_is_tidied_and_its_word_times_follow(reference_rms, rms):
    samples = np.concatenate([silence(2), babble(1), silence(3), babble(1), silence(0.5)])
    words = (Word("one", 2, 3), Word("two", 6, 7))
    finished = finish_clone(Audio(samples, RATE, words), reference_rms)
    assert len(finished.samples) / RATE == pytest.approx(0.2 + 1 + 1 + 1 + 0.2, abs=0.001)
    assert speech_rms(finished.samples, RATE) == pytest.approx(rms, rel=0.01)
    times = [t for word in finished.words for t in (word.start_seconds, word.end_seconds)]
    assert times == pytest.approx([0.2, 1.2, 2.2, 3.2], abs=0.001)


def test_cloned_speech_fades_in_and_out_and_never_clips():
    samples = finish_clone(Audio(babble(1), RATE), reference_rms=0.9).samples
    assert not samples[:1601].any()
    assert not samples[-1601:].any()
    assert 0 < np.abs(samples[1601:1620]).max() < 0.1 < np.abs(samples).max() < 1


def test_a_clone_that_says_nothing_is_a_failure():
    with pytest.raises(ValueError, match="silence"):
        finish_clone(Audio(silence(1), RATE), 0.1)
