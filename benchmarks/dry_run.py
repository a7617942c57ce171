"""Times `render --dry-run` on a book, and on ten times its text.

python -m benchmarks.dry_run BOOK.txt
"""

import argparse
import resource
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import RHAPSODE, describe_machine, in_home, timed

COPIES = 10
RUNS = 3


def measure(book: Path, home: Path) -> tuple[float, float]:
    """Seconds on the clock and of CPU, for the whole command."""
    before = _children_seconds()
    seconds, _ = timed([*RHAPSODE, "render", book, "--dry-run"], in_home(home))
    return seconds, _children_seconds() - before


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    book = parser.parse_args().book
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
