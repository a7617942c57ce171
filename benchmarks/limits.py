"""Sends a server each hostile input, or the largest ordinary ones, under a cap on its memory and
time. It needs Linux.

python -m benchmarks.limits [--only WORD] [--ordinary BOOK.txt]
"""

import argparse
import csv
import html
import io
import json
import re
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import httpx2
import psutil

from benchmarks.common import describe_machine, in_home, listening
from configs.limits import MB
from tests.fuzzing.hostile import HOSTILE, Hostile, book, capped, speech, with_planners
from tests.fuzzing.samples import workbook
from tests.support.documents import column, docx, paragraph, pdf
from tests.support.manuscripts import epub

CPU_SECONDS = 120
WAR_AND_PEACE_CHARACTERS = 3_200_000
PROMPTS = 100_000
CHAPTER_PARAGRAPHS = 40


def ordinary(path: Path) -> dict[str, Callable[[], dict]]:
    """The book's paragraphs over and over, to the length of War and Peace."""
    found = [" ".join(each.split()) for each in re.split(r"\n\s*\n", path.read_text("utf-8-sig"))]
    found = [each for each in found if len(each) > 30 and "gutenberg" not in each.lower()]
    count = len(found) * WAR_AND_PEACE_CHARACTERS // sum(map(len, found))
    texts = list(islice(cycle(found), count))
    chapters = {
        f"Chapter {number}": texts[start : start + CHAPTER_PARAGRAPHS]
        for number, start in enumerate(range(0, count, CHAPTER_PARAGRAPHS), start=1)
    }
    rows = [["text", "chapter"], *([t, title] for title, body in chapters.items() for t in body)]
    prompts = [["text", "id"]]
    prompts += ([text[:80], n] for n, text in enumerate(islice(cycle(found), PROMPTS)))

    def prose(heading: str) -> str:
        return "\n\n".join(
            "\n\n".join([heading + title, *body]) for title, body in chapters.items()
        )

    def as_epub() -> bytes:
        pages = {
            f"{title}.xhtml": f"<h2>{title}</h2>"
            + "".join(f"<p>{html.escape(t)}</p>" for t in body)
            for title, body in chapters.items()
        }
        return epub(pages, [(title, f"{title}.xhtml") for title in chapters])

    def as_docx() -> bytes:
        return docx(
            *(
                paragraph(title, "H1") + "".join(paragraph(html.escape(text)) for text in body)
                for title, body in chapters.items()
            )
        )

    def as_pdf() -> bytes:
        paragraphs = (text for title, body in chapters.items() for text in (title, *body))
        lines = [line for text in paragraphs for line in (*textwrap.wrap(text, 70), "")]
        pages = (column(lines[start : start + 50]) for start in range(0, len(lines), 50))
        return pdf(*pages, is_packed=True)

    return {
        "The book as text": lambda: book("a.txt", prose("")),
        "The book as Markdown": lambda: book("a.md", prose("## ")),
        "The book as EPUB": lambda: book("a.epub", as_epub()),
        "The book as EPUB, for a read-along one": lambda: book("a.epub", as_epub(), format="epub"),
        "The book as DOCX": lambda: book("a.docx", as_docx()),
        "The book as PDF": lambda: book("a.pdf", as_pdf()),
        "The book as CSV": lambda: book("a.csv", _as_csv(rows)),
        "The book as a workbook": lambda: book("a.xlsx", workbook(rows)),
        "The book as one paragraph of JSON": lambda: speech(" ".join(texts)),
        "100,000 prompts, with per_row": lambda: book("a.csv", _as_csv(prompts), per_row=True),
        "100,000 prompts in a workbook": lambda: book("a.xlsx", workbook(prompts)),
    }


def _as_csv(rows: list[list]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def send(http: httpx2.Client, pid: int, name: str, case: Hostile) -> bool:
    request, processes = http.build_request("POST", **case.request()), with_planners(pid)
    for process in processes:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # The peak starts again from here.
    memory = sum(process.memory_info().rss for process in processes)
    cpu, started = _cpu_seconds(processes), time.monotonic()
    with capped(pid, CPU_SECONDS):
        response = http.send(request)
    seconds, cpu = time.monotonic() - started, _cpu_seconds(processes) - cpu
    statuses = "".join(Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    peak = 1024 * sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses)))
    is_right = case.says in response.text and response.status_code < 500
    print(
        f"{name:52}{response.status_code:>6}{seconds:9.2f}{cpu:9.2f}{peak / MB:9.0f}"
        f"{max(0, peak - memory) / MB:9.0f}" + ("" if is_right else f"  {response.text[:300]}"),
        flush=True,
    )
    return is_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="A pattern for the inputs' names.")
    parser.add_argument("--ordinary", type=Path, metavar="BOOK.txt")
    options = parser.parse_args()
    cases = HOSTILE
    if options.ordinary:
        cases = {
            name: Hostile(make, '"queued"') for name, make in ordinary(options.ordinary).items()
        }
    print(describe_machine())
    print(f"{'':52}{'Status':>6}{'Seconds':>9}{'CPU s':>9}{'Peak MB':>9}{'Added':>9}")
    with tempfile.TemporaryDirectory() as folder:
        engine = {"entry": "tests.support.tone:MimicEntry", "options": {"folder": folder}}
        env = in_home(Path(folder)) | {
            "RHAPSODE_ENGINES__MIMIC": json.dumps(engine),
            "RHAPSODE_DEFAULT_MODEL": "mimic",
            "RHAPSODE_PROOF__MODE": "off",
        }
        with (
            listening(env, "--workers", "0") as (url, server),
            httpx2.Client(base_url=url, timeout=600) as http,
        ):
            # The first is read by the API's own process, and the second by a planner.
            http.post(**book("a.csv", "text\nWarm up at 3 p.m.")).raise_for_status()
            http.post(**book("a.docx", docx(paragraph("Warm up at 3 p.m.")))).raise_for_status()
            chosen = [pair for pair in cases.items() if re.search(options.only, pair[0])]
            verdicts = [send(http, server.pid, *pair) for pair in chosen]
    sys.exit(0 if all(verdicts) else "An answer was wrong.")


if __name__ == "__main__":
    main()
