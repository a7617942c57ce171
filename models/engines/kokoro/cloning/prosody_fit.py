"""Fits a voice's rhythm and melody, through the prosody predictor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from models.engines.kokoro import prosody
from models.engines.kokoro.cloning.fitted_voice import Prosody
from models.engines.kokoro.cloning.optimisation import StyleOffset, minimise
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.voices import style_for

LEARNING_RATE = 0.08
PAUSE_FRAMES = 8  # A token this long is a pause, which says more of the text than of the speaker.
CLEARLY_VOICED_HERTZ = 50
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
STRETCH_LIMITS = (0.75, 1.3)


@dataclass(frozen=True)
class AlignedChunk:
    """Holds as much of the clip as the model takes at once, as the speaker said it."""

    ids: Sequence[int]
    context: Tensor
    frames: Tensor
    pitch: Tensor
    energy: Tensor


def fit_prosody(
    layers: Layers,
    chunks: Sequence[AlignedChunk],
    start: Tensor,
    stock_styles: Tensor,
    steps: int,
    progress: Callable[[float], None],
) -> Prosody:
    offset = StyleOffset(stock_styles)

    def loss() -> Tensor:
        losses = [
            _prosody_loss(layers, each, style_for(start, each.ids) + offset()) for each in chunks
        ]
        return torch.stack(losses).mean() + 0.002 * offset.amounts.square().sum()

    minimise(loss, [([offset.amounts], LEARNING_RATE)], steps, progress)
    one = layers.tensor(1)
    return _calibrate(layers, chunks, Prosody(start, offset(), one, one))


def _prosody_loss(layers: Layers, chunk: AlignedChunk, style: Tensor) -> Tensor:
    encoded = prosody.encode_prosody(layers, chunk.context, style)
    durations = prosody.predict_durations(layers, encoded)[0]
    by_frame = prosody.repeat_by_frames(encoded, chunk.frames)
    pitch, energy = (curve[0] for curve in prosody.predict_curves(layers, by_frame, style))
    frames = layers.tensor(chunk.frames)
    spoken = frames < PAUSE_FRAMES
    loss = 0.15 * (energy - chunk.energy).abs().mean()
    if spoken.any():
        loss += (durations[spoken] / frames[spoken]).log().abs().mean()
        loss += 2 * (durations[spoken].sum() / frames[spoken].sum()).log().abs()
    voiced = (chunk.pitch > 0) & (pitch > CLEARLY_VOICED_HERTZ)
    if voiced.any():
        made, real = pitch[voiced].log(), chunk.pitch[voiced].log()
        levels = layers.tensor(QUANTILES)
        loss += 3 * (made - real).abs().mean()
        loss += 3 * (made.quantile(levels) - real.quantile(levels)).abs().mean()
    return loss


def _calibrate(layers: Layers, chunks: Sequence[AlignedChunk], fitted: Prosody) -> Prosody:
    durations, pitches = [], []
    for chunk in chunks:
        start = style_for(fitted.start, chunk.ids)
        encoded, own = fitted.durations(layers, chunk.context, start)
        durations.append(prosody.whole_frames(own[0]).cpu())
        by_frame = prosody.repeat_by_frames(encoded, chunk.frames)
        pitches.append(fitted.curves(layers, by_frame, start)[0][0])
    made, real = torch.cat(durations), torch.cat([chunk.frames for chunk in chunks])
    spoken = (made < PAUSE_FRAMES) & (real < PAUSE_FRAMES)
    stretch = (real[spoken].sum() / made[spoken].sum()).nan_to_num(1).clamp(*STRETCH_LIMITS)
    made, real = torch.cat(pitches).cpu(), torch.cat([each.pitch for each in chunks]).cpu()
    voiced = (real > 0) & (made > CLEARLY_VOICED_HERTZ)
    transposition = (real[voiced].median() / made[voiced].median()).nan_to_num(1)
    return replace(
        fitted, stretch=layers.tensor(stretch), transposition=layers.tensor(transposition)
    )
