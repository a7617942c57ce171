from importlib.metadata import version

from fastapi import FastAPI

from service.api import audio, books, health, jobs, submitting, voices
from service.api.body_limit import BodyLimit
from service.api.errors import handle_errors
from service.api.responses import ErrorResponse
from service.api.speech import batch, single
from service.api.watching import JobWatcher
from tasks.backends import Backends


def create_app(backends: Backends, *, is_private: bool = False) -> FastAPI:
    """`is_private` is for the socket that commands on this machine use."""
    app = FastAPI(
        title="Rhapsode",
        summary="Batch speech: submit a text or a book, poll the job, fetch its audio.",
        version=version("rhapsode"),
        redoc_url=None,
        form_limits={"max_part_size": int(backends.settings.limits.body_mb * 2**20)},
        # This also keeps FastAPI from describing a 422, which we never send.
        responses={"default": {"model": ErrorResponse, "description": "An error."}},
    )
    app.state.backends = backends
    app.state.is_private = is_private
    app.state.watcher = JobWatcher(backends.db)
    app.add_middleware(BodyLimit, megabytes=backends.settings.limits.body_mb)
    handle_errors(app)
    for resource in (submitting, single, batch, books, jobs, audio, voices, health):
        app.include_router(resource.router)
    return app
