"""HTTP for the client: errors get our types, and a passing outage or rate limit is sat out."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import httpx2

from rhapsode.answers import Error
from rhapsode.errors import ApiError, RhapsodeError, UnreachableError

T = TypeVar("T")

# Something was there, unlike at a wrong address, which should fail at once.
_CUT_OFF = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)
_PASSING = ("store_unavailable", "rate_limit_exceeded")


class Connection:
    def __init__(
        self,
        url: str,
        api_key: str | None,
        patience_seconds: float,
        transport: httpx2.BaseTransport | None,
    ) -> None:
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

    def close(self) -> None:
        self._http.close()

    def download(self, path: str, target: Path) -> None:
        def fetch() -> None:
            with self._http.stream("GET", path) as response, target.open("wb") as file:
                self._check(response)
                file.writelines(response.iter_bytes())

        self._retry_on_outage(fetch)

    def call(self, method: str, path: str, **request: Any) -> Any:
        def send() -> Any:
            response = self._http.request(method, path, **request)
            self._check(response)
            try:
                return response.json() if response.content else None
            except ValueError as error:
                raise self._not_rhapsode(response) from error

        return self._retry_on_outage(send)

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

    def _retry_on_outage(self, action: Callable[[], T]) -> T:
        deadline, pause = None, 0.1
        while True:
            try:
                return self._translating(action)
            except (UnreachableError, ApiError) as error:
                passes = (
                    error.error.code in _PASSING
                    if isinstance(error, ApiError)
                    else self._has_answered or isinstance(error.__cause__, _CUT_OFF)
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
