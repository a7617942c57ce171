"""Shows a job's progress as a bar on a terminal, or as occasional lines in a log."""

import math
import sys
import time

import click
from tqdm import tqdm

from books.formatting import duration
from rhapsode.answers import Job
from rhapsode.cli.terminal import WORKERS_ARE_STARTING, note

LOG_EVERY_SECONDS = 10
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


class Wait:
    """Explains a wait once it has lasted long enough to be noticed."""

    def __init__(self) -> None:
        self._moved_at = time.monotonic()

    def explain(self, waiting_for: str | None) -> str | None:
        if waiting_for is None:
            self._moved_at = time.monotonic()
        if time.monotonic() - self._moved_at < EXPLAIN_WAIT_AFTER_SECONDS:
            return None
        # The service does not know of a worker until it has started, and advises starting one.
        context = click.get_current_context(silent=True)
        are_starting = context and context.meta.get(WORKERS_ARE_STARTING)
        if are_starting and are_starting():
            return "Starting the workers"
        return waiting_for and f"Waiting for {waiting_for}"


class JobBar(Bar):
    def __init__(self) -> None:
        super().__init__()
        self._wait = Wait()

    def show(self, job: Job) -> None:
        topic, fraction, text = self._describe(job)
        self.report(text, fraction, topic)

    def _describe(self, job: Job) -> tuple[str, float, str]:
        progress, fraction = job.progress, job.progress.fraction
        if reason := self._wait.explain(job.waiting_for):
            return reason, fraction, reason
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
