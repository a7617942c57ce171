"""What a service's processes have used so far. It reads /proc, and so needs Linux."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from store.database import Database
from store.monitoring.overview import list_workers

ROLES = {"cpu": "Generating", "cpu.slow": "Assembling"}  # By queue.


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    peak_mb: float  # Of the largest process.


def usage_of(processes: Iterable[psutil.Process]) -> Usage:
    """Their time includes that of children that have ended."""
    seconds, peak_mb = 0.0, 0.0
    for process in processes:
        with suppress(FileNotFoundError, psutil.NoSuchProcess):  # PostgreSQL's come and go.
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = re.search(r"VmHWM:\s*(\d+)", status)  # Absent once it has ended.
            seconds += sum(process.cpu_times()[:4])
            peak_mb = max(peak_mb, int(peak[1]) / 1024 if peak else 0)
    return Usage(seconds, peak_mb)


def family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def workers_by_role(db: Database) -> dict[str, list[psutil.Process]]:
    found = defaultdict(list)
    for worker in list_workers(db):
        if worker.queue in ROLES:
            found[ROLES[worker.queue]].append(psutil.Process(worker.pid))
    return found
