"""From a request to a committed job. A sentence and a book take the same path."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from configs.devices import DeviceType
from models.catalog import Direction
from models.text.script import Findings, Script
from models.utterance import digest
from service.casting import Director
from service.errors import InvalidRequestError, invalid_manuscript
from service.planning import Plan, PlannedLine
from store.submissions import IdempotencyKey, JobKind, NewJob, accept, find_replay
from store.workers import live_workers
from tasks.backends import Backends
from tasks.queues import generation_queue

SPOOL_IN_MEMORY_BYTES = 1 << 20


@dataclass(frozen=True)
class Order:
    owner: str
    kind: JobKind
    title: str
    read_script: Callable[[Findings], Script]
    direction: Direction
    device: DeviceType | None
    priority: int
    metadata: dict[str, Any]
    cast: Mapping[str, str] = field(default_factory=dict)
    speak_titles: bool = False


def submit(backends: Backends, order: Order, key: IdempotencyKey | None) -> str:
    """Returns the job's id once it is committed."""
    if key is not None and (job_id := find_replay(backends.db, key)):
        return job_id
    findings = Findings()
    with _planned(backends, order, findings) as plan:
        workers = live_workers(backends.db)
        queues = {
            name: generation_queue(entry, order.device, workers)
            for name, entry in plan.engines.items()
        }
        job = NewJob(
            owner=order.owner,
            kind=order.kind,
            title=order.title,
            priority=order.priority,
            device=order.device,
            plan_digest=digest([plan.digest, order.device, order.priority, order.metadata]),
            metadata=order.metadata,
            warnings=findings.warnings,
            segments_total=plan.segment_count,
            characters_left=plan.characters,
        )
        job_id = accept(backends.db, job, plan.chapters, plan.segments(), queues, key)
    # With the queues for assembly, since chapters may be cached in full.
    backends.dispatcher.wake({*queues.values(), *(chapter["queue"] for chapter in plan.chapters)})
    return job_id


def preview(backends: Backends, order: Order) -> dict[str, Any]:
    """The script as it would be spoken. Nothing is stored."""
    findings = Findings()
    lines: list[PlannedLine] = []
    with _planned(backends, order, findings, lines.append) as plan:
        chapters: list[dict[str, Any]] = [
            {"title": chapter["title"], "lines": []} for chapter in plan.chapters
        ]
    for planned in lines:
        line = planned.line
        chapters[min(planned.chapter, len(chapters) - 1)]["lines"].append(
            {
                "row": line.row,
                "text": line.text,
                "spoken": planned.spoken,
                "speaker": line.speaker,
                "voice": planned.voice,
            }
        )
    return {
        "chapters": chapters,
        "warnings": findings.warnings,
        "estimated_seconds": round(plan.estimated_seconds, 1),
    }


@contextmanager
def _planned(
    backends: Backends,
    order: Order,
    findings: Findings,
    on_line: Callable[[PlannedLine], None] = lambda _line: None,
) -> Iterator[Plan]:
    settings = backends.settings
    director = Director(backends.catalog, order.direction, order.cast, findings)
    scratch = str(settings.folder("scratch"))
    with tempfile.SpooledTemporaryFile(SPOOL_IN_MEMORY_BYTES, dir=scratch) as spool:
        plan = Plan(order.owner, director, settings.pauses, findings, spool, on_line)
        plan.add(order.read_script(findings), speak_titles=order.speak_titles)
        _refuse_if_unfit(order, plan, findings)
        plan.name_files(order.title if order.kind == "book" else None)
        yield plan


def _refuse_if_unfit(order: Order, plan: Plan, findings: Findings) -> None:
    if count := findings.fault_count:
        listed = len(findings.faults)
        raise invalid_manuscript(
            f"The file has {count} fault{'s' * (count > 1)}"
            + (f", of which the first {listed} are listed" if listed < count else "")
            + ". Nothing was queued: mend it and send it again.",
            findings.faults,
        )
    if not plan.segment_count and order.kind == "book":
        raise invalid_manuscript("The file has no words to say. Add rows below its header.")
    if not plan.segment_count:
        raise InvalidRequestError("The input has no words to say. Send some text.", param="input")
    for entry in plan.engines.values():
        if order.device not in (None, *entry.settings.devices):
            raise InvalidRequestError(
                f"Model {entry.name} is not served on {order.device}. "
                f"Leave the device out, or use {' or '.join(entry.settings.devices)}.",
                param="device",
            )
