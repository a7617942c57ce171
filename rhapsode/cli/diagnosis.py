"""The checks behind `rhapsode doctor`. One that fails does not stop the others."""

import hashlib
import io
import os
import secrets
import shutil
import ssl
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

import httpx2

from books.formatting import counted
from configs.devices import CPU
from configs.errors import SetupError
from configs.settings import Settings
from migrations.schema import HEAD, open_database
from models import devices
from models.asr.checkpoint import NEEDS, Checkpoint
from models.catalog import Catalog, VoiceRequest
from models.errors import ModelUnavailableError, RefusedError
from models.extras import ADD_TORCH, are_installed
from service.api.job_responses import missing_worker, worker_command
from store.blobs import open_blobs, read_verified
from store.errors import StoreUnavailableError
from store.monitoring.queues import list_queues
from tasks.backends import open_backends
from tasks.broker.celery_app import create_celery
from tasks.broker.dispatcher import BrokerUnavailableError, Dispatcher
from tasks.runtime.slots import cpu_workers

# About three hours of audio, with its takes.
LOW_DISK_BYTES = 1e9

Level = Literal["ok", "warning", "fault"]
Result = tuple[Level, str]

_FAULTS = (SetupError, StoreUnavailableError, BrokerUnavailableError, ModelUnavailableError)


@dataclass(frozen=True)
class Finding:
    subject: str
    level: Level
    message: str


def diagnose(settings: Settings) -> Iterator[Finding]:
    checks: dict[str, Callable[[Settings], Iterator[Result]]] = {
        "home": _home,
        "database": _database,
        "broker": _broker,
        "storage": _storage,
        "deployment": _deployment,
        "devices": _devices,
        "models": _engines,
        "whisper": _whisper,
    }
    for subject, check in checks.items():
        try:
            for level, message in check(settings):
                yield Finding(subject, level, message)
        except _FAULTS as error:
            yield Finding(subject, "fault", str(error))
        except OSError as error:
            remedy = "Check its permissions, or set another RHAPSODE_HOME."
            yield Finding(
                subject, "fault", f"Cannot use {error.filename}: {error.strerror}. {remedy}"
            )


def _home(settings: Settings) -> Iterator[Result]:
    free = shutil.disk_usage(settings.folder("scratch")).free
    room = f"{settings.home} has {free / 1e9:,.1f} GB free."
    if free < LOW_DISK_BYTES:
        yield "warning", f"{room} Make room, run `rhapsode gc`, or set another RHAPSODE_HOME."
    else:
        yield "ok", room


def _database(settings: Settings) -> Iterator[Result]:
    with open_database(settings) as db:
        yield "ok", f"{db.url.set(query={})} is at schema {HEAD}."
        for queue in list_queues(db):
            if queue.is_paused:
                yield "warning", f"The {queue.name} queue is paused. Resume it at /admin."
            for need in queue.blockers:
                if not need.is_paused:
                    remedy = f"Start one with `{worker_command(need)}`."
                    remedy = "Resume it at /admin." if need.drained_worker else remedy
                    yield "warning", f"Work is waiting for {missing_worker(need)}. {remedy}"


def _broker(settings: Settings) -> Iterator[Result]:
    with closing(Dispatcher(create_celery(settings))) as dispatcher:
        dispatcher.depth(CPU)
    if settings.broker_url is not None:
        yield "ok", "Redis answers."
    elif settings.database_url and not settings.database_url.startswith("sqlite"):
        yield (
            "warning",
            "The database is shared and the broker is not, so workers on other machines will be "
            "slow to notice work. Set RHAPSODE_BROKER_URL.",
        )
    else:
        yield "ok", "The embedded one answers."


