"""Judges a folder of mastered MP3s, or an M4B with subtitles, by sox, ffmpeg and ffprobe alone."""

import argparse
import json
import re
import statistics
import subprocess
from pathlib import Path

from tests.support import ffmpeg

M4B_LEAD_SECONDS = 0.25


def acx_figures(path: Path) -> dict[str, float]:
    command = ["sox", path, "-n", "stats"]
    stats = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    rms, peak, floor = (
        float(re.search(rf"{label} dB +(\S+)", stats)[1])
        for label in ("RMS lev", "Pk lev", "RMS Tr")
    )
    heard, (stream,) = ffmpeg.sounds(path), ffmpeg.probe(path)["streams"]
    pause = ffmpeg.listen(path, "atrim=0.25:0.75,astats")
    return {
        "RMS, dB": rms,
        "Peak, dB": peak,
        "RMS trough, dB": floor,
        "Room tone, dB": ffmpeg.last_figure(pause, "RMS level dB"),
        "Room tone at the start, s": heard.spans[0][0],
        "Room tone at the end, s": heard.seconds - heard.spans[-1][1],
        "Length, min": heard.seconds / 60,
        "Sample rate": int(stream["sample_rate"]),
        "Bit rate": int(stream["bit_rate"]),
        "Channels": stream["channels"],
    }


def judge_acx(files: list[Path]) -> None:
    figures = list(map(acx_figures, files))
    print(f"{len(files)} files")
    for name in figures[0]:
        values = [each[name] for each in figures]
        print(f"  {name}: {min(values):.2f} to {max(values):.2f}")


def judge_subtitles(audio: Path, spans: list[tuple[float, float]]) -> None:
    segments = json.loads(audio.with_suffix(".json").read_text())["segments"]
    last_cue = re.findall(r"--> (\d+):(\d+):(\d+),(\d+)", audio.with_suffix(".srt").read_text())[-1]
    end = sum(int(part) * unit for part, unit in zip(last_cue, (3600, 60, 1, 0.001), strict=True))
    print(
        f"{audio.name}: the last cue ends {1000 * (end - spans[-1][1]):+.0f} ms from the last sound"
    )
    for side, edge in enumerate(("start_seconds", "end_seconds")):
        errors = sorted(
            1000 * min(abs(segment[edge] - span[side]) for span in spans) for segment in segments
        )
        print(
            f"  {len(errors)} segments' {edge}, from the sound's: median "
            f"{statistics.median(errors):.0f} ms, {sum(e > 100 for e in errors)} over 100 ms"
        )


def judge_m4b(book: Path) -> None:
    spans, chapters = ffmpeg.sounds(book, 0.08).spans, ffmpeg.probe(book)["chapters"]
    # Only the gap between two chapters is this long.
    openings = [b[0] for a, b in zip([(0, -2), *spans], spans, strict=False) if b[0] - a[1] > 1.85]
    marks = [float(chapter["start_time"]) + M4B_LEAD_SECONDS for chapter in chapters]
    worst = max(min(abs(mark - opening) for opening in openings) for mark in marks)
    print(f"{len(marks)} chapters, each within {1000 * worst:.0f} ms of where it is heard")
    if book.with_suffix(".srt").exists():
        judge_subtitles(book, spans)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if files := sorted(folder.glob("*.mp3")):
        judge_acx(files)
        if files[-1].with_suffix(".srt").exists():
            judge_subtitles(files[-1], ffmpeg.sounds(files[-1], 0.08).spans)
    for book in folder.glob("*.m4b"):
        judge_m4b(book)


if __name__ == "__main__":
    main()
