from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from omnivoice.models import omnivoice as package

_TINY = 1e-10


@contextmanager
def noise_by_row(model: Any, generators: Sequence[torch.Generator]) -> Iterator[None]:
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