def _storage(settings: Settings) -> Iterator[Result]:
    blobs, place = open_blobs(settings), settings.storage_url or "The folder in the home"
    name, content = f"takes/probe-{secrets.token_hex(8)}", secrets.token_bytes(16)
    blobs.prepare()
    blobs.put(name, io.BytesIO(content))
    try:
        is_kept = read_verified(blobs, name, hashlib.sha256(content).hexdigest()) is not None
        if not (is_kept and any(blobs.list_under("takes"))):
            yield "fault", f"{place} lost what was written to it. Check RHAPSODE_STORAGE_URL."
            return
        link = blobs.link(name, "probe", "application/octet-stream")
        link_results = [_fetch_link(settings, link, content)] if link else []
    finally:
        blobs.delete(name)
    yield "ok", f"{place} can be written, read, listed and deleted from."
    yield from link_results


def _fetch_link(settings: Settings, link: str, content: bytes) -> Result:
    host = urlsplit(link).netloc
    # Trust the certificates that boto3 does.
    bundle = os.environ.get("AWS_CA_BUNDLE")
    try:
        response = httpx2.get(
            link, verify=ssl.create_default_context(cafile=bundle) if bundle else True
        )
    except httpx2.TransportError as error:
        # A public address need not be reachable from inside the deployment.
        level: Level = "warning" if settings.s3.public_endpoint else "fault"
        return level, (
            f"Cannot fetch a signed link from {host}: {str(error).rstrip('.')}. "
            "If clients cannot reach that address either, set s3.public_endpoint."
        )
    if response.content == content:
        return "ok", f"A signed link to {host} works."
    return "fault", (
        f"{host} answered a signed link with {response.status_code} and not with its file, so no "
        "output's `url` would work. Check s3.public_endpoint, AWS_REGION and the bucket's policy."
    )


def _deployment(settings: Settings) -> Iterator[Result]:
    try:
        backends = open_backends(settings, "command")
    except _FAULTS:
        return  # Another check reports it.
    with closing(backends):
        membership = backends.membership
        if problem := membership.problem:
            yield "fault", f"This machine would take no work. {problem.summary} {problem.details}"
        else:
            yield "ok", "This machine has the deployment's storage, version and models."
        for each in membership.refusals():
            processes = counted(each.count, "worker" if each.role == "worker" else "API server")
            yield "fault", f"{processes} on {each.host} can take no work. {each.message}"
        if names := membership.differing_advised_settings():
            yield (
                "warning",
                f"A running API process differs from this machine in {', '.join(names)}.",
            )


def _devices(settings: Settings) -> Iterator[Result]:
    workers = counted(cpu_workers(settings), "worker")
    accelerators = devices.detect_accelerators()
    yield (
        "ok",
        f"The CPU has room for {workers}. Accelerators: {', '.join(accelerators) or 'none'}.",
    )
    for device_type in sorted(set(map(devices.type_of, accelerators))):
        if not any(device_type in engine.devices for engine in settings.engines.values()):
            yield "warning", f"No engine is served on {device_type}. Add it to one's `devices`."


def _engines(settings: Settings) -> Iterator[Result]:
    catalog = Catalog(settings)
    for name, entry in catalog.entries.items():
        if not entry.is_installed:
            level: Level = "fault" if name == settings.default_model else "warning"
            yield level, f"{name} is not installed here. {entry.how_to_install}"
            continue
        try:
            catalog.cast(VoiceRequest(model=name))
        except ModelUnavailableError as error:
            yield "fault", f"{name}: {error}"
            continue
        except RefusedError as error:
            if entry.cloning is None:
                yield "fault", f"{name}: {error} Check engines.{name}.options."
                continue
        yield "ok", f"{name} is set up. Hear it with `rhapsode doctor --engine {name}`."


def _whisper(settings: Settings) -> Iterator[Result]:
    if settings.asr.mode == "off":
        yield "ok", "It is switched off, so a clip needs its transcript."
    elif not are_installed(NEEDS):
        yield "warning", f"It is not installed here. {ADD_TORCH}"
    else:
        checkpoint = Checkpoint.of(settings.asr, settings.asr.device or CPU)
        checkpoint.check()
        yield "ok", f"{checkpoint.name} can be had. `rhapsode pull` keeps it for use offline."
