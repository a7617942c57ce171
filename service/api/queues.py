"""Shows and controls the queues and the workers. Only admins may call these routes."""

import logging
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from configs.devices import CPU
from rhapsode_schema.options import DeviceType
from service.api.context import Caller, CallerParam
from service.api.job_responses import missing_worker, worker_command
from store import workers
from store.monitoring import overview, queues
from store.monitoring.overview import HitCount, WorkerState
from store.monitoring.throughput import Period, history
from store.scheduling.fair_share import queues_with_work
from store.states import JobStatus

Span = Literal["hour", "day"]

# Each span has a number of periods, and a number of minutes in each.
SPANS: dict[Span, tuple[int, int]] = {"hour": (60, 1), "day": (96, 15)}

log = logging.getLogger(__name__)
router = APIRouter(prefix="/v1", tags=["operating"])


class Alarm(BaseModel):
    message: str
    command: str = Field(description="It starts a worker to do the work.")
    drained_worker: str | None = Field(description="Resuming this worker would do instead.")


class History(BaseModel):
    """The values are seconds of audio, oldest first. The last period is not over."""

    period_seconds: int
    generated_audio_seconds: list[float]
    waiting_audio_seconds: list[float]


class Queue(BaseModel):
    name: str = Field(description="The device type.")
    paused: bool
    workers: int = Field(description="Live ones that generate, without their slow lanes.")
    waiting_segments: int
    waiting_audio_seconds: float = Field(description="Estimated from the text.")
    oldest_wait_seconds: float | None = Field(description="Since its oldest job was queued.")
    drain_seconds: float | None = Field(description="Null while it has no pace to go by.")
    generated_audio_seconds: float = Field(description="The total of all time.")
    alarms: list[Alarm]
    history: History


class CacheHits(BaseModel):
    hits: int
    lookups: int
    hit_rate: float | None


class Stored(BaseModel):
    count: int
    size_bytes: int


class Queues(BaseModel):
    data: list[Queue]
    jobs: dict[JobStatus, int]
    caches: dict[str, CacheHits] = Field(description="Over the latest 1,000 jobs.")
    storage: dict[str, Stored]


class Worker(BaseModel):
    id: str
    host: str
    pid: int
    device: str
    queue: str
    state: WorkerState
    engines: list[str] = Field(description="Those that it serves.")
    models: list[str] = Field(description="Those that it has in memory.")
    memory_bytes: int
    speed: float | None = Field(description="Times real time, over its recent batches.")
    job_id: str | None
    job_title: str | None
    activity: str | None
    started_at: datetime
    heartbeat_at: datetime


class Refused(BaseModel):
    """Processes that take no work, because they differ from the deployment."""

    host: str
    role: str = Field(description="`api` or `worker`.")
    count: int
    message: str


class Workers(BaseModel):
    data: list[Worker]
    refused: list[Refused]


@router.get("/queues")
def list_queues(caller: CallerParam, span: Span = "hour") -> Queues:
    """List each device type that serves an engine or has work, with the caches and storage."""
    db, engines = caller.backends.db, caller.backends.settings.engines.values()
    served = {CPU, *(device for engine in engines for device in engine.devices)}
    return Queues(
        data=[
            queue
            for queue in _all_queues(caller, span)
            if queue.name in served or queue.workers or queue.waiting_segments or queue.alarms
        ],
        jobs=overview.count_jobs(db),
        caches={name: _present_cache(hits) for name, hits in overview.cache_hits(db).items()},
        storage={
            kind: Stored(count=use.count, size_bytes=use.size)
            for kind, use in overview.storage_used(db).items()
        },
    )


@router.post("/queues/{name}/pause")
def pause_queue(name: DeviceType, caller: CallerParam) -> Queue:
    """Have its workers finish what they hold and take no more. Jobs are still accepted."""
    return _set_paused(caller, name, is_paused=True)


@router.post("/queues/{name}/resume")
def resume_queue(name: DeviceType, caller: CallerParam) -> Queue:
    return _set_paused(caller, name, is_paused=False)


