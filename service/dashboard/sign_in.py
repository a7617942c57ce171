"""Exchanges an admin key for a cookie, which is not the key and ends with it."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from service.access.browsers import require_same_origin
from service.access.gate import COOKIE, LOGIN_PATH
from service.api.context import CallerParam
from service.dashboard.rendering import render
from store.api_keys import SIGN_IN_LASTS, find_valid_key, sign_in, sign_out

MAX_FORM_BYTES = 4096

Next = Annotated[str, Query(alias="next")]

router = APIRouter()


@router.get(LOGIN_PATH)
def login_page(request: Request, after: Next = "") -> Response:
    if request.state.identity is not None:  # No key exists, so there is nothing to sign in with.
        return RedirectResponse(_own_page(after), 303)
    return render(request, "login.html", error=None)


@router.post(LOGIN_PATH)
async def log_in(request: Request, after: Next = "") -> Response:
    require_same_origin(request)
    db = request.app.state.backends.db
    # Anybody may send this form, so it gets no room for files.
    form = await request.form(max_files=0, max_fields=8, max_part_size=MAX_FORM_BYTES)
    key = await run_in_threadpool(find_valid_key, db, str(form.get("key", "")).strip())
    if key is None:
        return render(request, "login.html", 401, error="That key is unknown or revoked.")
    if not key.is_admin:
        return render(request, "login.html", 403, error="That key is not an admin key.")
    response = RedirectResponse(_own_page(after), 303)
    # Behind a proxy that ends TLS, only the browser knows that it came over HTTPS.
    is_https = "https" in (request.url.scheme, request.headers.get("Origin", "").partition(":")[0])
    response.set_cookie(
        COOKIE,
        await run_in_threadpool(sign_in, db, key),
        max_age=int(SIGN_IN_LASTS.total_seconds()),
        httponly=True,
        samesite="lax",
        secure=is_https,
    )
    return response


@router.post("/admin/logout", status_code=204)
def log_out(request: Request, response: Response, caller: CallerParam) -> None:
    if cookie := request.state.identity.cookie:
        sign_out(caller.backends.db, cookie)
    response.delete_cookie(COOKIE)


def _own_page(path: str) -> str:
    return path if re.fullmatch(r"/(admin|docs)([/?][!-~]*)?", path) else "/admin"
