"""Finds each token in a clip, by matching the clip with a rendering whose timing is known."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging import ERROR

import numpy as np
import soxr
import torch
from torch import Tensor
from torch.nn import functional

from models.audio.samples import Samples
from models.catalog import kokoro_files
from models.catalog.kokoro import FRAME_SAMPLES, SAMPLE_RATE
from models.engines.kokoro.layers import Layers
from models.errors import ModelUnavailableError
from models.hub import Report

WAV2VEC_RATE, WAV2VEC_HOP = 16_000, 320
WAV2VEC_LAYERS = 8  # By here, wav2vec 2.0 knows the sound and has mostly forgotten the speaker.
STEPS_PER_FRAME = FRAME_SAMPLES / SAMPLE_RATE * WAV2VEC_RATE / WAV2VEC_HOP
DETOUR_COST = 0.05


def align(
    clip: Samples, renderings: Sequence[tuple[Samples, Tensor]], layers: Layers, report: Report
) -> tuple[int, Tensor]:
    """Find the rendering that is most like the clip, and the clip's frames for each of its tokens.

    Each rendering comes with its tokens' frames. Every token gets at least one frame of the clip.
    """
    heard, *known = _wav2vec_features(
        [clip, *(samples for samples, _ in renderings)], layers, report
    )
    warps = [time_warp(1 - (each @ heard.T).cpu().numpy().astype(np.float64)) for each in known]
    best = min(range(len(warps)), key=lambda index: warps[index][1])
    clip_steps, _ = warps[best]
    rendered_edges = renderings[best][1].numpy().cumsum()[:-1] * STEPS_PER_FRAME
    edges = np.interp(rendered_edges, np.arange(len(clip_steps)), clip_steps) / STEPS_PER_FRAME
    return best, torch.from_numpy(lengths_between(edges, len(clip) // FRAME_SAMPLES))


def time_warp(distances: np.ndarray) -> tuple[np.ndarray, float]:
    """Return each row's mean column on the best warping path, and the path's mean distance."""
    rows, columns = distances.shape
    total = np.full((rows + 1, columns + 1), np.inf)
    total[0, 0] = 0
    for row in range(rows):
        entered = distances[row] + np.minimum(total[row, :-1], total[row, 1:] + DETOUR_COST)
        along = (distances[row] + DETOUR_COST).cumsum()
        total[row + 1, 1:] = along + np.minimum.accumulate(entered - along)
    path = []
    row, column = rows, columns
    while row and column:
        path.append((row - 1, column - 1))
        _, row, column = min(
            (total[row - 1, column - 1] - DETOUR_COST, row - 1, column - 1),
            (total[row - 1, column], row - 1, column),
            (total[row, column - 1], row, column - 1),
        )
    path_rows, path_columns = np.array(path).T
    means: np.ndarray = np.bincount(path_rows, path_columns) / np.bincount(path_rows)
    return means, float(distances[path_rows, path_columns].mean())


def lengths_between(edges: np.ndarray, total: int) -> np.ndarray:
    """Return whole lengths of one or more. Crowded edges give way equally in both directions."""
    taken = np.arange(1, len(edges) + 1)
    spare = edges - taken
    pushed_later = np.maximum.accumulate(spare)
    pushed_earlier = np.minimum.accumulate(spare[::-1])[::-1]
    spare = np.rint((pushed_later + pushed_earlier) / 2).clip(0, total - len(edges) - 1)
    lengths: np.ndarray = np.diff(spare + taken, prepend=0, append=total).astype(np.int64)
    return lengths


def _wav2vec_features(signals: list[Samples], layers: Layers, report: Report) -> list[Tensor]:
    from transformers import Wav2Vec2Model

    folder = kokoro_files.aligner_folder(report)
    features = []
    # The model draws from the global generator, even where it then ignores the draw.
    with torch.random.fork_rng(devices=[]), _quiet_loading():
        try:
            model: torch.nn.Module = Wav2Vec2Model.from_pretrained(
                folder, num_hidden_layers=WAV2VEC_LAYERS
            )
        except Exception as error:  # Each of the libraries under it has errors of its own.
            raise ModelUnavailableError(
                f"Cannot load {kokoro_files.ALIGNER_REPOSITORY}: {error}. "
                f"Delete {folder.parent.parent}, and it will be downloaded again."
            ) from error
        kind = torch.bfloat16 if layers.has_bfloat16 else torch.float32
        model.to(layers.device, kind)
        for samples in signals:
            report("Finding the words in the clip", None)
            wave = torch.from_numpy(soxr.resample(samples, SAMPLE_RATE, WAV2VEC_RATE))
            wave = (wave / wave.std())[None].to(layers.device, kind)
            hidden = model(wave).last_hidden_state[0].float()
            features.append(functional.normalize(hidden - hidden.mean(0), dim=1))
    return features


@contextmanager
def _quiet_loading() -> Iterator[None]:
    """Stop transformers from drawing a progress bar and listing the layers that we leave out."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(ERROR)
    if had_bars:
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()  # type: ignore[no-untyped-call]
