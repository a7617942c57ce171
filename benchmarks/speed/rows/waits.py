"""What people wait for: `say` from a cold process, and a warm service around a short job."""

import shutil
import time
from collections.abc import Iterator

from benchmarks.common import RHAPSODE, timed
from benchmarks.speed.trial import MissingError, Trial, Wait
from benchmarks.speed.warm_service import WarmService, sentence, warm_service
from tests.support.servers import Redis

CHARACTERS = 1  # It has sentences of its own.
COLD_STARTS, WARM_JOBS = 5, 30


def measure(trial: Trial) -> Iterator[Wait]:
    if not shutil.which("redis-server"):
        raise MissingError("Put redis-server on PATH.")
    say = [*RHAPSODE, "say", "-o", trial.folder / "said.wav"]
    first, *later = (timed([*say, sentence(n)], trial.env)[0] for n in range(1 + COLD_STARTS))
    yield Wait.usual("`say`, from a cold process", later)
    yield Wait("The first `say` in a new home", first)
    with (
        Redis() as redis,
        warm_service(trial, env=trial.env | {"RHAPSODE_BROKER_URL": redis.url}) as service,
    ):
        added = list(service_seconds(service))
    yield Wait.usual("The service around a short job, on Redis", added)


def service_seconds(service: WarmService) -> Iterator[float]:
    """From submission to the end of the long poll, less the engine's own time."""
    client = service.client
    for number in range(WARM_JOBS):
        time.sleep(0.1 + number % 10 / 100)  # So that they meet every phase of any poll.
        started = time.perf_counter()
        client.wait(client.submit(sentence(20 + number)).id).raise_for_status()
        ours = time.perf_counter() - started
        yield ours - sum(lap.seconds for lap in service.stopwatch.read())
