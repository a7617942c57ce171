import pytest

from tests.support.ear import Ear


@pytest.fixture
def environment(environment):
    return environment | {
        "RHAPSODE_PROOF__MODE": "auto",
        "RHAPSODE_FETCH__ALLOW": '["127.0.0.1/32"]',
    }


@pytest.fixture
def ear(monkeypatch, use_mimic):
    return Ear(monkeypatch)
