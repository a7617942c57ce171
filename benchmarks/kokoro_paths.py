"""Runs Kokoro on each path that this processor has, on one core, with the same noise.

Only the products in tuned layers are counted, each against the limit for its precision, but the
time is the whole network's. "Direct" are those that direct convolution would have needed.
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.arithmetic import limit
from benchmarks.common import describe_machine
from benchmarks.piper_paths import word_errors
from benchmarks.speed.trial import opening_rows
from configs.loading import load_settings
from models.audio.samples import Audio, Samples
from models.catalog import Catalog, kokoro_files
from models.catalog.kokoro import SAMPLE_RATE
from models.compiled.targets import AVX512, Target
from models.engines.kokoro.cloning import spectra
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.phonemes import Phonemiser
from models.engines.kokoro.tuned.convolution import Convolution, Step
from models.engines.kokoro.tuned.layers import TunedLayers
from models.engines.kokoro.tuned.processor import usable_processors
from models.engines.kokoro.voices import StockVoice, read_pack
from models.engines.kokoro.weights import load_weights
from models.hub import quietly
from models.text.segmentation import segment
from rhapsode_schema.text import clean

AUDIBLE_RANGE = 1e-6  # Of power, under the loudest band.


def say(speaker: StockVoice, inputs: list[list[int]]) -> tuple[list[Samples], float, list[str]]:
    """The takes, the CPU seconds, and the shares of the arithmetic limit."""
    counts, run = Counter[tuple[str, Target]](), Convolution.run

    def counting(layer: Convolution, items: int, length: int, enter: Step, leave: Step) -> None:
        tiling, processor = layer.tiling, layer.processor
        target = AVX512 if processor.has_bfloat16 and not tiling.is_bfloat16 else processor.target
        for_each_tap = 2 * items * length * layer.depth * layer.width
        counts["executed", target] += for_each_tap * tiling.points // tiling.outputs
        counts["direct", target] += for_each_tap * tiling.taps
        run(layer, items, length, enter, leave)

    speaker.say(inputs[0], 1, np.random.default_rng(0))
    with patch.object(Convolution, "run", counting):
        started = time.process_time()
        takes = [speaker.say(ids, 1, np.random.default_rng(0))[0] for ids in inputs]
        seconds = time.process_time() - started
    limits = {target: limit(target) for kind, target in counts if kind == "direct"}
    shares = Counter[str]()
    for (kind, target), count in counts.items():
        shares[kind] += 100 * count / limits[target] / seconds
    return takes, seconds, [f"{kind} {share:.0f}% of the limit" for kind, share in shares.items()]


def likeness(takes: list[Samples], plain: list[Samples]) -> str:
    """By spectrum: the least change in pitch moves the whole waveform's phase."""
    pairs = [pair for pair in zip(takes, plain, strict=True) if len(pair[0]) == len(pair[1])]
    power = spectra.band_power(spectra.spectrum(torch.from_numpy(np.hstack(pairs))))
    made, wanted = 10 * (power + AUDIBLE_RANGE * power.max()).log10()
    gap = (made - wanted).abs().mean()
    return f"{len(pairs)} of {len(takes)} as long as plain, mel bands {gap:.2f} dB from it"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="a CSV with the column text")
    parser.add_argument("--characters", type=int, default=2500)
    parser.add_argument("--listen", action="store_true", help="count whisper-base's word errors")
    args = parser.parse_args()
    torch.set_num_threads(1)
    entry = Catalog(load_settings()).entries["kokoro"]
    weights, pack = load_weights(quietly), read_pack(entry.packs.read("af_heart", quietly))
    phonemiser = Phonemiser.from_file(kokoro_files.model_file(kokoro_files.VOCABULARY, quietly))
    lines = [clean(row["text"]) for row in opening_rows(args.book, args.characters)]
    texts = [piece.text for line in lines for piece in segment(line, "en", entry.max_characters)]
    inputs = [phonemiser.ids(phonemiser.phonemise(text, "en-US")) for text in texts]

    print(describe_machine())
    plain: list[Samples] = []
    for processor in (None, *usable_processors()):
        layers = TunedLayers(weights, processor) if processor else Layers(weights, pack.device)
        takes, seconds, figures = say(StockVoice(layers, pack, "en-US"), inputs)
        plain = plain or takes
        figures.append(likeness(takes, plain))
        if args.listen:
            figures.append(word_errors([Audio(each, SAMPLE_RATE) for each in takes], texts))
        speech = sum(map(len, takes)) / SAMPLE_RATE
        pace = f"{speech:.0f} s of speech at {speech / seconds:.1f} times real time"
        print(f"{layers.path}: {', '.join([pace, *figures])}", flush=True)


if __name__ == "__main__":
    with torch.no_grad():
        main()
