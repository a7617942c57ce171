"""Refuses work while this process differs from the deployment, and still shows the reason."""

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from service.access.browser_checks import AccessError
from service.api.errors import respond_with_error
from tasks.membership import Membership

_ALWAYS_OPEN = ("/v1/queues/", "/v1/workers/", "/admin/login/", "/admin/logout/")


class RequireMembership:
    def __init__(self, app: ASGIApp, membership: Membership, *, is_private: bool) -> None:
        self._app = app
        self._membership = membership
        self._is_private = is_private

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        respond, problem = self._app, self._membership.problem
        if problem and scope["type"] == "http" and _does_work(scope):
            # A client retries `not_ready`, since a load balancer may find it another process.
            is_final = self._is_private and not problem.token_to_confirm
            identity = scope["state"].get("identity")
            details = problem.details if identity and identity.is_admin else "Tell its operator."
            error = AccessError(
                503,
                "deployment_mismatch" if is_final else "not_ready",
                f"The service takes no work. {problem.summary} {details}",
            )
            respond = await respond_with_error(Request(scope), error)
        await respond(scope, receive, send)


def _does_work(scope: Scope) -> bool:
    """Even a download counts: audio that seems to be missing would be made again."""
    path = f"{scope['path']}/"
    changes_something = scope["method"] not in ("GET", "HEAD")
    return not path.startswith(_ALWAYS_OPEN) and (path.startswith("/v1/") or changes_something)
