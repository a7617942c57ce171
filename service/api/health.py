from fastapi import APIRouter, HTTPException, Request

from rhapsode_schema import responses
from store.errors import StoreUnavailableError
from tasks.backends import Backends

BROKER_SECONDS = 0.5  # Kubernetes gives a probe one second by default.

router = APIRouter(tags=["health"])


@router.get("/healthz", name="check_health", response_model_exclude_none=True)
async def check_health() -> responses.Health:
    """Reports that the process is running."""
    return responses.Health(status="ok")


@router.get("/readyz", name="check_readiness", response_model_exclude_none=True)
def check_readiness(request: Request) -> responses.Health:
    """Gives 503 if this process cannot take jobs, and `degraded` if only the broker is down."""
    backends: Backends = request.app.state.backends
    problems = []
    for name, store in (("database", backends.db), ("storage", backends.blobs)):
        try:
            store.check()
        except StoreUnavailableError:
            # The error's own message has addresses, and this route needs no key.
            problems.append(f"The {name} is unavailable.")
    if problems:
        raise HTTPException(503, f"{' '.join(problems)} Run `rhapsode doctor` for the cause.")
    if not backends.dispatcher.responds_within(BROKER_SECONDS):
        return responses.Health(
            status="degraded",
            message="The broker is unavailable. Jobs still run, but may take ten seconds to start.",
        )
    return responses.Health(status="ok")
