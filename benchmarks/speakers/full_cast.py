"""Renders a chapter with Kokoro, in one voice and in a full cast, and has Whisper check both.

    python -m benchmarks.speakers.full_cast BOOK [--chapters 1]

It prints the CPU time of a warm service, with one worker, for each second of audio.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import jiwer
import psutil
from whisper.normalizers import EnglishTextNormalizer

from benchmarks.common import describe_machine, in_home, listening
from rhapsode import Client
from rhapsode.answers import Job
from rhapsode_schema.reports import Report


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children(recursive=True)))


def finished(client: Client, job: Job) -> Job:
    job = client.wait(job.id)
    job.raise_for_status()
    return job


def describe_proof(report: Report) -> str:
    segments = [segment for row in report.rows for segment in row.segments]
    normalise = EnglishTextNormalizer()
    said = normalise(" ".join(each.text for each in segments))
    heard = normalise(" ".join(each.heard or "" for each in segments))
    return (
        f"{len({each.voice for each in segments})} voices, {len(segments)} segments, "
        f"{sum(each.status == 'flagged' for each in segments)} flagged, "
        f"{jiwer.wer(said, heard):.1%} word errors"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("--chapters", default="1")
    parser.add_argument("-o", "--output", type=Path, help="Save the full cast's audio here.")
    arguments = parser.parse_args()
    shared: dict[str, Any] = {"model": "kokoro", "chapters": arguments.chapters}
    # Each has a seed of its own, so that neither finds the other's takes in the cache.
    runs = {"One voice": shared | {"seed": 1}, "Full cast": shared | {"seed": 2, "full_cast": True}}
    print(describe_machine())
    with (
        tempfile.TemporaryDirectory() as home,
        listening(in_home(Path(home)) | {"RHAPSODE_PROOF__RETAKES": "0"}, "--workers", "1") as up,
        Client(up[0]) as client,
    ):
        server, costs = psutil.Process(up[1].pid), []
        finished(client, client.submit("The model is loaded by this.", model="kokoro"))
        for name, options in runs.items():
            # The whole book's import is left out, since only a part of it is rendered.
            job = client.submit_book(arguments.book, **options)
            started = cpu_seconds(server)
            job = finished(client, job)
            spent = cpu_seconds(server) - started
            seconds = sum(output.seconds for output in job.outputs if output.is_audio)
            costs.append(spent / seconds)
            print(f"{name}: {spent:.1f} CPU s for {seconds:.0f} s of audio", flush=True)
        print(f"The full cast costs {costs[1] / costs[0]:.3f} times as much for each second.")
        if arguments.output:
            client.download(job, arguments.output)
        for name, options in runs.items():
            job = finished(client, client.submit_book(arguments.book, proof=True, **options))
            print(f"{name}: {describe_proof(client.report(job.id))}", flush=True)


if __name__ == "__main__":
    main()
