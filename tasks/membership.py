"""Keeps a process from taking work unless it has the deployment's storage, version and models.

The running API processes define the deployment. An API process that starts when none is running
takes over, if that loses no audio, and `rhapsode adopt` takes over in any case.

The storage is recognised by a token, which is a blob that the database names. A copy of the storage
has the token too. So whenever a process turns up at another location, an API process writes a new
token: another path to the same storage shows it, and a copy does not.
"""

import io
import logging
import os
import secrets
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import psutil

from books.context import Context
from configs.errors import SetupError
from configs.settings import Settings
from migrations.schema import HEAD
from store import deployment
from store.deployment import Process, Record, Snapshot
from store.errors import StoreUnavailableError
from store.garbage.blobs import database_mark, mark_storage

Role = Literal["api", "worker", "command"]

CHECK_SECONDS = 2
REPORT_SECONDS, ALIVE_SECONDS = 4, 15
S3_CHECK_SECONDS = 60  # Each request is paid for, and a bucket cannot be unmounted.
# Processes that differ in these still finish jobs correctly, so only `doctor` mentions them.
ADVISED_SETTINGS: Any = {
    "default_model": True,
    "asr": {"model", "device"},
    "pauses": True,
    "proof": True,
    "retention": True,
    "work": {"lease_seconds"},
}
_WRONG_STORAGE = "Its storage is not the deployment's."

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Problem:
    summary: str  # Anyone may see this, so it has no addresses.
    details: str
    token_to_confirm: str | None = None  # If it is set, the problem is only a short wait.

    def __str__(self) -> str:
        return f"This process takes no work. {self.summary} {self.details}"


@dataclass(frozen=True)
class Refusal:
    """The processes of one role and host that have the same problem."""

    host: str
    role: str
    summary: str
    message: str
    count: int


