import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypedDict, TypeVar, Unpack
from urllib.parse import quote

import httpx2

from rhapsode.errors import ApiError, RhapsodeError, UnreachableError
from rhapsode.job import Error, Job, Output, Script, Status

LONG_POLL_SECONDS = 30

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The fields that every job takes. None leaves the choice to the service."""

    model: str | None
    voice: str | None
    speed: float | None
    seed: int | None
    language: str | None
    instructions: str | None
    extra_params: Mapping[str, Any] | None
    device: str | None
    priority: int | None
    metadata: Mapping[str, Any] | None


class BookOptions(Options, total=False):
    cast: Mapping[str, str] | None
    speak_titles: bool | None
    format: str | None


class Client:
    """Talks to a Rhapsode service. Threads may share one.

    Once the service has answered, a call sits out a restart or an outage for `patience_seconds`.
    Submissions carry an idempotency key, so repeating one never makes a second job.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        api_key: str | None = None,
        *,
        patience_seconds: float = 120,
        transport: httpx2.BaseTransport | None = None,
    ) -> None:
        api_key = api_key or os.environ.get("RHAPSODE_API_KEY")
        try:
            self._http = httpx2.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else None,
                timeout=httpx2.Timeout(300, connect=10),
                transport=transport,
            )
        except (httpx2.InvalidURL, ValueError) as error:
            raise RhapsodeError(
                f"Cannot use {url!r} with this key: {error}. Give a URL like http://host:8000."
            ) from error
        self._patience_seconds = patience_seconds
        self._has_answered = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
        self, text: str, *, idempotency_key: str | None = None, **options: Unpack[Options]
    ) -> Job:
        body = json.dumps({"input": text, **options}, default=dict)
        headers = _idempotent(idempotency_key) | {"Content-Type": "application/json"}
        return Job(**self._call("POST", "/v1/jobs", content=body, headers=headers))

    def submit_book(
        self, path: StrPath, *, idempotency_key: str | None = None, **options: Unpack[BookOptions]
    ) -> Job:
        return Job(**self._send_book(Path(path), options, _idempotent(idempotency_key)))

    def preview_book(self, path: StrPath, **options: Unpack[BookOptions]) -> Script:
        """Check a book and get its script, without queueing it."""
        return Script(**self._send_book(Path(path), {**options, "dry_run": True}, {}))

    def get(self, job_id: str, *, wait: float = 0) -> Job:
        """With `wait`, the answer comes when the job ends or after that many seconds."""
        return Job(**self._call("GET", _job_path(job_id), params={"wait": wait}))

    def wait(self, job_id: str, *, timeout: float | None = None) -> Job:
        """The job once it has ended, however it ended. Raises `TimeoutError` if it does not."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            left = max(0, deadline - time.monotonic())
            job = self.get(job_id, wait=min(LONG_POLL_SECONDS, left))
            if job.has_ended:
                return job
            if time.monotonic() >= deadline:
                raise TimeoutError(f"Job {job_id} is still {job.status} after {timeout} seconds.")

    def jobs(self, *, status: Status | None = None) -> Iterator[Job]:
        """Newest first. Pages are fetched as they are needed."""
        params: dict[str, str] = {"status": status} if status else {}
        while True:
            page = self._call("GET", "/v1/jobs", params=params)
            yield from (Job(**job) for job in page["data"])
            if page["next_cursor"] is None:
                return
            params["cursor"] = page["next_cursor"]

    def cancel(self, job_id: str) -> Job:
        return Job(**self._call("POST", f"{_job_path(job_id)}/cancel"))

    def park(self, job_id: str) -> Job:
        return Job(**self._call("POST", f"{_job_path(job_id)}/park"))

    def retry(self, job_id: str) -> Job:
        return Job(**self._call("POST", f"{_job_path(job_id)}/retry"))

    def delete(self, job_id: str) -> None:
        self._call("DELETE", _job_path(job_id))

    def download(self, job: Job, folder: StrPath) -> list[Path]:
        """Save every finished file of the job in the folder."""
        return [self.save(job, out, Path(folder) / Path(out.name).name) for out in job.outputs]

    def save(self, job: Job, output: Output, path: StrPath) -> Path:
        """Save one file. It appears whole, with its hash checked, or not at all."""
        path = Path(path)
        if path.is_file() and path.stat().st_size == output.size and _sha256(path) == output.sha256:
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid.uuid4().hex}.partial")

        def fetch() -> None:
            url = f"{_job_path(job.id)}/audio/{quote(output.name, safe='')}"
            with self._http.stream("GET", url) as response, partial.open("wb") as file:
                self._check(response)
                file.writelines(response.iter_bytes())

        try:
            self._patiently(fetch)
            if _sha256(partial) != output.sha256:
                raise RhapsodeError(
                    f"{output.name} did not match its hash, so it was not saved. "
                    "Try again, and if it happens twice, check the service's storage."
                )
            return partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _send_book(self, path: Path, options: Mapping[str, Any], headers: dict[str, str]) -> Any:
        fields = {
            name: value if isinstance(value, str) else json.dumps(value, default=dict)
            for name, value in options.items()
            if value is not None
        }
        name = path.name.encode(errors="replace").decode()
        with path.open("rb") as file:
            content = file if file.seekable() else file.read()
            files = {"file": (name, content)}
            return self._call("POST", "/v1/books", data=fields, files=files, headers=headers)

    def _call(self, method: str, path: str, **request: Any) -> Any:
        def send() -> Any:
            response = self._http.request(method, path, **request)
            self._check(response)
            try:
                return response.json() if response.content else None
            except ValueError as error:
                raise self._not_rhapsode(response) from error

        return self._patiently(send)

    def _check(self, response: httpx2.Response) -> None:
        if response.is_success:
            self._has_answered = True
            return
        try:
            error = Error(**json.loads(response.read())["error"])
        except (ValueError, KeyError, TypeError):
            raise self._not_rhapsode(response) from None
        raise ApiError(response.status_code, error)

    def _not_rhapsode(self, response: httpx2.Response) -> UnreachableError:
        return UnreachableError(
            f"{self._address} answered {response.status_code} {response.reason_phrase}, "
            "but not as Rhapsode does. Check the URL, and any proxy in front of it."
        )

    def _patiently(self, action: Callable[[], T]) -> T:
        deadline, pause = None, 0.1
        while True:
            try:
                return self._translating(action)
            except (UnreachableError, ApiError) as error:
                passes = (
                    error.error.code == "store_unavailable"
                    if isinstance(error, ApiError)
                    else self._has_answered
                )
                deadline = deadline or time.monotonic() + self._patience_seconds
                if not passes or time.monotonic() + pause > deadline:
                    raise
            time.sleep(pause)
            pause = min(pause * 2, 5)

    def _translating(self, action: Callable[[], T]) -> T:
        try:
            return action()
        except httpx2.TransportError as error:
            raise UnreachableError(
                f"Cannot reach Rhapsode at {self._address}: {str(error).rstrip('.')}. "
                "Check the URL, and that `rhapsode serve` is running there."
            ) from error

    @property
    def _address(self) -> httpx2.URL:
        return self._http.base_url.copy_with(userinfo=b"")


def _job_path(job_id: str) -> str:
    if not job_id.strip("."):
        raise RhapsodeError(f"{job_id!r} is not a job's id. List jobs to find it.")
    return f"/v1/jobs/{quote(job_id, safe='', errors='replace')}"


def _idempotent(key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": key or str(uuid.uuid4())}


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
