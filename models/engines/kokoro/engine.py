import logging
from collections import OrderedDict, deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from models.audio.samples import Audio
from models.catalog import kokoro_files
from models.catalog.kokoro import SAMPLE_RATE, KokoroEntry, KokoroParams
from models.catalog.kokoro_packs import STOCK_PACKS
from models.compiled.targets import usable_targets
from models.devices import is_out_of_memory, torch_name
from models.engines.kokoro.batched.pipeline import BatchPipeline, Row, using_device
from models.engines.kokoro.batched.trial import checked_pipeline
from models.engines.kokoro.cloning.fitted_voice import FittedVoice
from models.engines.kokoro.cloning.recipe import EFFORTS, clone_voice
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.loading import read_blend
from models.engines.kokoro.phonemes import Phonemiser, choose_language, split_chunks
from models.engines.kokoro.voices import LoadedVoice, Speech, StockVoice, read_pack
from models.engines.kokoro.weights import load_weights
from models.engines.kokoro.word_timing import time_words
from models.engines.protocol import Outcome
from models.engines.torch_tools import choose_dtype
from models.errors import UnspeakableError
from models.hub import Report
from models.references.reference import Reference, Tokens
from models.utterance import Utterance

# Blends are endless, so only the latest are kept. Each takes half a megabyte.
KEPT_VOICES = 128

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Model:
    layers: Layers
    phonemiser: Phonemiser
    batches: BatchPipeline | None  # A CPU has none, since it is fastest on one text at a time.


@dataclass(frozen=True)
class _Text:
    utterance: Utterance
    language: str
    symbols: str
    rows: list[Row]


