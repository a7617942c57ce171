"""A service whose every worker has loaded its engine and said something."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from benchmarks.common import listening, write_book
from benchmarks.speed.stopwatch import Stopwatch
from benchmarks.speed.trial import Trial
from configs.loading import load_settings
from rhapsode import Client
from tasks.runtime.slots import cpu_workers

WARMING_LINES_EACH = 2


@dataclass(frozen=True)
class WarmService:
    url: str
    client: Client
    stopwatch: Stopwatch
    workers: int


@contextmanager
def warm_service(
    trial: Trial, model: str = "piper", env: Mapping[str, str] | None = None
) -> Iterator[WarmService]:
    stopwatch, workers = Stopwatch(trial.folder), cpu_workers(load_settings())
    with listening(stopwatch.added_to(env or trial.env)) as (url, _), Client(url) as client:
        numbers, warm = count(), set[int]()
        while len(warm) < workers:
            lines = [f"Warming up, {next(numbers)}." for _ in range(WARMING_LINES_EACH * workers)]
            book = write_book(trial.folder / "warming.csv", [{"text": line} for line in lines])
            job = client.wait(client.submit_book(book, model=model).id)
            job.raise_for_status()
            client.download(job, trial.folder / "warming")
            warm |= {lap.worker for lap in stopwatch.read()}
        yield WarmService(url, client, stopwatch, workers)


def sentence(number: int) -> str:
    return f"Parcel {number} is waiting at the front desk."
