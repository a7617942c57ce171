"""Runs a Piper voice on each path that this processor has, on one core, with the same noise.

Only the operations of convolutions are counted, but the time is the whole network's. "Executed"
are the products at Winograd's points. "Direct" are those that direct convolution would have needed.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.arithmetic import limit
from benchmarks.common import describe_machine
from benchmarks.speed.trial import opening_rows
from configs.loading import load_settings
from models.audio.samples import Audio, Samples
from models.catalog import Catalog
from models.compiled.targets import usable_targets
from models.engines.piper.engine import Network
from models.engines.piper.inputs import Inputs, draw_inputs
from models.engines.piper.kernels.convolution import TunedConvolution
from models.engines.piper.plain import PlainNetwork
from models.engines.piper.tuned import tuned_network
from models.engines.piper.weights import Weights
from models.hub import quietly
from models.text.phonemes import PiperPhonemiser
from models.text.segmentation import segment
from rhapsode_schema.text import clean


def say(network: Network, inputs: list[Inputs]) -> list[Samples]:
    return [np.concatenate(list(network.run(each, streaming=False))) for each in inputs]


def count_operations(network: Network, inputs: list[Inputs]) -> Counter[str]:
    counts, convolve = Counter[str](), TunedConvolution.__call__

    def counting(layer: TunedConvolution, signal: Samples, *addends: Samples) -> Samples:
        result, points = convolve(layer, signal, *addends), layer.weights.shape[1]
        for_each_tap = 2 * result.size * signal.shape[1]
        counts["executed"] += for_each_tap * points // (points - layer.taps + 1)
        counts["direct"] += for_each_tap * layer.taps
        return result

    with patch.object(TunedConvolution, "__call__", counting):
        say(network, inputs)
    return counts


def likeness(takes: list[Samples], plain: list[Samples]) -> str:
    pairs = [(a, b) for a, b in zip(takes, plain, strict=True) if len(a) == len(b)]
    worst = min(20 * np.log10(b.std() / (a - b).std()) for a, b in pairs)
    return f"{len(pairs)} of {len(takes)} as long as plain, differing by {-worst:.0f} dB at most"


def word_errors(takes: list[Audio], texts: list[str]) -> str:
    import jiwer
    import torch

    from benchmarks.proofing import normalise
    from models.asr.checkpoint import Checkpoint
    from models.asr.transcriber import Transcriber

    torch.set_num_threads(1)
    transcriber = Transcriber(Checkpoint("openai/whisper-base"), "cpu", quietly)
    heard = transcriber.transcribe_and_align([(take, "") for take in takes], "en")
    truth = normalise(" ".join(texts))
    found = jiwer.process_words(truth, normalise(" ".join(each.text for each in heard)))
    errors = found.substitutions + found.deletions + found.insertions
    return f"{errors} word errors in {len(truth.split())}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="a CSV with the column text")
    parser.add_argument("--characters", type=int, default=3000)
    parser.add_argument("--voice")
    parser.add_argument("--listen", action="store_true", help="count whisper-base's word errors")
    args = parser.parse_args()
    entry = Catalog(load_settings()).entries["piper"]
    model = entry.voices.find(args.voice or entry.default_voice)
    weights = Weights(model.weights.md5, lambda: entry.voices.fetch(model, model.weights, quietly))
    config = json.loads(entry.voices.fetch(model, model.config, quietly).read_bytes())
    phonemiser, noise = PiperPhonemiser(config), np.random.default_rng(0)
    voice = phonemiser.config
    texts = [
        piece.text
        for row in opening_rows(args.book, args.characters)
        for piece in segment(clean(row["text"]), "en", entry.max_characters)
    ]
    scales = voice.noise_scale, voice.length_scale, voice.noise_w_scale
    inputs = [draw_inputs(ids, 0, scales, noise) for t in texts for ids in phonemiser.id_runs(t)]

    print(describe_machine())
    plain: list[Samples] = []
    for target in (None, *usable_targets()):
        network = tuned_network(weights, target) if target else PlainNetwork(weights)
        say(network, inputs[:1])
        started = time.process_time()
        takes = say(network, inputs)
        seconds = time.process_time() - started
        speech = sum(map(len, takes)) / voice.sample_rate
        figures = [f"{speech:.0f} s of speech at {speech / seconds:.1f} times real time"]
        if target:
            most = limit(target)
            figures += [likeness(takes, plain), f"limit {most / 1e9:.0f} GFLOP/s"]
            counts = count_operations(network, inputs)
            figures += [f"{kind} {count / seconds / most:.0%}" for kind, count in counts.items()]
        else:
            plain = takes
        if args.listen:
            figures.append(word_errors([Audio(each, voice.sample_rate) for each in takes], texts))
        print(f"{target.name if target else 'Plain'}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
