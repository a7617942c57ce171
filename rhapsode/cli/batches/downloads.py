"""Follows a batch to its end, and saves each title as it finishes."""

import csv
import time
from contextlib import closing
from pathlib import Path

from books.formatting import counted, duration
from rhapsode.answers import Batch, BatchEntry
from rhapsode.cli.downloads import download_report, warn_of_leftovers
from rhapsode.cli.progress import Bar, Wait
from rhapsode.cli.terminal import warn
from rhapsode.client import Client
from rhapsode.errors import RhapsodeError, UnreachableError
from rhapsode_schema.batches import SUMMARY_COLUMNS, SUMMARY_NAME

POLL_SECONDS = 1
NOT_SAVED = "Its files are not all in its folder. Download the batch again."
SUMMARY_HEADER = ("\ufeff" + "".join(f'"{name}",' for name in SUMMARY_COLUMNS[:3])).encode()


class Folder:
    """Keeps a folder up to date with the jobs of a batch that have ended."""

    def __init__(self, client: Client, batch_id: str, path: Path) -> None:
        self.path = path
        self.summary = path / SUMMARY_NAME
        self.unsaved: dict[str, str] = {}  # This maps a job to the reason why it is not saved.
        self._client = client
        self._batch_id = batch_id
        self._saved: set[tuple[str, str, int]] = set()
        if self.summary.exists() and not _is_a_summary(self.summary):
            self.summary = self.summary.with_stem(f"summary-{batch_id}")
            warn(f"{SUMMARY_NAME} is not as Rhapsode wrote it, so {self.summary.name} is written.")

    def save_titles(self) -> None:
        """A title that cannot be saved does not stop the others, and is tried again next time."""
        self.unsaved.clear()
        for entry in self._client.batch_entries(self._batch_id):
            state = entry.job, entry.status, entry.outputs_version
            if entry.has_ended and state not in self._saved:
                try:
                    self._save(entry)
                    self._saved.add(state)
                except UnreachableError:
                    raise
                except RhapsodeError as error:
                    self.unsaved[entry.job] = f"{entry.title!r} was not saved. {error}"

    def save_summary(self) -> None:
        """The service's summary knows nothing of this folder, so mark the titles that it lacks."""
        self._client.download_summary(self._batch_id, self.summary)
        with self.summary.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        saved = {job for job, _, _ in self._saved} - self.unsaved.keys()
        lacking = [row for row in rows if row["folder"] and row["job"] not in saved]
        if not lacking:
            return
        for row in lacking:
            row["attention"] = f"not_saved {row['attention']}".strip()
            row["reasons"] = f"{NOT_SAVED} {row['reasons']}".strip()
        with self.summary.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([rows[0], *map(dict.values, rows)])

    def _save(self, entry: BatchEntry) -> None:
        job, folder = self._client.job(entry.job), self.path / Path(entry.folder).name
        if self._client.download(job, folder):
            download_report(self._client, job, folder)
        warn_of_leftovers(folder, job)


def follow(client: Client, batch_id: str, folder: Folder | None) -> Batch:
    """Show the batch's progress until it has ended, and save its titles meanwhile."""
    ended, wait = 0, Wait()
    with closing(Bar()) as bar:
        while not (batch := client.batch(batch_id)).has_ended:
            if reason := wait.explain(batch.waiting_for):
                bar.report(reason, batch.fraction)
            else:
                bar.report(describe_progress(batch), batch.fraction, "progress")
            if folder and _ended_count(batch) != ended:
                folder.save_titles()
            ended = _ended_count(batch)
            time.sleep(POLL_SECONDS)
    return batch


def describe_progress(batch: Batch) -> str:
    counts = batch.counts
    parts = [f"{counts.succeeded:,} of {counted(max(counts.total, batch.size or 0), 'title')} done"]
    others = {
        "failed": counts.failed,
        "cancelled": counts.cancelled,
        "to look at": counts.attention,
    }
    parts += [f"{count:,} {words}" for words, count in others.items() if count]
    parts.append(f"{duration(batch.audio_seconds)} of audio")
    if batch.eta_seconds and not batch.has_ended:
        parts.append(f"{duration(batch.eta_seconds)} left")
    return ", ".join(parts)


def _ended_count(batch: Batch) -> int:
    return batch.counts.total - batch.counts.queued - batch.counts.running


def _is_a_summary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SUMMARY_HEADER)) == SUMMARY_HEADER
