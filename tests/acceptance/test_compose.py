"""docker-compose.yml, run as plain processes: its own commands, settings and health checks."""

import json
import re
import secrets
import subprocess
import tomllib
from contextlib import ExitStack

import httpx2
import pytest

from rhapsode import Client
from tests.support.commands import ROOT
from tests.support.servers import Redis, SeaweedFS, free_ports, program
from tests.support.waiting import PATIENCE_SECONDS, until

SECRETS = {
    name: secrets.token_hex(16)
    for name in ("RHAPSODE_ADMIN_KEY", "POSTGRES_PASSWORD", "S3_SECRET_KEY")
}


def read_compose_file(variables):
    command = [program("docker-compose"), "--env-file", "/dev/null", "--profile", "*", "config"]
    return subprocess.run(
        [*command, "--format", "json"], cwd=ROOT, env=variables, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def services():
    return json.loads(read_compose_file(SECRETS).stdout)["services"]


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
    assert {f"!{name}" for name in packages} <= set((ROOT / ".dockerignore").read_text().split())
    assert "\nUSER rhapsode\n" in (ROOT / "Dockerfile").read_text()


def test_the_services_run_a_job(services, piper_shell, postgres):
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
