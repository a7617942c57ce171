"""The time and memory of a million words, against those of a tenth as many.

python -m benchmarks.scale.long_book BOOK.txt [--stack embedded|servers] [--words N]

Each book gets a new service, which has rendered one chapter before the clock starts.
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.common import RHAPSODE, describe_machine
from benchmarks.scale.hum import calls_in
from benchmarks.scale.prose import CHAPTER_WORDS, write_prose
from benchmarks.scale.stacks import STACKS, Stack, open_stack
from benchmarks.scale.usage import Usage, usage_of


def render(stack: Stack, url: str, book: Path) -> Usage:
    """Of the command."""
    log = stack.folder / "log"
    command = [*RHAPSODE, "render", book, "-o", book.with_suffix(""), "--server", url]
    with log.open("wb") as errors, psutil.Popen(command, env=stack.env, stderr=errors) as running:
        peak_mb = 0.0
        while running.status() != psutil.STATUS_ZOMBIE:
            peak_mb = max(peak_mb, usage_of([running]).peak_mb)
            time.sleep(0.1)
        usage = replace(usage_of([running]), peak_mb=peak_mb)
        if running.wait():
            sys.exit(log.read_text())
    return usage


def measure(name: str, source: Path, words: int) -> tuple[float, dict[str, Usage]]:
    """The command's seconds, and what each role used."""
    with open_stack(name) as stack, stack.serving(workers=2) as (url, roles):
        render(stack, url, write_prose(stack.folder / "first.csv", source, CHAPTER_WORDS, seed=1))
        book, said = write_prose(stack.folder / "book.csv", source, words), calls_in(stack.journal)
        before = {role: usage_of(processes) for role, processes in roles.items()}
        started = time.monotonic()
        used = {"Command": render(stack, url, book)}
        seconds = time.monotonic() - started
        for role, processes in roles.items():
            after = usage_of(processes)
            used[role] = replace(after, cpu_seconds=after.cpu_seconds - before[role].cpu_seconds)
        print(f"{words:,} words: {len(calls_in(stack.journal)) - len(said):,} segments generated")
    return seconds, used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="Plain text to model the books on.")
    parser.add_argument("--stack", choices=STACKS, default="embedded")
    parser.add_argument("--words", type=int, default=1_000_000)
    arguments = parser.parse_args()
    print(f"{describe_machine()}, {arguments.stack}")
    (short_seconds, short), (long_seconds, long) = (
        measure(arguments.stack, arguments.source, words)
        for words in (arguments.words // 10, arguments.words)
    )
    print(f"{short_seconds:.1f} s, then {long_seconds:.1f} s: {long_seconds / short_seconds:.1f} x")
    print(f"{'':10} {'CPU seconds':>15} {'Peak MB':>13}")
    for role in short:
        seconds = f"{short[role].cpu_seconds:7.1f} {long[role].cpu_seconds:7.1f}"
        print(f"{role:10} {seconds} {short[role].peak_mb:6.0f} {long[role].peak_mb:6.0f}")


if __name__ == "__main__":
    main()
