import gc
import io
import json
import os
import shutil
import sys
import threading
import uuid
import wave
from contextlib import closing
from types import SimpleNamespace

import pytest
from fakeredis import TcpFakeServer
from filelock import FileLock
from hypothesis import settings as hypothesis_settings
from piper import PiperVoice, SynthesisConfig

from configs.loading import load_settings
from migrations.schema import migrate
from models.asr.checkpoint import NEEDS, Checkpoint
from models.catalog import Catalog
from models.errors import ModelUnavailableError
from models.extras import are_installed
from models.hub import quietly
from models.text.espeak import espeak_in_use
from store.database import Database
from tasks.backends import open_backends
from tasks.stages.common.loaded_models import LoadedModels
from tests.support.clips import RECORDED
from tests.support.commands import Shell
from tests.support.families import REMOTE, Desk
from tests.support.harness import Harness
from tests.support.servers import AWS, PgBouncer, Postgres, Redis, SeaweedFS, missing
from tests.support.tone import ToneControls, add_mimic, tone_environment
from tests.support.vllm_omni import Server

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# Triton reads this when it is first imported, which torch may do in any test.
if not any(map(shutil.which, ("nvidia-smi", "rocm-smi"))):
    os.environ["TRITON_INTERPRET"] = "1"


gc.set_threshold(20_000, 20, 20)
_frozen_modules = set()


_SERVER_BACKENDS = {"postgres", "empty_postgres", "pgbouncer", "redis", "s3", "servers"}
_FIXTURES_BY_MARK = {
    "database": {"backends", "open_desk"},
    "servers": {"postgres", "redis_server", "seaweedfs"},
    "weights": {"piper_files", "whisper_tiny"},
    "processes": {"shell", "piper_shell", "browser"},
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks a test by the fixtures that it uses. A module that has its own marks itself."""
    for item in items:
        for mark, fixtures in _FIXTURES_BY_MARK.items():
            if fixtures.intersection(item.fixturenames):
                item.add_marker(mark)
        if hasattr(item, "callspec") and item.callspec.params.get("backend") in _SERVER_BACKENDS:
            item.add_marker("servers")


def pytest_runtest_setup():
    """With torch imported, each full collection of garbage would take a good part of a second."""
    if not _frozen_modules.issuperset(sys.modules):
        _frozen_modules.update(sys.modules)
        gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _isolated_environment():
    """Keeps the developer's own service and AWS account out of reach."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("RHAPSODE_", "AWS_", "CELERY_")):
                patch.delenv(name)
        nowhere = {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        for name, value in (AWS | nowhere).items():
            patch.setenv(name, value)
        yield


@pytest.fixture(scope="session")
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with PgBouncer(postgres) as server:
        yield server


@pytest.fixture(scope="session")
def seaweedfs():
    with SeaweedFS() as server:
        yield server


def migrated(url):
    with closing(Database(load_settings(environ={"RHAPSODE_DATABASE_URL": url}))) as db:
        migrate(db)
    return db.url.database


# Copying these takes a fraction of the time that migrating does.
@pytest.fixture(scope="session")
def postgres_template(postgres):
    return migrated(postgres.new_database())


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    return migrated(f"sqlite:///{tmp_path_factory.mktemp('template')}/rhapsode.db")


@pytest.fixture
def use_postgres(environment, postgres, postgres_template):
    environment["RHAPSODE_DATABASE_URL"] = postgres.new_database(template=postgres_template)


@pytest.fixture
def use_pgbouncer(environment, use_postgres, pgbouncer):
    direct = environment["RHAPSODE_DATABASE_URL"]
    environment["RHAPSODE_DATABASE_URL"] = pgbouncer.in_front_of(direct)


@pytest.fixture
def use_empty_postgres(environment, postgres):
    environment["RHAPSODE_DATABASE_URL"] = postgres.new_database()


@pytest.fixture
def use_redis(environment, redis_server):
    redis_server.client.flushall()
    environment["RHAPSODE_BROKER_URL"] = redis_server.url


@pytest.fixture
def use_fakeredis(environment):
    with TcpFakeServer(("127.0.0.1", 0)) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        environment["RHAPSODE_BROKER_URL"] = f"redis://127.0.0.1:{server.server_address[1]}/0"
        yield
        server.shutdown()


@pytest.fixture
def use_s3(environment, seaweedfs, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweedfs.url)
    environment["AWS_ENDPOINT_URL"] = seaweedfs.url
    environment["RHAPSODE_STORAGE_URL"] = f"s3://tests/{uuid.uuid4().hex}"


@pytest.fixture
def use_servers(use_postgres, use_redis, use_s3):
    pass


@pytest.fixture
def backend(request):
    """Parametrize it, indirectly, with what follows `use_` in a fixture's name."""
    name = getattr(request, "param", "embedded")
    if name != "embedded":
        request.getfixturevalue(f"use_{name}")
    return name


@pytest.fixture
def tone(tmp_path):
    return ToneControls(tmp_path / "tone")


@pytest.fixture
def environment(tmp_path, tone):
    return tone_environment(tmp_path / "home", tone)


@pytest.fixture
def use_kokoro(environment):
    """Switch Kokoro on for planning, which needs none of its files."""
    environment["RHAPSODE_ENGINES__KOKORO__DEVICES"] = '["cpu"]'


@pytest.fixture
def use_mimic(environment):
    add_mimic(environment)


@pytest.fixture
def settings(environment, backend):
    return load_settings(environ=environment)


@pytest.fixture
def backends(settings, sqlite_template):
    embedded = settings.folder("data") / "rhapsode.db"
    # A command that the test has started may be setting the home up itself.
    with FileLock(f"{embedded}.lock"):
        if settings.database_url is None and not embedded.exists():
            shutil.copy(sqlite_template, embedded)
    with closing(open_backends(settings)) as opened:
        yield opened


@pytest.fixture
def service(backends):
    harness = Harness(backends)
    with harness.http:
        yield harness


@pytest.fixture
def shell(tmp_path, environment, backend):
    with closing(Shell(tmp_path, environment)) as opened:
        yield opened


@pytest.fixture(scope="session")
def piper_files():
    """The default voice's weights and settings, downloaded if need be."""
    entry = Catalog(load_settings(environ={})).entries["piper"]
    try:
        model = entry.voices.find(entry.default_voice)
        return [entry.voices.fetch(model, f, quietly) for f in (model.weights, model.config)]
    except ModelUnavailableError as error:
        missing(f"Piper's default voice ({error})")


@pytest.fixture
def frozen_heap(monkeypatch):
    """Freeing a device collects garbage, which takes seconds among all that earlier tests left."""
    gc.freeze()
    monkeypatch.setattr(gc, "unfreeze", lambda: None)


@pytest.fixture(scope="session")
def recording(piper_files):
    """Eight seconds of real speech as a WAV, since the project ships nobody's voice."""
    voice, wav = PiperVoice.load(*piper_files), io.BytesIO()
    with espeak_in_use(), wave.open(wav, "wb") as file:
        voice.synthesize_wav(RECORDED, file, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return wav.getvalue()


@pytest.fixture(scope="session")
def whisper_tiny():
    checkpoint = Checkpoint("openai/whisper-tiny")
    if not are_installed(NEEDS):
        missing("The extra torch")
    try:
        checkpoint.config(quietly), checkpoint.weights(quietly), checkpoint.alignment_heads(quietly)
    except ModelUnavailableError as error:
        missing(f"whisper-tiny ({error})")
    return checkpoint


@pytest.fixture
def piper_shell(tmp_path, piper_files):
    """A shell with nothing configured but a home."""
    with closing(Shell(tmp_path, {"RHAPSODE_HOME": str(tmp_path / "home")})) as opened:
        yield opened


@pytest.fixture
def whisper(monkeypatch):
    def transcribe(audio):
        fake.heard.append(audio.samples)
        return SimpleNamespace(text=f"Clip {len(fake.heard)} as heard", language="en")

    fake = SimpleNamespace(heard=[], transcribe=transcribe)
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
