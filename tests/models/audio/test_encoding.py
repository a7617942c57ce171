import io
import tracemalloc
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.audio.encoding import StreamEncoder, write_file
from models.audio.formats import Delivery
from models.audio.postprocessing import apply_gain
from models.audio.samples import resample
from models.audio.stitching import Stitcher
from models.audio.tags import CLONE_TAG, tags_for
from rhapsode_schema.options import FormatName
from tests.support.decoding import decode

RATES = st.sampled_from([8000, 16_000, 22_050, 24_000, 44_100, 48_000])


def sweep(rate, seconds=0.5):
    time = np.arange(round(rate * seconds)) / rate
    return np.rint(9000 * np.sin(2 * np.pi * (200 + 900 * time) * time)).astype(np.int16)


def as_file(blocks, delivery, rate, has_clone=False):
    file = io.BytesIO()
    write_file(file, blocks, delivery, rate, rate, tags_for(has_clone=has_clone))
    return file.getvalue()


def cut(pcm, fractions):
    return np.split(pcm, sorted(round(fraction * len(pcm)) for fraction in fractions))


@pytest.mark.parametrize("name", get_args(FormatName))
@settings(max_examples=8)
@given(RATES, st.lists(st.floats(0, 1), max_size=6))
def test_bytes_and_samples_do_not_depend_on_how_the_audio_arrives(name, takes_rate, fractions):
    delivery = Delivery(name, as_streamed=True)
    rate = delivery.rate_for(takes_rate)
    pcm = sweep(rate)
    whole = as_file([pcm], delivery, rate)
    encoder = StreamEncoder(delivery, rate, {})
    stream = b"".join(encoder.encode([piece]) for piece in cut(pcm, fractions)) + encoder.finish()
    assert as_file(cut(pcm, fractions), delivery, rate) == whole
    assert np.array_equal(decode(stream, name).samples, decode(whole, name).samples)


@settings(max_examples=30)
@given(RATES, RATES, st.lists(st.floats(0, 1), max_size=6))
def test_a_take_is_resampled_alike_whole_and_in_pieces(from_rate, to_rate, fractions):
    pcm, stitcher, blocks = sweep(from_rate), Stitcher(to_rate), []
    for _take in range(2):
        for piece in cut(pcm, fractions):
            blocks += stitcher.speech(piece, from_rate)
        blocks += stitcher.pause(0)
    assert np.array_equal(np.concatenate(blocks), np.tile(resample(pcm, from_rate, to_rate), 2))


@pytest.mark.parametrize("name", ["wav", "flac", "mp3", "opus"])
@pytest.mark.parametrize("takes_rate", [16_000, 22_050, 48_000])
def test_a_chapter_keeps_its_sound_and_its_exact_length(name, takes_rate):
    rate = Delivery(name).rate_for(takes_rate)
    heard = decode(as_file([sweep(rate)], Delivery(name), rate))
    wanted = sweep(heard.rate) / 32768
    assert len(heard.samples) == len(wanted)
    assert np.corrcoef(heard.samples, wanted)[0, 1] > 0.98
    assert name in ("mp3", "opus") or np.array_equal(heard.samples, wanted)


def test_a_format_takes_its_lowest_rate_that_loses_nothing():
    assert [Delivery(name).rate_for(22_050) for name in ("wav", "mp3", "opus", "pcm")] == [
        22_050, 22_050, 24_000, 24_000,
    ]  # fmt: skip
    assert Delivery("mp3").rate_for(96_000) == 48_000


@pytest.mark.parametrize("name", ["wav", "flac", "mp3", "opus", "aac"])
def test_only_a_clone_is_tagged_as_synthetic(name):
    delivery, pcm = Delivery(name, as_streamed=True), sweep(24_000)
    encoder = StreamEncoder(delivery, 24_000, tags_for(has_clone=True))
    for content in (
        as_file([pcm], delivery, 24_000, True),
        encoder.encode([pcm]) + encoder.finish(),
    ):
        assert decode(content).tags["comment"] == CLONE_TAG
    assert "comment" not in decode(as_file([pcm], delivery, 24_000)).tags


@pytest.mark.parametrize("name", get_args(FormatName))
def test_a_stream_gives_bytes_long_before_its_end(name):
    encoder = StreamEncoder(Delivery(name, as_streamed=True), 24_000, {})
    early = encoder.encode([sweep(24_000, 0.8)])
    assert decode(early, name).seconds > 0.5


def test_a_long_chapter_is_never_whole_in_memory(tmp_path):
    second = sweep(8000, 1)
    tracemalloc.start()
    try:
        with (tmp_path / "long.flac").open("wb") as file:
            frames = write_file(file, (second for _ in range(200)), Delivery("flac"), 8000, 0, {})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert frames == 200 * 8000
    assert peak < (tmp_path / "long.flac").stat().st_size / 4


@settings(max_examples=30)
@given(st.floats(0, 3.6), st.floats(0.01, 16), st.integers(1, 400))
def test_mixing_never_clips_a_take_or_changes_its_length(level, gain, frames):
    pcm = (sweep(8000)[:frames] * level).astype(np.int16)
    fitted = apply_gain(pcm, 8000, gain)
    assert len(fitted) == frames
    assert np.abs(fitted).max() <= max(np.abs(pcm).max(), 32_440)
