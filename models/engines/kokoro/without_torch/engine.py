"""Speaks Kokoro's stock voices and blends, one text at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from models.audio.samples import Audio, Samples
from models.catalog import kokoro_files
from models.catalog.kokoro import SAMPLE_RATE, KokoroEntry
from models.devices import release_memory
from models.engines.kokoro.loading import read_blend
from models.engines.kokoro.phonemes import Phonemiser, choose_language, split_chunks
from models.engines.kokoro.without_torch.network import Network
from models.engines.kokoro.word_timing import time_words
from models.errors import WrongWorkerError
from models.extras import ADD_TORCH
from models.hub import Report
from models.references.reference import Tokens
from models.utterance import Utterance


class OnnxKokoroEngine:
    def __init__(self, entry: KokoroEntry, device: str) -> None:
        self._entry, self._device = entry, device
        self._model: tuple[Network, Phonemiser] | None = None
        self._voice: tuple[Samples, str] | None = None  # These are its pack and its language.
        self._fingerprint: str | None = None

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        if fingerprint != self._fingerprint:
            self._voice = read_blend(self._entry, voice, fingerprint, report)
            self._fingerprint = fingerprint
        if self._model is None:
            vocabulary = kokoro_files.model_file(kokoro_files.VOCABULARY, report)
            graph = kokoro_files.model_file(kokoro_files.WEIGHTS, report)
            report("Loading Kokoro", None)
            self._model = Network(graph), Phonemiser.from_file(vocabulary)
            release_memory(self._device)  # Loading takes twice what the network keeps.

    def load_clone(self, tokens: Tokens, report: Report) -> None:
        raise WrongWorkerError(f"A cloned voice waits for a worker that has torch. {ADD_TORCH}")

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        if self._model is None or self._voice is None:
            raise RuntimeError("Load a voice before speaking.")
        (network, phonemiser), (pack, own_language) = self._model, self._voice
        for utterance in utterances:
            language = choose_language(utterance.manner.language, own_language)
            symbols = phonemiser.phonemise_or_refuse(utterance.text, language)
            noise, speed = utterance.random_generator(), utterance.manner.speed
            chunks = map(phonemiser.ids, split_chunks(symbols, speed))
            # A pack's first row is for one symbol between the two silences.
            spoken = [network.say(ids, pack[len(ids) - 3], speed, noise) for ids in chunks]
            samples = np.concatenate([samples for samples, _ in spoken]).clip(-1, 1)
            spans = phonemiser.word_spans(utterance.text, symbols, language)
            words = time_words(spans, [frames for _, frames in spoken], samples)
            yield Audio(samples, SAMPLE_RATE, words)
