"""Exchanges a key for a session cookie, which stops working when the key is revoked."""

import re
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from service.access.authentication import COOKIE, LOGIN_PATH
from service.access.browser_checks import AccessError, csrf_token, require_same_origin, wants_page
from service.api.context import CallerParam
from service.dashboard.rendering import SECURITY_HEADERS, render
from store.api_keys import SIGN_IN_LIFETIME, find_valid_key, sign_in, sign_out

MAX_FORM_BYTES = 4096
REFUSALS = {"invalid_api_key": "That key is unknown or revoked."}

NextPage = Annotated[str, Query(alias="next")]

router = APIRouter()


@router.get(LOGIN_PATH)
def login_page(request: Request, next_page: NextPage = "", error: str = "") -> Response:
    if request.state.identity is not None:  # No key exists, so there is nothing to sign in with.
        return RedirectResponse(_safe_redirect(next_page), 303)
    return render(request, "login.html", error=REFUSALS.get(error))


@router.post(LOGIN_PATH)
async def log_in(request: Request, next_page: NextPage = "") -> Response:
    require_same_origin(request)
    db = request.app.state.backends.db
    # Anybody may send this form, so it may hold no files.
    form = await request.form(max_files=0, max_fields=8, max_part_size=MAX_FORM_BYTES)
    key = await run_in_threadpool(find_valid_key, db, str(form.get("key", "")).strip())
    if key is None:
        return _refuse(request, next_page, "invalid_api_key")
    if replaced := request.cookies.get(COOKIE):
        await run_in_threadpool(sign_out, db, replaced)
    response = RedirectResponse(_safe_redirect(next_page), 303)
    # Behind a proxy that ends TLS, only the browser knows that it came over HTTPS.
    is_https = "https" in (request.url.scheme, request.headers.get("Origin", "").partition(":")[0])
    response.set_cookie(
        COOKIE,
        await run_in_threadpool(sign_in, db, key),
        max_age=int(SIGN_IN_LIFETIME.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=is_https,
    )
    return response


@router.get("/admin/session")
def session(request: Request, response: Response) -> dict[str, str]:
    """An open page asks for this when another tab may have signed in."""
    identity = request.state.identity
    response.headers.update(SECURITY_HEADERS | {"Cache-Control": "no-store"})
    return {"owner": identity.owner, "csrf_token": csrf_token(identity.cookie)}


@router.post("/admin/logout", status_code=204)
def log_out(request: Request, response: Response, caller: CallerParam) -> None:
    if cookie := request.state.identity.cookie:
        sign_out(caller.backends.db, cookie)
    response.delete_cookie(COOKIE)


def _refuse(request: Request, next_page: str, code: str) -> Response:
    """A browser is redirected, so that Back and reload do not ask to send the key again."""
    if not wants_page(request):
        raise AccessError(401, code, REFUSALS[code])
    return RedirectResponse(f"{LOGIN_PATH}?{urlencode({'next': next_page, 'error': code})}", 303)


def _safe_redirect(path: str) -> str:
    return path if re.fullmatch(r"/(admin|docs)([/?][!-~]*)?", path) else "/admin"
