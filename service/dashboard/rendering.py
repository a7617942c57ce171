"""Turns a template into a page with strict security headers."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi import Request
from fastapi.responses import HTMLResponse

from books import formatting
from service.access.browser_checks import csrf_token

if TYPE_CHECKING:
    from jinja2 import Environment

CHART_HEIGHT, CHART_HEADROOM, BAR_WIDTH = 100, 0.92, 0.72
SECURITY_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    identity = getattr(request.state, "identity", None)
    token = csrf_token(identity and identity.cookie)
    page = (
        _templates()
        .get_template(template)
        .render(request=request, identity=identity, csrf_token=token, **values)
    )
    headers = {"Content-Security-Policy": _content_security_policy(), "Cache-Control": "no-store"}
    return HTMLResponse(page, status, SECURITY_HEADERS | headers)


def error_page(request: Request, status: int, code: str | None, message: str) -> HTMLResponse:
    title, link = HTTPStatus(status).phrase.capitalize(), ("/admin", "Go to the dashboard")
    if code == "job_not_found":
        title, link = "There is no such job", ("/admin/jobs", "Show all jobs")
        message = "It may have been deleted, or have expired."
    elif code == "batch_not_found":
        title, link = "There is no such batch", ("/admin/batches", "Show all batches")
        message = "It may have been deleted, or have expired."
    elif code == "project_not_found":
        title, link = "There is no such project", ("/admin/projects", "Show your projects")
        message = "It may have been deleted, or belong to another owner."
    elif code == "admin_only":
        title, message = "This page is for admins", "Your key opens your own work only."
    elif message.startswith(HTTPStatus.NOT_FOUND.phrase):
        title, message = "There is no such page", "Check the address for a typing error."
    return render(request, "error.html", status, title=title, message=message, link=link)


@dataclass(frozen=True)
class Chart:
    width: int
    peak: float
    bars: str
    line: str
    area: str


def chart(values: Sequence[float]) -> Chart:
    """Draw SVG paths that are one unit wide for each period."""
    peak = max(values)
    tops = [round(CHART_HEIGHT * (1 - CHART_HEADROOM * value / (peak or 1)), 1) for value in values]
    bars = "".join(
        f"M{x},{CHART_HEIGHT}V{min(top, CHART_HEIGHT - 2)}h{BAR_WIDTH}V{CHART_HEIGHT}z"
        for x, top in enumerate(tops)
        if values[x]
    )
    line = f"M0,{tops[0]}" + "".join(f"V{top}H{x + 1}" for x, top in enumerate(tops))
    return Chart(len(values), peak, bars, line, f"{line}V{CHART_HEIGHT}H0z")


def compile_templates() -> None:
    """Compile them now, so that the first visitor does not wait."""
    for name in _templates().list_templates():
        _templates().get_template(name)


@cache
def assets() -> dict[str, str]:
    """Read every script and style sheet, by its path under static/."""
    folder = Path(__file__).with_name("static")
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for path in folder.rglob("*.*")
    }


@cache
def _content_security_policy() -> str:
    # The login page has the styles inside it, since nothing else may be fetched without a key.
    styles = base64.b64encode(hashlib.sha256(assets()["dashboard.css"].encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{styles}'; "
        "img-src 'self' data:; media-src 'self' blob:; connect-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    )


@cache
def _templates() -> "Environment":
    # The imports are late, so that a command that only speaks does not wait for them.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from books.manuscripts.reader import SUFFIXES
    from service.dashboard.form_fields import option_labels

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "ago": formatting.ago,
        "counted": formatting.counted,
        "duration": formatting.duration,
        "from_now": lambda seconds: datetime.now(UTC) + timedelta(seconds=seconds),
        "number": "{:,}".format,
        "percent": formatting.percent,
        "size": formatting.size,
        "times": formatting.times,
    }
    environment.globals["manuscript_suffixes"] = ",".join(SUFFIXES)
    environment.globals |= {"assets": assets(), "chart": chart, "option_labels": option_labels()}
    return environment
