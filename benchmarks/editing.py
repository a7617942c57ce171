"""Renders a book on a running server, changes one sentence, and renders it again."""

import argparse
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.common import describe_machine, first_chapters, in_home, listening, write_book
from rhapsode import Client

DELIVERIES = {
    "wav": {},
    "m4b": {"format": "m4b", "subtitles": True},
    "acx": {"master": "acx", "subtitles": True},
}


def cpu_seconds(server: psutil.Process) -> float:
    """Of the server, its workers and this client."""
    family = [server, *server.children(recursive=True)]
    return time.process_time() + sum(sum(each.cpu_times()[:4]) for each in family)


def render(client: Client, server: psutil.Process, book: Path, folder: Path, name: str) -> float:
    """CPU seconds, from the upload until every file is on disk."""
    started, spent = time.perf_counter(), cpu_seconds(server)
    job = client.wait(client.submit_book(book, **DELIVERIES[name]).id)
    job.raise_for_status()
    client.download(job, folder / name)
    seconds, cost = time.perf_counter() - started, cpu_seconds(server) - spent
    generated = job.progress.total - job.progress.cached
    print(f"{name}: {seconds:.1f} s, {cost:.1f} s of CPU, {generated} generated", flush=True)
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="a CSV with the columns chapter and text")
    parser.add_argument("--chapters", type=int, default=1000)
    parser.add_argument("--as", dest="others", nargs="*", choices=["m4b", "acx"], default=["m4b"])
    parser.add_argument("--keep", type=Path, help="a folder for the home and the files")
    args = parser.parse_args()
    rows = first_chapters(args.book, args.chapters)
    middle = rows[len(rows) // 2]
    print(describe_machine())
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        with listening(in_home(folder / "home"), "--workers", "1") as (url, process):
            client, server, original = Client(url), psutil.Process(process.pid), middle["text"]
            client.wait(client.submit("The model is loaded before the clock starts.").id)
            first_cpu = None
            for name in ["wav", *args.others]:
                middle["text"] = original
                whole = render(client, server, write_book(folder / "book.csv", rows), folder, name)
                first_cpu = first_cpu or whole
                # Each edit differs, so that each has a sentence to generate.
                middle["text"] = f"Then, for the {name} edition, {original}"
                again = render(client, server, write_book(folder / "book.csv", rows), folder, name)
                print(f"  The edit cost {again / first_cpu:.2%} of the first render as WAV")


if __name__ == "__main__":
    main()
