import argparse
import compileall
import pkgutil
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from benchmarks import speed
from benchmarks.common import describe_machine
from benchmarks.speed import rows
from benchmarks.speed.table import tabulate
from benchmarks.speed.trial import Comparison, MissingError, Trial, Wait, opening_rows

ROWS = [module.name for module in pkgutil.iter_modules(rows.__path__)]


def measure(name: str, args: argparse.Namespace) -> Iterator[Comparison | Wait]:
    row = import_module(f"{rows.__name__}.{name}")
    sample = opening_rows(args.book, args.characters or row.CHARACTERS)
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as folder:
            for figure in row.measure(Trial(sample, Path(folder), args.clips)):
                print(figure, file=sys.stderr)
                yield figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("book", type=Path, help="a CSV with the columns chapter and text")
    parser.add_argument("--only", action="append", choices=ROWS, help="a row; may be repeated")
    parser.add_argument("--characters", type=int, help="how much of the book; each row has a usual")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--clips", type=Path, help="a folder of recorded speech, for cloning")
    args = parser.parse_args()
    for package in Path(__file__).parents[2].glob("*/__init__.py"):
        compileall.compile_dir(package.parent, quiet=1)  # As pip has done for the peers.
    figures: list[Comparison | Wait] = []
    missing = []
    for name in args.only or ROWS:
        try:
            figures += measure(name, args)
        except MissingError as error:
            missing.append(f"Row {name} did not run. {error}")
    print(describe_machine(), tabulate(figures), sep="\n\n")
    sys.exit("\n".join(missing) or None)


if __name__ == "__main__":
    main()
