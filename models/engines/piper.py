"""Piper's VITS voices on ONNX Runtime, one thread to a process."""

import json
import math
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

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
# A stream is vocoded a window of frames at a time, each about 12 ms. With more context than the
# vocoder can see, the samples are those of the whole. A shorter window would round differently.
SHORTEST_WINDOW, WINDOW, CONTEXT_FRAMES = 128, 384, 16

_Inputs = dict[str, np.ndarray]


@dataclass(frozen=True)
class _Model:
    acoustics: onnxruntime.InferenceSession
    vocoder: onnxruntime.InferenceSession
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
        for utterance in utterances:
            pieces = list(self._say(utterance, _all_at_once))
            yield Audio(np.concatenate([piece.samples for piece in pieces]), pieces[0].sample_rate)

    def stream(self, utterance: Utterance) -> Iterator[Audio]:
        return self._say(utterance, _in_windows)

    def _say(self, utterance: Utterance, cut: Callable[[int], list[int]]) -> Iterator[Audio]:
        model = next(reversed(self._models.values()))
        runs = model.phonemiser.id_runs(utterance.text)
        if not runs:
            raise UnspeakableError(
                "The voice has no sounds for this text. "
                "Spell it out, or choose a voice of its language."
            )
        noise = utterance.random_generator()
        for ids in runs:
            inputs = self._inputs(model, ids, utterance, noise)
            frames = _run(model.acoustics, inputs)
            for start, stop in pairwise(cut(frames.shape[-1])):
                samples = _vocode(model.vocoder, inputs, frames, start, stop)
                yield Audio(samples, model.phonemiser.config.sample_rate)

    def _inputs(
        self, model: _Model, ids: list[int], utterance: Utterance, noise: np.random.Generator
    ) -> _Inputs:
        config = model.phonemiser.config
        params = PiperParams(**utterance.manner.extra_params)
        length_scale = config.length_scale / utterance.manner.speed
        scales = [
            config.noise_scale if params.noise_scale is None else params.noise_scale,
            length_scale,
            config.noise_w_scale if params.noise_w_scale is None else params.noise_w_scale,
        ]
        inputs: _Inputs = {
            "input": np.array([ids], dtype=np.int64),
            "input_lengths": np.array([len(ids)], dtype=np.int64),
            "scales": np.array(scales, dtype=np.float32),
        }
        if self._speaker is not None:
            inputs["sid"] = np.array([self._speaker], dtype=np.int64)
        for name, per_id in zip(model.noise_inputs, NOISE_PER_ID, strict=True):
            count = len(ids) * per_id * math.ceil(length_scale)
            inputs[name] = noise.standard_normal(count, dtype=np.float32)
        return inputs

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
        session = open_session(weights, model.weights.md5, "acoustics")
        noise = sorted(each.name for each in session.get_inputs() if each.name.startswith("noise_"))
        if len(noise) != len(NOISE_PER_ID):
            raise ModelUnavailableError(
                f"{weights.name} is not a Piper voice: it draws noise in {len(noise)} places, "
                f"not {len(NOISE_PER_ID)}. Export it with Piper's own exporter."
            )
        vocoder = open_session(weights, model.weights.md5, "vocoder")
        return _Model(session, vocoder, noise, PiperPhonemiser(json.loads(config.read_bytes())))


def _all_at_once(frames: int) -> list[int]:
    return [0, frames]


def _in_windows(frames: int) -> list[int]:
    return [0, *range(SHORTEST_WINDOW, frames - SHORTEST_WINDOW, WINDOW), frames]


def _vocode(
    vocoder: onnxruntime.InferenceSession, inputs: _Inputs, frames: Samples, start: int, stop: int
) -> Samples:
    first = max(0, start - CONTEXT_FRAMES)
    window = np.ascontiguousarray(frames[..., first : stop + CONTEXT_FRAMES])
    samples = _run(vocoder, inputs | {vocoder.get_inputs()[0].name: window}).reshape(-1)
    hop = len(samples) // window.shape[-1]
    return samples[(start - first) * hop : (stop - first) * hop]


def _run(session: onnxruntime.InferenceSession, inputs: _Inputs) -> Samples:
    wanted = {each.name: inputs[each.name] for each in session.get_inputs()}
    output: Samples = session.run(None, wanted)[0]
    return output
