"""Breaks the product on purpose, in its own processes, to show that each check can fail."""

import secrets
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class Break:
    check: str  # The one that must catch it.
    kind: str  # The fault that brings it out.
    targets: tuple[str, ...]
    change: Callable[[Any], Any]  # From what is there, to what takes its place.

    def apply(self) -> None:
        for target in self.targets:
            holder, _, name = target.rpartition(".")
            found = resolve_name(holder) if ":" in holder else import_module(holder)
            setattr(found, name, self.change(getattr(found, name)))


def _nothing(_original: object) -> Callable[..., None]:
    return lambda *_: None


def _endless(_original: object) -> Callable[..., object]:
    return lambda *_: threading.Event().wait()


def _trusting(_original: object) -> Callable[..., bytes]:
    return lambda blobs, name, _sha256: b"".join(blobs.read(name))


def _unchecked(_original: object) -> Callable[..., object]:
    return lambda blobs, name, _checksums, start, stop: blobs.read(name, start, stop)


def _under_new_ids(sign: Callable[..., object]) -> Callable[..., object]:
    return lambda webhook, keys: sign(replace(webhook, id=secrets.token_hex(8)), keys)


def _leaking(run: Callable[..., None]) -> Callable[..., None]:
    def run_and_leak(worker: Any, claim: Any) -> None:
        from store.scheduling.leases import grant

        run(worker, claim)
        with worker._backends.db.write() as tx:
            grant(tx, claim.lease.job_id, claim.lease.owner, "nobody", "cpu", 3600)

    return run_and_leak


def _kept(_original: object) -> Callable[..., object]:
    return lambda _writer: tempfile.NamedTemporaryFile(delete=False)


BREAKS = {
    "dead workers keep their leases": Break(
        "jobs end",
        "worker killed",
        (
            "tasks.runtime.heartbeat.release_held_by",
            "tasks.maintenance.lease_expiry.release_unless_renewed",
        ),
        _nothing,
    ),
    "takes are trusted": Break(
        "same bytes",
        "take corrupt",
        ("tasks.stages.common.stitched_file.read_verified",),
        _trusting,
    ),
    "files are served unchecked": Break(
        "nothing damaged is served",
        "output corrupt",
        ("service.api.audio.read_checked",),
        _unchecked,
    ),
    "each delivery has a new id": Break(
        "one event id",
        "receiver failing",
        ("tasks.maintenance.webhooks._signed_headers",),
        _under_new_ids,
    ),
    "a full disk is the work's fault": Break(
        "no attempt used", "scratch disk full", ("tasks.runtime.worker.lack_of_room",), _nothing
    ),
    "idle workers hold leases": Break(
        "no lease left", "duplicate messages", ("tasks.runtime.worker:Worker._run",), _leaking
    ),
    "workers outlive their launcher": Break(
        "no process left", "launcher killed", ("tasks.runtime.worker:Worker.stop",), _endless
    ),
    "scratch files are kept": Break(
        "no file left",
        "duplicate messages",
        ("tasks.stages.common.output_writer:OutputWriter.scratch",),
        _kept,
    ),
}
