import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from ipaddress import ip_address

import httpx2

from configs.settings import Fetch
from service.fetching.addresses import is_allowed

# Not the event loop's own threads, which it would wait for past the deadline.
_RESOLVERS = ThreadPoolExecutor(thread_name_prefix="resolver")


class FetchError(Exception):
    pass


def fetch(url: str, settings: Fetch, max_bytes: int) -> bytes:
    """Bounded in size, time and redirects. Call it from a thread that runs no event loop."""
    try:
        # One deadline over everything: a time-out for each read would let a server drip for ever.
        return asyncio.run(asyncio.wait_for(_follow(url, settings, max_bytes), settings.seconds))
    except TimeoutError as error:
        raise FetchError(f"it took more than {settings.seconds:g} seconds") from error
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, OverflowError) as error:
        raise FetchError(str(error).rstrip(".") or "the connection broke") from error


async def _follow(location: str, settings: Fetch, max_bytes: int) -> bytes:
    url = httpx2.URL(location)
    for _ in range(settings.redirects + 1):
        # A transport for each hop: it uses no proxy, and shares no connection between two names.
        async with (
            httpx2.AsyncHTTPTransport() as transport,
            aclosing(await _get(transport, url, settings)) as response,
        ):
            if not response.has_redirect_location:
                return await _read(response, max_bytes)
            url = url.join(response.headers["Location"])
    raise FetchError(f"it redirects more than {settings.redirects} times")


async def _get(
    transport: httpx2.AsyncHTTPTransport, url: httpx2.URL, settings: Fetch
) -> httpx2.Response:
    if url.scheme not in ("http", "https") or not url.host:
        raise FetchError("only http and https URLs are fetched")
    host = url.raw_host.decode()
    looking_up = _RESOLVERS.submit(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
    found = await asyncio.wrap_future(looking_up)
    addresses = list(dict.fromkeys(ip_address(info[4][0]) for info in found))
    if not all(is_allowed(address, settings.allow) for address in addresses):
        raise FetchError(f"{host} is not a public address, and fetch.allow does not list it")
    for address in addresses:
        # To the address that was checked: a second look-up might give another.
        request = httpx2.Request(
            "GET",
            url.copy_with(host=str(address)),
            headers={"Host": url.netloc.decode(), "User-Agent": "Rhapsode"},
            extensions={"sni_hostname": host, "timeout": {"connect": settings.seconds / 3}},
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
            raise FetchError(f"it is larger than {max_bytes / 2**20:g} MB")
    return bytes(content)
