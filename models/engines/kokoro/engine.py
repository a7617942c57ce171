from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch

from models.audio.samples import Audio
from models.catalog import kokoro_files
from models.catalog.kokoro import SAMPLE_RATE, KokoroEntry, KokoroParams
from models.catalog.kokoro_packs import STOCK_PACKS, nearest_language
from models.engines.kokoro.cloning.fitted_voice import Clone
from models.engines.kokoro.cloning.recipe import EFFORTS, clone_voice
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.paths import fastest_layers
from models.engines.kokoro.phonemes import Speller, runs
from models.engines.kokoro.voices import Speaker, StockSpeaker, read_pack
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
        self._model: tuple[Layers, Speller] | None = None
        self._speaker: Speaker | None = None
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
        self._speaker, self._loaded = StockSpeaker(layers, pack, blend.language), fingerprint

    def encode(self, reference: Reference, params: Mapping[str, Any], report: Report) -> Tokens:
        effort = EFFORTS[KokoroParams(**params).effort]
        layers, speller = self._load_model(report)
        packs = {
            name: read_pack(self._entry.packs.read_stock(name, report)) for name in STOCK_PACKS
        }
        with _repeatably():
            return clone_voice(layers, speller, packs, reference, effort, report).to_tokens()

    def load_clone(self, tokens: Tokens, report: Report) -> None:
        if tokens is not self._loaded:
            layers, _ = self._load_model(report)
            self._speaker, self._loaded = Clone.from_tokens(layers, tokens), tokens

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        if self._model is None or self._speaker is None:
            raise RuntimeError("Load a voice before speaking.")
        speaker, (_, speller) = self._speaker, self._model
        # Phonemising takes the CPU, so an accelerator need not wait for any but the first.
        with ThreadPoolExecutor(1) as ahead:
            spellings = ahead.map(partial(_spell, speller, speaker.language), utterances)
            for utterance, spelling in zip(utterances, spellings, strict=True):
                with _repeatably():
                    audio = _say(speaker, speller, utterance, *spelling)
                yield audio

    def _load_model(self, report: Report) -> tuple[Layers, Speller]:
        if self._model is None:
            speller = Speller.from_file(kokoro_files.model_file(kokoro_files.VOCABULARY, report))
            weights = load_weights(report)
            report("Loading Kokoro", None)
            self._model = fastest_layers(weights, self._device), speller
        return self._model


@contextmanager
def _repeatably() -> Iterator[None]:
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


def _spell(speller: Speller, own_language: str, utterance: Utterance) -> tuple[str, _Spans]:
    language = _choose_language(utterance.manner.language, own_language)
    symbols = speller.spell(utterance.text, language)
    if not symbols:
        raise UnspeakableError(
            "The voice has no sounds for this text. "
            "Spell it out, or choose a voice of its language."
        )
    return symbols, speller.word_spans(utterance.text, symbols, language)


def _say(
    speaker: Speaker, speller: Speller, utterance: Utterance, symbols: str, spans: _Spans
) -> Audio:
    noise, speed = utterance.random_generator(), utterance.manner.speed
    spoken = [speaker.say(speller.ids(run), speed, noise) for run in runs(symbols, speed)]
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
