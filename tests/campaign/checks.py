"""What must hold once a round's jobs have ended. Each check yields what it finds wrong."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from sqlalchemy import select, union

from store.tables import BLOB_COLUMNS
from tests.campaign.scene import Scene
from tests.campaign.visits import ACTIVE, Job, Visit

Files = Mapping[str, Mapping[str, bytes]]  # Of an undisturbed run: by order, then by name.

_FAILURES = " UNION ALL ".join(
    f"SELECT job_id, failures FROM {table} WHERE failures > 0"
    for table in ("plannings", "preparations", "segments", "proofs", "chapters")
)
_BLOBS = union(*map(select, BLOB_COLUMNS))


def endings(visits: Sequence[Visit], max_attempts: int) -> Iterator[str]:
    for visit in visits:
        yield from visit.surprises
        for job in visit.jobs:
            status, error = job.shown["status"], job.shown.get("error")
            if cause := job.order.cause_of_failure:
                named = [(row["row"], cause in row["message"]) for row in _rows_of(job)]
                is_right = status == "failed" and named[-1:] == [(len(job.order.rows) + 1, True)]
                is_right &= len(named) == 1 or is_worn_out(visit, job, max_attempts)
            elif job.is_deleted or job.is_cancelled:
                is_right = status == ("gone" if job.is_deleted else "cancelled")
            else:
                is_right = status == "succeeded" or is_worn_out(visit, job, max_attempts)
            if not is_right:
                yield f"{job.id} ({job.order.name}) is {status}: {error}"


def is_worn_out(visit: Visit, job: Job, max_attempts: int) -> bool:
    """It failed, and says why, as a job should that is hit in the same place at every attempt."""
    if job.shown["status"] != "failed" or (job.order.cause_of_failure and len(_rows_of(job)) < 2):
        return False
    causes = ("worker died", "no progress", "vanishing")
    return visit.blows >= max_attempts and any(c in job.shown["error"]["message"] for c in causes)


def bytes_delivered(visits: Sequence[Visit], expected: Files) -> Iterator[str]:
    """A job that did not succeed has only some of its files, but a poisoned one has all others."""
    for job in _jobs(visits):
        wanted = expected[job.order.name]
        listed = {output["name"]: output["sha256"] for output in job.shown.get("outputs", ())}
        if job.shown["status"] == "succeeded" and not set(listed) == set(job.files) == set(wanted):
            yield f"{job.id} lists {sorted(listed)} and gave {sorted(job.files)}"
        if job.order.cause_of_failure and len(_rows_of(job)) == 1 and set(listed) != set(wanted):
            yield f"{job.id} kept only {sorted(listed)}"
        for name, sha256 in listed.items():
            if name in wanted and sha256 != hashlib.sha256(wanted[name]).hexdigest():
                yield f"{name} of {job.id} ({job.order.name}) has another hash"


def bytes_served(visits: Sequence[Visit], expected: Files) -> Iterator[str]:
    """Ranges too, and answers that were cut short."""
    for job in _jobs(visits):
        wanted = expected[job.order.name]
        for name, start, content in job.served:
            if name in wanted and content != wanted[name][start : start + len(content)]:
                yield f"{name} of {job.id} was served with other bytes, from {start}"
        for name, content in job.files.items():
            if name in wanted and len(content) != len(wanted[name]):
                yield f"{name} of {job.id} was served short"


def events(scene: Scene, visits: Sequence[Visit]) -> Iterator[str]:
    """An event may come twice, under its one id. A job that is retried has another end."""
    heard: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for body, headers in scene.stack.receiver.received:
        with suppress(ValueError):  # Its sender died before it had sent it all.
            job = json.loads(body)["data"]
            heard[job["id"]][headers["webhook-id"]] = job["status"]
    for job in _jobs(visits):
        statuses = list(heard[job.id].values())
        if len(statuses) != job.ends or not (job.is_deleted or job.shown["status"] in statuses):
            yield f"{job.id} ended {job.ends} time(s), and announced {heard[job.id]}"


def batch_events(scene: Scene, visits: Sequence[Visit]) -> Iterator[str]:
    """A batch ends when its jobs have, and says so."""
    heard = set()
    for body, _ in scene.stack.receiver.received:
        with suppress(ValueError):
            heard.add(json.loads(body)["data"]["id"])
    for visit in visits:
        if visit.batch and (visit.batch["status"] in ACTIVE or visit.batch["id"] not in heard):
            yield f"{visit.batch['id']} is {visit.batch['status']}, or did not announce its end"


def attempts(scene: Scene, visits: Sequence[Visit], max_attempts: int) -> Iterator[str]:
    used: defaultdict[str, int] = defaultdict(int)
    for job_id, failures in scene.rows(_FAILURES):
        used[job_id] += failures
    for visit in visits:
        allowed = visit.blows + max_attempts * bool(visit.order.cause_of_failure)
        for job in visit.jobs:
            if used[job.id] > allowed:
                yield f"{job.id} lost {used[job.id]} attempt(s), and faults explain {allowed}"


def leases(scene: Scene) -> Iterator[str]:
    for table in ("leases", "reservations", "tickets"):
        if rows := scene.rows(f"SELECT * FROM {table}"):
            yield f"{len(rows)} {table}, such as {rows[0]}"


def processes(scene: Scene) -> Iterator[str]:
    """Only the commands that run now, and their own workers, may be there."""
    stack = scene.stack
    commands = {stack.api.process.pid, stack.launcher.process.pid}
    for process in stack.processes():
        with suppress(psutil.NoSuchProcess):
            if process.pid not in commands and process.ppid() not in commands:
                yield f"process {process.pid}: {' '.join(process.cmdline())}"


def temporary_files(scene: Scene) -> Iterator[str]:
    """With a name, or with none but still open."""
    folder, scratch = scene.stack.folder, scene.stack.home / "scratch"
    found = [*scratch.iterdir(), *folder.rglob("*.partial"), *folder.rglob("*.incomplete")]
    yield from map(str, found)
    for process in scene.stack.processes():
        with suppress(OSError):
            targets = map(os.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
            yield from (f"{each}, open" for each in targets if each.startswith(str(scratch)))


def stray_blobs(scene: Scene) -> Iterator[str]:
    """For after `gc`."""
    named = {name for (name,) in scene.rows(_BLOBS)}
    for folder in ("takes", "outputs", "clips", "uploads"):
        listing = scene.stack.backends.blobs.list_under(folder)
        yield from (f"the blob {name}" for name, _ in listing if name not in named)


def _jobs(visits: Sequence[Visit]) -> list[Job]:
    return [job for visit in visits for job in visit.jobs]


def _rows_of(job: Job) -> list[dict[str, Any]]:
    return (job.shown.get("error") or {}).get("errors", [])
