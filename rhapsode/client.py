import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import date
from pathlib import Path
from typing import IO, Any, ClassVar, Self, Unpack
from urllib.parse import quote

import httpx2

from rhapsode import requests
from rhapsode.answers import (
    Batch,
    BatchEntry,
    Book,
    Conflict,
    Job,
    LexiconSummary,
    LineHistory,
    ManuscriptVersion,
    Output,
    Project,
    ProjectChapter,
    ProjectDetails,
    ProjectLine,
    RenderCost,
    Script,
    Status,
    StoredLexicon,
    Voice,
    VoiceList,
)
from rhapsode.connection import Connection
from rhapsode.errors import RhapsodeError
from rhapsode.reports import Action, Report, Segment
from rhapsode.requests import StrPath
from rhapsode_schema import editing
from rhapsode_schema.batches import SUMMARY_NAME
from rhapsode_schema.options import BookOptions, flag_of, takes_files

DEFAULT_URL = "http://127.0.0.1:8000"
PATIENCE_SECONDS = 120
LONG_POLL_SECONDS = 30
BATCH_POLL_SECONDS = 2
VOICES = "/v1/audio/voices"


class _Repeated(list[Path]):
    """Files that are each sent as a part of their own, under one name."""


class Client:
    """Talks to a Rhapsode service. Threads may share one.

    Once the service has answered, a call is retried through an outage for `patience_seconds`.
    Submissions carry an idempotency key, so repeating one never makes a second job.
    """

    # A public method that is added here also needs a line in `AsyncClient`.
    _connection_class: ClassVar[type[Connection]] = Connection

    def __init__(
        self,
        url: str = DEFAULT_URL,
        api_key: str | None = None,
        *,
        patience_seconds: float = PATIENCE_SECONDS,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        api_key = api_key or os.environ.get("RHAPSODE_API_KEY")
        self._connection = self._connection_class(url, api_key, patience_seconds, transport)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def submit(
        self,
        /,
        text: str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[requests.SpeechOptions],
    ) -> Job:
        return Job(**self._post_job("/v1/jobs", {"input": text, **options}, idempotency_key))

    def submit_book(
        self,
        /,
        path: StrPath,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[requests.BookOptions],
    ) -> Job:
        return Job(**self._post_job("/v1/books", {"file": Path(path), **options}, idempotency_key))

    def preview_book(
        self,
        /,
        path: StrPath,
        *,
        phonemes: bool = False,
        names: bool = False,
        **options: Unpack[requests.BookOptions],
    ) -> Script:
        """Check a book and get its script, without queueing it.

        `phonemes` adds each line's IPA, and `names` adds the script's `unknown_words`.
        """
        # An older service does not know these two fields.
        extras = {"phonemes": phonemes or None, "names": names or None}
        fields = {"file": Path(path), "dry_run": True, **extras, **options}
        return Script(**self._post_job("/v1/books", fields, None))

    def book(self, job_id: str) -> Book:
        """A book's title and author, and all that was left out of it."""
        return Book(**self._connection.call("GET", f"/v1/books/{_segment(job_id)}"))

    def job(self, job_id: str, *, wait: float = 0, outputs: bool = True) -> Job:
        """With `wait`, the response comes when the job ends or after that many seconds."""
        params = {"wait": wait, "outputs": outputs}
        return Job(**self._connection.call("GET", _job_path(job_id), params=params))

    def poll(self, job_id: str, *, wait: float = 0) -> Job:
        """Get the job with its `outputs` if it has ended, and quickly without them if not."""
        job = self.job(job_id, wait=wait, outputs=False)
        return self.job(job_id) if job.has_ended else job

    def outputs(self, job_id: str, *, since: int = 0) -> Iterator[Output]:
        """Yield the job's finished files, or only those newer than an `outputs_version`."""
        pages = self._paged(f"{_job_path(job_id)}/outputs", {"since": since})
        return (Output(**output) for output in pages)

    def wait(self, job_id: str, *, timeout: float | None = None) -> Job:
        """The job once it has ended, however it ended. Raises `TimeoutError` if it does not."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        fetch: Callable[..., Job] = self.job  # A short job then takes a single request.
        while True:
            left = max(0, deadline - time.monotonic())
            job, fetch = fetch(job_id, wait=min(LONG_POLL_SECONDS, left)), self.poll
            if job.has_ended:
                return job
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Job {job_id} is still {job.status} after {timeout} seconds.")

    def jobs(
        self,
        *,
        status: Status | None = None,
        kind: str | None = None,
        outputs: bool = True,
        batch: str | None = None,
        project: str | None = None,
        attention: bool | None = None,
        created_after: date | None = None,
        created_before: date | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> Iterator[Job]:
        """Yield the jobs that match every filter, newest first. Pages are fetched as needed.

        A date, or a time with no time zone, is taken to be in UTC.
        """
        given = {
            "outputs": outputs,
            "status": status,
            "kind": kind,
            "batch": batch,
            "project": project,
            "attention": attention,
            "created_after": created_after and created_after.isoformat(),
            "created_before": created_before and created_before.isoformat(),
            "metadata": [f"{key}={value}" for key, value in (metadata or {}).items()],
        }
        params = {name: value for name, value in given.items() if value is not None}
        return (Job(**job) for job in self._paged("/v1/jobs", params))

    def dismiss(self, job_id: str, code: str) -> Job:
        """Take a reason off the job's `attention`, once a person has checked it."""
        path = f"{_job_path(job_id)}/attention/{_segment(code)}"
        return Job(**self._connection.call("DELETE", path))

    def cancel(self, job_id: str) -> Job:
        return Job(**self._connection.call("POST", f"{_job_path(job_id)}/cancel"))

    def park(self, job_id: str) -> Job:
        return Job(**self._connection.call("POST", f"{_job_path(job_id)}/park"))

    def retry(self, job_id: str) -> Job:
        return Job(**self._connection.call("POST", f"{_job_path(job_id)}/retry"))

    def delete(self, job_id: str) -> None:
        self._connection.call("DELETE", _job_path(job_id))

    def download(self, job: Job, folder: StrPath) -> list[Path]:
        """Save every finished file of the job in the folder."""
        return [
            self.download_output(job, output, Path(folder) / Path(output.name).name)
            for output in job.outputs
        ]

    def download_output(self, job: Job, output: Output, path: StrPath) -> Path:
        """Save one file. It appears whole, with its hash checked, or not at all."""
        path = Path(path)
        has_its_size = path.is_file() and path.stat().st_size == output.size_bytes
        if has_its_size and self._sha256(path) == output.sha256:
            return path
        with _whole_or_not(path) as partial:
            self._connection.download(
                f"{_job_path(job.id)}/outputs/{_segment(output.name)}", partial
            )
            if self._sha256(partial) != output.sha256:
                raise RhapsodeError(
                    f"{output.name} did not match its hash, so it was not saved. "
                    "Try again, and if it happens twice, check the service's storage."
                )
        return path

    def report(self, job_id: str) -> Report:
        """What was written, said and heard in each row, and all that was left out."""
        return Report(**self._connection.call("GET", f"{_job_path(job_id)}/report"))

    def download_report(self, job_id: str, path: StrPath) -> Path:
        """Save the report as CSV."""
        with _whole_or_not(Path(path)) as partial:
            self._connection.download(f"{_job_path(job_id)}/report.csv", partial)
        return Path(path)

    def download_metadata_sheet(self, job_id: str, path: StrPath) -> Path:
        """Save what shops' upload forms ask about a book, as CSV."""
        with _whole_or_not(Path(path)) as partial:
            self._connection.download(f"{_job_path(job_id)}/metadata.csv", partial)
        return Path(path)

    def flagged(self, job_id: str) -> Iterator[Segment]:
        """The segments of which no take passed the checks."""
        return (Segment(**each) for each in self._paged(f"{_job_path(job_id)}/review", {}))

    def review(
        self,
        job_id: str,
        action: Action,
        *,
        row: int | None = None,
        segment: int | None = None,
        text: str | None = None,
        take: str | None = None,
    ) -> Job:
        """After `retake` or `correct`, the job runs again for that line and its chapter.

        With the `take` of the segment that was heard, the choice is refused if that has changed.
        """
        body = {"action": action, "row": row, "segment": segment, "text": text}
        if take is not None:  # An older service does not know the field.
            body["take"] = take
        return Job(**self._connection.call("POST", f"{_job_path(job_id)}/review", json=body))

    def create_batch(
        self, /, *, idempotency_key: str | None = None, **fields: Unpack[requests.BatchFields]
    ) -> Batch:
        """Start a batch. A book or a text joins it when it is submitted with `batch=batch.id`."""
        key = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        return Batch(**self._connection.call("POST", "/v1/batches", json=fields, headers=key))

    def batch(self, batch_id: str) -> Batch:
        return Batch(**self._connection.call("GET", _batch_path(batch_id)))

    def batches(self) -> Iterator[Batch]:
        """Yield batches, newest first."""
        return (Batch(**batch) for batch in self._paged("/v1/batches", {}))

    def batch_entries(self, batch_id: str) -> Iterator[BatchEntry]:
        """Yield the batch's jobs in brief, in the order in which they joined."""
        return (BatchEntry(**each) for each in self._paged(f"{_batch_path(batch_id)}/entries", {}))

    def download_batch(self, batch_id: str, folder: StrPath) -> list[Path]:
        """Save the files of each job that has ended in a folder of its own, and `summary.csv`."""
        paths = []
        for entry in self.batch_entries(batch_id):
            if entry.has_ended:
                paths += self.download(self.job(entry.job), Path(folder) / Path(entry.folder).name)
        return [*paths, self.download_summary(batch_id, Path(folder) / SUMMARY_NAME)]

    def download_summary(self, batch_id: str, path: StrPath) -> Path:
        """Save a CSV with a row for each of the batch's jobs."""
        with _whole_or_not(Path(path)) as partial:
            self._connection.download(f"{_batch_path(batch_id)}/{SUMMARY_NAME}", partial)
        return Path(path)

    def wait_for_batch(self, batch_id: str, *, timeout: float | None = None) -> Batch:
        """Return the batch once all its jobs have ended, or raise `TimeoutError`."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while not (batch := self.batch(batch_id)).has_ended:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError(
                    f"Batch {batch_id} is still {batch.status} after {timeout} seconds."
                )
            self._connection.sleep(min(BATCH_POLL_SECONDS, left))
        return batch

    def change_batch(self, /, batch_id: str, **fields: Unpack[requests.BatchChangeFields]) -> Batch:
        return Batch(**self._connection.call("PATCH", _batch_path(batch_id), json=fields))

    def report_refusal(self, /, batch_id: str, **fields: Unpack[requests.RefusalFields]) -> Job:
        """Record a book whose upload was refused as a failed job of the batch."""
        return Job(
            **self._connection.call("POST", f"{_batch_path(batch_id)}/refusals", json=fields)
        )

    def cancel_batch(self, batch_id: str) -> Batch:
        return Batch(**self._connection.call("POST", f"{_batch_path(batch_id)}/cancel"))

    def retry_batch(self, batch_id: str) -> Batch:
        """Queue again what its failed and cancelled jobs have not finished."""
        return Batch(**self._connection.call("POST", f"{_batch_path(batch_id)}/retry"))

    def delete_batch(self, batch_id: str) -> None:
        """Delete the batch and all of its jobs."""
        self._connection.call("DELETE", _batch_path(batch_id))

    def projects(self) -> Iterator[Project]:
        """Yield projects, newest first. A book's job names its own in `project`."""
        return (Project(**project) for project in self._paged("/v1/projects", {}))

    def project(self, project_id: str) -> ProjectDetails:
        return ProjectDetails(**self._connection.call("GET", _project_path(project_id)))

    def change_project(
        self,
        /,
        project_id: str,
        *,
        options_version: int | None = None,
        **options: Unpack[requests.BookOptions],
    ) -> ProjectDetails:
        """Change its details, cast or other options. None restores an option's default."""
        body = _without_files(options) | {"options_version": options_version}
        return ProjectDetails(
            **self._connection.call("PATCH", _project_path(project_id), json=body)
        )

    def delete_project(self, project_id: str) -> None:
        """Delete the project, its manuscript and all of its jobs."""
        self._connection.call("DELETE", _project_path(project_id))

    def estimate_project(
        self, /, project_id: str, **options: Unpack[requests.BookOptions]
    ) -> RenderCost:
        """Tell how much `render_project` would have to generate."""
        body = _without_files(options) | {"dry_run": True}
        path = _project_path(project_id, "render")
        return RenderCost(**self._connection.call("POST", path, json=body))

    def render_project(
        self,
        /,
        project_id: str,
        *,
        idempotency_key: str | None = None,
        **options: Unpack[requests.BookOptions],
    ) -> Job:
        """Options that are left out stay as they were. None restores an option's default."""
        key = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        path, body = _project_path(project_id, "render"), _without_files(options)
        return Job(**self._connection.call("POST", path, json=body, headers=key))

    def replace_manuscript(
        self,
        /,
        project_id: str,
        path: StrPath,
        *,
        dry_run: bool = False,
        **options: Unpack[requests.BookOptions],
    ) -> ManuscriptVersion:
        """Merge a new version of the manuscript into the project, without rendering it."""
        fields = {"file": Path(path), "dry_run": dry_run, **options}
        route = _project_path(project_id, "manuscript")
        return ManuscriptVersion(**self._post_job(route, fields, None))

    def export_project(self, project_id: str, path: StrPath) -> Path:
        """Save its lines as a book's CSV."""
        with _whole_or_not(Path(path)) as partial:
            self._connection.download(_project_path(project_id, "export"), partial)
        return Path(path)

    def chapters(self, project_id: str) -> Iterator[ProjectChapter]:
        pages = self._paged(_project_path(project_id, "chapters"), {})
        return (ProjectChapter(**chapter) for chapter in pages)

    def lines(
        self, project_id: str, *, chapter: int | str | None = None, changed: bool | None = None
    ) -> Iterator[ProjectLine]:
        """Yield the lines in reading order. `chapter` is a number or an id."""
        given = {"chapter": chapter, "changed": changed, "limit": 1000}
        params = {name: value for name, value in given.items() if value is not None}
        pages = self._paged(_project_path(project_id, "lines"), params)
        return (ProjectLine(**line) for line in pages)

    def line(self, project_id: str, line_id: str) -> ProjectLine:
        path = _project_path(project_id, "lines", line_id)
        return ProjectLine(**self._connection.call("GET", path))

    def line_history(self, project_id: str, line_id: str) -> LineHistory:
        path = _project_path(project_id, "lines", line_id, "history")
        return LineHistory(**self._connection.call("GET", path))

    def change_line(
        self, /, project_id: str, line: ProjectLine, **fields: Unpack[requests.LineChangeFields]
    ) -> ProjectLine:
        """Like every method that takes a line, it is refused if the line has changed since."""
        path = _project_path(project_id, "lines", line.id)
        body = {"version": line.version, **fields}
        return ProjectLine(**self._connection.call("PATCH", path, json=body))

    def add_line(self, /, project_id: str, **fields: Unpack[requests.NewLineFields]) -> ProjectLine:
        """Give its `text`, and a line's id as either `after` or `before`."""
        path, key = _project_path(project_id, "lines"), {"Idempotency-Key": str(uuid.uuid4())}
        return ProjectLine(**self._connection.call("POST", path, json=fields, headers=key))

    def remove_line(self, project_id: str, line: ProjectLine) -> None:
        """Remove a line that was added. Leave out one of the manuscript's with `skipped=True`."""
        path = _project_path(project_id, "lines", line.id)
        self._connection.call("DELETE", path, params={"version": line.version})

    def split_line(self, project_id: str, line: ProjectLine, at: int) -> list[ProjectLine]:
        """The first part keeps the line's id, and `line.text[:at]`."""
        parts = self._act_on_line(project_id, line, "split", at=at)["data"]
        return [ProjectLine(**part) for part in parts]

    def merge_line(self, project_id: str, line: ProjectLine) -> ProjectLine:
        """Join the next line to this one."""
        return ProjectLine(**self._act_on_line(project_id, line, "merge"))

    def revert_line(self, project_id: str, line: ProjectLine) -> list[ProjectLine]:
        """Go back to the manuscript, for this line and any that it was split or merged with."""
        restored = self._act_on_line(project_id, line, "revert")["data"]
        return [ProjectLine(**each) for each in restored]

    def conflicts(self, project_id: str) -> Iterator[Conflict]:
        """Yield the edits that a new manuscript or another person overruled."""
        pages = self._paged(_project_path(project_id, "conflicts"), {})
        return (Conflict(**conflict) for conflict in pages)

    def dismiss_conflict(self, project_id: str, conflict_id: str) -> None:
        self._connection.call("DELETE", _project_path(project_id, "conflicts", conflict_id))

    def script(
        self,
        project_id: str,
        *,
        chapter: int | str = 1,
        offset: int = 0,
        line: str | None = None,
        limit: int = 200,
    ) -> editing.ScriptPage:
        """Get a page of lines as they are spoken. With `line`, it is the page that has that id."""
        place = {"line": line} if line else {"chapter": chapter, "offset": offset}
        path, params = _project_path(project_id, "script"), {"limit": limit, **place}
        return editing.ScriptPage(**self._connection.call("GET", path, params=params))

    def audition(
        self, /, project_id: str, line_id: str, **fields: Unpack[requests.AuditionFields]
    ) -> bytes:
        """Return one sentence of the line as WAV. Its fields can be tried without being saved."""
        path = _project_path(project_id, "lines", line_id, "audition")
        return self._connection.fetch("POST", path, json=fields)

    def search(self, project_id: str, text: str) -> Iterator[editing.Match]:
        pages = self._paged(_project_path(project_id, "search"), {"q": text})
        return (editing.Match(**match) for match in pages)

    def speakers(self, project_id: str) -> list[editing.Speaker]:
        path = _project_path(project_id, "speakers")
        return editing.SpeakerList(**self._when_complete(path)).data

    def change_speaker(
        self, /, project_id: str, **fields: Unpack[requests.SpeakerChangeFields]
    ) -> editing.SpeakerChanged:
        """Give a `speaker` a `voice` or a new `name`. Another speaker's name merges the two."""
        path = _project_path(project_id, "speakers")
        return editing.SpeakerChanged(**self._connection.call("PATCH", path, json=fields))

    def word(self, project_id: str, word: str, *, line: str) -> editing.Word:
        """Get a word's readings in that line's accent, its entry, and how many lines have it."""
        path, params = _project_path(project_id, "pronunciation"), {"word": word, "line": line}
        return editing.Word(**self._connection.call("GET", path, params=params))

    def fix_word(
        self, /, project_id: str, **fields: Unpack[requests.WordFixFields]
    ) -> editing.PronunciationChanged:
        path = _project_path(project_id, "pronunciation")
        return editing.PronunciationChanged(**self._connection.call("PUT", path, json=fields))

    def overview(self, project_id: str) -> editing.Overview:
        """Tell what has changed in each chapter since its render, and who has signed it off."""
        return editing.Overview(**self._when_complete(_project_path(project_id, "overview")))

    def checks(self, project_id: str) -> list[editing.Check]:
        """List what a person should check, in reading order."""
        path = _project_path(project_id, "checks")
        first = self._when_complete(path)
        rest = self._paged(path, {"cursor": first["next_cursor"]}) if first["next_cursor"] else ()
        return [editing.Check(**check) for check in (*first["data"], *rest)]

    def dismiss_check(self, project_id: str, check_id: str) -> None:
        self._connection.call("PUT", _project_path(project_id, "checks", check_id, "dismissal"))

    def restore_check(self, project_id: str, check_id: str) -> None:
        self._connection.call("DELETE", _project_path(project_id, "checks", check_id, "dismissal"))

    def add_note(
        self, project_id: str, line_id: str, text: str, *, by: str | None = None
    ) -> editing.LineNote:
        path, body = _project_path(project_id, "lines", line_id, "notes"), {"text": text, "by": by}
        return editing.LineNote(**self._connection.call("POST", path, json=body))

    def resolve_note(self, project_id: str, note_id: str) -> None:
        self._connection.call("DELETE", _project_path(project_id, "notes", note_id))

    def sign_off(
        self, /, project_id: str, chapter: int | str, **fields: Unpack[requests.SignOffFields]
    ) -> editing.SignOff:
        """`chapter` is a number or an id. It must have been rendered as it stands."""
        path = _project_path(project_id, "chapters", str(chapter), "sign-off")
        return editing.SignOff(**self._connection.call("PUT", path, json=fields))

    def withdraw_sign_off(self, project_id: str, chapter: int | str) -> None:
        path = _project_path(project_id, "chapters", str(chapter), "sign-off")
        self._connection.call("DELETE", path)

    def store_lexicon(self, name: str, path: StrPath) -> StoredLexicon:
        """Store a CSV or PLS file, for any job that names it in `stored_lexicon`."""
        files = {"file": ("lexicon", Path(path).read_bytes())}
        return StoredLexicon(**self._connection.call("PUT", _lexicon_path(name), files=files))

    def lexicons(self) -> Iterator[LexiconSummary]:
        return (LexiconSummary(**each) for each in self._paged("/v1/lexicons", {}))

    def lexicon(self, name: str) -> StoredLexicon:
        return StoredLexicon(**self._connection.call("GET", _lexicon_path(name)))

    def change_lexicon(
        self, /, name: str, **fields: Unpack[requests.LexiconChangeFields]
    ) -> StoredLexicon:
        return StoredLexicon(**self._connection.call("PATCH", _lexicon_path(name), json=fields))

    def delete_lexicon(self, name: str) -> None:
        self._connection.call("DELETE", _lexicon_path(name))

    def add_voice(
        self,
        name: str,
        audio_sample: StrPath,
        *,
        consent: str,
        ref_text: str | None = None,
        ref_language: str | None = None,
        speaker_description: str | None = None,
        model: str | None = None,
        extra_params: Mapping[str, Any] | None = None,
        replace: bool = True,
    ) -> Voice:
        """`audio_sample` is a file or a URL. To see the voice prepared, wait for its `job_id`."""
        fields = {
            "name": name,
            "consent": consent,
            "ref_text": ref_text,
            "ref_language": ref_language,
            "speaker_description": speaker_description,
            "model": model,
            "extra_params": extra_params,
            "audio_sample": _clip(audio_sample),
            "replace": None if replace else False,  # An older service does not know the field.
        }
        return Voice(**self._post_form(VOICES, fields)["voice"])

    def voices(self) -> VoiceList:
        return VoiceList(**self._connection.call("GET", VOICES))

    def voice(self, name: str) -> Voice:
        return Voice(**self._connection.call("GET", f"{VOICES}/{_segment(name)}"))

    def correct_voice(self, name: str, ref_text: str, *, ref_language: str | None = None) -> Voice:
        """Give the voice its true transcript, and have it prepared again."""
        body = {"ref_text": ref_text, "ref_language": ref_language}
        return Voice(
            **self._connection.call("PATCH", f"{VOICES}/{_segment(name)}", json=body)["voice"]
        )

    def refit_voice(self, name: str) -> Voice:
        """Have a voice from an earlier release prepared again, which changes its sound."""
        return Voice(**self._connection.call("POST", f"{VOICES}/{_segment(name)}/refit")["voice"])

    def withdraw_voice(self, name: str) -> Voice:
        """Withdraw a replacement or a correction that is not ready, and return the original."""
        path = f"{VOICES}/{_segment(name)}/replacement"
        return Voice(**self._connection.call("DELETE", path)["voice"])

    def delete_voice(self, name: str) -> None:
        self._connection.call("DELETE", f"{VOICES}/{_segment(name)}")

    def _act_on_line(self, project_id: str, line: ProjectLine, action: str, **fields: int) -> Any:
        path = _project_path(project_id, "lines", line.id, action)
        return self._connection.call("POST", path, json={"version": line.version, **fields})

    def _when_complete(self, path: str) -> Any:
        """Each request reads more of a long book, so there is no pause between them."""
        while not (response := self._connection.call("GET", path))["is_complete"]:
            pass
        return response

    def _sha256(self, path: Path) -> str:
        return self._connection.run_blocking(lambda: sha256_of(path))

    def _paged(self, path: str, params: dict[str, Any]) -> Iterator[Any]:
        while True:
            page = self._connection.call("GET", path, params=params)
            yield from page["data"]
            if page["next_cursor"] is None:
                return
            params["cursor"] = page["next_cursor"]

    def _post_job(self, path: str, fields: Mapping[str, Any], key: str | None) -> Any:
        fields = dict(fields)
        for name, field in BookOptions.model_fields.items():
            value, flag = fields.get(name), flag_of(field)
            if isinstance(value, str | os.PathLike) and takes_files(field.annotation):
                fields[name] = _clip(value) if flag.takes_urls else Path(value)
            elif isinstance(value, list | tuple) and flag.is_repeatable:
                fields[name] = _Repeated(map(Path, value))
        return self._post_form(path, fields, {"Idempotency-Key": key or str(uuid.uuid4())})

    def _post_form(
        self, path: str, fields: Mapping[str, Any], headers: dict[str, str] | None = None
    ) -> Any:
        """Paths are uploaded, and whatever is not text is sent as JSON."""
        fields = {name: value for name, value in fields.items() if value is not None}
        clips = fields.pop("clips", {})
        with ExitStack() as files:
            parts = [
                (name, _part(each, files))
                for name, value in fields.items()
                for each in (value if isinstance(value, _Repeated) else [value])
            ]
            for name, clip in clips.items():
                parts.append(("clips", (quote(name), Path(clip).read_bytes())))
            return self._connection.call("POST", path, files=parts, headers=headers)


@contextmanager
def _whole_or_not(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _part(value: object, files: ExitStack) -> tuple[str | None, IO[bytes] | bytes]:
    if isinstance(value, Path):
        file = files.enter_context(value.open("rb"))
        name = value.name.encode(errors="replace").decode()
        return name, file if file.seekable() else file.read()
    return None, (value if isinstance(value, str) else json.dumps(value, default=dict)).encode()


def is_url(source: object) -> bool:
    return isinstance(source, str) and source.lower().startswith(("data:", "http://", "https://"))


def _clip(source: StrPath | None) -> Path | str | None:
    return None if source is None else str(source) if is_url(source) else Path(source)


def _job_path(job_id: str) -> str:
    return f"/v1/jobs/{_segment(job_id)}"


def _batch_path(batch_id: str) -> str:
    return f"/v1/batches/{_segment(batch_id)}"


def _without_files(options: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in options.items():
        field = BookOptions.model_fields.get(name)
        if value and field and takes_files(field.annotation) and not is_url(value):
            raise RhapsodeError(f"{name} is a file. Send it with `replace_manuscript`.")
    return dict(options)


def _project_path(*parts: str) -> str:
    return "/".join(["/v1/projects", *map(_segment, parts)])


def _lexicon_path(name: str) -> str:
    return f"/v1/lexicons/{_segment(name)}"


def _segment(name: str) -> str:
    if not name.strip("."):
        raise RhapsodeError(f"{name!r} is not a name. List jobs or voices to find the right one.")
    return quote(name, safe="", errors="replace")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
