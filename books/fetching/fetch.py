import asyncio
import base64
import re
import socket
from collections.abc import Awaitable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, suppress
from functools import cache
from ipaddress import ip_address
from typing import TypeVar

import httpx2

from books.errors import InvalidRequestError
from books.fetching.addresses import Address, is_allowed
from configs.limits import MB
from configs.settings import Fetch

T = TypeVar("T")

# Not the event loop's own threads, which it would wait for past the deadline.
_RESOLVERS = ThreadPoolExecutor(thread_name_prefix="resolver")
# Loading them costs more than all the rest of sending a webhook.
_trusted_authorities = cache(httpx2.create_ssl_context)

CHECK_SECONDS = 3


class FetchError(Exception):
    pass


class ForbiddenUrlError(FetchError):
    """Trying again will not help."""


def fetch(url: str, settings: Fetch, max_bytes: int) -> bytes:
    """Bounded in size, time and redirects."""
    return _within(settings.timeout_seconds, _follow(url, settings, max_bytes))


def post(url: str, headers: Mapping[str, str], body: bytes, settings: Fetch) -> httpx2.Response:
    """No redirect is followed, and the answer's body is not read."""

    async def send() -> httpx2.Response:
        async with _transport() as transport:
            response = await _send(transport, httpx2.URL(url), settings, headers, body)
            await response.aclose()
            return response

    return _within(settings.timeout_seconds, send())


def check_url(url: str, settings: Fetch) -> None:
    """Connects to nothing."""

    async def look_up() -> None:
        await _allowed_addresses(httpx2.URL(url), settings)

    _within(settings.timeout_seconds, look_up())


def _transport() -> httpx2.AsyncHTTPTransport:
    return httpx2.AsyncHTTPTransport(verify=_trusted_authorities())


def _within(seconds: float, action: Awaitable[T]) -> T:
    """Call it from a thread that runs no event loop."""
    try:
        # One deadline over everything: a time-out for each read would let a server drip for ever.
        return asyncio.run(asyncio.wait_for(action, seconds))
    except TimeoutError as error:
        raise FetchError(f"it took more than {seconds:g} seconds") from error
    except (httpx2.InvalidURL, UnicodeError) as error:
        raise ForbiddenUrlError(str(error).rstrip(".")) from error
    except (httpx2.HTTPError, OSError, ValueError, OverflowError) as error:
        raise FetchError(str(error).rstrip(".") or "the connection broke") from error


async def _follow(location: str, settings: Fetch, max_bytes: int) -> bytes:
    url = httpx2.URL(location)
    for _ in range(settings.max_redirects + 1):
        # A transport for each hop: it uses no proxy, and shares no connection between two names.
        async with (
            _transport() as transport,
            aclosing(await _send(transport, url, settings)) as response,
        ):
            if not response.has_redirect_location:
                return await _read(response, max_bytes)
            url = url.join(response.headers["Location"])
    raise FetchError(f"it redirects more than {settings.max_redirects} times")


async def _allowed_addresses(url: httpx2.URL, settings: Fetch) -> list[Address]:
    if url.scheme not in ("http", "https") or not url.host:
        raise ForbiddenUrlError("only http and https URLs are fetched")
    if not 0 < (url.port if url.port is not None else 80) < 2**16:
        raise ForbiddenUrlError(f"there is no port {url.port}")
    host = url.raw_host.decode()
    if not re.fullmatch(r"[\w.:-]+", host):
        raise ForbiddenUrlError(f"{host!r} is not a host's name")
    looking_up = _RESOLVERS.submit(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
    found = await asyncio.wrap_future(looking_up)
    addresses = list(dict.fromkeys(ip_address(info[4][0]) for info in found))
    if not all(is_allowed(address, settings.allow) for address in addresses):
        raise ForbiddenUrlError(f"{host} is not a public address, and fetch.allow does not list it")
    return addresses


async def _send(
    transport: httpx2.AsyncHTTPTransport,
    url: httpx2.URL,
    settings: Fetch,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
) -> httpx2.Response:
    host = url.raw_host.decode()
    addresses = await _allowed_addresses(url, settings)
    headers = {"Host": url.netloc.decode(), "User-Agent": "Rhapsode", **(headers or {})}
    if url.userinfo:
        credentials = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
        headers["Authorization"] = f"Basic {credentials}"
    for address in addresses:
        # To the address that was checked: a second look-up might give another.
        request = httpx2.Request(
            "GET" if body is None else "POST",
            url.copy_with(host=str(address)),
            headers=headers,
            content=body,
            extensions={"sni_hostname": host, "timeout": {"connect": settings.timeout_seconds / 3}},
        )
        try:
            return await transport.handle_async_request(request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            if address == addresses[-1]:
                raise
    raise FetchError(f"{host} has no address")


async def _read(response: httpx2.Response, max_bytes: int) -> bytes:
    if response.status_code != httpx2.codes.OK:
        raise FetchError(f"the server answered {response.status_code}")
    content = bytearray()
    async for chunk in response.aiter_raw():  # Never decompressed, so it cannot swell.
        content += chunk
        if len(content) > max_bytes:
            raise FetchError(f"it is larger than {max_bytes / MB:g} MB")
    return bytes(content)


def check_webhook_url(url: str, settings: Fetch) -> None:
    """A name that does not resolve passes, since it may by the time that the job ends."""
    with suppress(FetchError):
        try:
            check_url(url, settings.model_copy(update={"timeout_seconds": CHECK_SECONDS}))
        except ForbiddenUrlError as error:
            raise InvalidRequestError(
                f"Cannot use webhook_url: {error}. Give a public http(s) URL.", param="webhook_url"
            ) from error
