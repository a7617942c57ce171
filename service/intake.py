"""From a request to a committed job. A sentence and a book take the same path."""

import logging
import math
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any

from configs.devices import DeviceType
from models.catalog import Direction
from models.catalog.entry import Clone, Entry
from models.errors import RefusedError
from models.text.script import Findings, Script
from models.utterance import digest
from service.arranging import Arranger
from service.casting import ClipFinder, Director
from service.clones import Clip, Clones
from service.errors import InvalidRequestError, invalid_manuscript, refusal
from service.filing import file_book
from service.lexicons import read_lexicon
from service.manuscripts.book import Book
from service.planning import Plan, PlannedLine
from service.podcasts import Podcast
from service.proofing import proofed_engines
from service.reviewing import as_chosen
from service.webhooks import check_webhook_url
from store.choices import choices_for
from store.errors import ConflictError, StoreUnavailableError
from store.references import StoredReference
from store.submissions import IdempotencyKey, JobKind, NewJob, Work, accept, find_replay
from store.turns import queues_with_work
from store.voices import NewVoice
from store.workers import live_workers
from tasks.backends import Backends
from tasks.delivery.formats import Delivery
from tasks.queues import generation_queue, served_queues

SPOOL_IN_MEMORY_BYTES = 1 << 20

log = logging.getLogger(__name__)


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
    book: Book | None = None  # Filled in by `read_script`.
    find_clip: ClipFinder | None = None
    clip: Clip | None = None
    lexicon: bytes | None = None  # CSV or PLS.
    podcast: Podcast | None = None
    delivery: Delivery = field(default_factory=Delivery)
    is_streamed: bool = False
    webhook_url: str | None = None
    proof: bool | None = None  # None leaves it to the settings and the engines.
    book_name: str | None = None


def submit(backends: Backends, order: Order, key: IdempotencyKey | None) -> str:
    """Returns the job's id once it is committed."""
    if key is not None and (job_id := find_replay(backends.db, key)):
        return job_id
    if order.webhook_url is not None:
        check_webhook_url(order.webhook_url, backends.settings.fetch)
    findings = Findings()
    clones = Clones(backends, order.owner, findings)
    with planned(backends, order, clones, findings) as plan:
        queues = _route(backends, plan.engines.values(), order.device, findings)
        proofed = proofed_engines(backends, plan.engines.values(), order.proof, findings)
        book = order.book.store(backends.blobs, order.owner) if order.book else None
        options = [
            asdict(order.delivery),
            order.device,
            order.priority,
            order.metadata,
            order.book_name,
            proofed,
            book and asdict(book),
        ]
        job = NewJob(
            owner=order.owner,
            kind=order.kind,
            title=_title(order),
            priority=order.priority,
            device=order.device,
            plan_digest=digest([plan.digest, *options, order.webhook_url]),
            metadata=order.metadata,
            warnings=findings.warnings,
            segments_total=plan.segment_count,
            characters_total=plan.characters,
            estimated_seconds=plan.estimated_seconds,
            webhook_url=order.webhook_url,
            delivery=asdict(order.delivery),
            is_streamed=order.is_streamed,
            book=order.book_name,
        )
        references = [clones.references[key] for key in plan.reference_keys]
        work = Work(
            queues,
            plan.chapters,
            plan.segments(),
            references,
            proofed=proofed,
            book=book,
            binding=plan.binding,
        )
        return _commit(backends, clones, job, work, key, order.book)


def _title(order: Order) -> str:
    return (order.book and order.book.title) or order.title


def submit_voice(
    backends: Backends,
    owner: str,
    voice: NewVoice,
    direction: Direction,
    make_clone: Callable[[Clones], Clone],
) -> None:
    """Keep a voice under its name, and queue a job that does nothing but prepare it."""
    findings = Findings()
    clones = Clones(backends, owner, findings)
    try:
        casting = backends.catalog.cast(replace(direction, voice=make_clone(clones)))
    except RefusedError as error:
        raise refusal(error) from error
    if unused := list(casting.manner.extra_params):
        raise InvalidRequestError(
            f"{unused[0]!r} shapes each job and not the voice. Send it with the job.",
            param="extra_params",
        )
    reference = clones.references[casting.voice.fingerprint]
    queues = _route(backends, [casting.entry], None, findings)
    job = NewJob(
        owner=owner,
        kind="voice",
        title=voice.name,
        priority=0,
        device=None,
        plan_digest=uuid.uuid4().hex,  # Never a parked job's: this one carries the new voice.
        metadata={},
        warnings=findings.warnings,
        segments_total=0,
        characters_total=0,
        estimated_seconds=0,
    )
    _commit(backends, clones, job, Work(queues, references=[reference], voice=voice), None)


