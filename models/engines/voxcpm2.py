from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from voxcpm import VoxCPM
from voxcpm.model import voxcpm2

from models.audio.samples import Audio
from models.catalog.families.voxcpm2 import VoxCpmEntry, VoxCpmParams
from models.devices import torch_name
from models.engines.protocol import Outcome
from models.engines.torch_tools import choose_dtype, loading, on_each_step, own_noise
from models.errors import ModelUnavailableError, UnspeakableError
from models.hub import Report, quietly
from models.references.reference import Reference, Tokens, text_as_tokens, text_of_tokens
from models.utterance import Utterance

# The package stops, and says nothing, at whichever of these comes first.
MAX_PATCHES = 2000
PATCHES_PER_TOKEN, SPARE_PATCHES = 6, 10
# With other noise, a text that ran on usually does not.
DRAWS = 3

voxcpm2.tqdm = iter  # Otherwise every sentence draws a progress bar in the log.


class VoxCpmEngine:
    """Speaks one text at a time, since the model has a single cache of keys and values."""

    def __init__(self, entry: VoxCpmEntry, device: str) -> None:
        self._entry = entry
        self._device = torch.device(torch_name(device))
        self._model: Any = None
        self._prompt: dict[str, Any] | None = None
        self._report: Report = quietly

    def load(self, voice: str, fingerprint: str, report: Report) -> None:
        self._load_model(report)
        self._prompt = None

    def encode(self, reference: Reference, params: Mapping[str, Any], report: Report) -> Tokens:
        self._load_model(report)
        # `build_prompt_cache` reads the clip with librosa, which first compiles for half a minute,
        # and encodes it twice to pad either end. Ours is a whole number of patches.
        vae, samples = self._model.audio_vae, torch.from_numpy(reference.audio.samples)
        with torch.inference_mode():
            latents = vae.encode(samples[None].to(self._device), reference.audio.sample_rate)
        patches = latents.cpu().view(vae.latent_dim, -1, self._model.patch_size).permute(1, 2, 0)
        return {"patches": patches.numpy(), "transcript": text_as_tokens(reference.transcript)}

    def load_clone(self, tokens: Tokens, report: Report) -> None:
        self._load_model(report)
        patches = torch.tensor(tokens["patches"])
        self._prompt = {"mode": "reference", "ref_audio_feat": patches}
        if transcript := self._entry.as_words(text_of_tokens(tokens["transcript"])):
            # The package joins it to the text as it is. A full-width stop brings its own space.
            transcript += "" if transcript.endswith(("。", "！", "？")) else " "
            self._prompt.update(mode="ref_continuation", audio_feat=patches, prompt_text=transcript)

    def speak(self, utterances: Sequence[Utterance]) -> Iterator[Outcome]:
        for utterance in utterances:
            yield self._say(utterance)

    def stream(self, utterance: Utterance) -> Iterator[Audio]:
        """It cannot draw again, since what ran on has been heard."""
        return self._draw(utterance, utterance.random_generator())

    def _say(self, utterance: Utterance) -> Outcome:
        noise = utterance.random_generator()
        for _ in range(DRAWS):
            try:
                chunks = [chunk.samples for chunk in self._draw(utterance, noise)]
                return Audio(np.concatenate(chunks), self._model.sample_rate)
            except UnspeakableError as error:
                outcome = error
        return outcome

    def _draw(self, utterance: Utterance, noise: np.random.Generator) -> Iterator[Audio]:
        model, params = self._model, VoxCpmParams(**utterance.manner.extra_params)
        text = self._entry.prompt(utterance)
        by_length = PATCHES_PER_TOKEN * len(model.text_tokenizer(text)) + SPARE_PATCHES
        cap = min(by_length, params.max_new_tokens or MAX_PATCHES)
        request = {
            "target_text": text,
            "prompt_cache": self._prompt,
            "cfg_value": params.cfg_value,
            "max_len": cap,
        }
        with own_noise(self._device, noise):
            # Streamed or not, one voice takes one path, so that its samples are the same. Only
            # the whole path decodes a clone with the end of its clip before it.
            if self._prompt is None:
                chunks = model.generate_with_prompt_cache_streaming(**request)
            else:
                chunks = [model.generate_with_prompt_cache(**request)]
            patches = 0
            for wave, _, features in chunks:
                patches += 1 if self._prompt is None else len(features)
                yield Audio(wave[0].numpy(), model.sample_rate)
        if patches >= cap:
            remedy = "Raise max_new_tokens" if cap == params.max_new_tokens else "Reword it"
            raise UnspeakableError(
                f"Model {self._entry.name} reached its limit of {cap} steps without finishing "
                f"this text. {remedy}, or give it another seed."
            )

    def _load_model(self, report: Report) -> None:
        self._report = report
        if self._model is not None:
            return
        name, folder, device = self._entry.name, self._entry.folder(report), self._device
        report("Loading VoxCPM2", None)
        on_gpu = torch.float32 if device.type == "mps" else torch.bfloat16
        with loading(name, folder, device):
            model = VoxCPM.from_pretrained(
                str(folder), load_denoiser=False, optimize=False, device=str(device)
            ).tts_model
            if not isinstance(model, voxcpm2.VoxCPM2Model):
                raise ModelUnavailableError("it is an older VoxCPM, and not VoxCPM2")
            _convert(model, choose_dtype(self._entry.options.dtype, device, on_gpu))
        on_each_step(model.feat_decoder, lambda: self._report("Speaking", None))
        self._model = model


def _convert(model: Any, dtype: torch.dtype) -> None:
    """The package takes its type from the checkpoint alone. The codec always stays in float32."""
    if model.stop_head.weight.dtype == dtype:
        return
    model.config.dtype = str(dtype).removeprefix("torch.")
    for part in model.children():
        if part is not model.audio_vae:
            part.to(dtype)
    for language_model in (model.base_lm, model.residual_lm):
        language_model.setup_cache(1, model.config.max_length, model.device, dtype)
