"""Shares a few planners between owners."""

import threading
from collections import Counter, deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from books.context import Context
from books.uploads import Uploads
from service.planners.process import PlannerProcess, Work
from store.errors import StoreUnavailableError
from store.jobs.submissions import IdempotencyKey


@dataclass(frozen=True)
class _Call:
    work: Work
    owner: str
    uploads: Uploads
    key: IdempotencyKey | None
    future: Future[Any] = field(default_factory=Future)


class PlannerPool:
    """Owners take turns, and none may hold every planner, so a newcomer rarely waits at all.

    Each planner is a thread. Until `use_processes` is called it does the work itself, which suits
    the service that a command starts for one job.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._size = context.settings.limits.books_at_once
        self._changed = threading.Condition()
        self._waiting: dict[str, deque[_Call]] = {}  # The owner whose turn is next is first.
        self._running: Counter[str] = Counter()
        self._by_key: dict[IdempotencyKey, Future[Any]] = {}
        self._threads: list[threading.Thread] = []
        self._processes: set[PlannerProcess] = set()
        self._uses_processes = self._is_closed = False

    def use_processes(self) -> None:
        with self._changed:
            self._uses_processes = True
            self._add_planner()

    def start(
        self, work: Work, owner: str, uploads: Uploads, key: IdempotencyKey | None = None
    ) -> Future[Any]:
        """A request that repeats one that is under way gets that one's future."""
        with self._changed:
            if self._is_closed:
                raise _stopping()
            if key in self._by_key:
                return self._by_key[key]
            call = _Call(work, owner, uploads, key)
            call.future.set_running_or_notify_cancel()  # A waiter that leaves cannot cancel it.
            if key is not None:
                self._by_key[key] = call.future
            self._waiting.setdefault(owner, deque()).append(call)
            wanted = self._running.total() + sum(map(len, self._waiting.values()))
            if len(self._threads) < min(wanted, self._size):
                self._add_planner()
            self._changed.notify_all()
            return call.future

    def close(self) -> None:
        """Refuse the calls that wait, and end those that run in a process."""
        with self._changed:
            self._is_closed = True
            for calls in self._waiting.values():
                for call in calls:
                    call.future.set_exception(_stopping())
            self._waiting.clear()
            for process in self._processes:
                process.kill()
            self._changed.notify_all()

    def _add_planner(self) -> None:
        self._threads.append(threading.Thread(target=self._plan_until_closed, daemon=True))
        self._threads[-1].start()

    def _plan_until_closed(self) -> None:
        process = self._live_process(None)
        while call := self._next_call():
            try:
                if process := self._live_process(process):
                    result = process.run(call.work, call.owner, call.uploads)
                else:
                    result = call.work(self._context, call.owner, uploads=call.uploads)
            except Exception as error:
                self._finish(call)
                call.future.set_exception(_stopping() if self._is_closed else error)
            else:
                self._finish(call)
                call.future.set_result(result)
        if process is not None:
            process.close()

    def _live_process(self, process: PlannerProcess | None) -> PlannerProcess | None:
        with self._changed:
            if not self._uses_processes or self._is_closed or (process and process.is_alive):
                return process
            if process is not None:
                self._processes.remove(process)
                process.close()
            self._processes.add(process := PlannerProcess(self._context.settings))
            return process

    def _next_call(self) -> _Call | None:
        most = max(1, self._size - 1)
        with self._changed:
            while not self._is_closed:
                if owner := next((o for o in self._waiting if self._running[o] < most), None):
                    calls = self._waiting.pop(owner)
                    call = calls.popleft()
                    if calls:
                        self._waiting[owner] = calls
                    self._running[owner] += 1
                    return call
                self._changed.wait()
        return None

    def _finish(self, call: _Call) -> None:
        with self._changed:
            self._running -= Counter([call.owner])
            if call.key is not None:
                del self._by_key[call.key]
            self._changed.notify_all()


def _stopping() -> StoreUnavailableError:
    return StoreUnavailableError(
        "The service is stopping. Send the request again with the same Idempotency-Key."
    )
