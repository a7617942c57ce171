"""Starts worker processes, replaces those that die, and ends them with their launcher."""

import json
import logging
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import IO

from configs.devices import PROOFS_LANE
from configs.errors import SetupError
from configs.settings import Settings
from tasks.runtime.slots import PreloadHint, Slot

STOP_GRACE_SECONDS = 5
KILL_AFTER_SECONDS = STOP_GRACE_SECONDS + 5
RESTART_AFTER_FAILED_START_SECONDS = 2

# Idle threads of numerical libraries would spin on the other workers' cores.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# torch would otherwise compile some of its own operations, and fail where there is no C compiler.
NO_COMPILING = {"TORCH_DISABLE_NATIVE_JIT": "1"}

log = logging.getLogger(__name__)


class WorkerPool:
    def __init__(
        self,
        settings: Settings,
        slots: Sequence[Slot],
        log_file: IO[bytes] | None = None,
        hint: PreloadHint | None = None,
    ) -> None:
        """A proofing lane starts only once it is called for, and with a `hint`, which a command
        gives, so does every other lane."""
        self._hint = hint
        on_call = [slot for slot in slots if slot.is_for_proofs or (slot.is_lane and hint)]
        self._calls = {s.queue: threading.Event() for s in on_call if settings.asr.mode != "eager"}
        self._settings = settings.model_dump(mode="json")
        self._log_file = log_file
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._processes: set[subprocess.Popen[bytes]] = set()
        self._starting: set[str] = set()
        self._failure: str | None = None
        self._stores_have_answered = False
        self._keepers = [
            threading.Thread(target=self._keep, args=[slot], daemon=True) for slot in slots
        ]
        for keeper in self._keepers:
            keeper.start()

    @property
    def is_starting(self) -> bool:
        """Tell whether a worker is still starting for the first time."""
        return bool(self._starting)

    def check(self) -> None:
        """Raise if a worker could not start at all, which waiting will not fix."""
        if self._failure is not None:
            raise SetupError(self._failure)

    def call_for(self, queues: Collection[str] | None = None) -> None:
        """Start the lanes of these queues, or else all that no other lane will call for."""
        for queue, call in self._calls.items():
            is_wanted = not queue.endswith(PROOFS_LANE) if queues is None else queue in queues
            if is_wanted:
                call.set()

    def ask_to_stop(self) -> None:
        with self._lock:
            self._stopping.set()
            for process in self._processes:
                process.terminate()
        self.call_for(self._calls)  # So that their keepers end.

    def close(self) -> None:
        self.ask_to_stop()
        deadline = time.monotonic() + KILL_AFTER_SECONDS
        for keeper in self._keepers:
            keeper.join(max(0, deadline - time.monotonic()))
        with self._lock:
            for process in self._processes:
                process.kill()
        for keeper in self._keepers:
            keeper.join()

    def _keep(self, slot: Slot) -> None:
        # Inherited by the worker. Ctrl-C and a hang-up reach the whole process group, and it is
        # for the launcher to decide what they mean.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
        if call := self._calls.get(slot.queue):
            call.wait()
        has_started, slot_id = False, secrets.token_hex(8)
        self._starting.add(slot_id)
        while process := self._spawn(slot):
            verdict = self._attend(process, slot, slot_id)
            if self._stopping.is_set():
                return
            is_ready = verdict == "\n"
            has_started |= is_ready
            cause = verdict.strip() or f"It ended with status {process.returncode}."
            was_killed = process.returncode in (-signal.SIGKILL, -signal.SIGTERM)
            # A store that another of our workers has reached is not wrongly set, but down.
            met_outage = process.returncode == os.EX_TEMPFAIL and self._stores_have_answered
            if not (has_started or was_killed or met_outage):
                self._failure = f"A {slot.queue} worker could not start. {cause}"
                return
            log.warning("Replacing %s worker %d. %s", slot.queue, process.pid, cause)
            self._stopping.wait(0 if is_ready else RESTART_AFTER_FAILED_START_SECONDS)

    def _spawn(self, slot: Slot) -> subprocess.Popen[bytes] | None:
        with self._lock:
            if self._stopping.is_set():
                return None
            process = subprocess.Popen(
                # -P keeps the working directory, with any `models` or `tasks` of its own, off the
                # path. The queue's name is there for whoever reads the list of processes.
                [sys.executable, "-P", "-m", "tasks", "rhapsode-worker", slot.queue],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log_file,
                env=ONE_THREAD | NO_COMPILING | dict(os.environ),
                bufsize=0,
            )
            self._processes.add(process)
            return process

    def _attend(self, process: subprocess.Popen[bytes], slot: Slot, slot_id: str) -> str:
        """Give the worker its orders and wait for its end. Returns its word on starting."""
        assert process.stdin is not None
        assert process.stdout is not None
        with process:
            # Not as arguments: settings hold passwords, and anyone can read a command line.
            hint = self._hint and asdict(self._hint)
            orders = json.dumps(
                {"settings": self._settings, "slot": asdict(slot), "slot_id": slot_id, "hint": hint}
            )
            with suppress(BrokenPipeError):
                process.stdin.write(orders.encode() + b"\n")
            verdict = process.stdout.readline().decode()
            self._starting.discard(slot_id)
            self._stores_have_answered |= verdict == "\n"
            self.call_for(process.stdout.readline().decode().split())
            process.wait()
        with self._lock:
            self._processes.discard(process)
        return verdict
