"""Decides which worker processes a machine runs."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil

from configs.devices import DEVICE_TYPES
from configs.errors import SetupError
from configs.settings import Settings

CPU = "cpu"
CPU_SLOW = "cpu.slow"  # For work that would hold a generation slot too long.
WORKERS_PER_SLOW_LANE = 4


@dataclass(frozen=True)
class Slot:
    device: str
    queue: str


def plan_slots(
    settings: Settings, device: str = "cpu", count: int | None = None, *, alone: bool = False
) -> list[Slot]:
    """`count` workers on the device and, unless `alone`, the others that jobs need to finish."""
    match = re.fullmatch(rf"({'|'.join(DEVICE_TYPES)})(:\d+)?", device)
    if match is None:
        raise SetupError(
            f"There is no device {device!r}. Use one of {', '.join(DEVICE_TYPES)}, "
            "with a number if there are several, as in cuda:0."
        )
    device_type = match[1]
    if count is None:
        count = usable_workers(settings.work.worker_memory_mb) if device_type == "cpu" else 1
    slots = [Slot(device, device_type)] * count
    if not slots or (alone and device_type != "cpu"):
        return slots
    if device_type != "cpu":
        slots.append(Slot("cpu", CPU))
    slots += [Slot("cpu", CPU_SLOW)] * math.ceil(count / WORKERS_PER_SLOW_LANE)
    serves_remote = any("remote" in engine.devices for engine in settings.engines.values())
    if serves_remote and device_type != "remote" and not alone:
        slots.append(Slot("remote", "remote"))
    return slots


def usable_workers(worker_memory_mb: int, root: Path = Path("/")) -> int:
    """One for each core that this process may use, as far as its memory allows."""
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    memory = [psutil.virtual_memory().total]
    for group in _control_groups(root):
        quota = _numbers(group, "cpu.max") or _numbers(
            group, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if quota:
            cores.append(math.ceil(quota[0] / quota[1]))
        memory += _numbers(group, "memory.max") or _numbers(group, "memory.limit_in_bytes")
    # Half a worker's share is kept for the API and the slow lane.
    fitting = int(min(memory) / (worker_memory_mb * 2**20) - 0.5)
    return max(1, min(fitting, *(count or 1 for count in cores)))


def _control_groups(root: Path) -> Iterator[Path]:
    """Our own groups and their parents, in either version of Linux's cgroups."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, group = membership.split(":", 2)
        path = Path(group.lstrip("/"))
        for ancestor in (path, *path.parents):
            yield root / "sys/fs/cgroup" / controllers / ancestor


def _numbers(group: Path, *names: str) -> list[int]:
    """Empty where there is no limit, which is written as `max` or -1."""
    try:
        words = [word for name in names for word in (group / name).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []
