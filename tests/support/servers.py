"""Real servers on loopback, each in a folder of its own."""

import os
import random
import shutil
import socket
import subprocess
import tempfile
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
import redis

from tests.support.waiting import until

AWS = {
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def missing(what):
    """On CI everything is installed, so a skip there would hide a fault."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")


def program(name):
    found = shutil.which(name)
    if found is None and shutil.which("pg_config"):  # Debian keeps PostgreSQL's off PATH.
        folder = subprocess.check_output(["pg_config", "--bindir"], text=True).strip()
        found = shutil.which(name, path=folder)
    return found or missing(name)


def free_ports(count):
    """They are below those that the system hands out, so no connection takes one meanwhile."""
    ports = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)


class Server:
    user = None

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="rhapsode-test-"))
        self.ports = free_ports(8)
        self.port = self.ports[0]
        self.process = None
        self.env = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, cwd=self.folder, env=self.env,
                user=self.user,
            )  # fmt: skip

        def answers():
            assert self.process.poll() is None, log.read_text()
            try:
                self.probe()
            except (OSError, redis.RedisError, psycopg.OperationalError):
                return False
            return True

        until(answers)

    def kill(self):
        if self.process.poll() is None:
            family = psutil.Process(self.process.pid).children(recursive=True)
            self.process.kill()
            self.process.wait()
            for child in family:
                with suppress(psutil.NoSuchProcess):
                    child.kill()
            psutil.wait_procs(family, timeout=5)

    @contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()


class Redis(Server):
    def __init__(self, options=("--save", "")):
        super().__init__()
        self.options = options
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)

    def command(self):
        where = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [program("redis-server"), *self.options, *where]

    def probe(self):
        self.client.ping()


class Postgres(Server):
    def __init__(self):
        super().__init__()
        self.programs = Path(program("initdb")).resolve().parent
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self.user = "nobody"
            shutil.chown(self.folder, self.user)
        subprocess.run(
            [self.programs / "initdb", "-U", "rhapsode", "-A", "trust", "--no-sync", "-E", "UTF8",
             "--no-locale", "data"],
            cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL,
        )  # fmt: skip

    def command(self):
        where = ["-h", "127.0.0.1", "-p", str(self.port), "-k", self.folder]
        return [self.programs / "postgres", "-D", "data", "-F", *where]

    def probe(self):
        psycopg.connect(self.url("postgres")).close()

    def url(self, database):
        return f"postgresql://rhapsode@127.0.0.1:{self.port}/{database}"

    def new_database(self, name=None, template="template1"):
        name = name or f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


class TlsRedis(Server):
    """Its certificate is self-signed, for 127.0.0.1."""

    def __init__(self):
        super().__init__()
        self.url = f"rediss://127.0.0.1:{self.port}/0"
        self.certificate = self.folder / "certificate.pem"
        subprocess.run(
            [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=t",
             "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem",
             "-out", self.certificate],
            cwd=self.folder, check=True, capture_output=True,
        )  # fmt: skip

    def command(self):
        return [
            program("redis-server"), "--save", "", "--bind", "127.0.0.1", "--port", "0",
            "--tls-port", str(self.port), "--tls-cert-file", self.certificate,
            "--tls-key-file", "key.pem", "--tls-auth-clients", "no",
        ]  # fmt: skip

    def probe(self):
        redis.Redis.from_url(self.url, ssl_ca_certs=str(self.certificate)).ping()


class PgBouncer(Server):
    """In transaction mode. Each transaction goes to the server connection that is idle longest."""

    def __init__(self, postgres):
        super().__init__()
        self.user = postgres.user
        if self.user:
            shutil.chown(self.folder, self.user)
        server = f"host=127.0.0.1 port={postgres.port} user=rhapsode"
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = {server}\nalias = {server} dbname=aliased\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
            "server_round_robin = 1\nserver_idle_timeout = 5\n"
        )

    def command(self):
        return [
            shutil.which("pgbouncer", path="/usr/sbin") or program("pgbouncer"),
            "pgbouncer.ini",
        ]

    def probe(self):
        psycopg.connect(self.url("postgres")).close()

    url = Postgres.url

    def in_front_of(self, url):
        return self.url(url.rpartition("/")[2])


class SeaweedFS(Server):
    OPTIONS = (
        "server", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=0", "-s3",
        "-s3.port.iceberg=0",
    )  # fmt: skip

    def __init__(self, options=OPTIONS, keys=AWS):
        super().__init__()
        self.options = options
        self.env = {**os.environ, **keys}
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self):
        names = [f"{part}.port{grpc}" for part in ("s3", "master", "volume", "filer")
                 for grpc in ("", ".grpc")]  # fmt: skip
        ports = [f"-{name}={port}" for name, port in zip(names, self.ports, strict=True)]
        # Of a repeated option, the last counts.
        where = [f"-dir={self.folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", *ports]
        return [program("weed"), *self.options, *where]

    def probe(self):
        urllib.request.urlopen(f"{self.url}/healthz", timeout=2).close()
