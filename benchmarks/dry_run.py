"""Times `render --dry-run` on a book, and on ten times its text.

python -m benchmarks.dry_run BOOK.txt [--against CHECKOUT]

With --against, it compares the book's CPU time with that of the code in another checkout.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import RHAPSODE, describe_machine, in_home, timed

COPIES = 10
RUNS = 3


def measure(book: Path, home: Path, checkout: Path | None = None) -> tuple[float, float]:
    """Seconds on the clock and of CPU, for the whole command."""
    before = _children_seconds()
    command = RHAPSODE if checkout is None else [sys.executable, "-P", "-m", "rhapsode"]
    code = {"PYTHONPATH": str(checkout.resolve())} if checkout else {}
    seconds, _ = timed([*command, "render", book, "--dry-run"], in_home(home) | code)
    return seconds, _children_seconds() - before


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(book: Path, other: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        sides = (Path(folder, "ours"), Path(__file__).parents[1]), (Path(folder, "theirs"), other)
        _, *runs = ([measure(book, *side)[1] for side in sides] for _ in range(1 + RUNS))
    ours, theirs = map(median, zip(*runs, strict=True))
    print(f"{ours:.1f} CPU s here and {theirs:.1f} there, a ratio of {ours / theirs:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    book = options.book
    if options.against:
        print(describe_machine())
        compare(book, options.against)
        return
    text = book.read_text(encoding="utf-8-sig")
    # Without its marker lines, a copy cannot be left out as Project Gutenberg's licence.
    parts = text.split("\n*** ")
    body = parts[1].partition("\n")[2].partition("End of the Project")[0] if parts[1:] else text

    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        home, longer = Path(folder, "home"), Path(folder, "longer.txt")
        longer.write_text("\n\n".join([body] * COPIES), encoding="utf-8")
        measure(book, home)  # The first run makes the database.
        clocks = []
        for name, path in {"The book": book, f"{COPIES} times its text": longer}.items():
            clock, cpu = map(median, zip(*(measure(path, home) for _ in range(RUNS)), strict=True))
            print(f"{name}, {path.stat().st_size:,} bytes: {clock:.1f} s ({cpu:.1f} CPU s)")
            clocks.append(clock)
    print(f"Ratio: {clocks[1] / clocks[0]:.1f}")


if __name__ == "__main__":
    main()
