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
PROJECT = Path(__file__).parents[3]


def measure(trial: Trial) -> Iterator[Comparison]:
    if trial.clips is None or not find_spec("resemblyzer"):
        raise MissingError("Give --clips and install the judge, as docs/figures/quality.md says.")
    from benchmarks.cloning import clips_by_speaker

    archive = subprocess.run(
        ["git", "archive", EARLIER], cwd=PROJECT, capture_output=True, check=False
    )
    if archive.returncode:
        raise MissingError(f"Run it in a clone of the project that has the commit {EARLIER}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(trial.folder, filter="data")
    speakers = list(clips_by_speaker(trial.clips))[:SPEAKERS]
    (before, likeness_before), (now, likeness) = (
        _fit(code, trial.clips, speakers) for code in (trial.folder, PROJECT)
    )
    note = f"CPU time a voice; likeness {likeness}, and {likeness_before} before"
    yield Comparison("Fitting a cloned voice", f"commit {EARLIER}", before, now, note)


def _fit(code: Path, clips: Path, speakers: list[str]) -> tuple[float, str]:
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
    [(likeness, seconds)] = re.findall(r"mean likeness (\S+) .* (\S+) CPU s a voice", report)
    return float(seconds), likeness
