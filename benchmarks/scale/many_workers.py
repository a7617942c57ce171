"""Sixteen workers share one book, on PostgreSQL, Redis and SeaweedFS. What does a segment cost?

python -m benchmarks.scale.many_workers BOOK.txt [--workers N] [--words N] [--pace N]

The stand-in sleeps as if an accelerator were running, and its takes are of a real engine's size.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

from sqlalchemy import func, select, text

from benchmarks.common import describe_machine
from benchmarks.scale.hum import BATCH_SEGMENTS, calls_in
from benchmarks.scale.locks import holds
from benchmarks.scale.prose import CHAPTER_WORDS, write_prose
from benchmarks.scale.stacks import Stack, open_stack
from benchmarks.scale.usage import usage_of
from books.planning.segments import CHARACTERS_PER_SECOND
from rhapsode import Client
from store import tables
from tests.support.filled_database import Jobs, fill
from tests.support.query_cost import run_batch

SAMPLE_RATE = 24_000
TIMED_BATCHES = 100

_TOTALS = {
    "Statements": text("SELECT sum(calls) FROM pg_stat_statements"),
    "kB of PostgreSQL's log": text("SELECT (pg_current_wal_lsn() - '0/0') / 1000"),
    "kB of database": text("SELECT pg_database_size(current_database()) / 1000"),
    "kB of takes": select(func.sum(tables.takes.c.size) / 1000),
    "kB of outputs": select(func.sum(tables.outputs.c.size) / 1000),
    "Seconds of audio": select(func.sum(tables.takes.c.frames) / SAMPLE_RATE),
    "Leases": text("SELECT last_value FROM leases_id_seq"),
}


def totals(stack: Stack, roles: dict[str, list]) -> dict[str, float]:
    with stack.db.read() as tx:
        counts = {name: float(tx.scalar(query)) for name, query in _TOTALS.items()}
    counts["Redis commands"] = stack.servers["Redis"].client.info()["total_commands_processed"]
    return counts | {
        f"CPU ms: {name}": 1000 * usage_of(processes).cpu_seconds
        for name, processes in (stack.server_processes() | roles).items()
    }


def share_book(stack: Stack, source: Path, words: int, workers: int) -> bool:
    """Returns whether every take was made exactly once."""
    with stack.serving(workers) as (url, roles), Client(url) as client:

        def render(words: int, seed: int) -> None:
            book = write_prose(stack.folder / f"{seed}.csv", source, words, seed)
            client.wait(client.submit_book(book).id).raise_for_status()

        render(CHAPTER_WORDS, seed=1)  # A worker's first batches load its code and its engine.
        before, warm_up = totals(stack, roles), len(calls_in(stack.journal))
        started = time.monotonic()
        render(words, seed=0)
        seconds, after = time.monotonic() - started, totals(stack, roles)
    calls = calls_in(stack.journal)
    made, shares = len(calls) - warm_up, Counter(pid for pid, _ in calls[warm_up:]).values()
    repeats = len(calls) - len({said for _, said in calls})
    print(f"{made:,} segments in {seconds:.1f} s, of which {repeats} were generated twice.")
    print(f"{len(shares)} workers made from {min(shares)} to {max(shares)} each. For a segment:")
    for name in after:
        print(f"  {name:26} {(after[name] - before[name]) / made:8.2f}")
    with stack.db.read() as tx:
        return not repeats and len(calls) == tx.scalar(select(func.count(tables.takes.c.key)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="Plain text to model the book on.")
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--words", type=int, default=50_000)
    parser.add_argument("--pace", type=float, default=16, help="Segments a second, by one worker.")
    arguments = parser.parse_args()
    print(describe_machine())
    sound = {
        "sample_rate": SAMPLE_RATE,
        "frames_per_character": SAMPLE_RATE // CHARACTERS_PER_SECOND,
    }
    with open_stack("servers", seconds_per_text=1 / arguments.pace, **sound) as stack:
        with stack.db.write() as tx:
            tx.execute(text("CREATE EXTENSION pg_stat_statements"))
        is_sound = share_book(stack, arguments.source, arguments.words, arguments.workers)
        fill(stack.db, Jobs(1, 4 * TIMED_BATCHES * BATCH_SEGMENTS))
        print(f"Locked by a batch of {BATCH_SEGMENTS}, with no worker running:")
        timed = holds(stack.db, lambda: run_batch(stack.db, BATCH_SEGMENTS), TIMED_BATCHES)
        for name, hold in timed.items():
            print(f"  {name:26} {hold.ms:8.2f} ms, {hold.round_trips:.0f} round trips")
    sys.exit(0 if is_sound else "A take was generated twice, or not kept.")


if __name__ == "__main__":
    main()
