"""The cost of editing one line of a novel's project and rendering it, against the first render.

python -m benchmarks.scale.project_edit BOOK [--stack embedded|servers] [--words N] [--edits N]

A cost is the CPU time of every process of the service and of its stores, from the first request
until the job has ended. It includes planning. What the same processes would have used in that time
if they had been idle is taken off, since on a busy machine it would swell the first render.
"""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.common import describe_machine, write_book
from benchmarks.scale.hum import calls_in
from benchmarks.scale.prose import write_prose
from benchmarks.scale.stacks import STACKS, Stack, open_stack
from rhapsode import Client, Job
from rhapsode.answers import ProjectLine

IDLE_SECONDS = 20


def cpu_seconds(stack: Stack, api: psutil.Process) -> Counter[str]:
    """Read the scheduler's clocks, since the usual counters tick only every 10 ms."""
    groups = {"API": [api], "Planners and workers": api.children(recursive=True)}
    used: Counter[str] = Counter()
    for name, processes in (groups | stack.server_processes()).items():
        for process in processes:
            with suppress(OSError, psutil.NoSuchProcess):  # PostgreSQL's come and go.
                clock = (~process.pid << 3) | 2  # This is what clock_getcpuclockid gives on Linux.
                used[name] += time.clock_gettime(clock) + sum(process.cpu_times()[2:4])
    return used


def idle_share(stack: Stack, api: psutil.Process) -> float:
    """Return the CPU seconds that the idle service uses each second."""
    before, started = cpu_seconds(stack, api), time.monotonic()
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(stack, api) - before).total() / (time.monotonic() - started)


def measure(
    stack: Stack,
    api: psutil.Process,
    client: Client,
    idle: float,
    label: str,
    submit: Callable[[], Job],
) -> tuple[Job, float]:
    said, before = len(calls_in(stack.journal)), cpu_seconds(stack, api)
    started = time.monotonic()
    job = submit()
    while not job.has_ended:
        job = client.job(job.id, wait=30, outputs=False)
    used, seconds = cpu_seconds(stack, api) - before, time.monotonic() - started
    job.raise_for_status()
    parts = ", ".join(f"{name} {each:.3f}" for name, each in used.items())
    generated = len(calls_in(stack.journal)) - said
    print(
        f"{label}: {generated:,} of {job.progress.total:,} segments generated in {seconds:.2f} s, "
        f"with {used.total():.3f} s of CPU ({parts}), of which {idle * seconds:.3f} is idle use",
        flush=True,
    )
    return job, used.total() - idle * seconds


def edit_and_render(client: Client, project_id: str, line: ProjectLine) -> Job:
    client.change_line(project_id, line, text=f"Then, at row {line.row}, {line.text}")
    return client.render_project(project_id)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="A manuscript, or plain text to model one on.")
    parser.add_argument("--stack", choices=STACKS, default="embedded")
    parser.add_argument("--words", type=int, help="Make up a book of this length.")
    parser.add_argument("--edits", type=int, default=9, help="They are spread evenly.")
    arguments = parser.parse_args()
    print(f"{describe_machine()}, {arguments.stack}")
    with open_stack(arguments.stack) as stack, stack.serving(workers=1) as (url, roles):
        book, client = arguments.book, Client(url)
        if arguments.words:
            book = write_prose(stack.folder / "book.csv", book, arguments.words)
        warm_up(client, stack.folder / "first.csv")
        [api] = roles["API"]
        timed = partial(measure, stack, api, client, idle_share(stack, api))
        job, first = timed("First render", partial(client.submit_book, book))
        assert job.project is not None
        lines, costs = list(client.lines(job.project)), []
        for number in range(arguments.edits):
            line = lines[len(lines) * (2 * number + 1) // (2 * arguments.edits)]
            edit = partial(edit_and_render, client, job.project, line)
            costs.append(timed(f"Edit in chapter {line.chapter_number}", edit)[1] / first)
    print(
        f"An edit costs {statistics.median(costs):.2%} of the first render at the median, "
        f"and {min(costs):.2%} to {max(costs):.2%} in all. The target is under 1%."
    )


def warm_up(client: Client, path: Path) -> None:
    """Have each process load its code before any clock starts. The book is too long to be quick."""
    rows = [{"chapter": str(n // 200), "text": f"This is warming line {n}."} for n in range(400)]
    project_id = client.wait(client.submit_book(write_book(path, rows)).id).project
    assert project_id is not None
    client.wait(edit_and_render(client, project_id, next(client.lines(project_id))).id)


if __name__ == "__main__":
    main()
