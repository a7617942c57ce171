"""What the editor's requests cost on a long book, and how long an edited line takes to be heard.

python -m benchmarks.scale.editor BOOK.txt [--words N] [--hearing]

A cost is the CPU time of all the processes of the service, from a request to its response. Without
`--hearing`, the engine is a stand-in. With it, Piper says each edited line while its owner has a
batch under way on the only worker. A worker's batches are sized by the clock, so on a busy machine
the cost counts less of the batch that is waited for than it would on an idle one.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.common import describe_machine
from benchmarks.scale.project_edit import cpu_seconds
from benchmarks.scale.prose import sentences_like, write_prose
from benchmarks.scale.stacks import open_stack
from rhapsode import Client

REPEATS = 5
EDITS_HEARD = 15
BATCH_BOOKS, BATCH_BOOK_WORDS = 3, 20_000

Clock = Callable[[], float]


def report(clock: Clock, label: str, calls: list[Callable[[], object]]) -> None:
    costs, waits = [], []
    for call in calls:
        before, started = clock(), time.monotonic()
        call()
        waits.append(time.monotonic() - started)
        costs.append(clock() - before)
    print(
        f"{label}: {statistics.median(costs):.2f} s of CPU at the median and {max(costs):.2f} s at "
        f"most, and a wait of {statistics.median(waits):.2f} s at the median and "
        f"{max(waits):.2f} s at most",
        flush=True,
    )


def measure_requests(clock: Clock, client: Client, book: Path) -> None:
    project = client.wait(client.submit_book(book).id).project
    assert project is not None
    lines = list(client.lines(project))
    spread = [lines[len(lines) * (2 * n + 1) // (2 * REPEATS)] for n in range(REPEATS)]

    def edit_and_compare(index: int) -> None:
        client.change_line(project, spread[index], text=f"Then {spread[index].text}")
        client.overview(project)

    opening = [partial(client.script, project, line=line.id) for line in spread]
    report(clock, "Open a chapter", opening)
    report(clock, "Read the whole book, once", [partial(client.overview, project)])
    edits: list[Callable[[], object]] = [partial(edit_and_compare, n) for n in range(REPEATS)]
    report(clock, "Edit a line, and get the overview", edits)
    report(clock, "List what to check", [partial(client.checks, project)] * REPEATS)
    report(clock, "Search", [lambda: next(client.search(project, "the"))] * REPEATS)
    word = partial(client.word, project, "Bennet", line=lines[0].id)
    report(clock, "Count a word's lines", [word] * REPEATS)


def measure_hearing(clock: Clock, client: Client, source: Path, folder: Path) -> None:
    batch = client.create_batch()
    books = [
        write_prose(folder / f"{seed}.txt", source, BATCH_BOOK_WORDS, seed)
        for seed in range(BATCH_BOOKS)
    ]
    first, *_ = [client.submit_book(book, batch=batch.id) for book in books]
    while not client.job(first.id, wait=1, outputs=False).progress.done:
        pass
    project, sentences = first.project, sentences_like(source, BATCH_BOOKS)
    assert project is not None
    line_id = list(client.lines(project))[-1].id

    def edit_and_hear() -> None:
        client.change_line(project, client.line(project, line_id), text=next(sentences))
        client.script(project, line=line_id, limit=1)
        client.audition(project, line_id)

    report(clock, "Edit a line and get its first sentence", [edit_and_hear] * EDITS_HEARD)
    if client.batch(batch.id).has_ended:
        raise SystemExit("The batch ended before the edits did, so they did not wait behind it.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="Plain text, to model the books on.")
    parser.add_argument("--words", type=int, default=300_000)
    parser.add_argument("--hearing", action="store_true")
    arguments = parser.parse_args()
    print(describe_machine())
    with (
        open_stack("embedded", is_real=arguments.hearing) as stack,
        stack.serving(workers=1) as (url, roles),
        Client(url) as client,
    ):

        def clock() -> float:
            return cpu_seconds(stack, roles["API"][0]).total()

        if arguments.hearing:
            measure_hearing(clock, client, arguments.book, stack.folder)
        else:
            book = write_prose(stack.folder / "book.txt", arguments.book, arguments.words)
            measure_requests(clock, client, book)


if __name__ == "__main__":
    main()
