"""Finds in the cache, or writes, the files of a chapter or bound book, and commits them."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from io import BufferedRandom
from itertools import starmap
from typing import IO, cast

from models.audio.samples import Word
from models.audio.standards import describe_misses
from models.audio.stitching import TakePosition
from models.audio.subtitles import EXTENSIONS, TimedText, write_subtitles
from models.keys import digest
from rhapsode_schema.reports import MeasuredLimit
from store.blobs import is_intact
from store.blobs.checksums import checksums_of
from store.cache.audio import StoredAudio, StoredOutput
from store.jobs.timings import segment_words_after
from store.scheduling.claims import ChapterClaim
from store.stages.assembly import OutputFile, find_stored_output, finish_chapter
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.uploads import follow_up, upload_audio


@dataclass(frozen=True)
class Written:
    sample_rate: int
    frames: int
    limits: Sequence[MeasuredLimit] = ()
    spans: Sequence[TakePosition] = ()


class OutputWriter:
    def __init__(self, backends: Backends, claim: ChapterClaim, attempt: Attempt) -> None:
        self._backends = backends
        self._claim = claim
        self._attempt = attempt
        self._sidecars: dict[str, OutputFile] = {}

    def scratch(self) -> IO[bytes]:
        # It goes in the home, since the system's temporary folder is often in memory.
        return tempfile.TemporaryFile(dir=self._backends.settings.folder("scratch"))

    def report_progress(self, activity: str | None = None, fraction: float | None = None) -> None:
        """Call this often during a long step."""
        if self._attempt.abandoned.is_set():
            raise AbandonedError
        self._attempt.report(activity, fraction)

    def is_intact(self, audio: StoredAudio, copy: IO[bytes] | None = None) -> bool:
        """Read and verify the blob, copying it into `copy` if that is given."""
        where = self._backends.blobs, audio.blob, audio.sha256
        return self._attempt.retry_on_outage(is_intact, *where, copy, self.report_progress)

    def find_or_make(
        self, key: str, name: str, write: Callable[[IO[bytes]], Written]
    ) -> OutputFile:
        def make() -> StoredOutput:
            with self.scratch() as file:
                return self._upload(key, name, file, write(file))

        return self._find_or(key, make)

    def add_sidecar(self, name: str, file: OutputFile) -> None:
        self._sidecars[name] = file

    def add_subtitles(self, name: str, audio: StoredOutput, texts: Iterable[TimedText]) -> None:
        """Write the subtitles. They cost little to make, so they are keyed on their own bytes."""
        length = Written(audio.sample_rate, audio.frames)
        with ExitStack() as stack:
            files = {extension: stack.enter_context(self.scratch()) for extension in EXTENSIONS}
            write_subtitles(files, texts, audio.seconds)
            for extension, file in files.items():
                file.seek(0)
                content = hashlib.file_digest(cast(BufferedRandom, file), "sha256").hexdigest()
                key = digest([self._claim.lease.owner, extension, content, audio.seconds])
                own = f"{name.rpartition('.')[0]}.{extension}"
                self._sidecars[own] = self._find_or(
                    key, partial(self._upload, key, own, file, length)
                )

    def timed_texts(
        self, chapter: int, audio: StoredOutput, offset_frames: int = 0
    ) -> Iterator[TimedText]:
        spans, last = starmap(TakePosition, audio.spans), -1
        where = self._backends.db, self._claim.lease.job_id, chapter
        while page := self._attempt.retry_on_outage(segment_words_after, *where, last):
            self.report_progress()
            for segment, span in zip(page, spans, strict=False):
                start, end, take, *edges = (
                    (offset_frames + frame) / audio.sample_rate
                    for frame in (span.start, span.end, span.take_start, *span.pauses)
                )
                pauses = list(zip(edges[::2], edges[1::2], strict=True))
                said = [
                    Word(text, take + first, take + last) for text, first, last in segment.words
                ]
                yield TimedText(segment.row, segment.source, start, end, said, pauses)
            last = page[-1].position

    def commit(self, audio: OutputFile) -> None:
        found = [describe_misses(audio.stored.limits)]
        for name, sidecar in self._sidecars.items():
            if missed := describe_misses(sidecar.stored.limits):
                found.append(f"in {name}, {missed}")
        misses = "; ".join(filter(None, found))
        after_commit = self._attempt.retry_on_outage(
            finish_chapter, self._backends.db, self._claim, audio, self._sidecars, misses
        )
        follow_up(self._backends, after_commit)

    def _find_or(self, key: str, make: Callable[[], StoredOutput]) -> OutputFile:
        cached = self._attempt.retry_on_outage(find_stored_output, self._backends.db, key)
        if cached and self.is_intact(cached):
            return OutputFile(cached, is_new=False)
        return OutputFile(make(), is_new=True, replaces=cached)

    def _upload(self, key: str, name: str, file: IO[bytes], written: Written) -> StoredOutput:
        stored = self._attempt.retry_on_outage(
            upload_audio,
            self._backends.blobs,
            "outputs",
            key,
            file,
            written.sample_rate,
            written.frames,
            self._attempt.report,
            name.rpartition(".")[2],
        )
        return StoredOutput(
            **asdict(stored),
            limits=written.limits,
            spans=written.spans,
            checksums=checksums_of(file),
        )
