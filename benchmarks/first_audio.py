"""Times a stream's first sound through OpenAI's client, with Piper warm and nothing cached."""

import argparse
import csv
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil
from openai import OpenAI

from benchmarks.common import describe_machine, in_home, serving

# More than any format's header, so that what is timed is sound.
FIRST_BYTES = 2000
SHORTEST_PARAGRAPH = 300


def paragraphs(book: Path) -> Iterator[str]:
    with book.open(encoding="utf-8-sig", newline="") as file:
        yield from (r["text"] for r in csv.DictReader(file) if len(r["text"]) >= SHORTEST_PARAGRAPH)


def address_of(pid: int) -> str:
    connections = psutil.Process(pid).net_connections("tcp")
    port = next(each.laddr.port for each in connections if each.status == psutil.CONN_LISTEN)
    return f"http://127.0.0.1:{port}"


def time_stream(client: OpenAI, text: str, format_name: str) -> tuple[float, float]:
    started, first, size = time.perf_counter(), None, 0
    with client.audio.speech.with_streaming_response.create(
        model="tts-1", voice="alloy", input=text, response_format=format_name, stream_format="audio"
    ) as response:
        for piece in response.iter_bytes():
            size += len(piece)
            if first is None and size >= FIRST_BYTES:
                first = time.perf_counter() - started
    if first is None:
        raise SystemExit("A stream had no audio.")
    return first, time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path, help="A CSV. Its long rows are spoken, in order.")
    parser.add_argument("--requests", type=int, default=15, help="For each format.")
    parser.add_argument("--formats", nargs="+", default=["pcm", "mp3"])
    args = parser.parse_args()
    texts = paragraphs(args.book)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as home, serving(in_home(Path(home))) as (service, server):
        warm_up = " ".join(f"Warming up, sentence {number}." for number in range(40))
        service.wait(service.submit(warm_up).id).raise_for_status()
        client = OpenAI(base_url=f"{address_of(server.pid)}/v1", api_key="any")
        for name in args.formats:
            times = [time_stream(client, next(texts), name) for _ in range(args.requests)]
            firsts, ends = zip(*times, strict=True)
            print(
                f"{name}: first audio after {statistics.median(firsts):.2f} s (median), "
                f"{max(firsts):.2f} s (worst), within a second for {sum(s < 1 for s in firsts)} "
                f"of {len(firsts)}; the end after {statistics.median(ends):.2f} s (median)"
            )


if __name__ == "__main__":
    main()
