"""From an order to a committed job. A sentence and a book take the same path."""

import logging
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from books.context import Context
from books.errors import InvalidRequestError, refusal
from books.fetching.fetch import check_webhook_url
from books.manuscripts.book import Book
from books.planning.planner import Order, planned
from books.planning.proofing import proofed_engines
from books.planning.references import References
from models.catalog import VoiceRequest
from models.catalog.entry import Clone, Entry
from models.errors import RefusedError
from models.keys import digest, keyed_fields
from models.text.script import Diagnostics
from store.cache.references import StoredReference
from store.cache.voices import NewVoice
from store.errors import ConflictError
from store.jobs.submissions import IdempotencyKey, NewJob, Work, accept, find_replay
from store.scheduling.routing import assembly_queue, generation_queue, served_queues
from store.workers import live_workers

_ORIGINAL_BOOK_FIELDS = {
    "title", "author", "narrator", "language", "cover_blob", "cover_media_type", "left_out",
}  # fmt: skip

log = logging.getLogger(__name__)


def submit(context: Context, order: Order, key: IdempotencyKey | None) -> str:
    """Returns the job's id once it is committed."""
    if key is not None and (job_id := find_replay(context.db, key)):
        return job_id
    if order.webhook_url is not None:
        check_webhook_url(order.webhook_url, context.settings.fetch)
    diagnostics = Diagnostics()
    clones = References(context, order.owner, diagnostics)
    with planned(context, order, clones, diagnostics) as plan:
        queues = _route(context, plan.engines.values(), order.device, diagnostics)
        is_copied = order.delivery.is_plain_wav and context.settings.storage_url is None
        for outline, chapter in zip(plan.outlines, plan.chapters, strict=True):
            seconds = outline.estimated_seconds
            chapter["queue"] = assembly_queue(seconds, is_copied=is_copied)
        proofed = proofed_engines(context, plan.engines.values(), order.proof, diagnostics)
        book = order.book.store(context.blobs, order.owner) if order.book else None
        options = [
            order.delivery.as_json(),
            order.device,
            order.priority,
            order.metadata,
            order.book_name,
            proofed,
            book and keyed_fields(book, _ORIGINAL_BOOK_FIELDS),
        ]
        job = NewJob(
            owner=order.owner,
            kind=order.kind,
            title=(order.book and order.book.title) or order.title,
            priority=order.priority,
            device=order.device,
            plan_digest=digest([plan.digest, *options, order.webhook_url]),
            metadata=order.metadata,
            warnings=diagnostics.warnings,
            segments_total=plan.segment_count,
            characters_total=plan.characters,
            estimated_seconds=plan.estimated_seconds,
            webhook_url=order.webhook_url,
            delivery=order.delivery.as_json(),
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
        return _commit(context, clones, job, work, key, order.book)


def submit_voice(
    context: Context,
    owner: str,
    voice: NewVoice,
    direction: VoiceRequest,
    make_clone: Callable[[References], Clone],
) -> str:
    """Keep a voice under its name, and queue a job that does nothing but prepare it."""
    diagnostics = Diagnostics()
    clones = References(context, owner, diagnostics)
    try:
        casting = context.catalog.cast(replace(direction, voice=make_clone(clones)))
    except RefusedError as error:
        raise refusal(error) from error
    if unused := list(casting.manner.extra_params):
        raise InvalidRequestError(
            f"{unused[0]!r} shapes each job and not the voice. Send it with the job.",
            param="extra_params",
        )
    reference = clones.references[casting.voice.fingerprint]
    queues = _route(context, [casting.entry], None, diagnostics)
    job = NewJob(
        owner=owner,
        kind="voice",
        title=voice.name,
        priority=0,
        device=None,
        plan_digest=uuid.uuid4().hex,  # Never a parked job's: this one carries the new voice.
        metadata={},
        warnings=diagnostics.warnings,
        segments_total=0,
        characters_total=0,
        estimated_seconds=0,
    )
    return _commit(context, clones, job, Work(queues, references=[reference], voice=voice), None)


def _commit(
    context: Context,
    clones: References,
    job: NewJob,
    work: Work,
    key: IdempotencyKey | None,
    book: Book | None = None,
) -> str:
    def is_lost(blob: str | None) -> bool:
        return bool(blob) and context.blobs.size(str(blob)) is None

    def confirm_blobs(references: Sequence[StoredReference]) -> None:
        """They are named by their content, so `gc` may have taken ours for an older, unused one."""
        if book and work.book and is_lost(work.book.cover_blob):
            book.store(context.blobs, job.owner)
        lost = [reference for reference in references if is_lost(reference.clip_blob)]
        clones.store_clips(lost)
        if any(is_lost(reference.clip_blob) for reference in lost):
            raise ConflictError("voice_deleted", "The voice has just been deleted. Use another.")

    clones.store_clips(work.references)
    keys = {reference.key for reference in work.references}
    work = replace(
        work,
        transcribe_on=context.settings.asr.device,
        voice_uses=[use for use in clones.uses if use[1] in keys],
        confirm_blobs=confirm_blobs,
        quota=context.settings.quota_of(job.owner),
    )
    job_id = accept(context.db, job, work, key)
    facts = {"owner": job.owner, "kind": job.kind, "segments": job.segments_total}
    log.info("Accepted a job.", extra={"job": job_id, **facts})
    return job_id


def _route(
    context: Context, entries: Iterable[Entry[Any]], device: str | None, diagnostics: Diagnostics
) -> dict[str, str]:
    """Each engine's queue."""
    workers = live_workers(context.db)
    queues = {}
    for entry in entries:
        if not entry.is_installed and not served_queues(entry.name, workers):
            message = f"Model {entry.name} is not installed on any worker. {entry.how_to_install}"
            # With a shared broker, the worker that has it may only be restarting.
            if context.settings.broker_url is None:
                raise InvalidRequestError(message, param="model", code="model_not_installed")
            diagnostics.warn(message)
        queues[entry.name] = generation_queue(entry.name, entry.settings.devices, device, workers)
    return queues
