"""Authenticates and rate-limits each request before routing, so a new route starts closed."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from configs.settings import Settings
from migrations.schema import open_database
from service.access import browser_checks
from service.access.browser_checks import AccessError
from service.api.errors import respond_with_error
from store.api_keys import (
    add_key_if_unknown,
    find_signed_in_key,
    find_valid_key,
    has_ever_had_a_key,
)
from store.errors import QuotaExceededError, StoreUnavailableError
from tasks.backends import Backends

ADMIN_OWNER = "admin"
COOKIE = "rhapsode_sign_in"
LOGIN_PATH = "/admin/login"
STATIC_PATH = "/admin/static/"
OPEN_WEBUI_PATH = "/v1/open-webui"
OPEN_WEBUI_LISTS = (f"{OPEN_WEBUI_PATH}/audio/models", f"{OPEN_WEBUI_PATH}/audio/voices")
HEALTH_PATHS = ("/healthz", "/readyz")
ADMIN_PATHS = ("/admin/", "/v1/queues/", "/v1/workers/", "/metrics/")
# Every other page needs an admin key. These must show only `Caller.visible_owner`'s work.
OWNER_PAGES = tuple(
    f"/admin/{name}/"
    for name in ("projects", "batches", "jobs", "voices", "new", "static", "session", "logout")
)


@dataclass(frozen=True)
class Identity:
    owner: str
    is_admin: bool
    cookie: str | None = None
    key_id: str | None = None


LOCAL = Identity("local", is_admin=True)


def set_up_keys(settings: Settings) -> bool:
    """Store the key in the settings, if there is one. Return whether the service needs keys."""
    with open_database(settings) as db:
        if settings.admin_key is not None:
            add_key_if_unknown(db, settings.admin_key, ADMIN_OWNER, is_admin=True)
        return has_ever_had_a_key(db)


class AuthenticationMiddleware:
    def __init__(self, app: ASGIApp, backends: Backends, *, is_private: bool) -> None:
        self._app = app
        self._db = backends.db
        self._is_private = is_private
        self._rate_limiter = RateLimiter(backends.settings)
        self._has_keys = False
        self._open_lists = OPEN_WEBUI_LISTS if backends.settings.openai.lists_without_key else ()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        handler = self._app
        if scope["type"] == "http" and scope["path"] not in HEALTH_PATHS:
            request = Request(scope)
            try:
                request.state.identity = (
                    LOCAL if self._is_private else await run_in_threadpool(self._identify, request)
                )
            except (AccessError, QuotaExceededError, StoreUnavailableError) as error:
                handler = await _refusal(request, error)
        await handler(scope, receive, send)

    def _identify(self, request: Request) -> Identity | None:
        """Return None for the login page and the open lists, which need no identity."""
        self._has_keys = self._has_keys or has_ever_had_a_key(self._db)
        if not self._has_keys:
            browser_checks.require_localhost(request)
            return LOCAL
        if request.scope["path"] == LOGIN_PATH:
            return None
        if request.scope["path"] in self._open_lists and "Authorization" not in request.headers:
            return None
        if "Authorization" not in request.headers and COOKIE in request.cookies:
            identity = self._identity_of_cookie(request, request.cookies[COOKIE])
        else:
            identity = self._identity_of_key(request)
        if _needs_admin(request) and not identity.is_admin:
            request.state.identity = identity  # The error page keeps this owner's navigation.
            raise AccessError(
                403,
                "admin_only",
                "This needs an admin key. Make one with `rhapsode keys create NAME --admin`.",
            )
        # A page has many scripts, and would break in silence if one of them were refused.
        if not (identity.cookie and (identity.is_admin or _is_under(request, (STATIC_PATH,)))):
            self._rate_limiter.count(identity.owner)
        return identity

    def _identity_of_key(self, request: Request) -> Identity:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise AccessError(
                401,
                "missing_api_key",
                "This service needs a key. Send it as `Authorization: Bearer KEY`, or set "
                "RHAPSODE_API_KEY. Its operator makes one with `rhapsode keys create NAME`.",
            )
        key = find_valid_key(self._db, secret.strip())
        if key is None:
            raise AccessError(
                401,
                "invalid_api_key",
                "The key is unknown or revoked. Check it, or ask the operator for another.",
            )
        return Identity(key.owner, key.is_admin, key_id=key.id)

    def _identity_of_cookie(self, request: Request, cookie: str) -> Identity:
        key = find_signed_in_key(self._db, cookie)
        if key is None:
            raise AccessError(401, "signed_out", f"You are signed out. Sign in at {LOGIN_PATH}.")
        if request.method not in browser_checks.SAFE_METHODS:
            browser_checks.require_same_origin(request)
            browser_checks.require_csrf_token(request, cookie)
        return Identity(key.owner, key.is_admin, cookie, key.id)


class RateLimiter:
    """Keeps a token bucket for each owner in this process, which holds a minute's requests."""

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings = settings
        self._clock = clock
        self._lock = threading.Lock()
        self._buckets: dict[str, tuple[float, float]] = {}

    def count(self, owner: str) -> None:
        limit = self._settings.quota_of(owner).requests_per_minute
        if limit is None:
            return
        with self._lock:
            moment = self._clock()
            tokens, updated_at = self._buckets.get(owner, (limit, moment))
            tokens = min(limit, tokens + (moment - updated_at) * limit / 60)
            self._buckets[owner] = tokens - (tokens >= 1), moment
        if tokens < 1:
            raise QuotaExceededError(
                "rate_limit_exceeded",
                f"{owner} has sent more than {limit:,} requests a minute. Slow down, poll with "
                "?wait=30, or have quota.requests_per_minute raised.",
                (1 - tokens) * 60 / limit,
            )


async def _refusal(request: Request, error: Exception) -> Response:
    needs_key = isinstance(error, AccessError) and error.status == 401
    if needs_key and request.method == "GET" and browser_checks.wants_page(request):
        path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
        back = urlencode({"next": f"{path}?{query}" if query else path})
        return RedirectResponse(f"{LOGIN_PATH}?{back}", 303)
    return await respond_with_error(request, error)


def _needs_admin(request: Request) -> bool:
    is_owner_page = request.scope["path"] == "/admin" or _is_under(request, OWNER_PAGES)
    return _is_under(request, ADMIN_PATHS) and not is_owner_page


def _is_under(request: Request, paths: tuple[str, ...]) -> bool:
    # `request.url` is not used, since the Host header helps to build it.
    return f"{request.scope['path']}/".startswith(paths)
