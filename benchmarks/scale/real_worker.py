"""The memory of one worker while a real engine says 2,000 different sentences.

python -m benchmarks.scale.real_worker BOOK.txt [--voice NAME] [--longest CHARACTERS]
"""

import argparse
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.common import describe_machine, write_book
from benchmarks.scale.prose import sentences_like
from benchmarks.scale.stacks import open_stack
from benchmarks.scale.usage import usage_of
from rhapsode import Client

ROUNDS = 10


def different_sentences(source: Path, longest: int) -> Iterator[str]:
    seen = set()
    for sentence in sentences_like(source):
        if len(sentence) <= longest and sentence not in seen:
            seen.add(sentence)
            yield sentence


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="Plain text to model the sentences on.")
    parser.add_argument("--voice")
    parser.add_argument("--sentences", type=int, default=2000)
    parser.add_argument("--longest", type=int, default=80)
    arguments = parser.parse_args()
    sentences, each = (
        different_sentences(arguments.source, arguments.longest),
        arguments.sentences // ROUNDS,
    )
    print(describe_machine())
    print("Sentences  Resident MB  Peak MB")
    with (
        open_stack("embedded", is_real=True) as stack,
        stack.serving(workers=1) as (url, roles),
        Client(url) as client,
    ):
        [worker] = roles["Generating"]
        for number in range(1, ROUNDS + 1):
            rows = [{"text": sentence} for sentence in islice(sentences, each)]
            book = write_book(stack.folder / "book.csv", rows)
            client.wait(client.submit_book(book, voice=arguments.voice).id).raise_for_status()
            if not worker.is_running():
                sys.exit("The worker was replaced.")
            resident, peak = worker.memory_info().rss / 2**20, usage_of([worker]).peak_mb
            print(f"{number * each:9,} {resident:12.0f} {peak:8.0f}", flush=True)


if __name__ == "__main__":
    main()
