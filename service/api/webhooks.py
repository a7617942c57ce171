"""The routes of the secret that signs an owner's webhooks."""

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from service.api.context import CallerParam
from store.webhooks import rotate_secret, signing_secrets

router = APIRouter(prefix="/v1/webhooks/secret", tags=["webhooks"])


class WebhookSecret(BaseModel):
    secret: str = Field(description="For any Standard Webhooks verifier.")


@router.get("", name="get_webhook_secret")
def show_secret(caller: CallerParam, response: Response) -> WebhookSecret:
    response.headers["Cache-Control"] = "no-store"
    return WebhookSecret(secret=signing_secrets(caller.backends.db, caller.owner)[0])


@router.post("/rotate", name="rotate_webhook_secret")
def rotate(caller: CallerParam, response: Response) -> WebhookSecret:
    """Make a new secret. For a day, the old one signs as well."""
    rotate_secret(caller.backends.db, caller.owner)
    return show_secret(caller, response)
