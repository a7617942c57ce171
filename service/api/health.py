from fastapi import APIRouter, HTTPException, Request

from rhapsode_schema import responses
from store.errors import StoreUnavailableError
from tasks.backends import Backends

BROKER_SECONDS = 0.5  # Kubernetes gives a probe one second by default.
_ASK_DOCTOR = "Run `rhapsode doctor` for the cause."

router = APIRouter(tags=["health"])


@router.get("/healthz", name="check_health", response_model_exclude_none=True)
async def check_health() -> responses.Health:
    """Reports that the process is running."""
    return responses.Health(status="ok")


@router.get("/readyz", name="check_readiness", response_model_exclude_none=True)
def check_readiness(request: Request) -> responses.Health:
    """Return 503 if this process cannot take jobs, and `degraded` if something else is wrong."""
    backends: Backends = request.app.state.backends
    if problem := backends.membership.problem:
        raise HTTPException(503, f"This process takes no work. {problem.summary} {_ASK_DOCTOR}")
    store = "database"
    try:
        refusals = backends.membership.refusals()
        store = "storage"
        backends.blobs.check()
    except StoreUnavailableError as error:
        # The error's own message has addresses, and this route needs no key.
        raise HTTPException(503, f"The {store} is unavailable. {_ASK_DOCTOR}") from error
    summaries = sorted({each.summary for each in refusals})
    warnings = [f"A process takes no work. {summary} {_ASK_DOCTOR}" for summary in summaries]
    if not backends.dispatcher.responds_within(BROKER_SECONDS):
        warnings.append("The broker is unavailable, so jobs may take ten seconds to start.")
    if warnings:
        return responses.Health(status="degraded", message=" ".join(warnings))
    return responses.Health(status="ok")
