"""A stored job, as its owner is shown it."""

from urllib.parse import quote

from models.audio.wav import MEDIA_TYPE
from service.api import responses
from service.api.context import Caller
from store.jobs import Job, Need, Output, get_job
from store.states import JobStatus


def show_job(caller: Caller, job_id: str) -> responses.Job:
    return present(caller, get_job(caller.backends.db, caller.owner, job_id))


def present(caller: Caller, job: Job) -> responses.Job:
    activity = job.activity
    return responses.Job(
        id=job.id,
        kind=job.kind,
        title=job.title,
        status=job.status,
        parked=job.parked,
        progress=responses.Progress(
            done=job.segments_done,
            total=job.segments_total,
            cached=job.segments_cached,
            eta_seconds=job.eta_seconds,
        ),
        waiting_for=_waiting_for(caller, job),
        activity=activity and responses.Activity.model_validate(activity, from_attributes=True),
        error=_error(job),
        warnings=job.warnings,
        outputs=[_output(caller, job, output) for output in job.outputs],
        device=job.device,
        priority=job.priority,
        metadata=job.metadata,
        created_at=job.created_at,
        started_at=job.started_at,
        ended_at=job.ended_at,
    )


def _waiting_for(caller: Caller, job: Job) -> str | None:
    if job.parked:
        return f"the same command again, or `rhapsode jobs retry {job.id}`: it is parked"
    if job.needs:
        return " and ".join(map(_describe_need, job.needs))
    if job.status == JobStatus.QUEUED and not caller.backends.dispatcher.reachable:
        return "the broker, which does not answer"
    return None


def _describe_need(need: Need) -> str:
    device = need.queue.partition(".")[0]
    task = f"serves {need.engine}" if need.engine else "assembles chapters"
    return f"a {device} worker that {task} (start one with `rhapsode worker --device {device}`)"


def _error(job: Job) -> responses.Error | None:
    if job.status != JobStatus.FAILED:
        return None
    faults = [responses.RowError(**fault) for fault in job.faults]
    first = faults[0]
    others = len({fault.row for fault in faults}) - 1
    place = f"Row {first.row} and {others} more" if others else f"Row {first.row}"
    return responses.Error(
        message=first.message if first.row is None else f"{place} failed. {first.message}",
        type="job_error",
        code="render_failed",
        errors=[fault for fault in faults if fault.row is not None],
    )


def _output(caller: Caller, job: Job, output: Output) -> responses.Output:
    audio = output.audio
    link = caller.backends.blobs.link(audio.blob, output.name, MEDIA_TYPE)
    return responses.Output(
        name=output.name,
        title=output.title,
        url=link or f"{caller.base_url}/v1/jobs/{job.id}/audio/{quote(output.name)}",
        media_type=MEDIA_TYPE,
        seconds=round(audio.seconds, 3),
        size=audio.size,
        sha256=audio.sha256,
    )
