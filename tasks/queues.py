"""Which queue a piece of work belongs on."""

from collections.abc import Iterable
from typing import Any

from configs.devices import CPU, CPU_SLOW, DEVICE_TYPES
from models.catalog.entry import Entry
from store.workers import WorkerRecord

# Anything shorter is assembled in less time than a batch takes, so it skips the slow lane's line.
QUICK_ASSEMBLY_SECONDS = 120


def assembly_queue(audio_seconds: float) -> str:
    return CPU if audio_seconds <= QUICK_ASSEMBLY_SECONDS else CPU_SLOW


def served_queues(engine: str, workers: Iterable[WorkerRecord]) -> list[str]:
    """The queues on which one of these workers serves the engine, best first."""
    served = {worker.queue for worker in workers if engine in worker.engines}
    return [queue for queue in DEVICE_TYPES if queue in served]


def generation_queue(entry: Entry[Any], device: str | None, workers: Iterable[WorkerRecord]) -> str:
    """With no live worker, the job waits on its engine's first device type until one appears."""
    return device or (served_queues(entry.name, workers) or entry.settings.devices)[0]
