"""docker-compose.yml, run as plain processes: its own commands, settings and health checks."""

import json
import os
import re
import secrets
import subprocess
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx2
import pytest

from configs.loading import load_settings
from rhapsode import Client
from tests.support.commands import ROOT, SCRIPTS
from tests.support.servers import Redis, SeaweedFS, free_ports, program
from tests.support.waiting import PATIENCE_SECONDS, until

SECRETS = {
    name: secrets.token_hex(16)
    for name in ("RHAPSODE_ADMIN_KEY", "POSTGRES_PASSWORD", "S3_SECRET_KEY")
}
BUILDS = {"cuda": "cuda", "rocm": "hip", "xpu": "xpu"}


def read_compose_file(variables):
    command = [program("docker-compose"), "--env-file", "/dev/null", "--profile", "*", "config"]
    return subprocess.run(
        [*command, "--format", "json"], cwd=ROOT, env=variables, capture_output=True, text=True
    )


def render(**variables):
    return json.loads(read_compose_file(SECRETS | variables).stdout)


@pytest.fixture(scope="module")
def services():
    return render()["services"]


@pytest.fixture
def install(tmp_path):
    """Runs a service's install step, with a pip that only logs and a torch of the given build."""

    def run(service, build=None):
        (pip := tmp_path / "pip").write_text('#!/bin/sh\necho "pip $*"\n')
        pip.chmod(0o755)
        versions = {"cuda": None, "hip": None, "xpu": None} | ({build: "1"} if build else {})
        (tmp_path / "torch.py").write_text(
            f"__version__ = 'stand-in'\nversion = type('Version', (), {versions})"
        )
        path = os.pathsep.join([str(tmp_path), str(SCRIPTS), os.defpath])
        env = service["build"]["args"] | {"PATH": path, "PYTHONPATH": str(tmp_path)}
        env["PYTHONDONTWRITEBYTECODE"] = "1"  # The stand-in is rewritten within one second.
        command = ["sh", ROOT / "docker/install"]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    result = read_compose_file({key: value for key, value in SECRETS.items() if key != name})
    assert result.returncode != 0
    assert name in result.stderr


def test_only_the_api_and_s3_are_published_and_only_on_loopback(services):
    published = {
        (name, port["host_ip"], port["target"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }
    assert published == {("api", "127.0.0.1", 8000), ("seaweedfs", "127.0.0.1", 8333)}


def test_the_image_has_every_package_and_does_not_run_as_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {f"!{name}" for name in [*packages, "docker/install"]} <= set(
        (ROOT / ".dockerignore").read_text().split()
    )
    assert "\nUSER rhapsode\n" in (ROOT / "Dockerfile").read_text()


@pytest.mark.parametrize("device", ["rocm", "xpu"])
def test_with_no_index_the_build_stops_and_names_the_variable(services, install, device):
    result = install(services[f"worker-{device}"])
    assert (result.returncode, result.stdout) == (1, "")
    assert f"{device.upper()}_TORCH_INDEX_URL" in result.stderr


@pytest.mark.parametrize("extras", ["[omnivoice,voxcpm]", "omnivoice, voxcpm"])
@pytest.mark.parametrize("device", BUILDS)
def test_each_accelerator_chooses_its_build_of_torch_and_its_extras(install, device, extras):
    index = "https://wheels.example.com/build"
    variables = {f"{device.upper()}_TORCH_INDEX_URL": index, f"{device.upper()}_EXTRAS": extras}
    services = render(**variables)["services"]
    result = install(services[f"worker-{device}"], BUILDS[device])
    assert result.returncode == 0, result.stderr
    torch, rhapsode = result.stdout.splitlines()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = [pin for pin in project["optional-dependencies"]["torch"] if pin.startswith("torch")]
    assert torch.endswith(f"--index-url {index} {' '.join(pins)}")
    assert rhapsode.endswith(" .[omnivoice,voxcpm]")
    assert install(services["api"]).stdout == "pip install --no-cache-dir .\n"

    wrong = install(services[f"worker-{device}"], "xpu" if device == "cuda" else "cuda")
    assert wrong.returncode == 1
    assert f"not a build for {device}" in wrong.stderr


def test_cuda_needs_no_index(services, install):
    result = install(services["worker-cuda"], "cuda")
    assert (result.returncode, result.stdout) == (0, "pip install --no-cache-dir .[torch]\n")


def test_each_accelerator_has_a_compiler_and_xpu_has_intels_libraries(services):
    stages = re.split(r"^FROM \S+ AS (\w+)$", (ROOT / "Dockerfile").read_text(), flags=re.M)
    stages = dict(zip(stages[1::2], map(str.split, stages[2::2]), strict=True))
    needs = {"cuda": {"gcc"}, "rocm": {"gcc"}, "xpu": {"g++", "libze1", "libze-intel-gpu1"}}
    for device, packages in needs.items():
        assert packages <= set(stages[services[f"worker-{device}"]["build"]["args"]["DEVICE"]])


def test_every_process_is_given_the_settings_file(tmp_path):
    default, own = render(), render(SETTINGS_FILE=str(tmp_path / "own.yaml"))
    packaged = Path(default["configs"]["settings"]["file"])
    assert load_settings(packaged, {}) == load_settings(None, {})
    assert own["configs"]["settings"]["file"] == str(tmp_path / "own.yaml")
    ours = [service for service in own["services"].values() if "build" in service]
    assert len(ours) == 6
    for service in ours:
        [mount] = service["configs"]
        assert mount == {"source": "settings", "target": service["environment"]["RHAPSODE_CONFIG"]}


def test_the_services_run_a_job(services, piper_shell, postgres):
    settings_file = piper_shell.write("own.yaml", "s3: {link_seconds: 777}")
    with ExitStack() as stack:
        redis = stack.enter_context(Redis(services["redis"]["command"][1:]))
        store = services["seaweedfs"]
        s3 = stack.enter_context(SeaweedFS(store["command"], store["environment"]))
        postgres.new_database(services["postgres"]["environment"]["POSTGRES_USER"])
        [api_port] = free_ports(1)
        on_loopback = {
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "redis:6379": f"127.0.0.1:{redis.port}",
            "seaweedfs:8333": f"127.0.0.1:{s3.port}",
            services["api"]["configs"][0]["target"]: settings_file,
            "8333": str(s3.port),
            "8000": str(api_port),
            "0.0.0.0": "127.0.0.1",
        }

        def here(text):
            return re.sub("|".join(map(re.escape, on_loopback)), lambda m: on_loopback[m[0]], text)

        def start(name, command=None):
            service = services[name]
            env = {key: here(value) for key, value in service["environment"].items()}
            env["RHAPSODE_HOME"] = str(piper_shell.folder / name)
            return piper_shell.spawn(*map(here, command or service["command"]), **env)

        def is_healthy(name):
            return start(name, services[name]["healthcheck"]["test"][1:]).process.wait() == 0

        start("migrate").ends_with(0)
        assert not is_healthy("api")
        assert not is_healthy("worker")
        api, worker = start("api"), start("worker")
        until(lambda: is_healthy("api") and is_healthy("worker"))
        assert httpx2.get(f"{api.url}/v1/jobs").status_code == 401
        with Client(api.url, SECRETS["RHAPSODE_ADMIN_KEY"]) as client:
            job = client.wait(client.submit("Composed.").id, timeout=PATIENCE_SECONDS)
        [output] = job.outputs
        assert output.url.startswith(f"http://localhost:{s3.port}/")
        assert "X-Amz-Expires=777" in output.url
        assert len(httpx2.get(output.url).content) == output.size_bytes
        assert httpx2.get(output.url.partition("?")[0]).status_code == 403
        assert redis.client.config_get("appendonly") == {"appendonly": "yes"}

        for device in ("cuda", "rocm", "xpu"):
            accelerator = start(f"worker-{device}")
            accelerator.says(f"ready on queue {device}")
            accelerator.kill()
        for process in (api, worker):
            process.process.terminate()
            process.ends_with(0)
