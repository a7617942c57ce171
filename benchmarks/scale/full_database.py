"""What claiming, polling and reconciling cost with a million segments, and with a thousand.

python -m benchmarks.scale.full_database [--segments N] [--only sqlite|postgresql]
"""

import argparse
import tempfile
from contextlib import ExitStack, closing

from benchmarks.common import describe_machine
from configs.loading import load_settings
from tasks.backends import open_backends
from tests.support.filled_database import OWNERS, Jobs, add_book_after, analyse
from tests.support.query_cost import Effort, everyday_steps, measure
from tests.support.servers import Postgres

ROUNDS = 10
BOOK = Jobs(1, 1000)


def shapes(segments: int) -> dict[str, tuple[list[Jobs], Jobs]]:
    """What is there already, and then the newest book, which is the one that is polled."""
    return {
        "1,000": ([], BOOK),
        "finished": ([Jobs(segments // 1000, 1000, "succeeded")], BOOK),
        "one book": ([], Jobs(1, segments)),
        f"{OWNERS} books": ([Jobs(OWNERS - 1, 1000)], BOOK),  # As many owners as the next two have.
        "many books": ([Jobs(segments // 1000, 1000)], BOOK),
        "one-liners": ([Jobs(segments // 10)], BOOK),
    }


def efforts(older: list[Jobs], book: Jobs, postgres: Postgres | None) -> dict[str, Effort]:
    """On PostgreSQL, the worse of before and after its statistics take the book in."""
    with tempfile.TemporaryDirectory() as home:
        env = {"RHAPSODE_HOME": home}
        if postgres:
            env["RHAPSODE_DATABASE_URL"] = postgres.new_database()
        with closing(open_backends(load_settings(environ=env))) as backends:
            db = backends.db
            steps = everyday_steps(backends, add_book_after(db, older, book))
            before = {name: measure(db, step, ROUNDS) for name, step in steps.items()}
            if not postgres:
                return before
            analyse(db)
            return {name: max(before[name], measure(db, steps[name], ROUNDS)) for name in steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--segments", type=int, default=1_000_000)
    parser.add_argument("--only", choices=["sqlite", "postgresql"])
    arguments = parser.parse_args()
    print(describe_machine())
    for database in [arguments.only] if arguments.only else ["sqlite", "postgresql"]:
        with ExitStack() as stack:
            postgres = stack.enter_context(Postgres()) if database == "postgresql" else None
            table = {name: efforts(*j, postgres) for name, j in shapes(arguments.segments).items()}
        unit = "rows read" if postgres else "steps"
        print(f"{f'{database}: {unit}, and CPU ms':36}", *(f"{name:>16}" for name in table))
        for step in table["1,000"]:
            cells = (column[step] for column in table.values())
            print(f"{step:36}", *(f"{each.work:10,.0f} {each.cpu_ms:5.1f}" for each in cells))


if __name__ == "__main__":
    main()
