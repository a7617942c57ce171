"""Measures files with the system's FFmpeg, which shares no code with ours."""

import json
import re
import subprocess
from dataclasses import dataclass


def _run(*command):
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8")


def probe(path):
    shown = ["-show_format", "-show_streams", "-show_chapters"]
    return json.loads(_run("ffprobe", "-v", "error", "-of", "json", *shown, path).stdout)


def listen(path, filters):
    """What the filters report."""
    options = ["-nostdin", "-nostats", "-xerror", "-i", path, "-vn", "-af", filters]
    return _run("ffmpeg", *options, "-f", "null", "-").stderr


def last_figure(report, label):
    return float(re.findall(rf"{label}: +(-?[\d.]+|-inf)", report)[-1])


@dataclass
class Sounds:
    seconds: float
    spans: list  # Where each sound starts and stops.
    report: str


def sounds(path, gap_seconds=0.2, also="anull"):
    """For a file that starts and ends with at least such a gap."""
    report = listen(path, f"silencedetect=-45dB:{gap_seconds},{also}")
    edges = [float(each) for each in re.findall(r"silence_(?:start|end): (\S+)", report)]
    return Sounds(edges[-1], list(zip(edges[1:-1:2], edges[2:-1:2], strict=True)), report)
