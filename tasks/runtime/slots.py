"""Decides which worker processes a machine runs."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from configs.devices import (
    CPU,
    CPU_PLAN,
    CPU_PLAN_SLOW,
    CPU_SLOW,
    DEVICE_TYPES,
    PROOFS_LANE,
    TRANSCRIBER,
    VOICES_LANE,
)
from configs.errors import SetupError
from configs.settings import Settings
from models.asr.checkpoint import can_proof
from models.catalog import Catalog
from models.catalog.entry import Entry
from models.devices import detect_accelerators, is_accelerator, type_of

AUTO = "auto"
REMOTE = "remote"
WORKERS_PER_SLOW_LANE = 4
_DEVICE = rf"{CPU}|{REMOTE}|({'|'.join(filter(is_accelerator, DEVICE_TYPES))})(:(0|[1-9][0-9]?))?"


@dataclass(frozen=True)
class Slot:
    device: str
    queue: str

    @property
    def is_lane(self) -> bool:
        return self.queue not in DEVICE_TYPES

    @property
    def is_for_proofs(self) -> bool:
        return self.queue.endswith(PROOFS_LANE)

    def entries(self, catalog: Catalog) -> list[Entry[Any]]:
        """Return the engines that a worker in this slot serves."""
        if self.queue.endswith(VOICES_LANE):
            served = catalog.served_on(self.queue.removesuffix(VOICES_LANE))
            return [entry for entry in served if entry.can_clone]
        return catalog.served_on(self.queue)

    def serves(self, settings: Settings, catalog: Catalog) -> list[str]:
        """Name the slot's engines, and Whisper if it or its machine can proof-listen."""
        asr_device = settings.asr.device or type_of(self.device)
        lanes = (asr_device + VOICES_LANE, asr_device + PROOFS_LANE)
        listens = self.queue in lanes and self.device != REMOTE and can_proof(settings)
        return [entry.name for entry in self.entries(catalog)] + [TRANSCRIBER] * listens


@dataclass(frozen=True)
class PreloadHint:
    """Names the voice that a waiting command needs, so that its workers load only that."""

    model: str | None = None
    voice: str | None = None


def plan_slots(
    settings: Settings, device: str | None = None, count: int | None = None, *, alone: bool = False
) -> list[Slot]:
    """Return `count` slots on the device and, unless `alone`, the others that jobs need.

    The device `auto` means the CPU, which `count` is then for, and every accelerator that serves an
    engine. None is the same, but looks for accelerators only if an engine lists one first, since
    looking takes seconds.
    """
    if device not in (None, AUTO) and not re.fullmatch(_DEVICE, device or ""):
        raise SetupError(
            f"There is no device {device!r}. Use {AUTO} or one of {', '.join(DEVICE_TYPES)}, "
            "with a number if there are several, as in cuda:0."
        )
    if count == 0:
        return []
    catalog = Catalog(settings)
    usual = {CPU: cpu_workers(settings), REMOTE: settings.work.remote_workers}
    if device is None or device == AUTO:
        workers = dict.fromkeys(_useful_accelerators(catalog, eagerly=device == AUTO), 1)
        workers[CPU] = count or usual[CPU]
    else:
        workers = dict.fromkeys(_each_of(device, catalog), count or usual.get(device, 1))
    if not alone:
        workers.setdefault(CPU, 1)
        if catalog.served_on(REMOTE):
            workers.setdefault(REMOTE, min(count or usual[REMOTE], usual[REMOTE]))
    slots = [Slot(each, type_of(each)) for each in Counter(workers).elements()]
    for slot, copies in Counter(slots).items():
        lanes = [Slot(slot.device, lane) for lane in (CPU_SLOW, CPU_PLAN_SLOW) if slot.queue == CPU]
        voices = Slot(slot.device, slot.queue + VOICES_LANE)
        asr = settings.asr
        transcribes = asr.mode != "off" and asr.device == slot.queue
        if voices.serves(settings, catalog) or transcribes or asr.mode == "eager":
            lanes.append(voices)
        proofs = Slot(slot.device, slot.queue + PROOFS_LANE)
        if proofs.serves(settings, catalog):
            lanes.append(proofs)
        slots += lanes * math.ceil(copies / WORKERS_PER_SLOW_LANE)
    return slots + [Slot(CPU, CPU_PLAN)] * (CPU in workers)


def cpu_workers(settings: Settings) -> int:
    """Return how many CPU workers fit, when each holds its own copy of the largest model."""
    large = [entry.memory_mb for entry in Catalog(settings).served_on(CPU)]
    return usable_workers(max([settings.work.worker_memory_mb, *large]))


def _useful_accelerators(catalog: Catalog, *, eagerly: bool) -> list[str]:
    installed = [entry.settings.devices for entry in catalog.entries.values() if entry.is_installed]
    wanted = [type_ for types in installed for type_ in (types if eagerly else types[:1])]
    found = detect_accelerators() if any(map(is_accelerator, wanted)) else []
    return [device for device in found if catalog.served_on(type_of(device))]


def _each_of(device: str, catalog: Catalog) -> list[str]:
    """`cuda` is every one of that type. If there is none, its worker says so as it starts."""
    if ":" in device or not (is_accelerator(device) and catalog.served_on(device)):
        return [device]
    return [each for each in detect_accelerators() if type_of(each) == device] or [device]


def unserved_asr_device(settings: Settings, slots: Sequence[Slot]) -> str | None:
    """Return a warning if these are a home's only workers and none of them may transcribe."""
    asr = settings.asr
    is_served = any(slot.queue == f"{asr.device}{VOICES_LANE}" for slot in slots)
    if not slots or is_served or settings.broker_url or asr.device is None or asr.mode == "off":
        return None
    return (
        f"asr.device is {asr.device}, and these workers are on the CPU. Clips will not be "
        f"transcribed until you start `rhapsode worker --device {asr.device}`."
    )


def usable_workers(worker_memory_mb: int, root: Path = Path("/")) -> int:
    """Count one worker for each core that this process may use, as far as its memory allows."""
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
    """Yield this process's groups and their parents, in either version of Linux's cgroups."""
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
    """Read a cgroup's numbers. There are none where it has no limit, written as `max` or -1."""
    try:
        words = [word for name in names for word in (group / name).read_text().split()]
    except OSError:
        return []
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []
