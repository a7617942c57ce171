from fastapi import APIRouter, HTTPException, Request

from configs.devices import CPU
from rhapsode_schema import responses
from store.errors import StoreUnavailableError
from tasks.broker.dispatcher import BrokerUnavailableError

router = APIRouter(tags=["health"])


@router.get("/healthz", name="check_health")
async def alive() -> responses.Health:
    """The process answers."""
    return responses.Health(status="ok")


@router.get("/readyz", name="check_readiness")
def ready(request: Request) -> responses.Health:
    """The database, the storage and the broker answer."""
    backends = request.app.state.backends
    checks = {
        "database": backends.db.check,
        "storage": backends.blobs.check,
        "broker": lambda: backends.dispatcher.depth(CPU),
    }
    faults = []
    for name, check in checks.items():
        try:
            check()
        except (StoreUnavailableError, BrokerUnavailableError):
            # Not the error's own words: they have addresses, and this route needs no key.
            faults.append(f"The {name} is unavailable.")
    if faults:
        raise HTTPException(503, f"{' '.join(faults)} Run `rhapsode doctor` for the cause.")
    return responses.Health(status="ok")
