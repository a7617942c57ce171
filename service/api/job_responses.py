"""Turns a stored job into the API's response."""

from urllib.parse import quote

from configs.devices import CPU_PLAN, CPU_PLAN_SLOW, TRANSCRIBER, VOICES_LANE, device_type_of
from models.audio.formats import media_type_of
from rhapsode_schema import responses
from service.api.context import Caller
from store.jobs.attention import describe_failure, describe_flags
from store.jobs.outputs import Output
from store.jobs.status import Job, get_job
from store.scheduling.blocked_work import Blocker
from store.states import ACTIVE, JobStatus

MOST_BEFORE_THE_END = 0.99


def show_job(caller: Caller, job_id: str, *, with_outputs: bool = True) -> responses.Job:
    job = get_job(caller.backends.db, caller.owner, job_id, with_outputs=with_outputs)
    return present(caller, job)


def present(caller: Caller, job: Job) -> responses.Job:
    activity, use = job.activity, next(iter(job.references), None)
    return responses.Job(
        id=job.id,
        kind=job.kind,
        title=job.title,
        book=job.book,
        project=job.project_id,
        batch=job.batch_id,
        status=job.status,
        stage=_stage(job),
        parked=job.parked,
        progress=responses.Progress(
            done=job.segments_done,
            total=job.segments_total,
            cached=job.segments_cached,
            eta_seconds=job.eta_seconds,
            fraction=_fraction(job),
        ),
        proof=responses.Proof.model_validate(job.proof, from_attributes=True),
        waiting_for=_waiting_for(job),
        activity=activity and responses.Activity.model_validate(activity, from_attributes=True),
        error=_error(job),
        warnings=warnings_of(job),
        attention=[responses.Reason(**reason) for reason in job.attention],
        reference=responses.Reference(transcript=use.transcript, cache_hit=use.cache_hit)
        if use
        else None,
        outputs=[present_output(caller, job.id, output) for output in job.outputs],
        output_count=job.output_count,
        outputs_version=job.outputs_version,
        webhook=job.webhook and responses.Webhook.model_validate(job.webhook, from_attributes=True),
        device=job.device,
        priority=job.priority,
        metadata=job.metadata,
        created_at=job.created_at,
        started_at=job.started_at,
        ended_at=job.ended_at,
    )


def warnings_of(job: Job) -> list[str]:
    """Add a warning about flagged lines once the job has ended and their count is final."""
    count, rows = job.proof.flagged, job.proof.first_flagged_rows
    if not count or job.status in ACTIVE:
        return job.warnings
    return [*job.warnings, describe_flags(job.id, count, rows)]


def _fraction(job: Job) -> float:
    """Count a segment that Whisper has yet to hear as half done."""
    if job.status == JobStatus.SUCCEEDED:
        return 1
    done = job.segments_done - job.proof.waiting / 2
    return round(min(MOST_BEFORE_THE_END, done / max(job.segments_total, 1)), 4)


def _stage(job: Job) -> responses.Stage | None:
    if job.status not in ACTIVE:
        return None
    if job.is_unplanned:
        return "planning"
    if any(use.is_pending for use in job.references):
        return "preparing_voice"
    if job.segments_done < job.segments_total:
        return "generating"
    return "proofing" if job.proof.waiting else "assembling"


def _waiting_for(job: Job) -> str | None:
    if job.parked:
        return f"the same command again, or `rhapsode jobs retry {job.id}`: it is parked"
    if job.blockers:
        return " and ".join(dict.fromkeys(map(_describe_blocker, job.blockers)))
    return None


def _describe_blocker(blocker: Blocker) -> str:
    if blocker.is_paused:
        return f"an operator to resume the {device_type_of(blocker.queue)} queue"
    if blocker.drained_worker:
        return missing_worker(blocker)
    return f"{missing_worker(blocker)} (start one with `{worker_command(blocker)}`)"


def missing_worker(blocker: Blocker) -> str:
    if blocker.engine == TRANSCRIBER:
        task = "has Whisper to proof-listen"
    elif blocker.queue.endswith(VOICES_LANE):
        task = f"prepares voices for {blocker.engine}" if blocker.engine else "transcribes clips"
    elif blocker.queue in (CPU_PLAN, CPU_PLAN_SLOW):
        task = "plans books"
    else:
        task = f"serves {blocker.engine}" if blocker.engine else "assembles chapters"
    which = "an operator to resume a drained" if blocker.drained_worker else "a"
    return f"{which} {device_type_of(blocker.queue)} worker that {task}"


def worker_command(blocker: Blocker) -> str:
    return f"rhapsode worker --device {device_type_of(blocker.queue)}"


def _error(job: Job) -> responses.Error | None:
    if job.status != JobStatus.FAILED:
        return None
    errors = [responses.RowError(**error) for error in job.errors]
    return responses.Error(
        message=describe_failure(job.errors),
        type="job_error",
        code=job.errors[0].get("code", "render_failed"),
        errors=[error for error in errors if error.row is not None],
    )


def present_output(caller: Caller, job_id: str, output: Output) -> responses.Output:
    audio, media_type = output.audio, media_type_of(output.name)
    link = caller.backends.blobs.link(audio.blob, output.name, media_type)
    return responses.Output(
        name=output.name,
        title=output.title,
        url=link or f"{caller.base_url}/v1/jobs/{job_id}/outputs/{quote(output.name)}",
        media_type=media_type,
        seconds=round(audio.seconds, 3),
        size_bytes=audio.size,
        sha256=audio.sha256,
        limits=output.limits,
    )
