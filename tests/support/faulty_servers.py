"""Servers on loopback that can misbehave: a proxy in front of S3, and a hub of models."""

import hashlib
import random
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, BaseServer, ThreadingTCPServer
from typing import TypeVar

ServerT = TypeVar("ServerT", bound=BaseServer)

_BUSY = b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


@contextmanager
def running(server: ServerT) -> Iterator[ServerT]:
    with server:
        threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = ("127.0.0.1", port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.delay_seconds = 0.0
        self.failing_share = 0.0  # Of requests that are refused, and of answers that are cut short.
        self.upsets = 0


class _Relay(BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.target) as far:
            threading.Thread(target=self._pump, args=[far, self.request], daemon=True).start()
            self._pump(self.request, far)

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        proxy = self.server
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while content := source.recv(1 << 20):
                fails = random.random() < proxy.failing_share
                proxy.upsets += fails or proxy.delay_seconds > 0
                time.sleep(proxy.delay_seconds)
                if fails:
                    is_request = source is self.request
                    self.request.sendall(_BUSY if is_request else content[: len(content) // 2])
                    break
                sink.sendall(content)
        for end in (source, sink):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Hub(ThreadingHTTPServer):
    """It has a voice of any name. A download meets the next of `mishaps`, if there is one."""

    MISHAPS = ("refused", "cut short", "garbled")

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Download)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.mishaps: deque[str] = deque()


class _Download(BaseHTTPRequestHandler):
    server: Hub

    def do_HEAD(self, status: int = 200) -> bytes:
        content = self.path.rpartition("/")[2].encode().ljust(4096, b"\x99")
        self.send_response(status)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self) -> None:
        mishaps = self.server.mishaps
        mishap = mishaps.popleft() if mishaps and "/resolve/" in self.path else None
        content = self.do_HEAD(403 if mishap == "refused" else 200)
        spoilt = {"cut short": content[:2048], "garbled": content[:-1] + b"\x77"}
        with suppress(OSError):
            self.wfile.write(spoilt.get(mishap or "", content))

    def log_message(self, *_arguments: object) -> None:
        pass
