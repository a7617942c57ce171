from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from configs.limits import MAX_FORM_PARTS, MB
from rhapsode_schema.responses import ErrorResponse
from service.access.authentication import AuthenticationMiddleware
from service.access.web_origins import WebOrigins
from service.api.body_limit import BodyLimit
from service.api.concurrency_limits import ConcurrencyLimits
from service.api.errors import handle_errors
from service.api.job_watcher import JobWatcher
from service.api.membership import RequireMembership
from service.api.openapi import completed
from service.api.routers import IncludeAtNeed, Resources
from service.planners.pool import PlannerPool
from tasks.backends import Backends


def create_app(
    backends: Backends, planners: PlannerPool | None = None, *, is_private: bool = False
) -> FastAPI:
    """`is_private` is for the socket that commands on this machine use."""
    app = FastAPIOffline(
        title="Rhapsode",
        summary="Batch speech: submit a text or a book, poll the job, fetch its audio.",
        version=version("rhapsode"),
        generate_unique_id_function=lambda route: route.name,
        redoc_url=None,
        static_url="/docs/assets",
        swagger_ui_parameters={"validatorUrl": None, "defaultModelsExpandDepth": 0},
        form_limits={
            "max_part_size": int(backends.settings.limits.body_mb * MB),
            "max_fields": MAX_FORM_PARTS,
            "max_files": MAX_FORM_PARTS,
        },
        # This also keeps FastAPI from describing a 422, which we never send.
        responses={"default": {"model": ErrorResponse, "description": "An error."}},
    )
    app.state.backends = backends
    app.state.concurrency_limits = ConcurrencyLimits(backends.settings.limits)
    app.state.planners = planners or PlannerPool(backends)
    app.state.is_private = is_private
    app.state.watcher = JobWatcher(backends.db)
    app.add_middleware(BodyLimit, megabytes=backends.settings.limits.body_mb)
    app.add_middleware(RequireMembership, membership=backends.membership, is_private=is_private)
    app.add_middleware(AuthenticationMiddleware, backends=backends, is_private=is_private)
    if origins := backends.settings.allowed_origins:
        app.add_middleware(WebOrigins, origins=origins)
    handle_errors(app)
    app.openapi = completed(app.openapi)  # type: ignore[method-assign]
    if is_private:
        app.add_middleware(IncludeAtNeed, resources=Resources(app))
    else:
        Resources(app).include()
    return app
