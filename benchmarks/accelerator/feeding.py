"""Measures how well one worker feeds an accelerator that runs Kokoro.

The service, the phonemiser, the checks and the stores are real, and this process is the worker.
Each round renders the next part of the book, in four voices. The first only warms the worker up.
"""

import argparse
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import NoReturn

import psutil
import torch

from benchmarks.accelerator.inputs import VOICES
from benchmarks.accelerator.stand_in import StandInDevice, standing_in
from benchmarks.common import describe_machine, write_book
from benchmarks.scale.stacks import STACKS, Stack, open_stack
from benchmarks.scale.usage import family, usage_of
from configs.loading import load_settings
from models.devices import type_of
from rhapsode import Client
from store.monitoring.queues import list_queues
from store.workers import WorkerRecord
from tasks.backends import open_backends
from tasks.runtime.heartbeat import Heartbeat
from tasks.runtime.process import TICK_SECONDS
from tasks.runtime.worker import Worker

CHAPTER_CHARACTERS = 20_000


def parts_of(book: Path, characters: int) -> Iterator[list[dict[str, str]]]:
    """Yield rows of about this many characters, a paragraph to a row."""
    paragraphs = re.split(r"\n\s*\n", book.read_text(encoding="utf-8").replace("_", ""))
    rows, length = [], 0
    for paragraph, voice in zip(filter(re.compile(r"[a-z]").search, paragraphs), cycle(VOICES)):
        chapter, text = str(length // CHAPTER_CHARACTERS + 1), " ".join(paragraph.split())
        rows.append({"chapter": chapter, "voice": voice, "text": text})
        if (length := length + len(text)) >= characters:
            yield rows
            rows, length = [], 0
    raise SystemExit(f"{book} is too short. Give fewer --characters, or fewer rounds.")


def start_worker(stack: Stack, device: str) -> Worker:
    os.environ.update(stack.env)
    backends = open_backends(load_settings(), "worker")
    record = WorkerRecord("fed", "here", "here", os.getpid(), device, type_of(device), ["kokoro"])
    worker = Worker(backends, record)
    heartbeat = Heartbeat(backends, worker)
    heartbeat.register()

    def beat() -> NoReturn:
        while True:
            time.sleep(TICK_SECONDS)
            heartbeat.tick()

    threading.Thread(target=beat, daemon=True).start()
    return worker


def made_so_far(stack: Stack) -> tuple[int, float]:
    totals = [total for queue in list_queues(stack.db) for total in queue.totals]
    return sum(each.segments for each in totals), sum(each.audio_seconds for each in totals)


def cpu_seconds(groups: Mapping[str, list[psutil.Process]]) -> Counter[str]:
    return Counter({name: usage_of(group).cpu_seconds for name, group in groups.items()})


def measure(
    stack: Stack,
    worker: Worker,
    stand_in: StandInDevice | None,
    parts: Iterator[list[dict[str, str]]],
    paces: Sequence[float],
) -> Iterator[str]:
    with stack.serving(workers=1) as (url, roles), Client(url) as client:
        others = {"the API and assembly": family(roles["API"][0].pid)} | stack.server_processes()
        for number, pace in enumerate([paces[-1], *paces]):
            book = write_book(stack.folder / "book.csv", next(parts))
            job = client.submit_book(book, device=worker.record.queue)
            if stand_in:
                stand_in.pace, stand_in.busy_seconds = pace, 0
            before, others_before = made_so_far(stack), cpu_seconds(others)
            started, own_before = time.monotonic(), time.process_time()
            worker.work()
            seconds, own = time.monotonic() - started, time.process_time() - own_before
            client.wait(job.id).raise_for_status()
            tail = time.monotonic() - started - seconds
            used = {"the worker": own, **(cpu_seconds(others) - others_before)}
            segments, audio = (a - b for a, b in zip(made_so_far(stack), before, strict=True))
            busy = stand_in and f"Pace {pace:.0f}, {stand_in.busy_seconds / seconds:.0%} busy. "
            costs = ", ".join(f"{1000 * used[name] / segments:.1f} ms in {name}" for name in used)
            yield (
                f"{'' if number else 'Warming up. '}{busy or ''}{audio / seconds:.0f} times real "
                f"time over {segments} segments of {audio / segments:.1f} s, and the files "
                f"{tail:.1f} s later. CPU for a segment: {costs}."
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="plain text")
    parser.add_argument("--device", help="a real one, such as cuda:0, in the stand-in's place")
    parser.add_argument(
        "--paces",
        type=float,
        nargs="+",
        default=[700, 1000, 1400],
        help="of the stand-in, in times real time; there is a round for each",
    )
    parser.add_argument("--characters", type=int, default=150_000, help="in each round")
    parser.add_argument("--stack", choices=STACKS, default="embedded")
    args = parser.parse_args()
    torch.set_num_threads(1)  # A worker has one.
    print(describe_machine())
    with ExitStack() as closers:
        stack = closers.enter_context(open_stack(args.stack, is_real=True))
        stand_in = None if args.device else closers.enter_context(standing_in())
        worker = start_worker(stack, args.device or "cuda:0")
        parts = parts_of(args.book, args.characters)
        for line in measure(stack, worker, stand_in, parts, args.paces):
            print(line, flush=True)


if __name__ == "__main__":
    main()
