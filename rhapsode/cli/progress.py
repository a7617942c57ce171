"""Shows a job's progress as a bar on a terminal, or as occasional lines in a log."""

import math
import sys
import time

from tqdm import tqdm

from books.formatting import duration
from rhapsode.answers import Job
from rhapsode.cli.terminal import note

LOG_EVERY_SECONDS = 10
# Local workers take a moment to start, and nobody should be told to start one meanwhile.
EXPLAIN_WAIT_AFTER_SECONDS = 5


class Bar:
    def __init__(self) -> None:
        self._bar = tqdm(
            total=1,
            bar_format="{percentage:3.0f}% |{bar:24}| {desc}",
            dynamic_ncols=True,
            leave=False,
            disable=not sys.stderr.isatty(),
        )
        self._logged_at = -math.inf
        self._logged: str | None = None

    def report(self, text: str, fraction: float | None, topic: str | None = None) -> None:
        """In a log, a new `topic` gets a line at once. By default the text is its own topic."""
        topic = topic or text
        if not self._bar.disable:
            self._bar.n = fraction or 0
            self._bar.set_description_str(text)
        elif topic != self._logged or time.monotonic() - self._logged_at >= LOG_EVERY_SECONDS:
            note(f"{fraction or 0:4.0%} {text}")
            self._logged, self._logged_at = topic, time.monotonic()

    def close(self) -> None:
        self._bar.close()


class JobBar(Bar):
    def __init__(self) -> None:
        super().__init__()
        self._moved_at = time.monotonic()

    def show(self, job: Job) -> None:
        topic, fraction, text = self._describe(job)
        self.report(text, fraction, topic)

    def _describe(self, job: Job) -> tuple[str, float, str]:
        progress, fraction = job.progress, job.progress.fraction
        if job.waiting_for is None:
            self._moved_at = time.monotonic()
        elif time.monotonic() - self._moved_at >= EXPLAIN_WAIT_AFTER_SECONDS:
            return "waiting", fraction, f"Waiting for {job.waiting_for}"
        if activity := job.activity:
            own_fraction = fraction if activity.fraction is None else activity.fraction
            return activity.description, own_fraction, activity.description
        if job.stage == "preparing_voice" or job.kind == "voice":
            return "voice", float(job.has_ended), "Preparing the voice"
        if job.stage == "planning":
            return "planning", fraction, "Reading the book"
        text = f"{progress.done:,}/{progress.total:,} segments"
        if job.proof.listens and job.proof.waiting:
            text += f", {job.proof.waiting:,} to proof-listen"
        if job.stage == "assembling":
            text += ", assembling"
        if progress.eta_seconds and not job.has_ended:
            text += f", {duration(progress.eta_seconds)} left"
        return "segments", fraction, text
