"""Makes a voice from a clip and its transcript."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from models.engines.kokoro import decoder
from models.engines.kokoro.cloning.analysis import study_clip
from models.engines.kokoro.cloning.fitted_voice import Clone
from models.engines.kokoro.cloning.post_filter import Filter
from models.engines.kokoro.cloning.prosody_fit import fit_delivery
from models.engines.kokoro.cloning.timbre_fit import TimbreFit
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.phonemes import Speller
from models.engines.kokoro.voices import row_for
from models.hub import Report
from models.references.reference import Reference

REPORT_SECONDS = 1


@dataclass(frozen=True)
class Effort:
    delivery_steps: int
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
    speller: Speller,
    packs: Mapping[str, Tensor],
    reference: Reference,
    effort: Effort,
    report: Report,
) -> Clone:
    progress = _Progress(report)
    layers = layers.for_fitting(progress.repeat)
    study = study_clip(layers, speller, packs, reference, progress.report)
    passages = study.passages
    stock_timbres, stock_styles = torch.stack(
        [layers.tensor(row_for(pack, passages[0].ids)) for pack in packs.values()]
    ).chunk(2, dim=1)
    start_timbres, start_styles = study.start.chunk(2, dim=1)

    def fitting(first: float, last: float) -> Callable[[float], None]:
        return lambda done: progress.report("Fitting the voice", first + (last - first) * done)

    delivery = fit_delivery(
        layers, passages, start_styles, stock_styles, effort.delivery_steps, fitting(0, 0.1)
    )
    score = decoder.Score(
        torch.cat([decoder.encode_phonemes(layers, each.ids, each.frames) for each in passages], 1),
        torch.cat([passage.pitch for passage in passages]),
        torch.cat([passage.energy for passage in passages]),
    )
    start = row_for(start_timbres, passages[0].ids)
    fit = TimbreFit(layers, score, start, stock_timbres)
    fit.fit(
        layers.tensor(study.samples),
        layers.tensor(study.floor),
        effort.timbre_steps,
        fitting(0.15, 0.95),
    )
    filter_ = Filter.between(fit.rendering().cpu(), study.samples, study.floor)
    return Clone(layers, study.language, delivery, fit.timbre(), filter_)
