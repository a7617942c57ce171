"""A fitted voice: how it speaks, and how it is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch import Tensor

from models.audio.samples import Samples
from models.engines.kokoro import decoder, prosody
from models.engines.kokoro.filtering import Filter
from models.engines.kokoro.layers import Layers, Norm
from models.engines.kokoro.speakers import row_for
from models.references.reference import Tokens

Timbre = Mapping[str, Tensor]
"""For each of the decoder's norms, a fixed scale and shift of every channel, as [2, channel]."""

# Of the starting voice's durations. Beyond these, the clip's hesitations reappear in new text.
SHORTEST, LONGEST = 0.6, 1.5
_TIMBRE = "timbre."


@dataclass(frozen=True)
class Delivery:
    """A voice's rhythm and melody."""

    start: Tensor  # [length, 128]: the styles of the stock voices that fitting began with.
    offset: Tensor  # [128]
    stretch: Tensor  # What the style could not reach, as a factor on durations
    transposition: Tensor  # and on pitch.

    def durations(
        self, layers: Layers, ids: Sequence[int], context: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The plan, and each token's frames."""
        start = row_for(self.start, ids)
        planned = prosody.plan(layers, context, start + self.offset)
        usual = prosody.predict_durations(layers, prosody.plan(layers, context, start))
        own = prosody.predict_durations(layers, planned)
        return planned, own.clamp(SHORTEST * usual, LONGEST * usual) * self.stretch

    def curves(
        self, layers: Layers, ids: Sequence[int], planned: Tensor, frames: Tensor
    ) -> tuple[Tensor, Tensor]:
        style = row_for(self.start, ids) + self.offset
        pitch, energy = prosody.predict_curves(layers, planned, frames, style)
        return pitch * self.transposition, energy


@dataclass(frozen=True)
class Clone:
    layers: Layers
    language: str
    delivery: Delivery
    timbre: Timbre
    filter: Filter

    def say(
        self, ids: Sequence[int], speed: float, noise: np.random.Generator
    ) -> tuple[Samples, Tensor]:
        layers = self.layers
        planned, durations = self.delivery.durations(layers, ids, prosody.read_context(layers, ids))
        frames = prosody.whole_frames(durations / speed)
        curves = self.delivery.curves(layers, ids, planned, frames)
        score = decoder.Score(decoder.encode_phonemes(layers, ids, frames), *curves)
        samples = decoder.render(layers, score, fixed_norm(self.timbre), noise)
        return self.filter.apply(samples.cpu()).numpy(), frames

    def to_tokens(self) -> Tokens:
        tensors = vars(self.delivery) | vars(self.filter)
        tensors |= {_TIMBRE + name: tensor for name, tensor in self.timbre.items()}
        arrays = {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}
        return arrays | {"language": np.array(list(self.language.encode()), np.uint8)}

    @classmethod
    def from_tokens(cls, layers: Layers, tokens: Tokens) -> "Clone":
        tensors = {name: torch.tensor(array) for name, array in tokens.items()}
        return cls(
            layers,
            tokens["language"].tobytes().decode(),
            Delivery(*(layers.tensor(tensors[field.name]) for field in fields(Delivery))),
            {
                name.removeprefix(_TIMBRE): layers.tensor(tensor)
                for name, tensor in tensors.items()
                if name.startswith(_TIMBRE)
            },
            Filter(*(tensors[field.name] for field in fields(Filter))),
        )


def fixed_norm(timbre: Timbre) -> Norm:
    """Unlike the model's own, it does not depend on the rest of the sentence.

    So a short crop sounds in fitting just as it will within any sentence.
    """

    def norm(name: str, x: Tensor) -> Tensor:
        scale, shift = timbre[name]
        return torch.addcmul(shift, x, scale)

    return norm
