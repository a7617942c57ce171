"""Which device type's queue a job is generated on."""

from collections.abc import Iterable
from typing import Any

from configs.devices import DEVICE_TYPES
from models.catalog.entry import Entry
from store.workers import WorkerRecord


def served_queues(engine: str, workers: Iterable[WorkerRecord]) -> list[str]:
    """The queues on which one of these workers serves the engine, best first."""
    served = {worker.queue for worker in workers if engine in worker.engines}
    return [queue for queue in DEVICE_TYPES if queue in served]


def generation_queue(entry: Entry[Any], device: str | None, workers: Iterable[WorkerRecord]) -> str:
    """With no live worker, the job waits on its engine's first device type until one appears."""
    return device or (served_queues(entry.name, workers) or entry.settings.devices)[0]
