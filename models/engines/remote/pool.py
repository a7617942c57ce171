"""Balances requests over the servers of one model, and backs off from those that fail."""

import random
import threading
import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Any

from models.audio.samples import Audio
from models.engines.remote.client import Exchange, ServerBusyError
from models.errors import FailedTakeError, ModelUnavailableError, ServerDownError

FIRST_REST_SECONDS = 0.25
# A back-off up to this long is waited out with the work in hand. One bad text never earns more.
SHORT_REST_SECONDS = 2
LONGEST_REST_SECONDS = 30
LONGEST_RETRY_AFTER_SECONDS = 120


@dataclass(eq=False)
class _Server:
    exchange: Exchange
    in_flight: int = 0
    chosen_at: float = 0
    rest_seconds: float = 0
    rests_until: float = 0
    trouble: ModelUnavailableError | None = None


class Servers:
    """The pool is safe to use from many threads."""

    def __init__(self, exchanges: Iterable[Exchange]) -> None:
        self._servers = [_Server(exchange) for exchange in exchanges]
        # Otherwise every worker would begin with the same one.
        random.Random().shuffle(self._servers)
        self._lock = threading.Lock()

    def chunks(self, body: dict[str, Any], token_cap: int | None) -> Generator[Audio, None, None]:
        """Yield audio from the least busy server that takes the request."""
        untried = list(self._servers)
        while server := self._choose(untried):
            untried.remove(server)
            try:
                time.sleep(max(0, server.rests_until - time.monotonic()))
                yield from server.exchange.chunks(body, token_cap)
            except ModelUnavailableError as error:
                self._rest(server, LONGEST_REST_SECONDS, error)
            except FailedTakeError:
                self._rest(server, SHORT_REST_SECONDS, None)
                raise
            else:
                server.rest_seconds = 0
                return
            finally:
                with self._lock:
                    server.in_flight -= 1
        troubles = [server.trouble for server in self._servers if server.trouble]
        # One that is only down may come back, which is reason enough to wait.
        trouble = max(troubles, key=lambda error: isinstance(error, ServerDownError))
        kind = ServerDownError if isinstance(trouble, ServerDownError) else ModelUnavailableError
        raise kind(str(trouble))

    def _choose(self, among: list[_Server]) -> _Server | None:
        with self._lock:
            now = time.monotonic()
            near = [each for each in among if each.rests_until <= now + SHORT_REST_SECONDS]
            if not near:
                return None
            server = min(
                near, key=lambda each: (max(each.rests_until, now), each.in_flight, each.chosen_at)
            )
            server.in_flight += 1
            server.chosen_at = now
            return server

    def _rest(self, server: _Server, longest: float, trouble: ModelUnavailableError | None) -> None:
        with self._lock:
            now = time.monotonic()
            server.trouble = trouble or server.trouble
            if now >= server.rests_until:  # A whole batch that fails together is one failure.
                server.rest_seconds = min(2 * server.rest_seconds or FIRST_REST_SECONDS, longest)
                server.rests_until = now + server.rest_seconds
            if isinstance(trouble, ServerBusyError):
                asked = min(trouble.retry_after_seconds, LONGEST_RETRY_AFTER_SECONDS)
                server.rests_until = max(server.rests_until, now + asked)
