"""A warm service around Piper, against that engine in a bare loop on every core."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Barrier

from benchmarks.common import serving
from benchmarks.speed.stopwatch import Stopwatch
from benchmarks.speed.trial import Comparison, Trial, warm_up
from configs.loading import load_settings
from models.catalog import Catalog
from models.engines.protocol import make_engine
from models.hub import quietly
from models.utterance import Utterance
from rhapsode.cli.following import follow, in_folder
from tasks.slots import cpu_workers

CHARACTERS = 45_000
LOADING_SECONDS = 300


def measure(trial: Trial) -> Iterator[Comparison]:
    cores, stopwatch = cpu_workers(load_settings()), Stopwatch(trial.folder)
    with serving(stopwatch.added_to(trial.env)) as (client, _):
        warm_up(client)
        stopwatch.read()
        started = time.perf_counter()
        job = client.submit_book(trial.write_book())
        follow(client, job, in_folder(trial.folder / "out")).raise_for_status()
        ours = time.perf_counter() - started
    said, engine_seconds = stopwatch.read()
    yield Comparison(
        "The service around Piper",
        "the engine in a bare loop",
        time_bare_loops(said, cores),
        ours,
        f"{engine_seconds / (cores * ours):.1%} of the workers' time is in the engine",
    )


def time_bare_loops(utterances: Sequence[Utterance], cores: int) -> float:
    """They are given the service's own segments, and throw the audio away."""
    context = multiprocessing.get_context("spawn")
    taken, together = context.Value("i", 0), context.Barrier(cores + 1)
    for _ in range(cores):
        context.Process(target=loop, args=(utterances, taken, together), daemon=True).start()
    together.wait(LOADING_SECONDS)
    started = time.perf_counter()
    together.wait()
    return time.perf_counter() - started


def loop(utterances: Sequence[Utterance], taken: "Synchronized[int]", together: Barrier) -> None:
    entry, voice = Catalog(load_settings()).choose_voice("piper", None)
    engine = make_engine(entry, "cpu")
    engine.load(voice.name, voice.fingerprint, quietly)
    list(engine.speak(utterances[:3]))
    together.wait()
    while True:
        with taken.get_lock():
            number, taken.value = taken.value, taken.value + 1
        if number >= len(utterances):
            break
        list(engine.speak([utterances[number]]))
    together.wait()
