"""Gives Prometheus the dashboard's figures. They come from the database, so any API will do."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from service.api.context import CallerParam
from service.api.queues import Queues, Worker, list_queues, list_workers
from store.jobs.attention import count_reasons

if TYPE_CHECKING:
    from prometheus_client import Metric

Samples = Iterable[tuple[Mapping[str, str], float | None]]

_QUEUE_METRICS = {
    "paused": "1 while it is paused.",
    "workers": "Live workers that generate.",
    "waiting_segments": "Segments still to generate.",
    "waiting_audio_seconds": "Audio still to generate, estimated from the text.",
    "oldest_wait_seconds": "Since its oldest job was queued.",
    "drain_seconds": "The time that its backlog will take at the recent pace.",
    "generated_audio_seconds_total": "Audio generated.",
}

router = APIRouter(tags=["operating"])


@router.get("/metrics", name="get_metrics", response_class=PlainTextResponse)
def metrics(caller: CallerParam) -> Response:
    # The import is late, so that a command that only speaks does not wait for it.
    from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

    figures, workers = list_queues(caller), list_workers(caller).data
    found = [*_queue_metrics(figures), *_worker_metrics(workers), *_store_metrics(figures)]
    reasons = (({"code": code}, n) for code, n in count_reasons(caller.backends.db).items())
    found.append(_metric("jobs_needing_attention", "Jobs by the code of each reason.", reasons))
    collector = SimpleNamespace(collect=lambda: found)
    return Response(generate_latest(collector), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _queue_metrics(figures: Queues) -> Iterator["Metric"]:
    queues = [({"queue": queue.name}, queue) for queue in figures.data]
    for name, meaning in _QUEUE_METRICS.items():
        values = ((labels, getattr(queue, name.removesuffix("_total"))) for labels, queue in queues)
        yield _metric(f"queue_{name}", meaning, values)
    alarms = ((labels, len(queue.alarms)) for labels, queue in queues)
    yield _metric("queue_alarms", "Kinds of work with no worker, and failing devices.", alarms)


def _worker_metrics(workers: list[Worker]) -> Iterator["Metric"]:
    states = Counter((worker.queue, worker.state) for worker in workers)
    counts = (({"queue": queue, "state": state}, n) for (queue, state), n in states.items())
    yield _metric("workers", "Workers by state. A dead one counts for a day.", counts)
    live = [({"worker": w.id, "queue": w.queue}, w) for w in workers if w.state != "dead"]
    yield _metric("worker_speed", "Times real time.", ((labels, w.speed) for labels, w in live))
    memory = ((labels, w.memory_bytes) for labels, w in live)
    yield _metric("worker_memory_bytes", "Resident.", memory)


def _store_metrics(figures: Queues) -> Iterator["Metric"]:
    yield _metric("jobs", "Jobs by status.", (({"status": s}, n) for s, n in figures.jobs.items()))
    rates = (({"cache": name}, cache.hit_rate) for name, cache in figures.caches.items())
    yield _metric("cache_hit_ratio", "Over the latest 1,000 jobs.", rates)
    sizes = (({"kind": kind}, stored.size_bytes) for kind, stored in figures.storage.items())
    yield _metric("storage_bytes", "What the database knows to be stored.", sizes)


def _metric(name: str, meaning: str, samples: Samples) -> "Metric":
    from prometheus_client import Metric

    name = f"rhapsode_{name}"
    kind = "counter" if name.endswith("_total") else "gauge"
    metric = Metric(name.removesuffix("_total"), meaning, kind)
    for labels, value in samples:
        if value is not None:
            metric.add_sample(name, dict(labels), value)
    return metric
