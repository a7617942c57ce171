"""What `rhapsode gc` does, and a running service does by itself. Any number may run at once."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from store.garbage import rows
from store.garbage.blobs import delete_if_unnamed, old_blobs, other_databases
from store.garbage.rows import Removed
from store.jobs.drafts import sweep_hidden_jobs
from store.monitoring.overview import measure_storage
from store.projects.editions import sweep_editions
from store.projects.projects import expire_projects
from tasks.backends import Backends

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collection:
    """How many of each were removed."""

    jobs: int
    projects: int
    outputs: int
    takes: int
    references: int
    stray_blobs: int
    freed_bytes: int
    warnings: list[str]


def collect_garbage(backends: Backends) -> Collection:
    backends.membership.require()  # With another storage, it would orphan every blob.
    db, retention = backends.db, backends.settings.retention
    jobs = Removed()
    if retention.job_days is not None:
        age = timedelta(days=retention.job_days)
        jobs = _exhaust(backends, lambda: rows.expire_jobs(db, age))
        rows.expire_batches(db, age)
    sweep_hidden_jobs(db)
    projects = _expire_projects(backends)
    rows.forget_webhooks(db)
    outputs = _exhaust(backends, lambda: rows.remove_unused_outputs(db))
    erased_takes, erased_references = erase_deleted_voices(backends)
    warnings: list[str] = []
    takes = [
        erased_takes,
        _exhaust(backends, lambda: rows.remove_orphaned_takes(db)),
        _trim_cache(backends, warnings),
    ]
    references = _exhaust(backends, lambda: rows.remove_unused_references(db))
    strays = _sweep(backends, warnings)
    measure_storage(db)
    return Collection(
        jobs=jobs.count,
        projects=projects,
        outputs=outputs.count,
        takes=sum(each.count for each in takes),
        references=erased_references.count + references.count,
        stray_blobs=strays,
        freed_bytes=sum(each.size for each in (outputs, *takes)),
        warnings=warnings,
    )


def collect_and_log(backends: Backends) -> None:
    collection = collect_garbage(backends)
    log.info("Collected garbage.", extra=vars(collection))


def erase_deleted_voices(backends: Backends) -> tuple[Removed, Removed]:
    """Remove the takes and references of deleted voices that no unfinished job uses."""
    db = backends.db
    return (
        _exhaust(backends, lambda: rows.erase_takes_of_deleted_voices(db)),
        _exhaust(backends, lambda: rows.erase_references_of_deleted_voices(db)),
    )


def _expire_projects(backends: Backends) -> int:
    retention, count = backends.settings.retention, 0
    for days, only_unedited in ((retention.job_days, True), (retention.project_days, False)):
        if days is not None:
            age = timedelta(days=days)
            expire = partial(expire_projects, backends.db, age, only_unedited=only_unedited)
            count += _exhaust(backends, expire).count
    sweep_editions(backends.db)
    return count


def _trim_cache(backends: Backends, warnings: list[str]) -> Removed:
    gigabytes = backends.settings.retention.cache_gb
    if gigabytes is None:
        return Removed()
    excess = rows.cache_size(backends.db) - round(gigabytes * 1e9)

    def evict() -> Removed:
        nonlocal excess
        removed = rows.evict_takes(backends.db, excess) if excess > 0 else Removed()
        excess -= removed.size
        return removed

    evicted = _exhaust(backends, evict)
    if excess > 0:
        warnings.append("The cache stays over retention.cache_gb: unfinished jobs need the rest.")
    return evicted


def _sweep(backends: Backends, warnings: list[str]) -> int:
    db, blobs = backends.db, backends.blobs
    if others := other_databases(db, blobs):
        warnings.append(
            "Stray blobs were left, since another database has used this storage. "
            f"If that one is gone for good, delete {', '.join(others)} from the storage."
        )
        return 0
    age = timedelta(hours=backends.settings.retention.stray_hours)
    return sum(delete_if_unnamed(db, blobs, page) for page in old_blobs(db, blobs, age))


def _exhaust(backends: Backends, remove_page: Callable[[], Removed]) -> Removed:
    count = size = 0
    while (page := remove_page()).count:
        delete_if_unnamed(backends.db, backends.blobs, page.blobs)
        count, size = count + page.count, size + page.size
    return Removed(count, size)
