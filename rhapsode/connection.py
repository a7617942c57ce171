"""HTTP for the client: it raises our own error types, and retries through a short outage."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, ClassVar, TypeVar

import httpx2

from rhapsode.answers import Error
from rhapsode.errors import ApiError, RhapsodeError, UnreachableError

T = TypeVar("T")
Failure = httpx2.Response | httpx2.TransportError

FIRST_DELAY_SECONDS, LONGEST_DELAY_SECONDS = 0.1, 5

_TEMPORARY_CODES = ("store_unavailable", "not_ready", "rate_limit_exceeded")
# A proxy sends these when it has no response to pass on. Those from 520 up are Cloudflare's.
_GATEWAY_STATUSES = (408, 502, 503, 504, *range(520, 525))
_INTERRUPTIONS = (
    httpx2.ReadError,
    httpx2.ReadTimeout,
    httpx2.WriteError,
    httpx2.WriteTimeout,
    httpx2.RemoteProtocolError,
)


def retry_delay(
    failures: Sequence[Failure], *, has_connected: bool, seconds_left: float
) -> float | None:
    """Return how long to wait before sending a request again, or None to give up.

    A wrong address fails at once: a retry needs some sign that the service is there.
    """
    last = failures[-1]
    if error := _api_error(last):
        is_temporary = error.error.code in _TEMPORARY_CODES
    else:
        is_there = has_connected or any(
            _may_have_arrived(each) or _status(each) == 429 or _api_error(each) for each in failures
        )
        is_temporary = is_there and _status(last) != 413
    delay = min(FIRST_DELAY_SECONDS * 2.0 ** min(len(failures) - 1, 16), LONGEST_DELAY_SECONDS)
    if isinstance(last, httpx2.Response) and last.status_code == 429:
        with suppress(ValueError):
            delay = max(delay, int(last.headers.get("Retry-After", "")))
    return delay if is_temporary and delay <= seconds_left else None


def explain(failures: Sequence[Failure], method: str, url: httpx2.URL) -> RhapsodeError | None:
    """Return the error for a request that is given up, or None if an earlier attempt worked."""
    last, address = failures[-1], url.copy_with(userinfo=b"")
    if error := _api_error(last):
        is_gone = method == "DELETE" and error.status == 404
        return None if is_gone and any(map(_may_have_arrived, failures)) else error
    if isinstance(last, httpx2.TransportError):
        cause = f"Cannot reach Rhapsode at {address}: {str(last).rstrip('.')}."
        remedy = "Check the URL, and that `rhapsode serve` is running there."
    else:
        status = f"{last.status_code} {last.reason_phrase}".strip()
        cause = f"{address} answered {status}, but not as Rhapsode does."
        remedy = "Check the URL, and any proxy in front of it."
        if last.status_code == 413:
            remedy = "Raise the proxy's limit on the size of a request."
        elif last.status_code in _GATEWAY_STATUSES:
            remedy = "Check the service behind that proxy, and the proxy's timeouts."
    if method != "GET" and any(map(_may_have_arrived, failures)):
        remedy += (
            " The request may have been carried out, so look at `rhapsode jobs list` before you "
            "send it again."
        )
    return UnreachableError(f"{cause} {remedy}")


def _status(failure: Failure) -> int | None:
    return failure.status_code if isinstance(failure, httpx2.Response) else None


def _api_error(failure: Failure) -> ApiError | None:
    if isinstance(failure, httpx2.Response):
        with suppress(ValueError, KeyError, TypeError):
            return ApiError(failure.status_code, Error(**failure.json()["error"]))
    return None


def _may_have_arrived(failure: Failure) -> bool:
    is_from_a_proxy = _status(failure) in _GATEWAY_STATUSES and not _api_error(failure)
    return is_from_a_proxy or isinstance(failure, _INTERRUPTIONS)


class BadResponseError(Exception):
    def __init__(self, response: httpx2.Response) -> None:
        self.response = response


class Connection:
    """The asyncio client overrides the methods that wait, and shares the rest."""

    _http_class: ClassVar[type[Any]] = httpx2.Client

    def __init__(
        self,
        url: str,
        api_key: str | None,
        patience_seconds: float,
        transport: httpx2.BaseTransport | None,
    ) -> None:
        try:
            self._http = self._http_class(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {api_key.strip()}"} if api_key else None,
                timeout=httpx2.Timeout(300, connect=10, pool=None),
                transport=transport,
            )
        except (httpx2.InvalidURL, ValueError) as error:
            raise RhapsodeError(
                f"Cannot use {url!r} with this key: {error}. Give a URL like http://host:8000."
            ) from error
        self._patience_seconds = patience_seconds
        self._has_connected = False

    def close(self) -> None:
        self._http.close()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def run_blocking(self, function: Callable[[], T]) -> T:
        return function()

    def download(self, path: str, target: Path) -> None:
        def fetch() -> None:
            with target.open("wb") as file:
                self._save(path, file)

        self._retry("GET", fetch)

    def call(self, method: str, path: str, **request: Any) -> Any:
        def send() -> Any:
            response = self._request(method, path, **request)
            if response.is_success:
                with suppress(ValueError):
                    return response.json() if response.content else None
            raise BadResponseError(response)

        return self._retry(method, send)

    def fetch(self, method: str, path: str, **request: Any) -> bytes:
        def send() -> bytes:
            response = self._request(method, path, **request)
            if not response.is_success:
                raise BadResponseError(response)
            return response.content

        return self._retry(method, send) or b""

    def _request(self, method: str, path: str, **request: Any) -> httpx2.Response:
        response: httpx2.Response = self._http.request(method, path, **request)
        return response

    def _save(self, path: str, file: IO[bytes]) -> None:
        with self._http.stream("GET", path) as response:
            if not response.is_success:
                response.read()
                raise BadResponseError(response)
            file.writelines(response.iter_bytes())

    def _retry(self, method: str, attempt: Callable[[], T]) -> T | None:
        failures: list[Failure] = []
        deadline = None
        while True:
            try:
                result = attempt()
            except (BadResponseError, httpx2.TransportError) as error:
                failures.append(error.response if isinstance(error, BadResponseError) else error)
            else:
                self._has_connected = True
                return result
            deadline = deadline or time.monotonic() + self._patience_seconds
            delay = retry_delay(
                failures,
                has_connected=self._has_connected,
                seconds_left=deadline - time.monotonic(),
            )
            if delay is None:
                break
            self.sleep(delay)
        if final := explain(failures, method, self._http.base_url):
            raise final from (failures[-1] if isinstance(failures[-1], Exception) else None)
        return None
