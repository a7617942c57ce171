from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

AXES = 24
WARM_UP_STEPS = 3


class StyleOffset:
    """Moves fastest along the ways in which real voices differ, and slowly in any other way."""

    def __init__(self, stock_styles: Tensor) -> None:
        centred = (stock_styles - stock_styles.mean(0)).cpu()
        _, sizes, directions = torch.linalg.svd(centred, full_matrices=False)
        axes = (sizes[:, None] * directions)[:AXES] / len(centred) ** 0.5
        free = 0.4 * centred.std() * torch.eye(centred.shape[1])
        self._basis = torch.cat([axes, free]).to(stock_styles)
        self.amounts = stock_styles.new_zeros(len(self._basis), requires_grad=True)

    def __call__(self) -> Tensor:
        return self.amounts @ self._basis


def minimise(
    loss: Callable[[], Tensor],
    rates: Sequence[tuple[Sequence[Tensor], float]],
    steps: int,
    progress: Callable[[float], None],
) -> None:
    groups: list[dict[str, Any]] = [{"params": tensors, "lr": rate} for tensors, rate in rates]
    optimiser = torch.optim.Adam(groups, betas=(0.8, 0.95))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP_STEPS, 1, 2 * (1 - step / steps))
    )
    for step in range(steps):
        progress(step / steps)
        optimiser.zero_grad()
        with torch.enable_grad():
            torch.autograd.backward(loss())
        gradients = [tensor.grad for tensors, _ in rates for tensor in tensors]
        if all(gradient is None or gradient.sum().isfinite() for gradient in gradients):
            optimiser.step()
        schedule.step()
