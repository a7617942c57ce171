import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from tasks.workers.loaded_models import LoadedModels
from tests.families.desk import Desk
from tests.support.vllm_omni import Server

REMOTE = ("voxcpm2", "qwen3", "cosyvoice3", "ming", "omnivoice", "fish", "voxtral")


@pytest.fixture
def whisper(monkeypatch):
    def hear(audio):
        fake.heard.append(audio.samples)
        return SimpleNamespace(text=f"Clip {len(fake.heard)} as heard", language="en")

    fake = SimpleNamespace(heard=[], hear=hear)
    monkeypatch.setattr(LoadedModels, "transcriber", lambda self, report: fake)
    return fake


@pytest.fixture
def server():
    with closing(Server()) as running:
        yield running


@pytest.fixture
def switch_on(environment):
    def switch(name, *devices, **options):
        engine = {"devices": devices, "options": options}
        environment[f"RHAPSODE_ENGINES__{name.upper()}"] = json.dumps(engine)

    return switch


@pytest.fixture
def use_remote(switch_on, server):
    for name in REMOTE:
        switch_on(name, "remote", servers=[server.url])
    tasks = ("custom_voice", "voice_design", "base")
    switch_on("qwen3", "remote", servers={task: [server.url] for task in tasks})


@pytest.fixture
def open_desk(request, whisper):
    """For a test that changes the settings first."""
    return lambda: Desk(request.getfixturevalue("service"))


@pytest.fixture
def desk(open_desk):
    return open_desk()