class Membership:
    def __init__(self, context: Context, role: Role) -> None:
        self.problem: Problem | None = None
        self._db, self._blobs = context.db, context.blobs
        self._required = {"version": version("rhapsode")} | {
            f"revision of {name}": entry.revision for name, entry in context.catalog.entries.items()
        }
        self._me = Process(
            id=secrets.token_hex(8),
            database=database_mark(self._db),
            role=role,
            host=socket.gethostname(),
            machine=machine_id(),
            pid=os.getpid(),
            advised=_advised(context.settings),
        )
        is_on_s3 = (context.settings.storage_url or "").startswith("s3:")
        self._token_seconds = S3_CHECK_SECONDS if is_on_s3 else 0
        self._lock = threading.Lock()
        self._token_seen: tuple[str, float] = "", 0
        self._reported: tuple[Process | None, float] = None, 0
        self._is_location_confirmed = self._has_marked = self._has_left = False
        # Once it is set, the record binds this process even while no other API process is running.
        self._is_bound = False

    def check(self) -> Problem | None:
        """Compare this process with the deployment, and report the result in the database."""
        with self._lock:
            if self._has_left:
                return self.problem
            try:
                while not self._try_to_check():
                    pass
            finally:
                self._report()
            return self.problem

    def require(self) -> None:
        if problem := self.check():
            raise SetupError(str(problem))

    def may_work(self) -> bool:
        """Check now. In an outage, the last result stands."""
        with suppress(StoreUnavailableError):
            self.check()
        return self.problem is None

    def refusals(self) -> list[Refusal]:
        counts = Counter(
            (each.host, each.role, each.problem, f"{each.problem} {each.details}")
            for each in self._snapshot().processes
            if each.problem
        )
        return [Refusal(*group, count) for group, count in sorted(counts.items())]

    def differing_advised_settings(self) -> list[str]:
        apis = [each for each in self._snapshot().processes if each.role == "api"]
        mine = self._me.advised
        return [name for name in mine if any(a.advised.get(name) != mine[name] for a in apis)]

    def adopt(self) -> bool:
        """Make this process's storage, version and models the deployment's.

        Returns whether the storage has the audio that the database names, going by a sample.
        """
        while True:
            snapshot = self._snapshot()
            record = self._with_new_token(snapshot, self._blobs.location, self._required)
            if deployment.save_if_unchanged(self._db, record, None, 0):
                return all(map(self._exists, deployment.sample_blobs(self._db)))

    def leave(self) -> None:
        self._has_left = True
        # A check may be stuck in an outage, and the row expires by itself.
        if self._reported[0] and self._lock.acquire(timeout=1):
            self._lock.release()
            with suppress(StoreUnavailableError):
                deployment.withdraw(self._db, self._me.id)

    def _snapshot(self) -> Snapshot:
        snapshot = deployment.read_snapshot(self._db, self._me.database)
        running = [
            each
            for each in snapshot.processes
            if each.machine != self._me.machine or psutil.pid_exists(each.pid)
        ]
        return replace(snapshot, processes=running)

    def _try_to_check(self) -> bool:
        """Return False if another process changed the record first."""
        snapshot, is_api = self._snapshot(), self._me.role == "api"
        is_api_running = any(
            each.role == "api" and not each.problem and each.id != self._me.id
            for each in snapshot.processes
        )
        is_bound = self._is_bound or is_api_running
        problem = self._settings_problem(snapshot, is_bound) or self._storage_problem(
            snapshot.record, is_bound
        )
        if is_api and not problem and (record := self._next_record(snapshot, is_bound)):
            if not deployment.save_if_unchanged(self._db, record, self._me, ALIVE_SECONDS):
                return False
            self._reported = self._me, time.monotonic()
            self._is_location_confirmed = True
        if not (problem or self._has_marked or self._me.role == "command"):
            mark_storage(self._blobs, self._me.database)
            self._has_marked = True
        self._is_bound |= not problem if is_api else is_api_running
        if problem != self.problem and self._me.role != "command":
            is_serious = problem and not problem.token_to_confirm
            level = logging.ERROR if is_serious else logging.INFO
            log.log(level, "%s", problem or "This process now matches the deployment.")
        self.problem = problem
        return True

    def _settings_problem(self, snapshot: Snapshot, is_bound: bool) -> Problem | None:
        required = snapshot.record.required if snapshot.record and is_bound else {}
        theirs = {"schema": snapshot.schema, **required}
        for name, mine in (self._required | {"schema": HEAD}).items():
            if theirs.get(name, mine) != mine:
                return Problem(
                    f"Its {name} is not the deployment's.",
                    f"It has {mine}, and the deployment has {theirs[name]}. Give every process the "
                    "same version of Rhapsode and the same `engines`. To change them, stop the old "
                    "API processes, or run `rhapsode adopt` with the new ones.",
                )
        return None

    def _storage_problem(self, record: Record | None, is_bound: bool) -> Problem | None:
        here = self._blobs.location
        if record is None:
            # The first release kept no record, and may have stored some audio in the wrong place.
            sample = deployment.sample_blobs(self._db)
            if not sample or any(map(self._exists, sample)):
                return None
            return _wrong_storage(
                f"It uses {here}, which has none of the audio that the database names."
            )
        if not self._has_token(record):
            self._is_location_confirmed = False
            if not (is_bound or deployment.sample_blobs(self._db)):
                return None
            if here == record.storage_location:
                return _wrong_storage(f"It uses {here}, which has been emptied or replaced.")
            return _wrong_storage(f"It uses {here}, not {record.storage_location}.")
        asked_about = self.problem and self.problem.token_to_confirm
        has_a_newer_token = asked_about not in (None, record.storage_token)
        self._is_location_confirmed |= here == record.storage_location or has_a_newer_token
        if self._is_location_confirmed:
            return None
        if is_bound and self._me.role != "command":
            return Problem(
                "Its storage has not been confirmed yet.",
                f"An API process will check within seconds that {here} is not a copy.",
                record.storage_token,
            )
        if all(map(self._exists, deployment.newest_blobs(self._db, record.token_issued_at))):
            return None
        return _wrong_storage(f"It uses {here}, a copy that lacks the newest audio.")

    def _next_record(self, snapshot: Snapshot, is_bound: bool) -> Record | None:
        """Return what an API process with no problem must change the record to, if anything."""
        record = snapshot.record
        required = {**record.required, **self._required} if record and is_bound else self._required
        if record is None or not self._is_location_confirmed:
            return self._with_new_token(snapshot, self._blobs.location, required)
        if any(each.token_to_confirm == record.storage_token for each in snapshot.processes):
            return self._with_new_token(snapshot, record.storage_location, required)
        if required != record.required:
            return replace(record, generation=record.generation + 1, required=required)
        return None

    def _with_new_token(
        self, snapshot: Snapshot, location: str, required: dict[str, str]
    ) -> Record:
        # Old tokens stay, since a backup of the database may name one.
        token = f"deployment/{secrets.token_hex(8)}"
        self._blobs.put(token, io.BytesIO(b"Rhapsode recognises its storage by this file.\n"))
        generation = snapshot.record.generation + 1 if snapshot.record else 0
        return Record(generation, token, snapshot.moment, location, required)

    def _has_token(self, record: Record) -> bool:
        token, seen_at = self._token_seen
        if token != record.storage_token or time.monotonic() - seen_at >= self._token_seconds:
            if not self._exists(record.storage_token):
                return False
            self._token_seen = record.storage_token, time.monotonic()
        return True

    def _exists(self, name: str) -> bool:
        return self._blobs.size(name) is not None

    def _report(self) -> None:
        me, (reported, reported_at) = self._me, self._reported
        if problem := self.problem:
            me = replace(
                me,
                problem=problem.summary,
                details=problem.details,
                token_to_confirm=problem.token_to_confirm,
            )
        if me.role == "api" or (me.role == "worker" and problem):
            if me != reported or time.monotonic() - reported_at >= REPORT_SECONDS:
                deployment.report(self._db, me, ALIVE_SECONDS)
                self._reported = me, time.monotonic()
        elif reported:
            deployment.withdraw(self._db, me.id)
            self._reported = None, 0


def machine_id() -> str:
    """Identify a space of process ids. Containers and cloned machines may share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()


def _wrong_storage(cause: str) -> Problem:
    return Problem(
        _WRONG_STORAGE,
        f"{cause} Give every process the same RHAPSODE_STORAGE_URL. If this storage is the right "
        "one, because the audio was lost or moved, run `rhapsode adopt` with these settings.",
    )


def _advised(settings: Settings) -> dict[str, Any]:
    values: dict[str, Any] = {"broker_url": settings.broker_url is not None}
    for name, value in settings.model_dump(mode="json", include=ADVISED_SETTINGS).items():
        is_section = isinstance(value, dict)
        values |= {f"{name}.{key}": value[key] for key in value} if is_section else {name: value}
    return values
