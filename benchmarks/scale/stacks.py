"""The embedded stores, or PostgreSQL, Redis and SeaweedFS on this machine."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.scale.hum import humming
from tests.support.servers import AWS, Postgres, Redis, SeaweedFS, Server

STACKS = ("embedded", "servers")


@dataclass(frozen=True)
class Stack:
    folder: Path
    env: dict[str, str]
    servers: dict[str, Server] = field(default_factory=dict)

    @property
    def journal(self) -> Path:
        return self.folder / "journal"


class _Postgres(Postgres):
    """It counts statements, and syncs its log as a real one does."""

    def command(self) -> list[str]:
        counting = ["-c", "shared_preload_libraries=pg_stat_statements"]
        return [part for part in super().command() if part != "-F"] + counting


@contextmanager
def open_stack(name: str, **hum: float) -> Iterator[Stack]:
    with ExitStack() as closers:
        folder = Path(closers.enter_context(tempfile.TemporaryDirectory()))
        env = {k: v for k, v in os.environ.items() if not k.startswith(("RHAPSODE_", "AWS_"))}
        stack = Stack(folder, env | {"RHAPSODE_HOME": str(folder / "home")})
        stack.env.update(humming(stack.journal, **hum))
        if name == "servers":
            kinds = (_Postgres, Redis, SeaweedFS)
            postgres, redis, s3 = (closers.enter_context(kind()) for kind in kinds)
            stack.servers.update({"PostgreSQL": postgres, "Redis": redis, "SeaweedFS": s3})
            stack.env.update(
                AWS,
                AWS_ENDPOINT_URL=s3.url,
                RHAPSODE_DATABASE_URL=postgres.new_database(),
                RHAPSODE_BROKER_URL=redis.url,
                RHAPSODE_STORAGE_URL="s3://scale/audio",
            )
        yield stack
