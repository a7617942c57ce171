"""Copies between the host and the device, without making the host wait for the device's queue."""

import torch
from torch import Tensor


def host_buffer(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Return memory to fill and `upload`. A device copies pinned memory by itself."""
    return torch.empty(shape, dtype=dtype, pin_memory=_has_own_memory(device))


def upload(values: Tensor, device: torch.device) -> Tensor:
    if not _has_own_memory(device):
        return values.to(device)
    return values.pin_memory().to(device, non_blocking=True)


class Download:
    """Starts a copy to the host, behind the work that the device has been given so far."""

    def __init__(self, values: Tensor) -> None:
        self._values, self._done = values, None
        if _has_own_memory(values.device):
            self._values = values.to("cpu", non_blocking=True)
            self._done = torch.Event(values.device)
            self._done.record()

    def wait(self) -> Tensor:
        """This is the only place where a batch waits for the device."""
        if self._done is not None:
            self._done.synchronize()
        return self._values.cpu()


def _has_own_memory(device: torch.device) -> bool:
    return device.type in ("cuda", "xpu")
