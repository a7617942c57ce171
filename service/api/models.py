"""The models that are served, as OpenAI's clients list them, with what to choose them by."""

from typing import Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from models.catalog.entry import Entry
from service.api.context import CallerParam
from store.scheduling.routing import served_queues
from store.workers import live_workers
from tasks.backends import Backends

router = APIRouter(prefix="/v1/models", tags=["models"])


class Model(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int = 0
    owned_by: str = "rhapsode"
    engine: str = Field(description="The same as `id`, unless that is one of OpenAI's names.")
    modes: list[str] | None = None
    languages: list[str] | None = Field(None, description="Null if it has no fixed list.")
    devices: list[str] = Field(description="The device types that are set to serve it.")
    live_devices: list[str] = Field(description="Those with a live worker that does.")
    sample_rate: int | None = Field(None, description="Null if each voice has its own.")
    licence: str | None = Field(None, description="Of the weights.")
    commercial_use: bool | None = Field(None, description="Null if you must check for yourself.")
    run_with_real_weights: list[str] = Field([], description="Where this project has run it.")
    extra_params: list[str]
    repeats_in_batch: bool = Field(description="Whether other work leaves its samples the same.")


class ModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[Model]


@router.get("", name="list_models")
def list_all(caller: CallerParam) -> ModelList:
    """Every model that is switched on, then OpenAI's names for them."""
    return ModelList(data=_models(caller.backends))


@router.get("/{name:path}", name="get_model")
def show(name: str, caller: CallerParam) -> Model:
    entry = caller.backends.catalog.find(name)
    for model in _models(caller.backends):
        if model.id == (entry.name if entry else name.lower()):
            return model
    raise HTTPException(404, f"There is no model {name!r}. List them with GET /v1/models.")


def _models(backends: Backends) -> list[Model]:
    catalog, settings, workers = backends.catalog, backends.settings, live_workers(backends.db)
    named: dict[str, Entry[Any] | None] = dict(catalog.entries)
    for alias, engine in settings.openai.models.items():
        named.setdefault(alias, catalog.find(engine or settings.default_model))
    return [
        _present(name, entry, served_queues(entry.name, workers))
        for name, entry in named.items()
        if entry
    ]


def _present(name: str, entry: Entry[Any], live_devices: list[str]) -> Model:
    return Model.model_validate(
        (vars(entry.about) if entry.about else {})
        | {
            "id": name,
            "engine": entry.name,
            "devices": entry.settings.devices,
            "live_devices": live_devices,
            "extra_params": list(entry.Params.model_fields),
            "repeats_in_batch": entry.repeats_in_batch,
        }
    )
