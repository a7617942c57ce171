import json
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np

from models.audio.samples import Audio, Samples
from models.catalog.piper import PiperEntry, PiperParams, split_voice
from models.compiled.targets import usable_targets
from models.engines.piper.inputs import Inputs, draw_inputs
from models.engines.piper.weights import Weights
from models.errors import ModelUnavailableError, UnspeakableError
from models.hub import Report
from models.text.phonemes import PiperPhonemiser
from models.utterance import Utterance


class Network(Protocol):
    def run(self, inputs: Inputs, streaming: bool) -> Iterator[Samples]:
        """Yield the samples in chunks, of which the first comes early if `streaming`."""


def open_network(weights: Weights, may_tune: bool) -> Network:
    """Pick the fastest way to run a voice. Each is slow to import, so only that one is imported."""
    if may_tune and (targets := usable_targets()):
        from models.engines.piper.tuned import tuned_network

        if tuned := tuned_network(weights, targets[0]):
            return tuned
    from models.engines.piper.plain import PlainNetwork

    return PlainNetwork(weights)


@dataclass(frozen=True)
class _Model:
    network: Network
    phonemiser: PiperPhonemiser


class PiperEngine:
    def __init__(self, entry: PiperEntry, device: str) -> None:
        self._entry = entry
        self._models: OrderedDict[str, _Model] = OrderedDict()  # The last is the one in use.
        self._speaker = 0

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        name, _ = split_voice(voice)
        files_fingerprint, speaker = split_voice(fingerprint)
        if files_fingerprint not in self._models:
            if len(self._models) >= self._entry.options.loaded_voices:
                self._models.popitem(last=False)
            self._models[files_fingerprint] = self._load_model(name, files_fingerprint, report)
        self._models.move_to_end(files_fingerprint)
        self._speaker = int(speaker or 0)

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        for utterance in utterances:
            pieces = list(self._say(utterance, streaming=False))
            yield Audio(np.concatenate([piece.samples for piece in pieces]), pieces[0].sample_rate)

    def stream(self, utterance: Utterance) -> Iterator[Audio]:
        return self._say(utterance, streaming=True)

    def _say(self, utterance: Utterance, streaming: bool) -> Iterator[Audio]:
        model = next(reversed(self._models.values()))
        runs = model.phonemiser.id_runs(utterance.text)
        if not runs:
            raise UnspeakableError(
                "The voice has no sounds for this text. "
                "Spell it out, or choose a voice of its language."
            )
        config, params = model.phonemiser.config, PiperParams(**utterance.manner.extra_params)
        scales = (
            config.noise_scale if params.noise_scale is None else params.noise_scale,
            config.length_scale / utterance.manner.speed,
            config.noise_w_scale if params.noise_w_scale is None else params.noise_w_scale,
        )
        noise = utterance.random_generator()
        for ids in runs:
            inputs = draw_inputs(ids, self._speaker, scales, noise)
            for samples in model.network.run(inputs, streaming):
                yield Audio(samples, config.sample_rate)

    def _load_model(self, name: str, fingerprint: str, report: Report) -> _Model:
        voices = self._entry.voices
        model = voices.find(name, fingerprint)
        if model is None or model.fingerprint != fingerprint:
            raise ModelUnavailableError(
                f"This worker does not have the version of voice {name} that the job was accepted "
                "with. Give every machine the same voice files, then submit the job again."
            )
        config = voices.fetch(model, model.config, report)
        loading = partial(report, f"Loading {name}", None)

        def fetch_weights() -> Path:
            path = voices.fetch(model, model.weights, report)
            loading()
            return path

        loading()
        weights = Weights(model.weights.md5, fetch_weights, while_waiting=loading)
        network = open_network(weights, self._entry.options.tuned)
        return _Model(network, PiperPhonemiser(json.loads(config.read_bytes())))
