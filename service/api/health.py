from fastapi import APIRouter, HTTPException

from configs.devices import CPU
from service.api import responses
from service.api.context import CallerParam
from store.errors import StoreUnavailableError
from tasks.dispatch import BrokerUnavailableError

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def alive() -> responses.Health:
    """The process answers."""
    return responses.Health(status="ok")


@router.get("/readyz")
def ready(caller: CallerParam) -> responses.Health:
    """The database, the storage and the broker answer."""
    backends = caller.backends
    faults = []
    for check in (backends.db.check, backends.blobs.check, lambda: backends.dispatcher.depth(CPU)):
        try:
            check()
        except (StoreUnavailableError, BrokerUnavailableError) as error:
            faults.append(str(error))
    if faults:
        raise HTTPException(503, " ".join(faults))
    return responses.Health(status="ok")
