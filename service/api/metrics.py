"""The dashboard's figures, for Prometheus. They come from the database, so scrape any one API."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from service.api.context import CallerParam
from service.api.queues import Queues, Worker, list_queues, list_workers

if TYPE_CHECKING:
    from prometheus_client import Metric

Samples = Iterable[tuple[Mapping[str, str], float | None]]

_OF_A_QUEUE = {
    "paused": "1 while it is paused.",
    "workers": "Live workers that generate.",
    "waiting_segments": "Segments still to generate.",
    "waiting_audio_seconds": "Audio still to generate, estimated from the text.",
    "oldest_wait_seconds": "Since its oldest job was queued.",
    "drain_seconds": "The time that its backlog will take at the recent pace.",
}

router = APIRouter(tags=["operating"])


class _Snapshot:
    def __init__(self, queues: Queues, workers: list[Worker]) -> None:
        self._queues, self._workers = queues, workers

    def collect(self) -> Iterator["Metric"]:
        yield from self._of_queues()
        yield from self._of_workers()
        jobs, caches, storage = self._queues.jobs, self._queues.caches, self._queues.storage
        yield _metric("jobs", "Jobs by status.", (({"status": s}, n) for s, n in jobs.items()))
        yield _metric(
            "cache_hit_ratio",
            "Over the latest 1,000 jobs.",
            (({"cache": name}, cache.hit_rate) for name, cache in caches.items()),
        )
        yield _metric(
            "storage_bytes",
            "What the database knows to be stored.",
            (({"kind": kind}, stored.size_bytes) for kind, stored in storage.items()),
        )

    def _of_queues(self) -> Iterator["Metric"]:
        queues = [({"queue": queue.name}, queue) for queue in self._queues.data]
        for name, meaning in _OF_A_QUEUE.items():
            yield _metric(f"queue_{name}", meaning, ((at, getattr(q, name)) for at, q in queues))
        yield _metric(
            "queue_alarms",
            "Kinds of work that wait and have no worker.",
            ((at, len(queue.alarms)) for at, queue in queues),
        )
        yield _metric(
            "queue_generated_audio_seconds_total",
            "Audio generated.",
            ((at, queue.generated_audio_seconds) for at, queue in queues),
        )

    def _of_workers(self) -> Iterator["Metric"]:
        states = Counter((worker.queue, worker.state) for worker in self._workers)
        yield _metric(
            "workers",
            "Workers by state. A dead one counts for a day.",
            (({"queue": queue, "state": state}, n) for (queue, state), n in states.items()),
        )
        live = [({"worker": w.id, "queue": w.queue}, w) for w in self._workers if w.state != "dead"]
        yield _metric("worker_speed", "Times real time.", ((at, w.speed) for at, w in live))
        yield _metric("worker_memory_bytes", "Resident.", ((at, w.memory_bytes) for at, w in live))


@router.get("/metrics", name="get_metrics", response_class=PlainTextResponse)
def metrics(caller: CallerParam) -> Response:
    # Here, so that a command that only speaks does not wait for the import.
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    snapshot = _Snapshot(list_queues(caller), list_workers(caller).data)
    return Response(generate_latest(snapshot), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _metric(name: str, meaning: str, samples: Samples) -> "Metric":
    from prometheus_client import Metric

    name = f"rhapsode_{name}"
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(name.removesuffix("_total"), meaning, kind)
    for labels, value in samples:
        if value is not None:
            metric.add_sample(name, dict(labels), value)
    return metric
