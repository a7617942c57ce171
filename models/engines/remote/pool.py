"""Balances requests over the servers of one model, and backs off from those that fail."""

import random
import threading
import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any

from models.audio.samples import Audio
from models.engines.remote.client import ServerBusyError, ServerClient
from models.errors import FailedTakeError, ModelUnavailableError, ServerDownError

FIRST_BACKOFF_SECONDS = 0.25
# A back-off up to this long is waited out with the work in hand. One bad text never earns more.
SHORT_BACKOFF_SECONDS = 2
LONGEST_BACKOFF_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 120


@dataclass(eq=False)
class _Server:
    client: ServerClient
    in_flight: int = 0
    chosen_at: float = 0
    backoff_seconds: float = 0
    retry_at: float = 0
    last_error: ModelUnavailableError | None = None


class ServerPool:
    """The pool is safe to use from many threads."""

    def __init__(self, clients: Iterable[ServerClient]) -> None:
        self._servers = [_Server(client) for client in clients]
        # Otherwise every worker would begin with the same one.
        random.Random().shuffle(self._servers)
        self._lock = threading.Lock()

    def chunks(self, body: dict[str, Any], token_cap: int | None) -> Generator[Audio, None, None]:
        """Yield audio from the least busy server that takes the request."""
        untried = list(self._servers)
        while server := self._choose(untried):
            untried.remove(server)
            try:
                time.sleep(max(0, server.retry_at - time.monotonic()))
                yield from server.client.chunks(body, token_cap)
            except ModelUnavailableError as error:
                self._back_off(server, LONGEST_BACKOFF_SECONDS, error)
            except FailedTakeError:
                self._back_off(server, SHORT_BACKOFF_SECONDS, None)
                raise
            else:
                server.backoff_seconds = 0
                return
            finally:
                with self._lock:
                    server.in_flight -= 1
        errors = [server.last_error for server in self._servers if server.last_error]
        # One that is only down may come back, which is reason enough to wait.
        last_error = max(errors, key=lambda error: isinstance(error, ServerDownError))
        kind = ServerDownError if isinstance(last_error, ServerDownError) else ModelUnavailableError
        raise kind(str(last_error))

    def _choose(self, among: list[_Server]) -> _Server | None:
        with self._lock:
            now = time.monotonic()
            near = [each for each in among if each.retry_at <= now + SHORT_BACKOFF_SECONDS]
            if not near:
                return None
            server = min(
                near, key=lambda each: (max(each.retry_at, now), each.in_flight, each.chosen_at)
            )
            server.in_flight += 1
            server.chosen_at = now
            return server

    def _back_off(
        self, server: _Server, longest: float, last_error: ModelUnavailableError | None
    ) -> None:
        with self._lock:
            now = time.monotonic()
            server.last_error = last_error or server.last_error
            if now >= server.retry_at:  # A whole batch that fails together is one failure.
                server.backoff_seconds = min(
                    2 * server.backoff_seconds or FIRST_BACKOFF_SECONDS, longest
                )
                server.retry_at = now + server.backoff_seconds
            if isinstance(last_error, ServerBusyError):
                asked = min(last_error.retry_after_seconds, LONGEST_RETRY_AFTER_SECONDS)
                server.retry_at = max(server.retry_at, now + asked)
