"""What a poll costs the API process, for a job with many files.

python -m benchmarks.scale.polls [--stack embedded|servers] [--files N ...]
"""

import argparse
import statistics
import time

import boto3
import httpx2
import psutil
from botocore.config import Config

from benchmarks.common import describe_machine
from benchmarks.scale.stacks import STACKS, open_stack
from store.api_keys import create_key
from tests.support.filled_database import Jobs, analyse, fill, job_id, owner_of

ROUNDS, SECONDS_PER_ROUND = 5, 0.5


def cpu_ms(http: httpx2.Client, api: psutil.Process, path: str) -> float:
    """The process's clock is coarse, so each round repeats the request until it shows."""
    http.get(path).raise_for_status()
    rounds = []
    for _ in range(ROUNDS):
        before, count = sum(api.cpu_times()[:2]), 0
        while (spent := sum(api.cpu_times()[:2]) - before) < SECONDS_PER_ROUND:
            http.get(path).raise_for_status()
            count += 1
        rounds.append(1000 * spent / count)
    return statistics.median(rounds)


def botocore_ms(links: int = 500) -> float:
    session = boto3.Session("id", "secret", region_name="us-east-1")
    config = Config(signature_version="s3v4")
    client = session.client("s3", endpoint_url="http://127.0.0.1:9", config=config)
    started = time.process_time()
    for number in range(links):
        client.generate_presigned_url("get_object", {"Bucket": "scale", "Key": f"{number}.wav"})
    return 1000 * (time.process_time() - started) / links


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stack", choices=STACKS, default="servers")
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000])
    arguments = parser.parse_args()
    print(describe_machine())
    print(f"botocore signs a link in {botocore_ms():.3f} ms.")
    with open_stack(arguments.stack) as stack:
        fill(stack.db, *(Jobs(1, n, "succeeded", chapter_segments=1) for n in arguments.files))
        analyse(stack.db)
        with stack.serving(0) as (url, processes):
            for number, files in enumerate(arguments.files):
                key = create_key(stack.db, owner_of(number), is_admin=False)
                path, headers = f"/v1/jobs/{job_id(number)}", {"Authorization": f"Bearer {key}"}
                with httpx2.Client(base_url=url, headers=headers, timeout=300) as http:
                    assert len(http.get(path).json()["outputs"]) == files
                    whole, bare, page = (
                        cpu_ms(http, processes["API"][0], path + rest)
                        for rest in ("", "?outputs=false", "/outputs")
                    )
                print(
                    f"{files:,} files: {whole:.0f} ms of CPU, or {whole / files:.3f} ms a file; "
                    f"{bare:.1f} ms without them; {page:.0f} ms for a page"
                )


if __name__ == "__main__":
    main()
