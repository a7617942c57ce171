"""What a route knows of its request: who asks, and of which service."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.security import HTTPBearer

from books.errors import InvalidRequestError
from configs.settings import Quota
from rhapsode_schema.options import BookOptions, flag_of
from service.api.job_watcher import JobWatcher
from service.planners.pool import PlannerPool
from store.errors import JobNotFoundError, ProjectNotFoundError
from tasks.backends import Backends

REPEATABLE_FIELDS = {
    name
    for name, field in BookOptions.model_fields.items()
    if field.default == [] or flag_of(field).is_repeatable
}


@dataclass(frozen=True)
class Caller:
    owner: str
    base_url: str
    backends: Backends
    watcher: JobWatcher
    planners: PlannerPool
    is_admin: bool
    key_id: str | None = None

    @property
    def visible_owner(self) -> str | None:
        """Return whose work the dashboard may show. None means everyone's, for an admin."""
        return None if self.is_admin else self.owner

    @property
    def dashboard_quota(self) -> Quota | None:
        """An admin who acts in the dashboard is held to no quota."""
        return None if self.is_admin else self.backends.settings.quota_of(self.owner)


# The middleware has checked the key. This only puts it in the API's description.
_DESCRIBED_KEY = HTTPBearer(scheme_name="API key", auto_error=False)


async def _caller(request: Request, _key: Annotated[object, Depends(_DESCRIBED_KEY)]) -> Caller:
    state = request.app.state
    # The private socket has no address that another program could use.
    base_url = "" if state.is_private else str(request.base_url).rstrip("/")
    identity = request.state.identity
    return Caller(
        identity.owner,
        base_url,
        state.backends,
        state.watcher,
        state.planners,
        identity.is_admin,
        identity.key_id,
    )


async def refuse_repeated_fields(request: Request) -> None:
    """The framework would keep the last and drop the others, be they whole books."""
    if request.headers.get("Content-Type", "").startswith("multipart/form-data"):
        for name, times in Counter(
            name for name, _ in (await request.form()).multi_items()
        ).items():
            if times > 1 and name not in REPEATABLE_FIELDS:
                raise InvalidRequestError(f"{name!r} is sent {times} times. Send one.", param=name)


async def _job_id(job_id: Annotated[str, Path()]) -> str:
    if not job_id.isprintable():  # PostgreSQL cannot even look for a NUL.
        raise JobNotFoundError(job_id)
    return job_id


async def _project_id(project_id: Annotated[str, Path()]) -> str:
    if not project_id.isprintable():
        raise ProjectNotFoundError(project_id)
    return project_id


CallerParam = Annotated[Caller, Depends(_caller)]
JobId = Annotated[str, Depends(_job_id)]
ProjectId = Annotated[str, Depends(_project_id)]
