"""Books past 4 GiB, 27 hours and 255 chapters, read back by ffprobe. It needs 10 GB of disk."""

import io
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks.common import describe_machine
from models.audio.encoding import write_file
from models.audio.formats import CD_SAMPLE_RATE, FORMATS, Delivery, Margins
from models.audio.m4b import ChapterMark, bind
from models.audio.stitching import PlacedTake, Timeline


def beep(rate: int, pause_seconds: float = 0) -> PlacedTake:
    pcm = (8000 * np.sin(np.arange(rate // 2) / 10)).astype(np.int16)
    return PlacedTake(pcm, rate, round(1000 * pause_seconds))


def probe(path: Path) -> dict:
    shown = ["-show_format", "-show_chapters"]
    return json.loads(
        subprocess.check_output(["ffprobe", "-v", "error", "-of", "json", *shown, path])
    )


def first_sound_after(path: Path, seconds: float) -> float:
    listening = ["-t", "3", "-i", path, "-vn", "-af", "silencedetect=-45dB:0.1", "-f", "null", "-"]
    command = ["ffmpeg", "-nostdin", "-ss", f"{seconds:.3f}", *listening]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return seconds + float(report.partition("silence_end:")[2].split()[0])


def judge(path: Path, seconds: float, last_sound: float, chapters: int, started: float) -> bool:
    took, probed = time.process_time() - started, probe(path)
    length = float(probed["format"]["duration"]) - seconds
    drift = first_sound_after(path, last_sound - 0.5) - last_sound
    print(
        f"{path.name}: {seconds / 3600:.1f} h, {path.stat().st_size / 2**30:.2f} GiB, "
        f"{len(probed['chapters'])} chapters. Length off by {1000 * length:.1f} ms, the last sound "
        f"by {1000 * drift:.1f} ms. {took:.0f} s of CPU, and at most "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB so far",
        flush=True,
    )
    path.unlink()
    return max(abs(length), abs(drift)) < 0.01 and len(probed["chapters"]) == chapters


def long_wav(folder: Path, hours: int = 25, rate: int = 24_000) -> bool:
    started, timeline = time.process_time(), Timeline(rate, Margins())
    blocks = timeline.stitch(0, (beep(rate, 3599.5) for _ in range(hours)))
    with (path := folder / "one-chapter.wav").open("w+b") as file:
        write_file(file, blocks, Delivery(), rate, hours * 3600 * rate, {"title": "Long"})
    return judge(path, hours * 3600, timeline.spans[-1].start / rate, 0, started)


def long_m4b(folder: Path, chapters: int, passages: Iterable[PlacedTake]) -> bool:
    """One chapter, over and over."""
    rate, chapter = CD_SAMPLE_RATE, io.BytesIO()
    timeline = Timeline(rate, FORMATS["m4b"].margins)
    frames = write_file(chapter, timeline.stitch(0, passages), Delivery("m4b"), rate, 0, {})
    content, started = chapter.getvalue(), time.process_time()
    marks = [ChapterMark(f"Chapter {number}", frames) for number in range(chapters)]
    with (path := folder / f"{chapters}-chapters.m4b").open("w+b") as file:
        bind(file, marks, (io.BytesIO(content) for _ in marks), {}, None, lambda: None)
    last_sound = ((chapters - 1) * frames + timeline.spans[0].start) / rate
    is_marked = abs(float(probe(path)["chapters"][-1]["start_time"]) + 0.25 - last_sound) < 0.002
    return judge(path, chapters * frames / rate, last_sound, chapters, started) and is_marked


def main() -> None:
    print(describe_machine())
    hiss = np.random.default_rng(0).normal(0, 3000, 10 * CD_SAMPLE_RATE).astype(np.int16)
    passages = [PlacedTake(hiss, CD_SAMPLE_RATE, 0)] * 34  # Silence would take next to no bytes.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        verdicts = [long_wav(folder), *(long_m4b(folder, n, passages) for n in (300, 1650))]
    sys.exit(0 if all(verdicts) else "A file came out wrong.")


if __name__ == "__main__":
    main()
