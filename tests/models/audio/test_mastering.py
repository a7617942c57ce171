"""Mastering and binding, away from jobs."""

import io
import tracemalloc
from functools import partial

import av
import numpy as np
import pytest

from models.audio.encoding import write_file
from models.audio.formats import FORMATS, Delivery
from models.audio.m4b import ChapterMark, bind
from models.audio.mastering import Mastering
from models.audio.standards import STANDARDS, worst_of
from models.audio.stitching import PlacedTake, Timeline
from tests.support import ffmpeg
from tests.support.decoding import decode
from tests.support.servers import program

RATE = 44_100


def hum(seconds, level=3000):
    return (level * np.sin(np.arange(round(seconds * RATE)) / 10)).astype(np.int16)


def master(blocks, name, folder, format_name="wav"):
    with (folder / "spool").open("w+b") as spool, (folder / "out").open("w+b") as file:
        delivery = Delivery(format_name, master=name)
        encode = partial(
            write_file, file, delivery=delivery, sample_rate=RATE, about_frames=0, tags={}
        )
        limits = Mastering(STANDARDS[name], RATE, spool, lambda: None).run(blocks, file, encode)
    return {limit["name"]: limit for limit in limits}


@pytest.mark.parametrize("name", STANDARDS)
def test_mastering_moves_no_sample_and_does_not_depend_on_how_they_arrive(name, tmp_path):
    pcm = np.pad(hum(9.3), RATE)
    master([pcm], name, tmp_path)
    whole = (tmp_path / "out").read_bytes()
    master(np.array_split(pcm, 7), name, tmp_path)
    assert (tmp_path / "out").read_bytes() == whole
    samples = decode(whole).samples
    assert len(samples) == len(pcm)
    assert np.argmax(np.abs(samples) > 0.02) == pytest.approx(RATE, abs=4)


@pytest.mark.parametrize("name", STANDARDS)
def test_silence_misses_its_level_and_says_so(name, tmp_path):
    limits = master([hum(2, level=0)], name, tmp_path)
    assert not limits[STANDARDS[name].level]["passed"]
    assert all(np.isfinite(limit["measured"]) for limit in limits.values())


@pytest.mark.parametrize("name", STANDARDS)
def test_bangs_in_quiet_speech_are_limited_in_the_encoded_file(name, tmp_path):
    program("ffmpeg")
    pcm = hum(4, level=900)
    pcm[RATE::RATE], pcm[RATE + 1 :: RATE] = 32_000, 32_000
    limits = master([np.pad(pcm, 2 * RATE)], name, tmp_path, "mp3")
    assert all(limit["passed"] for limit in limits.values())
    peak = ffmpeg.last_figure(ffmpeg.listen(tmp_path / "out", "astats"), "Peak level dB")
    assert -6 < peak < limits[STANDARDS[name].peak]["highest"]


def test_a_book_is_judged_by_its_worst_chapter(tmp_path):
    silent, sound = (master([hum(2, level)], "podcast", tmp_path) for level in (0, 3000))
    worst = worst_of([list(sound.values()), list(silent.values())])
    assert worst == [silent["loudness"], sound["true_peak"]]


def test_mastering_takes_no_more_memory_for_a_longer_chapter(tmp_path):
    def peak_bytes(seconds):
        tracemalloc.start()
        master((hum(1) for _ in range(seconds)), "acx", tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(30) * 1.1 > peak_bytes(90)


@pytest.mark.parametrize("count", [255, 300])
def test_hundreds_of_chapters_are_all_listed_and_do_not_drift(count, tmp_path):
    program("ffmpeg")
    timeline, chapter = Timeline(RATE, FORMATS["m4b"].margins), io.BytesIO()
    blocks = timeline.stitch(0, [PlacedTake(hum(0.1234), RATE, 0)])
    frames = write_file(chapter, blocks, Delivery("m4b"), RATE, 0, {})
    titles = [f"{number} {'é' * 200}" for number in range(count)]
    marks = [ChapterMark(title, frames) for title in titles]
    with (path := tmp_path / "book.m4b").open("w+b") as file:
        bind(file, marks, (io.BytesIO(chapter.getvalue()) for _ in marks), {}, None, lambda: None)
    listed = ffmpeg.probe(path)["chapters"]
    assert all(
        title.startswith(each["tags"]["title"]) for title, each in zip(titles, listed, strict=True)
    )
    last_start = (count - 1) * frames / RATE
    assert float(listed[-1]["start_time"]) == pytest.approx(last_start, abs=0.001)
    assert (b"chpl" in path.read_bytes()) == (count == 255)
    if count == 300:
        assert ffmpeg.sounds(path).spans[-1][0] == pytest.approx(last_start + 0.25, abs=0.01)


def test_a_book_holds_its_chapters_own_packets():
    def packets(content):
        with av.open(io.BytesIO(content), container_options={"ignore_editlist": "1"}) as file:
            return [(packet.pts, bytes(packet)) for packet in file.demux(audio=0) if packet.size]

    chapters, marks, book = [], [], io.BytesIO()
    for count in (512, 3, 1100):
        chapters.append(io.BytesIO())
        pcm = hum(count * 1024 / RATE)
        marks.append(ChapterMark("", write_file(chapters[-1], [pcm], Delivery("m4b"), RATE, 0, {})))
    bind(book, marks, chapters, {}, None, lambda: None)
    own = [content for chapter in chapters for _, content in packets(chapter.getvalue())[1:]]
    assert packets(book.getvalue()) == [(1024 * at, content) for at, content in enumerate(own)]
