import wave

import numpy as np
import pytest
import soundfile

from models.audio.samples import to_pcm
from models.audio.wav import write_wav


def test_samples_beyond_full_scale_are_clipped_and_do_not_wrap():
    assert to_pcm(np.array([-2, 0, 0.5, 2], np.float32)).tolist() == [-32767, 0, 16384, 32767]


def test_an_ordinary_file_has_true_sizes(tmp_path):
    with (tmp_path / "a.wav").open("w+b") as file:
        write_wav(file, [np.ones(100, np.int16)] * 3, 8000, 300)
    with wave.open(str(tmp_path / "a.wav")) as wav:
        assert wav.getparams()[:4] == (1, 2, 8000, 300)


def test_a_file_expected_to_pass_four_gibibytes_is_rf64(tmp_path):
    with (tmp_path / "a.wav").open("w+b") as file:
        write_wav(file, [np.ones(100, np.int16)], 8000, about_frames=2**31)
    info = soundfile.info(tmp_path / "a.wav")
    assert (info.format, info.frames) == ("RF64", 100)


@pytest.mark.parametrize("about_frames", [3, 2**31])
def test_another_reader_finds_the_tags_and_samples(tmp_path, about_frames):
    tags = {"title": "Odd", "album": "Żółw!", "track": "3/4", "composer": "It has no place."}
    with (tmp_path / "a.wav").open("w+b") as file:
        write_wav(file, [np.array([1, -2, 3], np.int16)], 8000, about_frames, tags)
    with soundfile.SoundFile(tmp_path / "a.wav") as wav:
        assert (wav.title, wav.album, wav.tracknumber) == ("Odd", "Żółw!", "3/4")
        assert wav.read(dtype="int16").tolist() == [1, -2, 3]
        assert "should be" not in wav.extra_info  # How it remarks on a wrong size.
