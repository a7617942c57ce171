"""Cancels, retries, reprioritises or deletes a selection of the jobs that the caller may see."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Form

from books.errors import InvalidRequestError
from books.formatting import counted
from rhapsode_schema.fields import Priority
from rhapsode_schema.text import clean
from service.api.context import Caller, CallerParam
from service.dashboard.jobs import ALL_STATES, JobFilter
from store.database import Database
from store.errors import ConflictError, JobNotFoundError, QuotaExceededError
from store.jobs import controls
from store.monitoring.job_search import (
    UNFINISHED_STATES,
    FoundJob,
    JobState,
    count_by_state,
    find_jobs,
)
from store.scheduling.fair_share import queues_with_work

MAX_BULK_JOBS = 2000
LISTED_NAMES = 6
TITLE_CHARACTERS = 40


@dataclass(frozen=True)
class Action:
    verb: str
    past_tense: str
    states: Sequence[JobState]  # It skips a job that is in any other.
    warning: str = ""
    note: str = ""


ACTIONS = {
    "cancel": Action("Cancel", "Cancelled", UNFINISHED_STATES),
    "retry": Action("Retry", "Retried", ("parked", "failed", "cancelled")),
    "priority": Action("Set the priority of", "Set the priority of", UNFINISHED_STATES),
    "delete": Action(
        "Delete",
        "Deleted",
        ALL_STATES,
        warning="This cannot be undone.",
        note="The files stay in storage until garbage is next collected.",
    ),
}

router = APIRouter()


class BulkRequest(JobFilter, frozen=True):
    action: Literal["cancel", "retry", "priority", "delete"]
    # One field may hold many ids, with spaces between, since a form has room for only 1,000.
    job: tuple[str, ...] = ()
    everything: bool = False  # This selects all that the filter finds, in place of `job`.
    priority: Priority = 0
    dry_run: bool = False


@dataclass(frozen=True)
class Selection:
    jobs: list[FoundJob]
    skipped: list[str]  # These are sentences on what the action leaves out.


@router.post("/admin/jobs")
def act_on_jobs(bulk: Annotated[BulkRequest, Form()], caller: CallerParam) -> dict[str, object]:
    """A dry run gives the question to ask, and the ids to send back if the answer is yes."""
    db, action, bulk = caller.backends.db, ACTIONS[bulk.action], bulk.limited_to(caller)
    selection = _select_matches(db, bulk) if bulk.everything else _select_named(db, bulk)
    if bulk.dry_run and selection.jobs:
        return {"question": _question(bulk, selection), "jobs": [job.id for job in selection.jobs]}
    errors = [error for job in selection.jobs if (error := _apply(caller, job, bulk))]
    skipped = selection.skipped + [f"Skipped {len(errors):,}. {error}" for error in errors[:1]]
    if not (done := len(selection.jobs) - len(errors)):
        reasons = skipped or [f"None of those selected is {' or '.join(action.states)}."]
        raise ConflictError("nothing_changed", " ".join(["No job was changed.", *reasons]))
    caller.backends.dispatcher.wake(queues_with_work(db))
    sentences = [f"{action.past_tense} {counted(done, 'job')}.", *skipped, action.note]
    return {"message": " ".join(sentences).strip(), "is_partial": bool(skipped)}


def _select_matches(db: Database, bulk: BulkRequest) -> Selection:
    states = [state for state in ACTIONS[bulk.action].states if state in bulk.states]
    found = find_jobs(db, bulk.search, states, MAX_BULK_JOBS)
    counts = count_by_state(db, bulk.search)
    skipped = _skipped({state: counts[state] for state in bulk.states if state not in states})
    if len(found) == MAX_BULK_JOBS < (total := sum(counts[state] for state in states)):
        skipped.append(f"These are the newest {len(found):,} of {total:,}. Repeat for the rest.")
    return Selection(found, skipped)


def _select_named(db: Database, bulk: BulkRequest) -> Selection:
    """A job must still match the filter: one that was seen as failed may be running by now."""
    job_ids, states = set(clean(" ".join(bulk.job)).split()), ACTIONS[bulk.action].states
    if len(job_ids) > MAX_BULK_JOBS:
        raise InvalidRequestError(f"Select up to {MAX_BULK_JOBS:,} jobs at once.", param="job")
    found = find_jobs(db, bulk.search, bulk.states, MAX_BULK_JOBS, among=job_ids)
    reasons = Counter[str](job.state for job in found if job.state not in states)
    reasons["gone or outside the filter"] = len(job_ids) - len(found)
    return Selection([job for job in found if job.state in states], _skipped(reasons))


def _skipped(counts: dict[str, int]) -> list[str]:
    parts = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
    return [f"Skipped: {parts}."] if parts else []


def _question(bulk: BulkRequest, selection: Selection) -> str:
    action, jobs = ACTIONS[bulk.action], selection.jobs
    owners = Counter(job.owner for job in jobs).most_common()
    titles = (
        job.title[:TITLE_CHARACTERS] + "…" * (len(job.title) > TITLE_CHARACTERS) for job in jobs
    )
    unfinished = sum(job.state in UNFINISHED_STATES for job in jobs)
    facts = [
        f"Filter: {bulk.description or 'none'}",
        f"Owners: {_first_few((f'{owner} ({n:,})' for owner, n in owners), len(owners))}",
        f"Jobs: {_first_few((f'“{title}”' for title in titles), len(jobs))}",
    ]
    if bulk.action == "delete" and unfinished:
        facts.append(f"Not finished: {unfinished:,}")
    remarks = " ".join([*selection.skipped, action.warning, action.note]).strip()
    heading = f"{action.verb} {counted(len(jobs), 'job')}?"
    return "\n\n".join([heading, "\n".join(facts), remarks]).strip()


def _first_few(names: Iterable[str], count: int) -> str:
    more = f" and {count - LISTED_NAMES:,} more" if count > LISTED_NAMES else ""
    return ", ".join(islice(names, LISTED_NAMES)) + more


def _apply(caller: Caller, job: FoundJob, bulk: BulkRequest) -> str | None:
    """Return why the action could not be taken, or None if it was."""
    db = caller.backends.db
    try:
        match bulk.action:
            case "cancel":
                controls.cancel_job(db, job.owner, job.id)
            case "retry":
                controls.retry_job(db, job.owner, job.id, caller.dashboard_quota)
            case "delete":
                controls.delete_job(db, job.owner, job.id)
            case "priority":
                controls.set_priority(db, job.owner, job.id, bulk.priority)
    except (ConflictError, JobNotFoundError, QuotaExceededError) as error:
        return str(error)
    return None
