"""The commands that run the service."""

import ipaddress
import json
import socket
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from books.formatting import counted
from configs.devices import DEVICE_TYPES
from configs.errors import SetupError
from configs.logs import start_logging
from rhapsode.cli import options
from rhapsode.cli.terminal import note, warn

if TYPE_CHECKING:
    from configs.settings import Settings

CHECK_SECONDS = 0.5
LISTEN_BACKLOG = 2048


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@options.workers
@options.config
def serve(host: str, port: int, workers: int | None, config: Path | None) -> None:
    """Run the API and the dashboard, with local workers unless --workers is 0."""
    from configs.loading import load_settings
    from rhapsode.local.host import Host
    from service.access.authentication import set_up_keys
    from tasks.runtime.slots import plan_slots

    settings = load_settings(config)
    start_logging(settings.log_format)
    with (
        _listen(host, port, is_keyed=set_up_keys(settings)) as listener,
        closing(Host(settings, plan_slots(settings, count=workers), warn)) as service,
        suppress(KeyboardInterrupt),
    ):
        service.take_what_is_free()
        if workers != 0 and not service.has_workers:
            note("Another process runs this home's workers. Ours start when it ends.")
        service.serve(listener)
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        note(f"Rhapsode is listening on {url}. See {url}/admin, and /docs for its routes.")
        while True:
            time.sleep(CHECK_SECONDS)
            service.take_what_is_free()


@click.command()
@click.option(
    "--device",
    default="auto",
    show_default=True,
    help="Such as cpu, cuda:0, xpu or remote. auto is the CPU and every accelerator found.",
)
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many to start.  [default: one for each usable core, or one on an accelerator]",
)
@click.option("--alone", is_flag=True, help="Start no workers for other device types.")
@click.option("--check", is_flag=True, help="Only check that this machine has a live worker.")
@options.config
def worker(device: str, workers: int | None, alone: bool, check: bool, config: Path | None) -> None:
    """Run workers for one device, and replace any that die."""
    from configs.loading import load_settings
    from tasks.runtime.pool import WorkerPool
    from tasks.runtime.slots import plan_slots

    settings = load_settings(config)
    if check:
        _check_workers(settings)
        return
    slots = plan_slots(settings, device, workers, alone=alone)
    queue = slots[0].queue
    if queue != "cpu" and not any(queue in each.devices for each in settings.engines.values()):
        warn(f"No engine is served on {queue}. Add it to an engine's `devices` in the settings.")
    start_logging(settings.log_format)
    counts = Counter(slot.device for slot in slots if slot.queue in DEVICE_TYPES)
    starting = (f"{counted(count, 'worker')} on {each}" for each, count in counts.items())
    note(f"Starting {', '.join(starting)}.")
    with closing(WorkerPool(settings, slots)) as pool, suppress(KeyboardInterrupt):
        while True:
            time.sleep(CHECK_SECONDS)
            pool.check()


@click.command()
@options.config
def migrate(config: Path | None) -> None:
    """Create the database's tables, or bring them up to this version."""
    from configs.loading import load_settings
    from migrations import schema
    from store.database import Database

    with closing(Database(load_settings(config))) as db:
        before = schema.migrate(db)
    state = "already at" if before == schema.HEAD else "now at"
    note(f"The database is {state} schema {schema.HEAD}.")


@click.command()
@options.config
def adopt(config: Path | None) -> None:
    """Make this machine's storage, version and models the deployment's.

    Use it after the storage is lost, or to switch over while old processes still run. Processes
    that differ then take no work. Nothing is deleted.
    """
    from configs.loading import load_settings
    from tasks.backends import open_backends

    with closing(open_backends(load_settings(config), "command")) as backends:
        has_the_audio = backends.membership.adopt()
    note(f"The deployment now keeps its audio in {backends.blobs.location}.")
    if not has_the_audio:
        warn(
            "It lacks audio that the database names. Takes and files are made again when they are "
            "asked for, but voices must be added again from their clips. If this is the wrong "
            "storage, run `rhapsode adopt` again with the right one."
        )


@click.command()
@click.argument("voices", nargs=-1, metavar="[VOICE]...")
@click.option("--device", type=click.Choice(DEVICE_TYPES), default="cpu", show_default=True)
@options.config
def pull(voices: tuple[str, ...], device: str, config: Path | None) -> None:
    """Download what the settings need, and these voices, so that all works offline."""
    from configs.loading import load_settings
    from models.pull import pull_models
    from rhapsode.cli.progress import Bar

    with closing(Bar()) as bar:
        pulled, skipped = pull_models(load_settings(config), device, voices, bar.report)
    for message in skipped:
        warn(message)
    note(f"Ready to work offline: {', '.join(pulled) or 'nothing'}.")


@click.command()
@options.as_json
@options.config
def gc(as_json: bool, config: Path | None) -> None:
    """Remove expired jobs and unused audio, and hold the cache to its size."""
    from configs.loading import load_settings
    from tasks.backends import open_backends
    from tasks.maintenance.garbage_collection import collect_garbage

    with closing(open_backends(load_settings(config), "command")) as backends:
        removed = collect_garbage(backends)
    for warning in removed.warnings:
        warn(warning)
    if as_json:
        click.echo(json.dumps(vars(removed), indent=2))
        return
    note(
        f"Removed {counted(removed.jobs, 'job')}, {counted(removed.projects, 'project')}, "
        f"{counted(removed.outputs, 'output')}, {counted(removed.takes, 'take')}, "
        f"{counted(removed.references, 'reference')} and "
        f"{counted(removed.stray_blobs, 'stray blob')}. "
        f"The outputs and takes held {removed.freed_bytes / 1e6:,.1f} MB."
    )


def _check_workers(settings: "Settings") -> None:
    from migrations.schema import open_database
    from store.workers import live_workers

    host = socket.gethostname()
    with open_database(settings) as db:
        # A drained worker counts, or a supervisor would restart it undrained.
        live = live_workers(db) + live_workers(db, draining=True)
    here = [worker for worker in live if worker.host == host]
    if here:
        note(f"This machine has {counted(len(here), 'live worker')}.")
        return
    from tasks.backends import open_backends

    with closing(open_backends(settings, "command")) as backends:
        for refusal in backends.membership.refusals():
            if (refusal.host, refusal.role) == (host, "worker"):
                raise SetupError(f"This machine's workers take no work. {refusal.message}")
    raise SetupError("This machine has no live worker. Start one with `rhapsode worker`.")


def _listen(host: str, port: int, *, is_keyed: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        address = socket.getaddrinfo(host or None, port, family, flags=socket.AI_PASSIVE)[0][4][0]
        if not (is_keyed or ipaddress.ip_address(address).is_loopback):
            raise SetupError(
                f"No key exists yet, so anyone who could reach {address} could use this service. "
                "Make one with `rhapsode keys create NAME --admin`, or leave --host out."
            )
        listener = socket.create_server((str(address), port), family=family, backlog=LISTEN_BACKLOG)
    except (OSError, TypeError, UnicodeError) as error:
        raise SetupError(
            f"Cannot listen on {host}, port {port}: {error}. Choose another --host or --port."
        ) from error
    # Connections inherit it. Without it, every small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
