"""Keeps a page on another site from using a browser that can reach the service."""

import hashlib
import hmac
from ipaddress import IPv6Address, ip_address
from typing import Literal
from urllib.parse import urlsplit

from starlette.requests import Request

CSRF_HEADER = "X-CSRF-Token"
SAFE_METHODS = ("GET", "HEAD")
API_PATHS = ("/v1/", "/metrics/", "/openapi.json/", "/healthz/", "/readyz/")


class AccessError(Exception):
    def __init__(self, status: Literal[401, 403, 503], code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.code = code


def require_localhost(request: Request) -> None:
    """Guard a service with no key. A site can point its own name at 127.0.0.1, so check Host."""
    host = request.headers.get("Host", "")
    origin = request.headers.get("Origin")
    if not _is_localhost(host) or (request.client and _is_remote(request.client.host)):
        raise AccessError(
            403,
            "not_local",
            "This service has no key yet, so it answers only at localhost, on its own machine. "
            "Make a key with `rhapsode keys create NAME --admin`.",
        )
    if origin is not None and not _is_same_origin(origin, host):
        raise _cross_origin_error()
    is_followed_link = (
        request.method in SAFE_METHODS and request.headers.get("Sec-Fetch-Dest") == "document"
    )
    if not is_followed_link:
        require_same_origin(request)


def require_same_origin(request: Request) -> None:
    """A program that sends neither header is no browser, and so carries nobody's cookie."""
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    if site is not None:
        if site not in ("same-origin", "none"):
            raise _cross_origin_error()
    elif origin is not None and not _is_same_origin(origin, request.headers.get("Host", "")):
        raise _cross_origin_error()


def wants_page(request: Request) -> bool:
    """Tell a person's browser from a program. The API's own routes give JSON to both."""
    is_api = f"{request.scope['path']}/".startswith(API_PATHS)
    return "text/html" in request.headers.get("Accept", "") and not is_api


def csrf_token(cookie: str | None) -> str:
    return hashlib.sha256(f"csrf {cookie}".encode()).hexdigest() if cookie else ""


def require_csrf_token(request: Request, cookie: str) -> None:
    sent = request.headers.get(CSRF_HEADER, "")
    if not hmac.compare_digest(sent.encode(), csrf_token(cookie).encode()):
        raise AccessError(403, "csrf_failed", "This page is out of date. Reload it, and try again.")


def _is_localhost(host: str) -> bool:
    try:
        name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
        return f".{name}".endswith(".localhost") or ip_address(name).is_loopback
    except ValueError:
        return False


def _is_remote(peer: str) -> bool:
    """A proxy on this machine may give the address of its own client."""
    try:
        address = ip_address(peer)
    except ValueError:
        return False
    return not ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback


def _is_same_origin(origin: str, host: str) -> bool:
    return origin.lower() in (f"http://{host.lower()}", f"https://{host.lower()}")


def _cross_origin_error() -> AccessError:
    return AccessError(
        403,
        "cross_origin",
        "A page on another origin may use this service only with a key, and only if the setting "
        "allowed_origins lists it. Otherwise call the service from a server.",
    )
