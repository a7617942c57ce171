"""Copies between the host and the device, without making the host wait for the device's queue."""

import torch
from torch import Tensor


def upload(values: Tensor, device: torch.device) -> Tensor:
    """A device copies pinned memory by itself."""
    if not _has_own_memory(device):
        return values.to(device)
    return values.pin_memory().to(device, non_blocking=True)


class Download:
    """Starts copies to the host, behind the work that the device has been given so far."""

    def __init__(self, *tensors: Tensor) -> None:
        device = tensors[0].device
        self._tensors, self._done = tensors, None
        if _has_own_memory(device):
            self._tensors = tuple(each.to("cpu", non_blocking=True) for each in tensors)
            self._done = torch.Event(device)
            self._done.record(torch.accelerator.current_stream(device))

    def wait(self) -> list[Tensor]:
        """This is the only place where a batch waits for the device."""
        if self._done is not None:
            self._done.synchronize()
        return [each.cpu() for each in self._tensors]


def _has_own_memory(device: torch.device) -> bool:
    return device.type in ("cuda", "xpu")
