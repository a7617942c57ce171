"""A warm service around each engine, against that engine in a bare loop on every core."""

import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from multiprocessing.sharedctypes import Synchronized
from multiprocessing.synchronize import Barrier
from unittest.mock import patch

from benchmarks.speed.trial import Comparison, MissingError, Trial, opening_rows
from benchmarks.speed.warm_service import warm_service
from configs.loading import load_settings
from models.catalog import Catalog
from models.engines.protocol import make_engine
from models.hub import quietly
from models.utterance import Utterance
from rhapsode.cli.downloads import follow, in_folder
from tasks.runtime.pool import ONE_THREAD

CHARACTERS = 45_000
KOKOROS_SHARE = 1 / 5  # It then takes about as long as Piper.
LOADING_SECONDS = 300


def measure(trial: Trial) -> Iterator[Comparison]:
    yield compare(trial, "piper")
    if not (kokoro := Catalog(load_settings()).entries["kokoro"]).is_installed:
        raise MissingError(kokoro.how_to_install)
    characters = round(sum(map(len, trial.lines)) * KOKOROS_SHARE)
    yield compare(replace(trial, rows=opening_rows(trial.write_book(), characters)), "kokoro")


def compare(trial: Trial, model: str) -> Comparison:
    book, folder = trial.write_book(), in_folder(trial.folder / model)
    with warm_service(trial, model) as service:
        started = time.perf_counter()
        job = service.client.submit_book(book, model=model)
        follow(service.client, job, folder).raise_for_status()
        ours = time.perf_counter() - started
    laps = service.stopwatch.read()
    share = sum(lap.cpu_seconds for lap in laps) / (service.workers * ours)
    theirs = time_bare_loops(model, [lap.utterance for lap in laps], service.workers)
    return Comparison(
        f"The service around {model.title()}",
        "the engine in a bare loop",
        theirs,
        ours,
        f"the engine had {share:.1%} of the cores' time",
    )


def time_bare_loops(model: str, utterances: Sequence[Utterance], cores: int) -> float:
    """They are given the service's own segments, and throw the audio away."""
    context = multiprocessing.get_context("spawn")
    taken, together = context.Value("i", 0), context.Barrier(cores + 1)
    arguments = model, utterances, taken, together
    with patch.dict(os.environ, ONE_THREAD):
        for _ in range(cores):
            context.Process(target=loop, args=arguments, daemon=True).start()
    together.wait(LOADING_SECONDS)
    started = time.perf_counter()
    together.wait()
    return time.perf_counter() - started


def loop(
    model: str, utterances: Sequence[Utterance], taken: "Synchronized[int]", together: Barrier
) -> None:
    entry, voice = Catalog(load_settings()).choose_voice(model, None)
    engine = make_engine(entry, "cpu")
    engine.load(voice.name, voice.fingerprint, quietly)
    list(engine.speak(utterances[:1]))
    together.wait()
    while True:
        with taken.get_lock():
            number, taken.value = taken.value, taken.value + 1
        if number >= len(utterances):
            break
        list(engine.speak([utterances[number]]))
    together.wait()
