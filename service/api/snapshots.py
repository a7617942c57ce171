"""Holds what a download needs from the database, so that a later change cannot reach it.

Reports are written to a scratch file. Audio needs no copy, since a blob never changes: if it is
collected before it has been sent, the download fails.
"""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from books import report_csv
from books.manuscripts.spool import IN_MEMORY_BYTES, Spool
from books.packaging import metadata_sheet
from configs.settings import Settings
from service.api.job_responses import warnings_of
from service.api.zip_archive import Member, ZipArchive
from store.blobs.checksums import combined_crc32
from store.blobs.protocol import CHUNK_BYTES
from store.database import Database
from store.jobs.outputs import Output, all_outputs
from store.jobs.status import Job

OutputReader = Callable[[str, Output, int, int], Iterable[bytes]]
"""It takes a job's id, one of its outputs, a start and a stop."""


@dataclass(frozen=True)
class SavedReport:
    offset: int
    size: int
    crc32: int
    sha256: str


class ReportFile:
    """A scratch file that holds any number of reports, one after another."""

    def __init__(self, settings: Settings) -> None:
        folder = str(settings.folder("scratch"))
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, dir=folder)  # noqa: SIM115

    def save(self, chunks: Iterable[bytes]) -> SavedReport:
        offset, crc32, sha256 = self._file.seek(0, os.SEEK_END), 0, hashlib.sha256()
        for chunk in chunks:
            self._file.write(chunk)
            crc32 = zlib.crc32(chunk, crc32)
            sha256.update(chunk)
        self._file.flush()  # A full disk must be found before the status is sent.
        return SavedReport(offset, self._file.tell() - offset, crc32, sha256.hexdigest())

    def read(self, report: SavedReport, start: int, stop: int) -> Iterator[bytes]:
        for position in range(start, stop, CHUNK_BYTES):
            self._file.seek(report.offset + position)
            yield self._file.read(min(CHUNK_BYTES, stop - position))

    def close(self) -> None:
        self._file.close()


class ArchiveContents:
    """The files and reports of one or more jobs, which make a ZIP."""

    def __init__(self, settings: Settings, read_output: OutputReader) -> None:
        self._read_output = read_output
        self._reports = ReportFile(settings)
        self._files: Spool[tuple[str, str, Output | SavedReport]] = Spool()

    def add_job(self, snapshot: Database, job: Job) -> None:
        """The job must have been read from the same `Database.snapshot`."""
        self.add_outputs(snapshot, job.owner, job.id)
        if job.kind == "book":
            for table in (metadata_sheet, report_csv):
                self.add_table(table.FILE_NAME, table.as_csv(snapshot, job, warnings_of(job)))

    def add_outputs(self, snapshot: Database, owner: str, job_id: str, prefix: str = "") -> None:
        for output in all_outputs(snapshot, owner, job_id):
            self._files.append((prefix + output.name, job_id, output))

    def add_table(self, name: str, chunks: Iterable[bytes]) -> None:
        self._files.append((name, "", self._reports.save(chunks)))

    def as_zip(self) -> ZipArchive:
        return ZipArchive(lambda: (self._member(*file) for file in self._files))

    def close(self) -> None:
        self._files.close()
        self._reports.close()

    def _member(self, name: str, job_id: str, file: Output | SavedReport) -> Member:
        if isinstance(file, SavedReport):
            read = partial(self._reports.read, file)
            return Member(name, file.size, file.crc32, file.sha256, read)
        size, sha256 = file.audio.size, file.audio.sha256
        crc32 = combined_crc32(file.checksums, size)
        return Member(name, size, crc32, sha256, partial(self._read_output, job_id, file))
