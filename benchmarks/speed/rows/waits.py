"""What people wait for: `say` from a cold process, and a warm service around a short job."""

import shutil
import statistics
import time
from collections.abc import Iterator, Mapping

from benchmarks.common import RHAPSODE, serving, timed
from benchmarks.speed.stopwatch import Stopwatch
from benchmarks.speed.trial import MissingError, Trial, Wait, warm_up
from tests.support.servers import Redis

CHARACTERS = 1  # It has sentences of its own.
COLD_STARTS, WARM_JOBS = 5, 30


def measure(trial: Trial) -> Iterator[Wait]:
    if not shutil.which("redis-server"):
        raise MissingError("Put redis-server on PATH.")
    say = [*RHAPSODE, "say", "-o", trial.folder / "said.wav"]
    first, *later = (timed([*say, sentence(n)], trial.env)[0] for n in range(1 + COLD_STARTS))
    yield Wait("`say`, from a cold process", statistics.median(later), f"worst {max(later):.1f} s")
    yield Wait("The first `say` in a new home", first)
    with Redis() as redis:
        added = list(service_seconds(trial, trial.env | {"RHAPSODE_BROKER_URL": redis.url}))
    yield Wait(
        "The service around a short job, on Redis",
        statistics.median(added),
        f"worst {max(added) * 1000:.0f} ms",
    )


def sentence(number: int) -> str:
    return f"Parcel {number} is waiting at the front desk."


def service_seconds(trial: Trial, env: Mapping[str, str]) -> Iterator[float]:
    """From submission to the end of the long poll, less the engine's own time."""
    stopwatch = Stopwatch(trial.folder)
    with serving(stopwatch.added_to(env)) as (client, _):
        warm_up(client)
        stopwatch.read()
        for number in range(WARM_JOBS):
            time.sleep(0.1 + number % 10 / 100)  # So that they meet every phase of any poll.
            started = time.perf_counter()
            client.wait(client.submit(sentence(20 + number)).id).raise_for_status()
            yield time.perf_counter() - started - stopwatch.read()[1]
