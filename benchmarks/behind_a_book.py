"""Times single sentences, from submission to their audio, while a book keeps every worker busy."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.common import describe_machine, in_home, serving


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("--sentences", type=int, default=30)
    args = parser.parse_args()
    waits = []
    with tempfile.TemporaryDirectory() as name, serving(in_home(Path(name))) as (client, _):
        book = client.submit_book(args.book)
        while not client.get(book.id, wait=1).progress.done:
            pass
        for number in range(args.sentences):
            time.sleep(0.1 * (number % 10))  # So that they arrive at every point in a batch.
            started = time.perf_counter()
            job = client.wait(client.submit(f"Parcel {number} is waiting at the front desk.").id)
            job.raise_for_status()
            client.download(job, name)
            waits.append(time.perf_counter() - started)
        if client.get(book.id).has_ended:
            raise SystemExit("The book ended first. Use a longer one, or fewer sentences.")
        client.delete(book.id)
    print(describe_machine())
    print(
        f"{len(waits)} sentences: median {statistics.median(waits):.2f} s, worst {max(waits):.2f} s"
    )


if __name__ == "__main__":
    main()
