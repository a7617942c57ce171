"""Decides which queue each kind of work waits on."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Text, case, func, select

from configs.devices import (
    CPU,
    CPU_PLAN,
    CPU_PLAN_SLOW,
    CPU_SLOW,
    DEVICE_TYPES,
    PROOFS_LANE,
    VOICES_LANE,
)
from store.database import Database
from store.tables import chapters, preparations, routes
from store.workers import WorkerRecord

# Assembling this much audio, by encoding or by copying, takes less time than a batch.
ENCODED_SECONDS, COPIED_SECONDS = 120, 1800
QUICKLY_PLANNED_BYTES = 100_000  # This much text takes about half a second.

PREPARATION_QUEUE = func.coalesce(preparations.c.device, routes.c.queue) + VOICES_LANE


# The signal checks alone take no time, and need no slow lane.
PROOF_QUEUE = case(
    (~routes.c.is_proofed, CPU),
    else_=func.coalesce(routes.c.proofed_on, func.nullif(routes.c.queue, "remote"), CPU, type_=Text)
    + PROOFS_LANE,
)


def served_queues(engine: str, workers: Iterable[WorkerRecord]) -> list[str]:
    """Return the queues on which one of these workers serves the engine, best first."""
    served = {worker.queue for worker in workers if engine in worker.engines}
    return [queue for queue in DEVICE_TYPES if queue in served]


def is_cloned_by(engine: str, workers: Iterable[WorkerRecord]) -> bool:
    """Tell whether one of these workers prepares cloned voices for the engine."""
    return any(each.queue.endswith(VOICES_LANE) and engine in each.engines for each in workers)


def generation_queue(
    engine: str, devices: Sequence[str], asked: str | None, workers: Iterable[WorkerRecord]
) -> str:
    """With no live worker, the job waits on its engine's first device type until one appears."""
    return asked or (served_queues(engine, workers) or devices)[0]


def planning_queue(text_bytes: int) -> str:
    return CPU_PLAN if text_bytes <= QUICKLY_PLANNED_BYTES else CPU_PLAN_SLOW


def assembly_queue(audio_seconds: float, *, is_copied: bool) -> str:
    """A chapter that would hold up generation is assembled on the slow lane."""
    return CPU if audio_seconds <= (COPIED_SECONDS if is_copied else ENCODED_SECONDS) else CPU_SLOW


def assembly_queues(db: Database, job_id: str) -> set[str]:
    """Return the queues that the job's chapters will wait on when their segments are done."""
    with db.read() as tx:
        return set(tx.scalars(select(chapters.c.queue).filter_by(job_id=job_id).distinct()))