@router.get("/workers")
def list_workers(caller: CallerParam) -> Workers:
    """List the workers. A dead one stays listed for a day."""
    found = [Worker(**vars(each)) for each in overview.list_workers(caller.backends.db)]
    return Workers(data=found, refused=list_refused(caller))


def list_refused(caller: Caller) -> list[Refused]:
    return [Refused(**vars(each)) for each in caller.backends.membership.refusals()]


@router.post("/workers/{worker_id}/drain")
def drain_worker(worker_id: str, caller: CallerParam) -> Worker:
    """Have it finish what it holds and take no more. Once `drained`, it is safe to stop."""
    return _set_draining(caller, worker_id, is_draining=True)


@router.post("/workers/{worker_id}/resume")
def resume_worker(worker_id: str, caller: CallerParam) -> Worker:
    return _set_draining(caller, worker_id, is_draining=False)


def _set_paused(caller: Caller, name: str, *, is_paused: bool) -> Queue:
    backends = caller.backends
    queues.set_paused(backends.db, name, is_paused=is_paused)
    action = "Paused" if is_paused else "Resumed"
    log.info("%s a queue.", action, extra={"queue": name, "owner": caller.owner})
    backends.dispatcher.wake(queues_with_work(backends.db))
    return next(queue for queue in _all_queues(caller, "hour") if queue.name == name)


def _set_draining(caller: Caller, worker_id: str, *, is_draining: bool) -> Worker:
    def find() -> Worker:
        for worker in list_workers(caller).data:
            if worker.id == worker_id:
                return worker
        raise HTTPException(404, f"There is no worker {worker_id!r}. See GET /v1/workers.")

    workers.set_draining(caller.backends.db, find().id, is_draining=is_draining)
    action = "Draining" if is_draining else "Resumed"
    log.info("%s a worker.", action, extra={"worker": worker_id, "owner": caller.owner})
    return find()


def _all_queues(caller: Caller, span: Span) -> list[Queue]:
    count, minutes = SPANS[span]
    histories = history(caller.backends.db, count, minutes)
    return [
        _present_queue(queue, histories.get(queue.name, [Period()] * count), minutes)
        for queue in queues.list_queues(caller.backends.db)
    ]


def _present_queue(queue: queues.Queue, periods: list[Period], minutes: int) -> Queue:
    return Queue(
        name=queue.name,
        paused=queue.is_paused,
        workers=queue.workers,
        waiting_segments=queue.waiting_segments,
        waiting_audio_seconds=round(queue.waiting_seconds, 1),
        oldest_wait_seconds=queue.oldest_wait_seconds and round(queue.oldest_wait_seconds, 1),
        drain_seconds=queue.drain_seconds and round(queue.drain_seconds, 1),
        generated_audio_seconds=round(sum(total.audio_seconds for total in queue.totals), 3),
        alarms=_alarms(queue),
        history=History(
            period_seconds=minutes * 60,
            generated_audio_seconds=[round(period.generated_seconds, 3) for period in periods],
            waiting_audio_seconds=[round(period.waiting_seconds, 1) for period in periods],
        ),
    )


def _present_cache(count: HitCount) -> CacheHits:
    return CacheHits(hits=count.hits, lookups=count.lookups, hit_rate=count.rate)


def _alarms(queue: queues.Queue) -> list[Alarm]:
    failing = [
        Alarm(
            message=f"Device {each.device} on {each.host} has failed {each.failures} times "
            f"({each.message}). Check the device and its driver, or start a worker elsewhere.",
            command=f"rhapsode worker --device {queue.name}",
            drained_worker=None,
        )
        for each in queue.failing_devices
    ]
    return failing + [
        Alarm(
            message=f"Work is waiting for {missing_worker(blocker)}.",
            command=worker_command(blocker),
            drained_worker=blocker.drained_worker,
        )
        for blocker in queue.blockers
        if not blocker.is_paused
    ]
