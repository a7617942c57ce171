"""The Python client for a Rhapsode service."""

from importlib import import_module
from typing import TYPE_CHECKING

from rhapsode.errors import ApiError, JobFailedError, RhapsodeError, UnreachableError

if TYPE_CHECKING:
    from rhapsode.client import Client
    from rhapsode.job import Job, Output, Script

__all__ = [
    "ApiError",
    "Client",
    "Job",
    "JobFailedError",
    "Output",
    "RhapsodeError",
    "Script",
    "UnreachableError",
]

# Imported on first use, so that the command line starts quickly.
_MODULES = {"Client": "client", "Job": "job", "Output": "job", "Script": "job"}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'rhapsode' has no attribute {name!r}")
    return getattr(import_module(f"rhapsode.{_MODULES[name]}"), name)
