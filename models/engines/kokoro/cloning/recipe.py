import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from models.engines.kokoro import decoder, prosody
from models.engines.kokoro.cloning.analysis import analyse_clip
from models.engines.kokoro.cloning.fitted_voice import FittedVoice
from models.engines.kokoro.cloning.post_filter import PostFilter
from models.engines.kokoro.cloning.prosody_fit import fit_prosody
from models.engines.kokoro.cloning.timbre_fit import DecoderInputs, TimbreFit
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.phonemes import Phonemiser
from models.engines.kokoro.voices import style_for
from models.hub import Report
from models.references.reference import Reference

REPORT_SECONDS = 1
SHARPENING = 0.8  # More sounds cleaner, but less like the speaker.


@dataclass(frozen=True)
class Effort:
    prosody_steps: int
    timbre_steps: int


EFFORTS = {"best": Effort(20, 80), "quick": Effort(4, 10)}


class _Progress:
    """Repeats the last report during a long step: one pass over a clip can take a minute."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self.report("Studying the clip", None)

    def report(self, description: str, fraction: float | None) -> None:
        self._last, self._reported_at = (description, fraction), time.monotonic()
        self._report(description, fraction)

    def repeat(self) -> None:
        if time.monotonic() - self._reported_at > REPORT_SECONDS:
            self.report(*self._last)


def clone_voice(
    layers: Layers,
    phonemiser: Phonemiser,
    packs: Mapping[str, Tensor],
    reference: Reference,
    effort: Effort,
    report: Report,
) -> FittedVoice:
    progress = _Progress(report)
    layers = layers.for_fitting(progress.repeat)
    analysis = analyse_clip(layers, phonemiser, packs, reference, progress.report)
    chunks = analysis.chunks
    stock_timbres, stock_styles = torch.stack(
        [layers.tensor(style_for(pack, chunks[0].ids)) for pack in packs.values()]
    ).chunk(2, dim=1)
    start_timbres, start_styles = analysis.start.chunk(2, dim=1)

    def fitting(first: float, last: float) -> Callable[[float], None]:
        return lambda done: progress.report("Fitting the voice", first + (last - first) * done)

    fitted = fit_prosody(
        layers, chunks, start_styles, stock_styles, effort.prosody_steps, fitting(0, 0.1)
    )
    phonemes = [
        prosody.repeat_by_frames(decoder.encode_phonemes(layers, layers.ids(each.ids)), each.frames)
        for each in chunks
    ]
    inputs = DecoderInputs(
        torch.cat(phonemes, 1),
        torch.cat([chunk.pitch for chunk in chunks]),
        torch.cat([chunk.energy for chunk in chunks]),
    )
    start = style_for(start_timbres, chunks[0].ids)
    fit = TimbreFit(layers, inputs, start, stock_timbres)
    fit.fit(
        layers.tensor(analysis.samples),
        layers.tensor(analysis.floor),
        effort.timbre_steps,
        fitting(0.15, 0.95),
    )
    filter_ = PostFilter.between(fit.rendering().cpu(), analysis.samples, analysis.floor)
    return FittedVoice(layers, analysis.language, fitted, fit.timbre(), filter_, SHARPENING)
