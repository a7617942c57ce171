"""Copies to and from a device, and the pretend device that the other tests rely on."""

import pytest

torch = pytest.importorskip("torch")

from models.transfers import Download, upload  # noqa: E402
from tests.support.pretend_device import (  # noqa: E402
    DEVICE,
    MixedDevicesError,
    PretendDevice,
    UnplannedSyncError,
)


def test_only_waiting_for_a_download_holds_the_host_up(monkeypatch):
    with PretendDevice(monkeypatch) as device:
        there = upload(torch.arange(3), DEVICE)
        download = Download(there * 2, there[1:])
        assert (there[1:].device, device.syncs) == (DEVICE, {})
        assert [each.tolist() for each in download.wait()] == [[0, 2, 4], [1, 2]]
    assert device.syncs == {"Download.wait": 1}


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda x: x + torch.ones(3), MixedDevicesError),
        (lambda x: torch.ones(3)[x.long()], MixedDevicesError),
        (lambda x: x.numpy(), MixedDevicesError),
        (lambda x: x.cpu(), UnplannedSyncError),
        (lambda x: float(x.sum()), UnplannedSyncError),
        (lambda x: x[x > 0], UnplannedSyncError),
        (lambda x: x[[0, 1]], UnplannedSyncError),
        (lambda x: x.new_tensor([1.0]), UnplannedSyncError),
    ],
)
def test_the_pretend_device_catches_mistakes(monkeypatch, mistake, error):
    with PretendDevice(monkeypatch) as device:
        device.planned = set()
        x = torch.ones(3, device=DEVICE)
        with pytest.raises(error):
            mistake(x)
