from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import numpy as np
import torch
from omnivoice import OmniVoice, OmniVoiceGenerationConfig, VoiceClonePrompt
from omnivoice.models import omnivoice as package

from models.audio.samples import Audio
from models.catalog.families.omnivoice import (
    OmniVoiceEntry,
    OmniVoiceParams,
    description_of,
    language_of,
)
from models.devices import torch_name
from models.engines.torch_tools import choose_dtype, loading, on_each_step, seeded
from models.errors import ModelUnavailableError
from models.hub import Report, quietly
from models.references.reference import Reference, Tokens, text_as_tokens, text_of_tokens
from models.utterance import Utterance

# The package lowers the output of a quieter reference. The volume is ours to restore.
UNTOUCHED_RMS = 0.1
# A slow speed can stretch a short text past what it says whole. It then cuts the text itself.
LONGEST_SECONDS = 20
_TINY = 1e-10


class OmniVoiceEngine:
    def __init__(self, entry: OmniVoiceEntry, device: str) -> None:
        self._entry = entry
        self._device = torch.device(torch_name(device))
        self._model: Any = None
        self._prompt: Any = None
        self._report: Report = quietly

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        self._load_model(report)
        self._prompt = None

    def encode(self, reference: Reference, params: Mapping[str, Any], report: Report) -> Tokens:
        self._load_model(report)
        # `create_voice_clone_prompt` would raise the level again, unclamped, so the tokenizer would
        # not hear what Whisper heard.
        tokenizer = self._model.audio_tokenizer
        samples = torch.from_numpy(reference.audio.samples).to(tokenizer.device)
        with torch.inference_mode():
            codes = tokenizer.encode(samples[None, None]).audio_codes[0]
        return {"codes": codes.cpu().numpy(), "transcript": text_as_tokens(reference.transcript)}

    def load_clone(self, tokens: Tokens, report: Report) -> None:
        self._load_model(report)
        transcript = self._entry.as_words(text_of_tokens(tokens["transcript"]))
        self._prompt = VoiceClonePrompt(torch.tensor(tokens["codes"]), transcript, UNTOUCHED_RMS)

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Audio]:
        """All are in one voice, so cloned and uncloned texts never share a batch."""
        for _, run in groupby(enumerate(utterances), _batch_key):
            yield from self._say([utterance for _, utterance in run])

    def _say(self, batch: list[Utterance]) -> Iterator[Audio]:
        manners = [utterance.manner for utterance in batch]
        params = OmniVoiceParams(**manners[0].extra_params)
        config = OmniVoiceGenerationConfig(
            num_step=params.num_inference_steps,
            guidance_scale=params.guidance_scale,
            audio_chunk_threshold=LONGEST_SECONDS,
            preprocess_prompt=False,
            postprocess_output=False,
            pad_duration=0,
            fade_duration=0,
        )
        request = {
            "text": [self._entry.as_words(utterance.text) for utterance in batch],
            "language": [language_of(manner) for manner in manners],
            "instruct": [description_of(manner) for manner in manners],
            "speed": [manner.speed for manner in manners],
            "voice_clone_prompt": self._prompt,
        }
        if len(batch) > 1 and self._would_cut(request, config):
            # Its pieces would be batched in an order of the package's own.
            for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
                yield from self._say(half)
            return
        generators = [seeded(self._device, each.random_generator()) for each in batch]
        with noise_by_row(self._model, generators), torch.inference_mode():
            spoken = self._model.generate(**request, generation_config=config)
        for samples in spoken:
            yield Audio(samples.astype(np.float32), self._model.sampling_rate)

    def _would_cut(self, request: dict[str, Any], config: OmniVoiceGenerationConfig) -> bool:
        task = self._model._preprocess_all(**request, preprocess_prompt=False)
        _, too_long = task.get_indices(config, self._model.audio_tokenizer.config.frame_rate)
        return bool(too_long)

    def _load_model(self, report: Report) -> None:
        self._report = report
        if self._model is not None:
            return
        name, folder = self._entry.name, self._entry.folder(report)
        if not (folder / "audio_tokenizer").is_dir():  # It would fetch a stranger's, unasked.
            raise ModelUnavailableError(
                f"{folder} has no audio_tokenizer folder. Copy that of k2-fsa/OmniVoice into it."
            )
        report("Loading OmniVoice", None)
        dtype = choose_dtype(self._entry.options.dtype, self._device, torch.float16)
        with loading(name, folder, self._device):
            model = OmniVoice.from_pretrained(str(folder), device_map=self._device, dtype=dtype)
        on_each_step(model, lambda: self._report("Speaking", None))
        self._model = model


def _batch_key(numbered: tuple[int, Utterance]) -> object:
    """Return a key that is equal for neighbours that may be generated together."""
    number, utterance = numbered
    return number if utterance.manner.alone else utterance.manner.extra_params


@contextmanager
def noise_by_row(model: Any, generators: Sequence[torch.Generator]) -> Iterator[None]:
    """Give each text its own noise. The package would draw all from torch's global generator."""
    row, score, sample = 0, model._predict_tokens_with_scoring, package._gumbel_sample

    def score_and_note_row(logits: torch.Tensor, *rest: object) -> object:
        nonlocal row  # They are a view of one row of the batch's, and its draws come next.
        row = int(logits.storage_offset()) // logits.stride(0)
        return score(logits, *rest)

    def add_gumbel_noise(scores: torch.Tensor, temperature: float) -> torch.Tensor:
        uniform = torch.rand(scores.shape, generator=generators[row], device=scores.device)
        return scores / temperature - (_TINY - (uniform + _TINY).log()).log()

    model._predict_tokens_with_scoring, package._gumbel_sample = (
        score_and_note_row,
        add_gumbel_noise,
    )
    try:
        yield
    finally:
        del model._predict_tokens_with_scoring
        package._gumbel_sample = sample
