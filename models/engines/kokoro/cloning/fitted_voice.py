from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from models.engines.kokoro import decoder, prosody
from models.engines.kokoro.cloning.formants import sharpen_formants
from models.engines.kokoro.cloning.post_filter import PostFilter
from models.engines.kokoro.layers import Layers, Measure, Norm
from models.engines.kokoro.voices import LayersT, LoadedVoice, style_for
from models.references.reference import Tokens

# These bound durations, relative to the starting voice's. Beyond them, the clip's hesitations
# reappear in new text.
SHORTEST, LONGEST = 0.6, 1.5
_NORM, _CHANGE = "norm.", "change."


@dataclass(frozen=True)
class Timbre:
    norms: Mapping[str, Tensor]  # Each is a scale and a shift, as [2, channel].
    changes: Mapping[str, Tensor]  # These are added to some of the decoder's weights.

    def norm(self, name: str, _: Measure) -> tuple[Tensor, Tensor]:
        """Return a fixed scale and shift, which do not depend on the rest of the sentence.

        So a short crop sounds in fitting just as it will within any sentence.
        """
        scale, shift = self.norms[name]
        return scale, shift


@dataclass(frozen=True)
class Prosody:
    """Holds a voice's rhythm and melody."""

    start: Tensor  # Fitting began from these stock styles, as [length, 128].
    offset: Tensor
    stretch: Tensor  # These factors on durations and pitch supply what the style could not reach.
    transposition: Tensor

    def durations(self, layers: Layers, context: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
        """Return the encoded tokens, and each token's duration in frames."""
        encoded = prosody.encode_prosody(layers, context, start + self.offset)
        usual = prosody.predict_durations(layers, prosody.encode_prosody(layers, context, start))
        own = prosody.predict_durations(layers, encoded)
        return encoded, own.clamp(SHORTEST * usual, LONGEST * usual) * self.stretch

    def curves(self, layers: Layers, by_frame: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
        pitch, energy = prosody.predict_curves(layers, by_frame, start + self.offset)
        return pitch * self.transposition, energy


@dataclass(frozen=True)
class FittedVoice(LoadedVoice):
    prosody: Prosody
    timbre: Timbre
    filter: PostFilter
    sharpening: float  # A voice from encoder revision 4 has none.

    def style(self, ids: Sequence[int]) -> Tensor:
        return style_for(self.prosody.start, ids)

    def adapt(self, layers: LayersT) -> LayersT:
        return layers.with_changes(self.timbre.changes)

    def post_process(self, samples: Tensor) -> Tensor:
        filtered = self.filter.apply(decoder.remove_tones(samples))
        return sharpen_formants(filtered, self.sharpening) if self.sharpening else filtered

    def _durations(self, layers: Layers, context: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        return self.prosody.durations(layers, context, style)

    def _curves(self, layers: Layers, by_frame: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        return self.prosody.curves(layers, by_frame, style)

    def _norm(self, layers: Layers, style: Tensor) -> Norm:
        return self.timbre.norm

    def to_tokens(self) -> Tokens:
        tensors = vars(self.prosody) | vars(self.filter)
        tensors["sharpening"] = torch.tensor(self.sharpening)
        tensors |= {_NORM + name: norm for name, norm in self.timbre.norms.items()}
        tensors |= {_CHANGE + name: change.half() for name, change in self.timbre.changes.items()}
        arrays = {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
        return arrays | {"language": np.array(list(self.language.encode()), np.uint8)}

    @classmethod
    def from_tokens(cls, layers: Layers, tokens: Tokens) -> "FittedVoice":
        tensors = {name: torch.tensor(array) for name, array in tokens.items()}

        def group(prefix: str) -> dict[str, Tensor]:
            names = [name for name in tensors if name.startswith(prefix)]
            return {name.removeprefix(prefix): layers.tensor(tensors[name]) for name in names}

        return cls(
            layers,
            tokens["language"].tobytes().decode(),
            Prosody(*(layers.tensor(tensors[field.name]) for field in fields(Prosody))),
            Timbre(group(_NORM), group(_CHANGE)),
            PostFilter(*(tensors[field.name] for field in fields(PostFilter))),
            float(tensors.get("sharpening", 0)),
        )
