import csv
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from rhapsode import Client

RHAPSODE = [sys.executable, "-m", "rhapsode"]
INSTRUCTIONS = ("avx2", "avx512f", "avx512_vnni", "avx512_bf16", "amx_bf16")


def describe_machine() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    fields = dict(re.findall(r"^(model name|cpu family|model|flags)\s*: (.*)$", info, re.MULTILINE))
    name = fields.get("model name", platform.processor())
    kind = f"family {fields.get('cpu family', 'unknown')}, model {fields.get('model', 'unknown')}"
    offered = [each for each in INSTRUCTIONS if each in fields.get("flags", "").split()]
    return ", ".join([f"{name} ({kind})", f"{os.cpu_count()} cores", *offered])


def first_chapters(book: Path, count: int) -> list[dict[str, str]]:
    with book.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    wanted = list(dict.fromkeys(row["chapter"] for row in rows))[:count]
    return [row for row in rows if row["chapter"] in wanted]


def write_book(path: Path, rows: Sequence[Mapping[str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def in_home(home: Path) -> dict[str, str]:
    return {**os.environ, "RHAPSODE_HOME": str(home)}


def timed(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None
) -> tuple[float, bytes]:
    started = time.perf_counter()
    result = subprocess.run(command, env=env, capture_output=True, check=False)
    if result.returncode:
        sys.exit(result.stderr.decode())
    return time.perf_counter() - started, result.stdout


@contextmanager
def serving(env: Mapping[str, str]) -> Iterator[tuple[Client, subprocess.Popen[bytes]]]:
    with listening(env) as (url, server), Client(url) as client:
        yield client, server


@contextmanager
def listening(
    env: Mapping[str, str], *options: str
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    command = [*RHAPSODE, "serve", "--port", "0", *options]
    with (
        tempfile.NamedTemporaryFile("r") as log,
        subprocess.Popen(command, env=env, stderr=log) as server,
    ):
        try:
            while not (found := re.search(r"http://[\d.]+:\d+", Path(log.name).read_text())):
                if server.poll() is not None:
                    sys.exit(log.read())
                time.sleep(0.1)
            yield found[0], server
        finally:
            server.terminate()
