"""A book with Piper, against the `piper` command."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import soundfile

from benchmarks.common import timed
from benchmarks.speed.trial import Comparison, Trial, Wait
from configs.loading import load_settings
from models.catalog.piper_voices import PiperVoices
from models.hub import quietly

CHARACTERS = 22_000


def default_voice_files() -> tuple[Path, Path]:
    options = load_settings().engines["piper"].options
    voices = PiperVoices(options["repository"], None)
    model = voices.find(options["default_voice"])
    assert model is not None
    return voices.fetch(model, model.weights, quietly), voices.fetch(model, model.config, quietly)


def measure(trial: Trial) -> Iterator[Comparison | Wait]:
    weights, config = default_voice_files()
    wav = trial.folder / "piper.wav"
    piper = [sys.executable, "-m", "piper", "-m", weights, "-c", config]
    theirs, _ = timed([*piper, "-i", trial.write_text(), "-f", wav])
    ours, _ = trial.render()
    speech = f"{soundfile.info(wav).duration / 60:.1f} min of speech"
    yield Comparison("A book with Piper", "the `piper` command", theirs, ours, speech)
    again, job = trial.render()
    progress = json.loads(job)["progress"]
    generated = f"{progress['total'] - progress['cached']} of {progress['total']} generated"
    yield Wait("The same `render` again", again, generated)
