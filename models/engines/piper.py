"""Piper's VITS voices on ONNX Runtime, one thread to a process."""

import json
import math
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import onnxruntime

from models.audio.samples import Audio, Samples
from models.catalog.piper import PiperEntry, PiperParams, split_voice
from models.engines.onnx_session import open_session, share_one_arena
from models.errors import ModelUnavailableError, UnspeakableError
from models.hub import Report
from models.text.phonemes import PiperPhonemiser
from models.utterance import Utterance

# How much noise each of the graph's two draws is given, per phoneme id at speed 1: two channels
# for durations, and 192 channels over about three frames for the sound.
NOISE_PER_ID = (2, 192 * 3)


@dataclass(frozen=True)
class _Model:
    session: onnxruntime.InferenceSession
    noise_inputs: Sequence[str]
    phonemiser: PiperPhonemiser


class PiperEngine:
    def __init__(self, entry: PiperEntry, device: str) -> None:
        self._entry = entry
        self._models: OrderedDict[str, _Model] = OrderedDict()  # The last is the one in use.
        self._speaker: int | None = None
        share_one_arena()

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        name, _ = split_voice(voice)
        files_fingerprint, speaker = split_voice(fingerprint)
        if files_fingerprint not in self._models:
            if len(self._models) >= self._entry.options.loaded_voices:
                self._models.popitem(last=False)
            self._models[files_fingerprint] = self._load_model(name, files_fingerprint, report)
        self._models.move_to_end(files_fingerprint)
        self._speaker = None if speaker is None else int(speaker)

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        model = next(reversed(self._models.values()))
        for utterance in utterances:
            runs = model.phonemiser.id_runs(utterance.text)
            if not runs:
                raise UnspeakableError(
                    "The voice has no sounds for this text. "
                    "Spell it out, or choose a voice of its language."
                )
            noise = utterance.random_generator()
            pieces = [self._infer(model, ids, utterance, noise) for ids in runs]
            yield Audio(np.concatenate(pieces), model.phonemiser.config.sample_rate)

    def _infer(
        self, model: _Model, ids: list[int], utterance: Utterance, noise: np.random.Generator
    ) -> Samples:
        config = model.phonemiser.config
        params = PiperParams(**utterance.manner.extra_params)
        length_scale = config.length_scale / utterance.manner.speed
        scales = [
            config.noise_scale if params.noise_scale is None else params.noise_scale,
            length_scale,
            config.noise_w_scale if params.noise_w_scale is None else params.noise_w_scale,
        ]
        inputs: dict[str, np.ndarray] = {
            "input": np.array([ids], dtype=np.int64),
            "input_lengths": np.array([len(ids)], dtype=np.int64),
            "scales": np.array(scales, dtype=np.float32),
        }
        if self._speaker is not None:
            inputs["sid"] = np.array([self._speaker], dtype=np.int64)
        for name, per_id in zip(model.noise_inputs, NOISE_PER_ID, strict=True):
            count = len(ids) * per_id * math.ceil(length_scale)
            inputs[name] = noise.standard_normal(count, dtype=np.float32)
        samples: Samples = model.session.run(None, inputs)[0].reshape(-1)
        return samples

    def _load_model(self, name: str, fingerprint: str, report: Report) -> _Model:
        voices = self._entry.voices
        model = voices.find(name, fingerprint)
        if model is None or model.fingerprint != fingerprint:
            raise ModelUnavailableError(
                f"This worker does not have the version of voice {name} that the job was accepted "
                "with. Give every machine the same voice files, then submit the job again."
            )
        config = voices.fetch(model, model.config, report)
        weights = voices.fetch(model, model.weights, report)
        report(f"Loading {name}", None)
        session = open_session(weights, model.weights.md5)
        noise = sorted(each.name for each in session.get_inputs() if each.name.startswith("noise_"))
        if len(noise) != len(NOISE_PER_ID):
            raise ModelUnavailableError(
                f"{weights.name} is not a Piper voice: it draws noise in {len(noise)} places, "
                f"not {len(NOISE_PER_ID)}. Export it with Piper's own exporter."
            )
        return _Model(session, noise, PiperPhonemiser(json.loads(config.read_bytes())))
