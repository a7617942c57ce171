"""The queries for assembling a chapter and binding a book."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, select, update

from store.cache.audio import (
    FollowUp,
    StoredAudio,
    StoredOutput,
    add_to_cache,
    audio_columns,
    drop_takes,
)
from store.database import Database, upsert
from store.jobs.attention import MISSES
from store.jobs.outputs import record_outputs, recount_outputs
from store.retention_lock import keep_cache
from store.scheduling.claims import ChapterClaim
from store.scheduling.job_state import advance_job
from store.scheduling.leases import Failure, end_if_held, requeue_leased
from store.scheduling.progress import HAS_TAKE, lock_job, recount
from store.states import WorkState
from store.tables import BINDING, chapters, jobs, outputs, segments, sidecars, takes

PARTS_PER_PAGE = 1000
MAX_LISTED_MISSES = 20

_MORE_MISS = "More files miss the technical limits. See `limits` in the job's outputs."


@dataclass(frozen=True)
class ChapterSpec:
    name: str
    tags: dict[str, str]
    delivery: dict[str, Any]


@dataclass(frozen=True)
class OutputFile:
    stored: StoredOutput
    is_new: bool
    replaces: StoredAudio | None = None  # It replaces a cached output whose blob was lost.


@dataclass(frozen=True)
class Part:
    position: int
    pause_after_ms: int
    is_cloned: bool
    voice: tuple[str, str, str | None]  # It is equal for parts that one person speaks.
    take: StoredAudio | None  # It is None if the take has left the cache.
    row: int | None
    source: str


def parts_after(db: Database, job_id: str, chapter: int, position: int) -> list[Part]:
    """Return the chapter's next page of parts, in order."""
    with db.read() as tx:
        rows = tx.execute(
            select(
                segments.c.position,
                segments.c.pause_after_ms,
                segments.c.engine,
                segments.c.voice,
                segments.c.reference_key,
                segments.c.row,
                segments.c.source,
                *audio_columns(takes),
            )
            .select_from(segments.outerjoin(takes, takes.c.key == segments.c.take_key))
            .where(segments.c.job_id == job_id, segments.c.chapter == chapter)
            .where(segments.c.position > position)
            .order_by(segments.c.position)
            .limit(PARTS_PER_PAGE)
        )
        return [
            Part(
                row.position,
                row.pause_after_ms,
                row.reference_key is not None,
                (row.engine, row.voice, row.reference_key),
                StoredAudio(*row[7:]) if row.key else None,
                row.row,
                row.source,
            )
            for row in rows
        ]


def chapter_spec(db: Database, claim: ChapterClaim) -> ChapterSpec | None:
    """Return None if the job has been deleted."""
    query = (
        select(chapters.c.name, chapters.c.tags, jobs.c.delivery)
        .join(jobs)
        .where(_is_claimed(claim))
    )
    with db.read() as tx:
        row = tx.execute(query).one_or_none()
    return None if row is None else ChapterSpec(*row)


def find_earlier_file(db: Database, job_id: str, name: str) -> tuple[str, int, str] | None:
    """Find the file of this name in the previous job of the job's project.

    Return that job's id, the chapter's position and the file's key.
    """
    project_id = select(jobs.c.project_id).where(jobs.c.id == job_id).scalar_subquery()
    earlier = jobs.alias("earlier")
    previous = select(earlier.c.id).where(earlier.c.project_id == project_id, earlier.c.id < job_id)
    previous = previous.order_by(earlier.c.id.desc()).limit(1)
    query = select(*chapters.c["job_id", "position", "output_key"]).where(
        chapters.c.name == name, chapters.c.job_id == previous.scalar_subquery()
    )
    with db.read() as tx:
        row = tx.execute(query).first()
    return (row.job_id, row.position, row.output_key) if row and row.output_key else None


def find_stored_output(db: Database, key: str) -> StoredOutput | None:
    columns = (*audio_columns(outputs), *outputs.c["limits", "spans", "checksums"])
    with db.read() as tx:
        row = tx.execute(select(*columns).where(outputs.c.key == key)).one_or_none()
    return None if row is None else StoredOutput(*row)


def finish_chapter(
    db: Database,
    claim: ChapterClaim,
    audio: OutputFile,
    sidecar_files: Mapping[str, OutputFile],
    misses: str,
) -> FollowUp:
    """Commit the audio and its sidecars, which are keyed by name. `misses` describes the limits
    that the audio missed. If a cached file has just been removed, the chapter is queued again."""
    lease, files = claim.lease, [audio, *sidecar_files.values()]
    with db.write() as tx:
        keep_cache(tx)
        lock_job(tx, lease.job_id)
        unused = [_replace(tx, file.replaces, file.stored) for file in files if file.replaces]
        unused += add_to_cache(tx, outputs, lease.owner, [f.stored for f in files if f.is_new])
        if not end_if_held(tx, lease.job_id, lease.id):
            return FollowUp(set(), unused)
        keys = {file.stored.key for file in files}
        if keys - set(tx.scalars(select(outputs.c.key).where(outputs.c.key.in_(keys)))):
            requeue_leased(tx, lease.job_id, lease.id, None)
            return FollowUp({lease.queue}, unused)
        before = select(chapters.c.name, chapters.c.output_key).where(_is_claimed(claim))
        name, old_key = tx.execute(before).one()
        version = record_outputs(tx, lease.job_id, claim.position, 0 if old_key else len(files))
        tx.execute(
            update(chapters)
            .where(_is_claimed(claim))
            .values(state=WorkState.DONE, lease_id=None)
            .values(output_key=audio.stored.key, outputs_version=version, misses=misses or None)
        )
        for sidecar, file in sidecar_files.items():
            own = {"chapter": claim.position, "output_key": file.stored.key}
            upsert(tx, sidecars, {"job_id": lease.job_id, "name": sidecar, **own})
        if audio.stored.limits:
            _warn_of_missed_limits(tx, lease.job_id, name, misses)
        return FollowUp(advance_job(tx, lease.job_id, ()), unused)