def _commit(
    backends: Backends,
    clones: Clones,
    job: NewJob,
    work: Work,
    key: IdempotencyKey | None,
    book: Book | None = None,
) -> str:
    def is_lost(blob: str | None) -> bool:
        return bool(blob) and backends.blobs.size(str(blob)) is None

    def confirm_blobs(references: Sequence[StoredReference]) -> None:
        """They are named by their content, so `gc` may have taken ours for an older, unused one."""
        if book and work.book and is_lost(work.book.cover_blob):
            book.store(backends.blobs, job.owner)
        lost = [reference for reference in references if is_lost(reference.clip_blob)]
        clones.store_clips(lost)
        if any(is_lost(reference.clip_blob) for reference in lost):
            raise ConflictError("voice_deleted", "The voice has just been deleted. Use another.")

    clones.store_clips(work.references)
    keys = {reference.key for reference in work.references}
    work = replace(
        work,
        transcribe_on=backends.settings.asr.device,
        voice_uses=[use for use in clones.uses if use[1] in keys],
        confirm_blobs=confirm_blobs,
        quota=backends.settings.quota_of(job.owner),
    )
    job_id = accept(backends.db, job, work, key)
    facts = {"owner": job.owner, "kind": job.kind, "segments": job.segments_total}
    log.info("Accepted a job.", extra={"job": job_id, **facts})
    with suppress(StoreUnavailableError):  # It is committed, so the reconciler will see to it.
        backends.dispatcher.wake(queues_with_work(backends.db, job_id))
    return job_id


def _route(
    backends: Backends, entries: Iterable[Entry[Any]], device: str | None, findings: Findings
) -> dict[str, str]:
    """Each engine's queue."""
    workers = live_workers(backends.db)
    queues = {}
    for entry in entries:
        if not entry.is_installed and not served_queues(entry.name, workers):
            message = f"Model {entry.name} is not installed on any worker. {entry.how_to_install}"
            # With a shared broker, the worker that has it may only be restarting.
            if backends.settings.broker_url is None:
                raise InvalidRequestError(message, param="model", code="model_not_installed")
            findings.warn(message)
        queues[entry.name] = generation_queue(entry, device, workers)
    return queues


@contextmanager
def planned(
    backends: Backends,
    order: Order,
    clones: Clones,
    findings: Findings,
    on_line: Callable[[PlannedLine], None] = lambda _line: None,
) -> Iterator[Plan]:
    settings = backends.settings
    direction = order.direction
    if order.clip is not None:
        direction = replace(direction, voice=clones.inline(order.clip))
    if order.podcast is not None:
        direction = order.podcast.seat(backends.catalog, clones, direction)
    director = Director(backends.catalog, clones, direction, order.cast, findings, order.find_clip)
    lexicon = read_lexicon(order.lexicon, findings)
    scratch = str(settings.folder("scratch"))
    new_spool = partial(tempfile.SpooledTemporaryFile, SPOOL_IN_MEMORY_BYTES, dir=scratch)
    with new_spool() as spool, new_spool() as spare, new_spool() as reviewed:
        plan = Plan(order.owner, director, settings.pauses, findings, spool, on_line, lexicon)
        plan.add(order.read_script(findings))
        _refuse_if_unfit(order, plan, findings)
        Arranger(order.owner, clones, settings.pauses, findings).arrange(plan, spare)
        if order.book_name and (choices := choices_for(backends.db, order.owner, order.book_name)):
            plan.revise(as_chosen(plan.segments(), order.owner, choices, findings), reviewed)
        if order.book and plan.unspoken:
            passages = [*order.book.left_out, *plan.unspoken]
            order.book.left_out = sorted(passages, key=lambda each: each["row"] or math.inf)
        if order.book is None:
            plan.name_files(None, order.delivery.format)
        else:
            file_book(plan, order.book, order.title, order.delivery, findings)
        yield plan


def _refuse_if_unfit(order: Order, plan: Plan, findings: Findings) -> None:
    if findings.faults and order.kind != "book":
        raise InvalidRequestError(findings.faults[0].message, param="input")
    if count := findings.fault_count:
        listed = len(findings.faults)
        raise invalid_manuscript(
            f"The file has {count} fault{'s' * (count > 1)}"
            + (f", of which the first {listed} are listed" if listed < count else "")
            + ". Nothing was queued: mend it and send it again.",
            findings.faults,
        )
    if not plan.segment_count and order.kind == "book":
        raise invalid_manuscript("The file has no words to say. Check that it is the right one.")
    if not plan.segment_count:
        raise InvalidRequestError("The input has no words to say. Send some text.", param="input")
    for entry in plan.engines.values():
        if order.device not in (None, *entry.settings.devices):
            raise InvalidRequestError(
                f"Model {entry.name} is not served on {order.device}. "
                f"Leave the device out, or use {' or '.join(entry.settings.devices)}.",
                param="device",
            )
