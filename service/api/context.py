"""What a route knows of its request: who asks, and of which service."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request

from service.api.watching import JobWatcher
from store.errors import JobNotFoundError
from tasks.backends import Backends

LOCAL_OWNER = "local"


@dataclass(frozen=True)
class Caller:
    owner: str
    base_url: str
    backends: Backends
    watcher: JobWatcher


async def _caller(request: Request) -> Caller:
    state = request.app.state
    # The private socket has no address that another program could use.
    base_url = "" if state.is_private else str(request.base_url).rstrip("/")
    return Caller(LOCAL_OWNER, base_url, state.backends, state.watcher)


async def _job_id(job_id: Annotated[str, Path()]) -> str:
    if not job_id.isprintable():  # PostgreSQL cannot even look for a NUL.
        raise JobNotFoundError(job_id)
    return job_id


CallerParam = Annotated[Caller, Depends(_caller)]
JobId = Annotated[str, Depends(_job_id)]
