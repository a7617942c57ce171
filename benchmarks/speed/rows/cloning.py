"""Fitting a cloned voice with Kokoro, against this project as it was before it was tuned."""

import io
import os
import re
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import timed
from benchmarks.speed.trial import Comparison, MissingError, Trial

CHARACTERS = 0
EARLIER = "6e57aeb"
SPEAKERS = 3
JUDGES = ("distillmos", "resemblyzer", "senko")
# Each finds the mean likeness by Resemblyzer and the CPU seconds in its own version's report.
EARLIER_SUMMARY = r"mean likeness (\S+) .* (\S+) CPU s a voice"
SUMMARY = r"Mean: .* likeness (\S+) by Resemblyzer .* (\S+) CPU s to fit"
PROJECT = Path(__file__).parents[3]


def measure(trial: Trial) -> Iterator[Comparison]:
    if trial.clips is None or not all(map(find_spec, JUDGES)):
        raise MissingError("Give --clips and install the judges, as docs/figures/quality.md says.")
    from benchmarks.cloning import clips_by_speaker

    archive = subprocess.run(
        ["git", "archive", EARLIER], cwd=PROJECT, capture_output=True, check=False
    )
    if archive.returncode:
        raise MissingError(f"Run it in a clone of the project that has the commit {EARLIER}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(trial.folder, filter="data")
    speakers = list(clips_by_speaker(trial.clips))[:SPEAKERS]
    before, likeness_before = _fit(trial.folder, EARLIER_SUMMARY, trial.clips, speakers)
    now, likeness = _fit(PROJECT, SUMMARY, trial.clips, speakers)
    note = f"CPU time a voice; likeness {likeness}, and {likeness_before} before"
    yield Comparison("Fitting a cloned voice", f"commit {EARLIER}", before, now, note)


def _fit(code: Path, summary: str, clips: Path, speakers: list[str]) -> tuple[float, str]:
    """Each version is measured by its own `benchmarks.cloning`."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "benchmarks.cloning",
        str(clips),
        "--speakers",
        *speakers,
    ]
    report = timed(command, {**os.environ, "PYTHONPATH": str(code)})[1].decode()
    print(report, file=sys.stderr)
    [(likeness, seconds)] = re.findall(summary, report)
    return float(seconds), likeness
