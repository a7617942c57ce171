"""Compares Kokoro on ONNX Runtime with kokoro-onnx, in CPU time on one thread.

Both go from text to samples with the same float32 weights, and take turns row by row, so that a
busy machine slows them alike. Ours also times each word.
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.common import describe_machine
from benchmarks.speed.trial import opening_rows
from configs.loading import load_settings
from models.catalog import Catalog, VoiceRequest, kokoro_files
from models.catalog.kokoro import SAMPLE_RATE
from models.engines.kokoro.loading import read_blend
from models.engines.kokoro.without_torch.engine import OnnxKokoroEngine
from models.hub import quietly
from models.text.segmentation import segment
from models.utterance import Utterance
from rhapsode_schema.text import clean


def main() -> None:
    import onnxruntime  # `models` has switched its telemetry off by now.
    from kokoro_onnx import Kokoro

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="a CSV with the column text")
    parser.add_argument("--characters", type=int, default=2500)
    args = parser.parse_args()
    catalog = Catalog(load_settings())
    entry, cast = catalog.entries["kokoro"], catalog.cast(VoiceRequest(model="kokoro"))
    voice, engine = cast.voice, OnnxKokoroEngine(entry, "cpu")
    engine.load(voice.name, voice.fingerprint, quietly)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = str(kokoro_files.model_file(kokoro_files.WEIGHTS, quietly))
    with tempfile.NamedTemporaryFile(suffix=".npz") as voices:
        pack, _ = read_blend(entry, voice.name, voice.fingerprint, quietly)
        np.savez(voices.name, voice=pack[:, None])
        peer = Kokoro.from_session(onnxruntime.InferenceSession(model, options), voices.name)

    def say_ours(line: str) -> int:
        pieces = segment(line, "en", entry.max_characters)
        takes = engine.speak([Utterance(piece.text, cast.manner) for piece in pieces])
        return sum(len(take.samples) for take in takes)

    def say_theirs(line: str) -> int:
        return len(peer.create(line, voice="voice", lang="en-us")[0])

    seconds, samples = {"ours": 0.0, "kokoro-onnx": 0.0}, Counter[str]()
    for row in opening_rows(args.book, args.characters):
        for name, say in zip(seconds, (say_ours, say_theirs), strict=True):
            started = time.process_time()
            samples[name] += say(clean(row["text"]))
            seconds[name] += time.process_time() - started
    print(describe_machine())
    for name, spent in seconds.items():
        print(f"{name}: {spent:.1f} CPU s for {samples[name] / SAMPLE_RATE:.0f} s of speech")
    print(f"Ours is {seconds['kokoro-onnx'] / seconds['ours']:.2f} times as fast.")


if __name__ == "__main__":
    main()
