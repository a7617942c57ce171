"""Fits a voice's rhythm and melody, through the prosody predictor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from models.engines.kokoro import prosody
from models.engines.kokoro.cloning.fitted_voice import Delivery
from models.engines.kokoro.cloning.optimisation import StyleOffset, descend
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.voices import row_for

LEARNING_RATE = 0.08
PAUSE_FRAMES = 8  # A token this long is a pause, which says more of the text than of the speaker.
CLEARLY_VOICED_HERTZ = 50
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
STRETCH_LIMITS = (0.75, 1.3)


@dataclass(frozen=True)
class Passage:
    """Holds as much of the clip as the model takes at once, as the speaker said it."""

    ids: Sequence[int]
    context: Tensor
    frames: Tensor
    pitch: Tensor
    energy: Tensor


def fit_delivery(
    layers: Layers,
    passages: Sequence[Passage],
    start: Tensor,
    stock_styles: Tensor,
    steps: int,
    progress: Callable[[float], None],
) -> Delivery:
    offset = StyleOffset(stock_styles)

    def loss() -> Tensor:
        misfits = [_misfit(layers, each, row_for(start, each.ids) + offset()) for each in passages]
        return torch.stack(misfits).mean() + 0.002 * offset.amounts.square().sum()

    descend(loss, [([offset.amounts], LEARNING_RATE)], steps, progress)
    one = layers.tensor(1)
    return _calibrate(layers, passages, Delivery(start, offset(), one, one))


def _misfit(layers: Layers, passage: Passage, style: Tensor) -> Tensor:
    planned = prosody.plan(layers, passage.context, style)
    durations = prosody.predict_durations(layers, planned)
    pitch, energy = prosody.predict_curves(layers, planned, passage.frames, style)
    frames = layers.tensor(passage.frames)
    spoken = frames < PAUSE_FRAMES
    misfit = 0.15 * (energy - passage.energy).abs().mean()
    if spoken.any():
        misfit += (durations[spoken] / frames[spoken]).log().abs().mean()
        misfit += 2 * (durations[spoken].sum() / frames[spoken].sum()).log().abs()
    voiced = (passage.pitch > 0) & (pitch > CLEARLY_VOICED_HERTZ)
    if voiced.any():
        made, real = pitch[voiced].log(), passage.pitch[voiced].log()
        levels = layers.tensor(QUANTILES)
        misfit += 3 * (made - real).abs().mean()
        misfit += 3 * (made.quantile(levels) - real.quantile(levels)).abs().mean()
    return misfit


def _calibrate(layers: Layers, passages: Sequence[Passage], delivery: Delivery) -> Delivery:
    durations, pitches = [], []
    for passage in passages:
        planned, own = delivery.durations(layers, passage.ids, passage.context)
        durations.append(prosody.whole_frames(own))
        pitches.append(delivery.curves(layers, passage.ids, planned, passage.frames)[0])
    made, real = torch.cat(durations), torch.cat([passage.frames for passage in passages])
    spoken = (made < PAUSE_FRAMES) & (real < PAUSE_FRAMES)
    stretch = (real[spoken].sum() / made[spoken].sum()).nan_to_num(1).clamp(*STRETCH_LIMITS)
    made, real = torch.cat(pitches).cpu(), torch.cat([each.pitch for each in passages]).cpu()
    voiced = (real > 0) & (made > CLEARLY_VOICED_HERTZ)
    transposition = (real[voiced].median() / made[voiced].median()).nan_to_num(1)
    return replace(
        delivery, stretch=layers.tensor(stretch), transposition=layers.tensor(transposition)
    )
