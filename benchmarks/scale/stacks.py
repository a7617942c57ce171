"""The embedded stores, or PostgreSQL, Redis and SeaweedFS on this machine."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.common import listening
from benchmarks.scale.hum import humming
from benchmarks.scale.usage import family, workers_by_role
from configs.loading import load_settings
from migrations.schema import open_database
from store.database import Database
from store.workers import live_workers
from tasks.runtime.slots import plan_slots
from tests.support.servers import AWS, Postgres, Redis, SeaweedFS, Server

STACKS = ("embedded", "servers")


@dataclass(frozen=True)
class Stack:
    folder: Path
    env: dict[str, str]
    db: Database
    servers: dict[str, Server]

    @property
    def journal(self) -> Path:
        return self.folder / "journal"

    def server_processes(self) -> dict[str, list[psutil.Process]]:
        return {name: family(server.process.pid) for name, server in self.servers.items()}

    @contextmanager
    def serving(self, workers: int) -> Iterator[tuple[str, dict[str, list[psutil.Process]]]]:
        """The service's URL and its processes by role, once every worker is there."""
        slots = plan_slots(load_settings(environ=self.env), count=workers)
        with listening(self.env, "--workers", str(workers)) as (url, server):
            while len(live_workers(self.db)) < sum(not slot.is_for_proofs for slot in slots):
                time.sleep(0.2)
            yield url, {"API": [psutil.Process(server.pid)], **workers_by_role(self.db)}


class _Postgres(Postgres):
    """It counts statements, and syncs its log as a real one does."""

    def command(self) -> list[str]:
        counting = ["-c", "shared_preload_libraries=pg_stat_statements"]
        return [part for part in super().command() if part != "-F"] + counting


@contextmanager
def open_stack(name: str, *, is_real: bool = False, **hum: float) -> Iterator[Stack]:
    """With the stand-in for its only engine, unless it `is_real`."""
    with ExitStack() as closers:
        folder = Path(closers.enter_context(tempfile.TemporaryDirectory()))
        env = {k: v for k, v in os.environ.items() if not k.startswith(("RHAPSODE_", "AWS_"))}
        env["RHAPSODE_HOME"] = str(folder / "home")
        env |= {} if is_real else humming(folder / "journal", **hum)
        servers = {}
        if name == "servers":
            kinds = (_Postgres, Redis, SeaweedFS)
            postgres, redis, s3 = (closers.enter_context(kind()) for kind in kinds)
            servers = {"PostgreSQL": postgres, "Redis": redis, "SeaweedFS": s3}
            env.update(
                AWS,
                AWS_ENDPOINT_URL=s3.url,
                RHAPSODE_DATABASE_URL=postgres.new_database(),
                RHAPSODE_BROKER_URL=redis.url,
                RHAPSODE_STORAGE_URL="s3://scale/audio",
            )
        db = closers.enter_context(open_database(load_settings(environ=env)))
        yield Stack(folder, env, db, servers)
