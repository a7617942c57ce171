"""The guard's decisions are tested as a function. Connections go only to our own server."""

import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address, ip_network

import pytest

from books.fetching.addresses import is_allowed
from books.fetching.fetch import FetchError, fetch
from configs.settings import Fetch

CLOSED = Fetch(allow=(), timeout_seconds=60, max_redirects=2)
OPEN = Fetch(allow=("127.0.0.1/32",), timeout_seconds=60, max_redirects=2)


@pytest.mark.parametrize(
    "address",
    """
    0.0.0.0 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 192.0.0.8
    198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1
    ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1
    2600::5efe:a00:1
    """.split(),  # noqa: SIM905
)
def test_addresses_that_are_not_public_are_refused(address):
    assert not is_allowed(ip_address(address), [])


@pytest.mark.parametrize("address", ["93.184.0.1", "::ffff:93.184.0.1", "2606:2800::1"])
def test_public_addresses_pass(address):
    assert is_allowed(ip_address(address), [])


def test_the_operator_can_list_a_network():
    listed = [ip_network("10.2.0.0/16")]
    verdicts = [
        is_allowed(ip_address(a), listed) for a in ("10.2.3.4", "::ffff:10.2.3.4", "10.3.0.1")
    ]
    assert verdicts == [True, True, False]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.headers["Host"], self.path))
        _, action, target = self.path.split("/", 2)
        if action == "drip":
            with suppress(OSError):
                for byte in b"HTTP/1.1 200 OK\r\n" + b"Slow: yes\r\n" * 100:
                    self.wfile.write(bytes([byte]))
                    time.sleep(0.05)
            return
        self.send_response({"go": 302, "missing": 404}.get(action, 200))
        self.send_header("Location", target if ":" in target else f"/{target}")
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(b"x" * (5000 if action == "large" else 3))

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as ours:
        ours.requests, ours.url = [], f"http://127.0.0.1:{ours.server_port}"
        threading.Thread(target=ours.serve_forever, args=[0.02], daemon=True).start()
        yield ours
        ours.shutdown()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_nothing_is_sent_to_an_address_that_is_not_listed(server, host):
    with pytest.raises(FetchError, match=r"fetch\.allow"):
        fetch(f"http://{host}:{server.server_port}/clip/", CLOSED, 1000)
    assert server.requests == []


def test_a_redirect_is_followed_and_checked_like_the_first_address(server):
    assert fetch(f"{server.url}/go/go/clip/", OPEN, 1000) == b"xxx"
    with ThreadingHTTPServer(("127.0.0.2", 0), Handler) as unlisted:
        elsewhere = f"http://127.0.0.2:{unlisted.server_port}/clip/"
        with pytest.raises(FetchError, match=r"127\.0\.0\.2 is not a public address"):
            fetch(f"{server.url}/go/{elsewhere}", OPEN, 1000)


def test_it_connects_to_the_address_that_it_checked(server, monkeypatch):
    real, look_ups = socket.getaddrinfo, []

    def resolve(host, *rest, **options):
        look_ups.append(host)
        return real("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    host = f"clips.invalid:{server.server_port}"
    assert fetch(f"http://{host}/clip/", OPEN, 1000) == b"xxx"
    assert (look_ups, server.requests) == (["clips.invalid"], [(host, "/clip/")])


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/large/", "larger than"),
        ("/missing/", "answered 404"),
        ("/go/go/go/clip/", "more than 2 times"),
        ("/go/file:///no/such/file", "only http and https"),
    ],
)
def test_limits(server, path, cause):
    with pytest.raises(FetchError, match=cause):
        fetch(server.url + path, OPEN, 1000)


def test_a_server_that_drips_runs_out_of_time(server):
    with pytest.raises(FetchError, match=r"more than 0\.5 seconds"):
        fetch(f"{server.url}/drip/", OPEN.model_copy(update={"timeout_seconds": 0.5}), 1000)
