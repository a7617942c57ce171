"""Records today's format and surface, for later versions to be held to.

Run it by name: `pytest tests/upgrades/record.py`. It changes nothing that was promised before.
"""

import pytest

from migrations.schema import HEAD
from tests.upgrades import archives, filling, resending, surface
from tests.upgrades.breaking import breaks


@pytest.mark.parametrize("folder", [archives.FORMATS, archives.REQUESTS], ids=lambda f: f.name)
def test_record_the_format(ear, service, settings, folder):
    path = folder / f"{HEAD}.zip"
    if path.exists():
        pytest.skip(f"{path.name} is recorded already")
    notes = filling.fill(service, ear) if folder == archives.FORMATS else resending.record(service)
    archives.save(path, service.db, settings.folder("data") / "blobs", notes)
    assert path.exists()


def test_record_the_surface(service):
    today = surface.of_today(service.http.get("/openapi.json").json())
    assert breaks(surface.recorded(), today) == []
    surface.record(today)
