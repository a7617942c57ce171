import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import httpx2
import psutil
import pytest

from books.uploads import Uploads
from service.planners.pool import PlannerPool
from store.errors import StoreUnavailableError
from store.jobs.submissions import IdempotencyKey
from tests.support.harness import book_of, lines
from tests.support.waiting import PATIENCE_SECONDS, until


class Calls:
    """Each call waits until it is let go."""

    def __init__(self, pool, backends):
        self.started, self.gates, self.futures = [], {}, {}
        self._pool, self._uploads = pool, Uploads(backends, "anyone")

    def start(self, name, key=None):
        gate = self.gates.setdefault(name, threading.Event())

        def work(_context, _owner, uploads):
            self.started.append(name)
            assert gate.wait(PATIENCE_SECONDS)
            return name

        self.futures[name] = self._pool.start(work, name[0], self._uploads, key)
        return self.futures[name]

    def finish(self, name):
        count = len(self.started)
        self.gates[name].set()
        until(lambda: len(self.started) > count)


@pytest.fixture
def environment(environment):
    return environment | {"RHAPSODE_LIMITS__BOOKS_AT_ONCE": "2"}


@pytest.fixture
def pool(backends):
    with closing(PlannerPool(backends)) as opened:
        yield opened


@pytest.fixture
def calls(pool, backends):
    calls = Calls(pool, backends)
    yield calls
    for gate in calls.gates.values():
        gate.set()


def test_owners_take_turns_and_none_holds_every_planner(calls):
    for name in ("a1", "a2", "a3", "b1", "b2", "c1"):
        calls.start(name)
    until(lambda: len(calls.started) == 2)
    assert set(calls.started) == {"a1", "b1"}
    calls.finish("b1")
    calls.finish(calls.started[-1])
    assert set(calls.started[2:]) == {"b2", "c1"}


def test_a_repeated_request_joins_the_work_under_way(calls):
    key = IdempotencyKey("a", "order 1", "digest")
    first, again = calls.start("a1", key), calls.start("a2", key)
    assert not first.cancel()
    calls.gates["a1"].set()
    assert (again.result(PATIENCE_SECONDS), calls.started) == ("a1", ["a1"])


def test_closing_refuses_those_that_wait(pool, calls):
    calls.start("a1")
    waiting = calls.start("a2")
    pool.close()
    with pytest.raises(StoreUnavailableError, match="stopping"):
        waiting.result(PATIENCE_SECONDS)


def planners_of(server):
    children = psutil.Process(server.process.pid).children()
    return [child for child in children if "rhapsode-planner" in child.cmdline()]


def test_a_server_plans_in_other_processes_and_stops_in_a_burst_without_a_traceback(shell):
    server = shell.start("serve", "--port", "0", "--workers", "0")
    post = partial(httpx2.post, f"{server.url}/v1/books", timeout=PATIENCE_SECONDS)
    book = book_of(*lines(2000))
    [planner] = until(lambda: planners_of(server))

    refused = post(files={"file": ("book.csv", book.replace("text", "text,speed") + "Hi.,9\n")})
    assert (refused.status_code, refused.json()["error"]["errors"][0]["row"]) == (400, 2002)
    os.kill(planner.pid, signal.SIGKILL)
    until(lambda: planner.status() == psutil.STATUS_ZOMBIE)
    assert post(files={"file": ("book.csv", book)}).json()["progress"]["total"] == 2000

    [planner] = until(lambda: [p for p in planners_of(server) if p.pid != planner.pid])
    planner.suspend()
    with ThreadPoolExecutor(6) as clients:
        sent = [clients.submit(post, files={"file": (f"{n}.csv", book)}) for n in range(6)]
        until(lambda: len(psutil.Process(server.process.pid).net_connections("tcp")) > 6)
        assert post(files={"file": ("short.csv", book_of("Hello."))}).status_code == 202
        server.process.terminate()
        statuses = [each.result().status_code for each in sent]
    assert set(statuses) <= {202, 503}
    assert 503 in statuses
    server.ends_with(0)
    assert server.survivors() == []
