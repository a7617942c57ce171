"""One customer, with an empty cache: sends a book and its second edition, and fetches both."""

import itertools
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import httpx2

from store.api_keys import create_key
from tests.campaign.orders import Order
from tests.campaign.stack import Stack
from tests.campaign.waiting import Waiting

ACTIVE = ("queued", "running")
OUTAGE = 503


@dataclass
class Job:
    order: Order
    id: str
    project: str | None
    shown: dict[str, Any] = field(default_factory=lambda: {"status": "queued"})
    ends: int = 1  # How many it should announce.
    is_cancelled: bool = False
    is_deleted: bool = False
    files: dict[str, bytes] = field(default_factory=dict)
    # Each answer that held some of a file: its name, where it began, and what came.
    served: list[tuple[str, int, bytes]] = field(default_factory=list)


class Visit:
    _numbers = itertools.count()

    def __init__(self, stack: Stack, http: httpx2.Client, waiting: Waiting, order: Order) -> None:
        self.order, self.owner = order, f"owner-{next(self._numbers)}"
        self.jobs: list[Job] = []
        self.batch: dict[str, Any] | None = None
        self.lock = threading.RLock()  # Hold it to steer or add jobs, while the visit `is_open`.
        self.is_open = True
        self.blows = 0  # Faults in its time that may rightly cost an attempt.
        self.surprises: list[str] = []
        self._stack, self._http, self._waiting = stack, http, waiting
        self._headers: dict[str, str] = {}

    def run(self, *, is_hasty: bool) -> None:
        """A hasty customer sends both editions at once, so that they race for the same takes."""
        key = self._waiting.through_outages(
            create_key, self._stack.backends.db, self.owner, is_admin=False
        )
        self._headers = {"Authorization": f"Bearer {key}"}
        if self.order.is_batched:
            request = {"size": 2, "webhook_url": f"{self._stack.receiver.url}/slow"}
            self.batch = self._create("/v1/batches", json=request)
        first = self.submit(self.order)
        if not is_hasty:
            self._follow(first, wait=5)
        if self.order.is_edited:
            self._edit(first)
        elif not self.order.cause_of_failure:
            self.submit(self.order.second_edition)
        while self.is_open:
            for job in self.jobs:
                self._follow(job, wait=5)
            with self.lock:
                self.is_open = any(self._is_active(job, wait=0) for job in self.jobs)
        for job in self.jobs:
            self._fetch(job)
        if self.batch:
            self.batch = self.ask("GET", f"/v1/batches/{self.batch['id']}").json()

    def submit(self, order: Order) -> Job:
        fields = {**order.fields, "webhook_url": f"{self._stack.receiver.url}/slow"}
        fields |= {"batch": self.batch["id"]} if self.batch else {}
        return self._add(order, self._create("/v1/books", files=order.files, data=fields))

    def _edit(self, job: Job) -> None:
        project = f"/v1/projects/{job.project}"
        line = self.ask("GET", f"{project}/lines").json()["data"][-1]
        self.ask("PATCH", f"{project}/lines/{line['id']}", json={"text": "It has been edited."})
        request = {"webhook_url": f"{self._stack.receiver.url}/slow"}
        self._add(self.order.second_edition, self._create(f"{project}/render", json=request))

    def _add(self, order: Order, created: dict[str, Any]) -> Job:
        job = Job(order, created["id"], created["project"])
        self.jobs.append(job)
        return job

    def _create(self, path: str, **request: Any) -> dict[str, Any]:
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        return self.ask("POST", path, headers, **request).raise_for_status().json()

    def ask(
        self,
        method: str,
        path: str,
        headers: dict[str, str] | None = None,
        on_content: Callable[[bytes], None] | None = None,
        **request: Any,
    ) -> httpx2.Response:
        """Asks again after an outage, as any client would. `on_content` sees cut answers too."""
        headers = self._headers | (headers or {})
        while True:
            status, content = 0, bytearray()
            try:
                with self._http.stream(method, path, headers=headers, **request) as answer:
                    status = answer.status_code
                    for piece in answer.iter_raw():
                        content += piece
                if status < 500:
                    return httpx2.Response(status, content=bytes(content), request=answer.request)
                if status != OUTAGE:
                    self.surprises.append(f"{method} {path} answered {status}: {content!r}")
            except httpx2.TransportError:
                pass
            finally:
                if on_content and status in (200, 206):
                    on_content(bytes(content))
            self._waiting.sleep(0.3)

    def _follow(self, job: Job, wait: float) -> None:
        while self._is_active(job, wait):
            self._waiting.sleep(0)

    def _is_active(self, job: Job, wait: float) -> bool:
        answer = self.ask("GET", f"/v1/jobs/{job.id}", params={"wait": wait})
        job.shown = answer.json() if answer.is_success else {"status": "gone"}
        return job.shown["status"] in ACTIVE

    def _fetch(self, job: Job) -> None:
        for output in job.shown.get("outputs", ()):
            name, path = output["name"], f"/v1/jobs/{job.id}/outputs/{output['name']}"
            # As a player does, the end first. Then all of it.
            for start in (output["size_bytes"] // 2, 0):
                span = {"Range": f"bytes={start}-"} if start else None
                answer = self.ask("GET", path, span, partial(_note, job, name, start))
            if answer.is_success:
                job.files[name] = answer.content
        self._follow(job, wait=5)  # It may have been making a lost file again.


def _note(job: Job, name: str, start: int, content: bytes) -> None:
    job.served.append((name, start, content))