class KokoroEngine:
    def __init__(self, entry: KokoroEntry, device: str) -> None:
        self._entry = entry
        self._device = torch.device(torch_name(device))
        self._model: _Model | None = None
        self._voice: LoadedVoice | None = None
        self._tokens: Tokens | None = None  # The current voice came from these, if it is a clone.
        self._stock_voices: OrderedDict[str, StockVoice] = OrderedDict()  # Keys are fingerprints.

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        if fingerprint not in self._stock_voices:
            self._stock_voices[fingerprint] = self._read_voice(voice, fingerprint, report)
        self._stock_voices.move_to_end(fingerprint)
        if len(self._stock_voices) > max(KEPT_VOICES, 2 * self._entry.batch_size):
            self._stock_voices.popitem(last=False)
        self._voice, self._tokens = self._stock_voices[fingerprint], None

    def encode(self, reference: Reference, params: Mapping[str, Any], report: Report) -> Tokens:
        effort = EFFORTS[KokoroParams(**params).effort]
        model = self._load_model(report)
        packs = {
            name: read_pack(self._entry.packs.read_stock(name, report)) for name in STOCK_PACKS
        }
        with _deterministic():
            voice = clone_voice(model.layers, model.phonemiser, packs, reference, effort, report)
            return voice.to_tokens()

    def load_clone(self, tokens: Tokens, report: Report) -> None:
        if tokens is not self._tokens:
            layers = self._load_model(report).layers
            self._voice, self._tokens = FittedVoice.from_tokens(layers, tokens), tokens

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Outcome]:
        if self._model is None:
            raise RuntimeError("Load a voice before speaking.")
        phonemiser, batches = self._model.phonemiser, self._model.batches
        if batches is None:
            return (self._speak_alone(utterance, phonemiser) for utterance in utterances)
        return _in_order(self._speak_batched_or_alone(utterances, phonemiser, batches))

    def _speak_alone(self, utterance: Utterance, phonemiser: Phonemiser) -> Audio:
        text = self._phonemise(utterance, phonemiser)
        with _deterministic() if self._device.type == "cpu" else using_device(self._device):
            spoken = [row.voice.say(row.ids, row.speed, row.noise) for row in text.rows]
        return _audio(text, spoken, phonemiser)

    def _speak_batched_or_alone(
        self, utterances: Sequence[Utterance], phonemiser: Phonemiser, batches: BatchPipeline
    ) -> Iterator[tuple[int, Outcome]]:
        """Leave to the plain path whatever the batches fail on. A broken device fails there too."""
        left, cause = dict(enumerate(utterances)), "its samples were not all finite"
        try:
            for number, outcome in self._speak_batched(utterances, phonemiser, batches):
                del left[number]
                yield number, outcome
        except Exception as error:
            if is_out_of_memory(error):
                raise
            cause = repr(error)
        if left:
            log.warning("Kokoro says %d of a batch's texts one at a time: %s", len(left), cause)
        for number, utterance in left.items():
            yield number, self._speak_alone(utterance, phonemiser)

    def _speak_batched(
        self, utterances: Sequence[Utterance], phonemiser: Phonemiser, batches: BatchPipeline
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield each outcome with its number, longest first, leaving out any that overflowed.

        The device draws texts as it goes.
        """
        texts: deque[tuple[int, _Text]] = deque()
        errors: list[tuple[int, Outcome]] = []

        def rows() -> Iterator[Row]:
            for number in sorted(range(len(utterances)), key=lambda n: -len(utterances[n].text)):
                try:
                    text = self._phonemise(utterances[number], phonemiser)
                except UnspeakableError as error:
                    errors.append((number, error))
                else:
                    texts.append((number, text))
                    yield from text.rows

        spoken = batches.say(rows())
        for first in spoken:
            number, text = texts.popleft()
            own = [first, *islice(spoken, len(text.rows) - 1)]
            if all(np.isfinite(samples).all() for samples, _ in own):
                yield number, _audio(text, own, phonemiser)
        yield from errors

    def _phonemise(self, utterance: Utterance, phonemiser: Phonemiser) -> _Text:
        manner, voice = utterance.manner, self._voice
        if self._tokens is None:
            voice = self._stock_voices.get(manner.voice_fingerprint, voice)
        if voice is None:
            raise RuntimeError("Load a voice before speaking.")
        language = choose_language(manner.language, voice.language)
        symbols = phonemiser.phonemise_or_refuse(utterance.text, language)
        noise, chunks = utterance.random_generator(), split_chunks(symbols, manner.speed)
        rows = [Row(voice, phonemiser.ids(chunk), manner.speed, noise) for chunk in chunks]
        return _Text(utterance, language, symbols, rows)

    def _read_voice(self, voice: str, fingerprint: str, report: Report) -> StockVoice:
        pack, language = read_blend(self._entry, voice, fingerprint, report)
        layers = self._load_model(report).layers
        return StockVoice(layers, language, layers.tensor(pack))

    def _load_model(self, report: Report) -> _Model:
        if self._model is None:
            vocabulary = kokoro_files.model_file(kokoro_files.VOCABULARY, report)
            weights, device, batches = load_weights(report), self._device, None
            report("Loading Kokoro", None)
            layers = fastest_layers(weights, device)
            if device.type != "cpu":
                dtype = choose_dtype(self._entry.options.dtype, device, torch.float16)
                on_cpu = Layers(weights, torch.device("cpu"))
                batches = checked_pipeline(layers.weights, on_cpu, device, dtype)
            self._model = _Model(layers, Phonemiser.from_file(vocabulary), batches)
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


def _audio(text: _Text, spoken: Sequence[Speech], phonemiser: Phonemiser) -> Audio:
    samples = np.concatenate([samples for samples, _ in spoken])
    samples.clip(-1, 1, out=samples)
    spans = phonemiser.word_spans(text.utterance.text, text.symbols, text.language)
    words = time_words(spans, [frames.numpy() for _, frames in spoken], samples)
    return Audio(samples, SAMPLE_RATE, words)


def _in_order(numbered: Iterator[tuple[int, Outcome]]) -> Iterator[Outcome]:
    early: dict[int, Outcome] = {}
    due = 0
    for number, outcome in numbered:
        early[number] = outcome
        while due in early:
            yield early.pop(due)
            due += 1
