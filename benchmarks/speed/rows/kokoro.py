"""A book with Kokoro, against kokoro-onnx on two runtimes, with the same float32 weights."""

import json
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import timed
from benchmarks.speed.trial import Comparison, MissingError, Trial
from configs.loading import load_settings
from models.catalog import Catalog, kokoro_files
from models.hub import quietly

CHARACTERS = 9_000
PEER = Path(__file__).parents[1] / "kokoro_peer.py"
PEERS = {"onnxruntime": "kokoro-onnx", "openvino": "kokoro-onnx on OpenVINO"}


def measure(trial: Trial) -> Iterator[Comparison]:
    if not find_spec("kokoro_onnx"):
        raise MissingError("Run `pip install kokoro-onnx`.")
    if find_spec("torch"):
        from models.engines.kokoro.weights import load_weights

        load_weights(quietly)  # Ours is not timed for converting them once.
    entry = Catalog(load_settings()).entries["kokoro"]
    voice, voices, wav = entry.default_voice, trial.folder / "voices.npz", trial.folder / "peer.wav"
    pack = np.frombuffer(entry.packs.read(voice, quietly), "<f4")
    np.savez(voices, **{voice: pack.reshape(kokoro_files.PACK_SHAPE)[:, None]})
    model = kokoro_files.model_file(kokoro_files.WEIGHTS, quietly)
    ours, job = trial.render("--voice", voice)
    seconds = sum(output["seconds"] or 0 for output in json.loads(job)["outputs"])
    for runtime, peer in PEERS.items():
        if not find_spec(runtime):
            raise MissingError(f"Run `pip install {runtime}`.")
        command = [sys.executable, "-P", PEER, runtime, model, voices, voice]
        theirs, _ = timed([*command, trial.write_text(), wav])
        their_minutes = soundfile.info(wav).duration / 60
        speech = f"{seconds / 60:.1f} min of speech, and {their_minutes:.1f} from it"
        yield Comparison("A book with Kokoro", peer, theirs, ours, speech)
