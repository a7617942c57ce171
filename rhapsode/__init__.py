"""The Python client for a Rhapsode service."""

from importlib import import_module
from typing import TYPE_CHECKING

from rhapsode.errors import ApiError, JobFailedError, RhapsodeError, UnreachableError

if TYPE_CHECKING:
    from rhapsode.answers import Batch, Job, Output, Script, Voice, VoiceList
    from rhapsode.async_client import AsyncClient
    from rhapsode.client import Client

__all__ = [
    "ApiError",
    "AsyncClient",
    "Batch",
    "Client",
    "Job",
    "JobFailedError",
    "Output",
    "RhapsodeError",
    "Script",
    "UnreachableError",
    "Voice",
    "VoiceList",
]


def __getattr__(name: str) -> object:
    """Imports the rest on first use, so that the command line starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'rhapsode' has no attribute {name!r}")
    module = "async_client" if name == "AsyncClient" else "client"
    return getattr(import_module(f"rhapsode.{module}"), name)