def regenerate_lost_takes(
    db: Database,
    claim: ChapterClaim,
    chapter: int,
    damaged: Collection[StoredAudio],
    failure: Failure,
) -> None:
    """Drop damaged takes from the cache, and queue each of the chapter's segments that has none.

    The claim is the chapter's own, or else the binding's, which then waits for that chapter.
    """
    job_id = claim.lease.job_id
    with db.write() as tx:
        if not end_if_held(tx, job_id, claim.lease.id):
            return
        drop_takes(tx, damaged)
        tx.execute(
            update(segments)
            .where(segments.c.job_id == job_id, segments.c.chapter == chapter, ~HAS_TAKE)
            .values(state=WorkState.QUEUED)
        )
        recount(tx, job_id)
        # It counts as a failure, or storage that keeps nothing would be filled for ever.
        requeue_leased(tx, job_id, claim.lease.id, failure)
        tx.execute(
            update(chapters)
            .where(_is_claimed(claim), chapters.c.state == WorkState.QUEUED)
            .values(state=WorkState.WAITING)
        )
        if chapter != claim.position:
            waiting = update(chapters).values(state=WorkState.WAITING)
            tx.execute(waiting.filter_by(job_id=job_id, position=chapter))
        advance_job(tx, job_id, [chapter])


def _replace(tx: Connection, lost: StoredAudio, new: StoredOutput) -> str:
    """Give the new file to every job that names the lost one, and return the lost blob."""
    tx.execute(
        update(outputs)
        .where(outputs.c.key == lost.key, outputs.c.blob == lost.blob)
        .values(asdict(new))
    )
    return lost.blob


def _warn_of_missed_limits(tx: Connection, job_id: str, name: str, misses: str) -> None:
    """Replace any warning from the last time that the file was made."""
    before = tx.execute(select(jobs.c.warnings).where(jobs.c.id == job_id)).scalar_one()
    warnings = [warning for warning in before if not warning.startswith(name + MISSES)]
    if misses and sum(MISSES in warning for warning in warnings) < MAX_LISTED_MISSES:
        warnings.append(f"{name}{MISSES}{misses}.")
    elif misses and _MORE_MISS not in warnings:
        warnings.append(_MORE_MISS)
    if warnings != before:
        tx.execute(update(jobs).where(jobs.c.id == job_id).values(warnings=warnings))


def _is_claimed(claim: ChapterClaim) -> ColumnElement[bool]:
    return (chapters.c.job_id == claim.lease.job_id) & (chapters.c.position == claim.position)


@dataclass(frozen=True)
class BoundChapter:
    position: int
    title: str
    limits: list[Any]
    audio: StoredAudio


def chapters_to_bind(db: Database, job_id: str) -> list[BoundChapter]:
    """Return the chapters in order, or none unless all are assembled."""
    query = (
        select(*chapters.c["position", "title"], outputs.c.limits)
        .add_columns(*audio_columns(outputs))
        .select_from(chapters.outerjoin(outputs))
        .where(chapters.c.job_id == job_id, chapters.c.position != BINDING)
        .order_by(chapters.c.position)
    )
    with db.read() as tx:
        rows = tx.execute(query).all()
    if not all(row.key for row in rows):
        return []
    return [BoundChapter(r.position, r.title, r.limits, StoredAudio(*r[3:])) for r in rows]


def has_clones(db: Database, job_id: str) -> bool:
    has_clone = exists().where(segments.c.job_id == job_id, segments.c.reference_key.is_not(None))
    with db.read() as tx:
        return bool(tx.scalar(select(has_clone)))


def reassemble(
    db: Database, claim: ChapterClaim, lost: Collection[int], failure: Failure
) -> set[str]:
    """Queue the lost chapters, and the binding after them. Return the queues to wake."""
    job_id = claim.lease.job_id
    waiting = (
        update(chapters)
        .where(chapters.c.job_id == job_id)
        .values(state=WorkState.WAITING, output_key=None)
    )
    with db.write() as tx:
        if not end_if_held(tx, job_id, claim.lease.id):
            return set()
        tx.execute(waiting.where(chapters.c.position.in_(lost)))
        # It counts as a failure, or storage that keeps nothing would be filled for ever.
        requeue_leased(tx, job_id, claim.lease.id, failure)
        tx.execute(
            waiting.where(chapters.c.position == BINDING, chapters.c.state == WorkState.QUEUED)
        )
        recount_outputs(tx, job_id)
        return advance_job(tx, job_id)
