"""The API and a stand-in worker, in a process whose sockets connect to nothing and look up no name.

So generated input may hold any URL. PostgreSQL's driver has sockets of its own, and still works.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx2

from configs.loading import load_settings
from service.server import Server
from store.errors import ConflictError, JobNotFoundError
from store.jobs import controls
from store.jobs.filters import JobFilter
from store.jobs.status import list_jobs
from store.monitoring.queues import set_paused
from store.states import ACTIVE
from store.workers import set_draining
from tasks.backends import open_backends
from tests.support.commands import ROOT
from tests.support.harness import Harness

REFUSAL = "this process is sealed"
_OUTWARD = ("socket.connect", "socket.send", "socket.getaddrinfo", "socket.gethostby")


@dataclass(frozen=True)
class Sealed:
    http: httpx2.Client
    pid: int


@contextmanager
def sealed_server(folder, **settings):
    (folder / "mended").touch()  # No generated word makes the stand-in misbehave.
    engine = {"entry": "tests.support.tone:MimicEntry", "options": {"folder": str(folder)}}
    env = {name: value for name, value in os.environ.items() if not name.startswith("RHAPSODE_")}
    env |= settings | {
        "PYTHONPATH": str(ROOT),
        "RHAPSODE_HOME": str(folder / "home"),
        "RHAPSODE_ENGINES__MIMIC": json.dumps(engine),
        "RHAPSODE_ENGINES__PIPER__DEVICES": "[]",
        "RHAPSODE_ENGINES__KOKORO__DEVICES": "[]",
        "RHAPSODE_DEFAULT_MODEL": "mimic",
        "RHAPSODE_ASR__MODE": "off",
        "RHAPSODE_PROOF": json.dumps(
            {"mode": "off", "min_letters_per_second": 0.001, "max_letters_per_second": 100_000}
        ),
        # So that the seal alone stands between it and a test's own receiver.
        "RHAPSODE_FETCH__ALLOW": '["127.0.0.1/32"]',
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, "-m", __name__, str(listener.fileno())]
        process = subprocess.Popen(command, env=env, pass_fds=[listener.fileno()])
    with process, httpx2.Client(base_url=url, timeout=None, trust_env=False) as http:
        try:
            http.get("/healthz").raise_for_status()
            yield Sealed(http, process.pid)
        finally:
            process.kill()


def _refuse_to_go_out(event, _arguments):
    if event.startswith(_OUTWARD):
        raise PermissionError(REFUSAL)


def _work_whatever_is_asked(service):
    """A request that waits for a parked job, a paused queue or a drained worker would hang."""
    queues = ("cpu.plan", "cpu.voices", "cpu.proofs", "cpu", "cpu.slow")
    workers = [service.worker(queue) for queue in queues]
    woken = threading.Event()
    service.backends.dispatcher.wake = lambda _queues: woken.set()
    parent = os.getppid()
    while os.getppid() == parent:
        woken.wait(0.3)
        woken.clear()
        if waiting := list_jobs(service.db, "local", limit=100, matching=JobFilter(ACTIVE)):
            set_paused(service.db, "cpu", is_paused=False)
            for job in waiting:
                with suppress(ConflictError, JobNotFoundError):
                    if job.parked:
                        controls.retry_job(service.db, "local", job.id)
            for worker in workers:
                set_draining(service.db, worker.record.id, is_draining=False)
                worker.work()


if __name__ == "__main__":
    sys.addaudithook(_refuse_to_go_out)  # Nothing can take a hook away again.
    backends = open_backends(load_settings())
    Server(backends).serve(socket.socket(fileno=int(sys.argv[1])), is_private=False)
    _work_whatever_is_asked(Harness(backends))
