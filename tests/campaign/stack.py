"""A deployment: its stores, an API, four workers, and a supervisor that restarts what exits."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psutil

from configs.loading import load_settings
from tasks.backends import open_backends
from tests.campaign.disks import Disks
from tests.campaign.orders import ORDERS, Order
from tests.support.commands import ROOT
from tests.support.faulty_servers import Hub, Proxy, running
from tests.support.receiver import receiving
from tests.support.servers import AWS, Postgres, Redis, SeaweedFS, free_ports

RHAPSODE = [sys.executable, "-m", "rhapsode"]
RESTART_SECONDS = 0.5


@dataclass(frozen=True)
class Setup:
    is_shared: bool
    lease_seconds: float = 6
    stall_seconds: float = 30
    pace: float = 1  # The stand-ins' work and the faults last this many times as long.
    orders: tuple[Order, ...] = ORDERS
    may_mount: bool = True
    sabotage: str | None = None


class Service:
    """One command, as systemd or Compose would keep it running."""

    def __init__(self, arguments: list[str], env: dict[str, str], log: Path) -> None:
        self.groups: list[int] = []  # Of every run so far.
        self._command, self._env, self._log = [*RHAPSODE, *arguments], env, log
        self.process = self._start()

    def restart_if_ended(self) -> None:
        if self.process.poll() is not None:
            self.process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            process = subprocess.Popen(
                self._command, env=self._env, stdout=log, stderr=log, process_group=0
            )
        self.groups.append(process.pid)
        return process


class Stack:
    def __init__(self, setup: Setup, folder: Path, closing_with: ExitStack) -> None:
        self.setup, self.folder, self._enter = setup, folder, closing_with.enter_context
        self.home, self.controls = folder / "home", folder / "controls"
        self.controls.mkdir(parents=True)
        self.disks = Disks(self.home, self.processes)
        if setup.may_mount:
            self.disks.mount(closing_with)
        self.hub, self.receiver = self._enter(running(Hub())), self._enter(receiving())
        own = self._settings() | (self._start_servers() if setup.is_shared else {})
        with patch.dict(os.environ, own):  # The harness's own way to S3 avoids the proxy.
            self.backends = self._enter(closing(open_backends(load_settings(environ=own))))
        if setup.is_shared:
            own["AWS_ENDPOINT_URL"] = self.proxy.url
        foreign = ("RHAPSODE_", "AWS_", "HF_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        env |= own | {"TMPDIR": str(self.backends.settings.folder("scratch"))}
        [self._port] = free_ports(1)
        self.url = f"http://127.0.0.1:{self._port}"
        self.api = Service(
            ["serve", f"--port={self._port}", "--workers=0"], env, folder / "api.log"
        )
        self.launcher = Service(["worker", "--device=cpu", "--workers=2"], env, folder / "work.log")
        self._closing = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise)
        self._supervisor.start()
        closing_with.callback(self._stop)

    def is_listening(self) -> bool:
        with socket.socket() as probe:
            probe.settimeout(1)
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def processes(self) -> list[psutil.Process]:
        """All that any run of the commands has started, and that is still there."""
        groups, found = {*self.api.groups, *self.launcher.groups}, []
        for pid in psutil.pids():
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(pid) in groups and psutil.Process(pid).status() != "zombie":
                    found.append(psutil.Process(pid))
        return found

    def log_where_threads_are(self) -> None:
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGUSR1)
            time.sleep(0.2)  # They share a log.

    def _settings(self) -> dict[str, str]:
        options = {"controls": str(self.controls), "harness_pid": os.getpid()}
        options |= {"pace": self.setup.pace, "sabotage": self.setup.sabotage}
        engine = {"entry": "tests.campaign.stand_ins:HumEntry", "batch_size": 3}
        engine |= {"normalise": False, "options": options}
        settings = {
            "HOME": self.home,
            "DEFAULT_MODEL": "hum",
            "ENGINES__HUM": json.dumps(engine),
            "ENGINES__PIPER__DEVICES": [],
            "ENGINES__KOKORO__DEVICES": [],
            "PROOF__MAX_LETTERS_PER_SECOND": 1000,
            "FETCH__ALLOW": '["127.0.0.1/32"]',
            "WEBHOOKS__TIMEOUT_SECONDS": 4,
            "WEBHOOKS__RETRY_SECONDS": [1] * 100,
            "WORK__LEASE_SECONDS": self.setup.lease_seconds,
            "WORK__STALL_SECONDS": self.setup.stall_seconds,
            "WORK__LOAD_PATIENCE_SECONDS": 10**6,  # No download stays broken here.
        }
        return {f"RHAPSODE_{name}": str(value) for name, value in settings.items()} | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            "HF_ENDPOINT": self.hub.url,
            "HF_HOME": str(self.folder / "models"),
        }

    def _start_servers(self) -> dict[str, str]:
        self.redis, self.postgres = self._enter(Redis()), self._enter(Postgres())
        self.seaweedfs = self._enter(SeaweedFS())
        self.proxy = self._enter(running(Proxy(self.seaweedfs.port)))
        return AWS | {
            "RHAPSODE_BROKER_URL": self.redis.url,
            "RHAPSODE_DATABASE_URL": self.postgres.new_database(),
            "RHAPSODE_STORAGE_URL": "s3://faults",
            "AWS_ENDPOINT_URL": self.seaweedfs.url,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def _supervise(self) -> None:
        while not self._closing.wait(RESTART_SECONDS):
            for service in (self.api, self.launcher):
                service.restart_if_ended()

    def _stop(self) -> None:
        self._closing.set()
        self._supervisor.join()
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        for service in (self.api, self.launcher):
            service.process.wait()
