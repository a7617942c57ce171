"""What races with jobs: their owners, `gc`, and the loss of what they have cached."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy import text

from store.errors import BlobMissingError, StoreUnavailableError
from tasks.maintenance.garbage_collection import collect_garbage
from tests.campaign.scene import MissedError, Scene, Strike
from tests.campaign.visits import Job, Visit

# Each gives the owner and the name of something that is still to be read.
_STILL_NEEDED = {
    "take": """
        SELECT takes.owner, blob FROM takes JOIN segments ON take_key = key
        JOIN chapters ON chapters.job_id = segments.job_id AND chapters.position = chapter
        WHERE chapters.state = 'waiting'""",
    "output": "SELECT owner, blob FROM outputs",
    "reference": "SELECT owner, clip_blob FROM voice_references WHERE tokens IS NULL",
    "tokens": """
        SELECT owner, key FROM voice_references JOIN segments ON reference_key = key
        WHERE tokens IS NOT NULL AND state = 'queued'""",
}


def cancel(strike: Strike) -> None:
    with _running_job(strike) as (visit, job):
        _cancel(visit, job)
        job.is_cancelled = True


def cancel_and_retry(strike: Strike) -> None:
    """At once, so that the work which was in hand is still running."""
    with _running_job(strike) as (visit, job):
        _cancel(visit, job)
        job.ends += 1
        visit.ask("POST", f"/v1/jobs/{job.id}/retry")


def delete(strike: Strike) -> None:
    with _running_job(strike) as (visit, job):
        job.is_deleted = True
        visit.ask("DELETE", f"/v1/jobs/{job.id}")


def collect(strike: Strike) -> None:
    strike.aim()
    for _ in range(3):
        collect_all(strike.scene)


def collect_all(scene: Scene, **retention: float) -> None:
    """With no room for a cache at all."""
    backends = scene.stack.backends
    strict = backends.settings.retention.model_copy(update={"cache_gb": 0, **retention})
    settings = backends.settings.model_copy(update={"retention": strict})
    scene.waiting.through_outages(collect_garbage, replace(backends, settings=settings))


def damage(what: str, how: str, strike: Strike) -> None:
    scene = strike.scene

    def needed() -> list[tuple[Visit, str]]:
        visits = {visit.owner: visit for visit in list(scene.visits) if visit.is_open}
        rows = scene.rows(_STILL_NEEDED[what])
        return [(visits[owner], name) for owner, name in rows if owner in visits]

    visit, name = strike.aim_at(needed)
    with visit.lock:
        if not visit.is_open:
            raise MissedError
        try:
            (_damage_tokens if what == "tokens" else _damage_blob)(strike, name, how)
        except (BlobMissingError, StoreUnavailableError) as error:
            raise MissedError from error
        if what == "reference":  # Only its owner has the clip, and sends it with another job.
            strike.last(0.25, 0.5)
            visit.submit(visit.order)


def _damage_blob(strike: Strike, name: str, how: str) -> None:
    blobs = strike.scene.stack.backends.blobs
    content = b"".join(blobs.read(name))
    if how == "missing":
        blobs.delete(name)
    else:
        blobs.put(name, io.BytesIO(_corrupt(strike, content)))


def _damage_tokens(strike: Strike, key: str, how: str) -> None:
    with strike.scene.db.write() as tx:
        finding = text("SELECT tokens FROM voice_references WHERE key = :key")
        if (tokens := tx.scalar(finding, {"key": key})) is None:
            raise MissedError
        changed = {"key": key, "tokens": None if how == "missing" else _corrupt(strike, tokens)}
        tx.execute(text("UPDATE voice_references SET tokens = :tokens WHERE key = :key"), changed)


def _corrupt(strike: Strike, content: bytes) -> bytes:
    """Cut short, or more often with one bit changed, where a reader would not stumble on it."""
    if not content:
        raise MissedError
    at = strike.chance.randrange(len(content) * 2 // 3, len(content))
    rest = b"" if strike.chance.random() < 0.25 else bytes([content[at] ^ 64]) + content[at + 1 :]
    return content[:at] + rest


@contextmanager
def _running_job(strike: Strike) -> Iterator[tuple[Visit, Job]]:
    def leased() -> list[tuple[Visit, Job]]:
        held = {job_id for (job_id,) in strike.scene.rows("SELECT job_id FROM leases")}
        visits = [visit for visit in list(strike.scene.visits) if not visit.order.cause_of_failure]
        return [(visit, job) for visit in visits for job in visit.jobs if job.id in held]

    visit, job = strike.aim_at(leased)
    with visit.lock:
        if not visit.is_open or job.is_cancelled or job.is_deleted:
            raise MissedError
        yield visit, job


def _cancel(visit: Visit, job: Job) -> None:
    if not visit.ask("POST", f"/v1/jobs/{job.id}/cancel").is_success:
        raise MissedError  # It has just ended.
