from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.audio.samples import Audio
from models.catalog import kokoro_files
from models.catalog.kokoro import SAMPLE_RATE, KokoroEntry, KokoroParams
from models.catalog.kokoro_packs import STOCK_PACKS, nearest_language
from models.compiled.targets import usable_targets
from models.engines.kokoro.cloning.fitted_voice import FittedVoice
from models.engines.kokoro.cloning.recipe import EFFORTS, clone_voice
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.phonemes import Phonemiser, split_chunks
from models.engines.kokoro.voices import LoadedVoice, StockVoice, read_pack
from models.engines.kokoro.weights import load_weights
from models.engines.kokoro.word_timing import time_words
from models.errors import ModelUnavailableError, UnspeakableError
from models.hub import Report
from models.references.reference import Reference, Tokens
from models.utterance import Utterance

_Spans = list[tuple[str, int, int]]


class KokoroEngine:
    def __init__(self, entry: KokoroEntry, device: str) -> None:
        self._entry = entry
        self._device = torch.device(device.replace("rocm", "cuda"))
        self._model: tuple[Layers, Phonemiser] | None = None
        self._speaker: LoadedVoice | None = None
        self._loaded: object = None  # This is the fingerprint or the tokens of the current voice.

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        if isinstance(self._loaded, str) and self._loaded == fingerprint:
            return
        found, blend = self._entry.find_voice(voice), self._entry.find_blend(voice)
        if found is None or blend is None or found.fingerprint != fingerprint:
            raise ModelUnavailableError(
                f"This worker does not have the version of voice {voice} that the job was accepted "
                "with. Give every machine the same voice files, then submit the job again."
            )
        parts = [
            float(share) * read_pack(self._entry.packs.read(name, report))
            for name, share in blend.shares.items()
        ]
        layers, _ = self._load_model(report)
        pack = layers.tensor(torch.stack(parts).sum(0))
        self._speaker, self._loaded = StockVoice(layers, pack, blend.language), fingerprint

    def encode(self, reference: Reference, params: Mapping[str, Any], report: Report) -> Tokens:
        effort = EFFORTS[KokoroParams(**params).effort]
        layers, phonemiser = self._load_model(report)
        packs = {
            name: read_pack(self._entry.packs.read_stock(name, report)) for name in STOCK_PACKS
        }
        with _deterministic():
            return clone_voice(layers, phonemiser, packs, reference, effort, report).to_tokens()

    def load_clone(self, tokens: Tokens, report: Report) -> None:
        if tokens is not self._loaded:
            layers, _ = self._load_model(report)
            self._speaker, self._loaded = FittedVoice.from_tokens(layers, tokens), tokens

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        if self._model is None or self._speaker is None:
            raise RuntimeError("Load a voice before speaking.")
        speaker, (_, phonemiser) = self._speaker, self._model
        # Phonemising takes the CPU, so an accelerator need not wait for any but the first.
        with ThreadPoolExecutor(1) as ahead:
            phonemised = ahead.map(partial(_phonemise, phonemiser, speaker.language), utterances)
            for utterance, phonemes in zip(utterances, phonemised, strict=True):
                with _deterministic():
                    audio = _say(speaker, phonemiser, utterance, *phonemes)
                yield audio

    def _load_model(self, report: Report) -> tuple[Layers, Phonemiser]:
        if self._model is None:
            phonemiser = Phonemiser.from_file(
                kokoro_files.model_file(kokoro_files.VOCABULARY, report)
            )
            weights = load_weights(report)
            report("Loading Kokoro", None)
            self._model = fastest_layers(weights, self._device), phonemiser
        return self._model


def fastest_layers(weights: Mapping[str, Tensor], device: torch.device) -> Layers:
    if device.type != "cpu" or not usable_targets():
        return Layers(weights, device)
    # These need llvmlite, which other processors are installed without.
    from models.engines.kokoro.tuned.layers import TunedLayers
    from models.engines.kokoro.tuned.processor import usable_processors

    return TunedLayers(weights, usable_processors()[0])


@contextmanager
def _deterministic() -> Iterator[None]:
    """Sums come out the same only on one thread, and with cuDNN's deterministic kernels."""
    threads, was_deterministic = torch.get_num_threads(), torch.backends.cudnn.deterministic
    torch.set_num_threads(1)
    torch.backends.cudnn.deterministic = True
    try:
        with torch.no_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.cudnn.deterministic = was_deterministic


def _phonemise(
    phonemiser: Phonemiser, own_language: str, utterance: Utterance
) -> tuple[str, _Spans]:
    language = _choose_language(utterance.manner.language, own_language)
    symbols = phonemiser.phonemise(utterance.text, language)
    if not symbols:
        raise UnspeakableError(
            "The voice has no sounds for this text. "
            "Spell it out, or choose a voice of its language."
        )
    return symbols, phonemiser.word_spans(utterance.text, symbols, language)


def _say(
    speaker: LoadedVoice, phonemiser: Phonemiser, utterance: Utterance, symbols: str, spans: _Spans
) -> Audio:
    noise, speed = utterance.random_generator(), utterance.manner.speed
    spoken = [
        speaker.say(phonemiser.ids(chunk), speed, noise) for chunk in split_chunks(symbols, speed)
    ]
    samples = np.concatenate([samples for samples, _ in spoken]).clip(-1, 1)
    words = time_words(spans, [frames.numpy() for _, frames in spoken], samples)
    return Audio(samples, SAMPLE_RATE, words)


def _choose_language(asked: str | None, own: str) -> str:
    if asked is None or asked.lower() == own[:2]:  # Plain `en` keeps a British voice British.
        return own
    language = nearest_language(asked)
    if language is None:
        raise UnspeakableError(f"Kokoro does not speak {asked!r}. Choose another model.")
    return language
