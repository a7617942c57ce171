from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from configs.importing import quick_imports
from configs.loading import load_settings
from configs.logs import start_logging
from rhapsode.cli.terminal import WORKERS_ARE_STARTING, warn
from rhapsode.local.host import Host
from tasks.runtime.slots import PreloadHint, cpu_workers, plan_slots

if TYPE_CHECKING:
    from rhapsode.client import Client

MAX_LOG_BYTES = 10 * 2**20


@contextmanager
def connect(
    server: str | None,
    config: Path | None,
    workers: int | None = 0,
    at_most: int | None = None,
    job: Mapping[str, Any] | None = None,
) -> Iterator["Client"]:
    """Yield a client of the server, or else of this home's service, which it may start.

    `workers` and `at_most` size that service's pool. None means one for each usable core.
    `job` has the options of the job to come, so that its voice can be loaded meanwhile.
    """
    if server is not None:
        from rhapsode.client import Client

        with Client(server) as client:
            yield client
        return
    settings = load_settings(config)
    if workers is None and at_most is not None:
        workers = min(at_most, cpu_workers(settings))
    log = settings.folder("logs") / "local.log"
    with suppress(FileNotFoundError):
        if log.stat().st_size > MAX_LOG_BYTES:
            log.replace(log.with_suffix(".old.log"))
    start_logging(settings.log_format, log)
    slots = plan_slots(settings, count=workers)
    hint = PreloadHint(job["model"], job["voice"]) if job else None
    with (
        log.open("ab") as worker_log,
        closing(Host(settings, slots, warn, worker_log, hint)) as host,
    ):
        click.get_current_context().meta[WORKERS_ARE_STARTING] = host.is_starting_workers
        if job and host.home.answering_holder() is None:
            host.take_free_workers()  # They take the longest, so they start before all else.
        with quick_imports():
            from rhapsode.client import Client
            from rhapsode.local.transport import HomeTransport
        with Client("http://localhost", transport=HomeTransport(host)) as client:
            yield client
