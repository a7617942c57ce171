"""From a spec to a queued job: read, then plan, then commit."""

import hashlib
import io
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from books.context import Context
from books.errors import InvalidRequestError, refusal
from books.fetching.fetch import check_webhook_url
from books.lexicons import pack_lexicon
from books.manuscripts.book import Book
from books.planning.output_names import folder_name
from books.planning.planner import Plan, Planner
from books.planning.proofing import proofed_engines
from books.planning.references import INLINE_VOICE, References
from books.planning.reuse import with_files
from books.planning.segments import CHARACTERS_PER_SECOND
from books.projects.keeping import again_if_edited, keeping, project_to_plan_in
from books.projects.opening import open_book, read_book
from books.projects.options import with_current_manuscript
from books.spec import BookSpec, Spec, SpeechSpec, check_spec, text_bytes
from books.uploads import Uploads
from models.catalog import VoiceRequest
from models.catalog.entry import Clone, Entry
from models.errors import RefusedError
from models.keys import cover_blob, digest, keyed_fields, upload_blob
from models.text.script import Diagnostics
from rhapsode_schema.details import BOOK_DETAILS
from store.batches.membership import has_batch
from store.cache.references import StoredReference
from store.cache.voices import NewVoice
from store.errors import BatchNotFoundError, ConflictError
from store.jobs.background import Unplanned, accept_unplanned, store_plan
from store.jobs.books import StoredBook
from store.jobs.submissions import IdempotencyKey, NewJob, Work, accept
from store.projects.projects import get_project
from store.scheduling.leases import Lease
from store.scheduling.routing import generation_queue, is_cloned_by, planning_queue, served_queues
from store.workers import live_workers

# Until a book is planned, its owner's quota judges it by its file's size. A large file is mostly
# pictures, so it counts as no more than an ordinary novel.
MAX_UNPLANNED_SECONDS = 10 * 3600

_ORIGINAL_BOOK_FIELDS = {
    "title", "author", "narrator", "language", "cover_blob", "cover_media_type", "left_out",
}  # fmt: skip

log = logging.getLogger(__name__)


def submit(
    context: Context, owner: str, spec: Spec, uploads: Uploads, key: IdempotencyKey | None = None
) -> str:
    """Return the job's id once it is committed."""
    check_destinations(context, owner, spec)
    if isinstance(spec, BookSpec) and spec.is_planned_later:
        return _accept_unplanned(context, owner, spec, uploads, key)

    def plan_and_accept() -> str:
        with _planned(context, owner, spec, uploads, lambda: None) as (job, work):
            return _logged(job, accept(context.db, job, work, key))

    return again_if_edited(plan_and_accept)


def submit_plan(context: Context, plan: Plan) -> str:
    """Queue a plan that belongs to no project, and return its job's id."""
    return accept(context.db, *_prepare(context, plan))


def plan_accepted(
    context: Context, lease: Lease, spec: BookSpec, on_progress: Callable[[], None]
) -> None:
    """Do for a book that was accepted in the background what `submit` does for any other."""

    def plan_and_store() -> None:
        with _planned(context, lease.owner, spec, uploads, on_progress) as (job, work):
            store_plan(context.db, lease, job, work)

    with Uploads(context, lease.owner) as uploads:
        again_if_edited(plan_and_store)


@contextmanager
def _planned(
    context: Context, owner: str, spec: Spec, uploads: Uploads, on_progress: Callable[[], None]
) -> Iterator[tuple[NewJob, Work]]:
    """Yield the rows to commit. A book's project is saved in the same transaction as its job."""
    if isinstance(spec, BookSpec) and spec.project is not None:
        spec = with_current_manuscript(get_project(context.db, owner, spec.project), spec)
    with Planner(context, owner, spec, uploads, on_progress=on_progress) as planner:
        if isinstance(spec, SpeechSpec):
            yield _prepare(context, planner.plan_speech(spec))
            return
        with open_book(planner, spec, uploads) as book:
            plan = planner.plan_book(spec, book.manuscript, book.job_ids)
            job, work = _prepare(context, plan)
            with keeping(context, owner, spec, uploads, book) as keeper:
                save = keeper.save_with_job
                yield replace(job, project_id=book.project_id), replace(work, on_publish=save)


def check_destinations(context: Context, owner: str, spec: Spec) -> None:
    if spec.webhook_url is not None:
        check_webhook_url(spec.webhook_url, context.settings.fetch)
    if spec.batch is not None and not has_batch(context.db, owner, spec.batch):
        raise BatchNotFoundError(spec.batch)


def _accept_unplanned(
    context: Context, owner: str, spec: BookSpec, uploads: Uploads, key: IdempotencyKey | None
) -> str:
    check_spec(spec)
    uploads.store(spec)
    book = Book(**spec.details, language=spec.language)
    stored_spec, join_project = project_to_plan_in(context.db, owner, spec, uploads)
    unplanned = Unplanned(
        stored_spec.model_dump(mode="json", exclude_defaults=True),
        planning_queue(text_bytes(spec, uploads)),
        _stored_book(book, owner),
        partial(uploads.store, spec, only_lost=True),
        join_project,
    )
    job = replace(
        _new_job(owner, spec, spec.title),
        project_id=stored_spec.project,
        estimated_seconds=min(spec.file.size / CHARACTERS_PER_SECOND, MAX_UNPLANNED_SECONDS),
    )
    quota = context.settings.quota_of(owner)
    return _logged(job, accept_unplanned(context.db, job, unplanned, quota, key))


def _new_job(owner: str, spec: Spec, title: str | None) -> NewJob:
    """Return the job as far as its options describe it."""
    job = NewJob(
        owner=owner,
        kind=spec.kind,
        title=title or spec.name,
        priority=spec.priority,
        device=spec.device,
        metadata=spec.metadata,
        webhook_url=spec.webhook_url,
        delivery=spec.delivery.as_json(),
        batch_id=spec.batch,
        batch_entry=spec.batch_entry,
        batch_folder=spec.batch and folder_name(title or spec.name),
    )
    if isinstance(spec, SpeechSpec):
        return replace(job, is_streamed=spec.is_streamed, upload_bytes=len(spec.input))
    return replace(
        job, book=spec.book_name, is_book_named=bool(spec.book), upload_bytes=spec.file.size
    )


def read_and_plan(planner: Planner, spec: Spec, uploads: Uploads) -> Plan:
    if isinstance(spec, SpeechSpec):
        return planner.plan_speech(spec)
    if spec.project is None:
        with read_book(spec, uploads, planner.diagnostics, planner.speakers) as manuscript:
            return planner.plan_book(spec, manuscript)
    with open_book(planner, spec, uploads) as book:
        return planner.plan_book(spec, book.manuscript, book.job_ids)


def _prepare(context: Context, plan: Plan) -> tuple[NewJob, Work]:
    """Store the blobs that the plan names, and return the rows to commit."""
    spec, diagnostics = plan.spec, plan.diagnostics
    references = [plan.references.references[each] for each in plan.segments.reference_keys]
    queues = _route(context, plan.engines.values(), references, spec.device, diagnostics)
    proofed = proofed_engines(context, plan.engines.values(), spec.proof, diagnostics)
    files, lexicon_blob, draft_blob = {}, None, None
    if plan.epub_draft:
        draft_blob = upload_blob(plan.owner, hashlib.sha256(plan.epub_draft).hexdigest())
        files[draft_blob] = plan.epub_draft
    book = _stored_book(plan.book, plan.owner) if plan.book else None
    book = book and replace(book, sample=plan.sample, epub_draft_blob=draft_blob)
    book_name = None if isinstance(spec, SpeechSpec) else spec.book_name
    identity = [
        plan.segments.digest(plan.files.chapters),
        spec.delivery.as_json(),
        spec.device,
        spec.priority,
        spec.metadata,
        book_name,
        proofed,
        book and keyed_fields(book, _ORIGINAL_BOOK_FIELDS),
        spec.webhook_url,
    ]
    if isinstance(spec, BookSpec) and spec.project:
        identity.append(spec.project)
    if plan.book and plan.book.cover:
        files[cover_blob(plan.owner, plan.book.cover.content)] = plan.book.cover.content
    if plan.lexicon:
        packed = pack_lexicon(plan.lexicon)
        lexicon_blob = upload_blob(plan.owner, hashlib.sha256(packed).hexdigest())
        files[lexicon_blob] = packed
    job = replace(
        _new_job(plan.owner, spec, book.title if book else None),
        plan_digest=digest(identity),
        warnings=diagnostics.warnings,
        segments_total=len(plan.segments),
        characters_total=plan.segments.characters,
        estimated_seconds=plan.estimated_seconds,
        lexicon_blob=lexicon_blob,
    )
    work = Work(
        queues,
        plan.files.chapters,
        plan.segments.planned,
        references,
        proofed=proofed,
        book=book and _as_narrated(book, plan),
        binding=plan.files.binding,
        attention=diagnostics.attention,
    )
    if work.book and (reuse := plan.segments.reuse):
        plans, copied = with_files(
            reuse.plans, plan.segments.copied, plan.files.chapters, work.book
        )
        work = replace(work, chapter_plans=plans, copied=copied)
    return job, _with_blobs(context, plan.references, job, work, files)


def submit_voice(
    context: Context,
    owner: str,
    voice: NewVoice,
    request: VoiceRequest,
    make_clone: Callable[[References], Clone],
) -> str:
    """Keep a voice under its name, and queue a job that does nothing but prepare it."""
    diagnostics = Diagnostics()
    references = References(context, owner, diagnostics)
    try:
        resolved = context.catalog.cast(replace(request, voice=make_clone(references)))
    except RefusedError as error:
        raise refusal(error) from error
    if unused := list(resolved.manner.extra_params):
        raise InvalidRequestError(
            f"{unused[0]!r} shapes each job and not the voice. Send it with the job.",
            param="extra_params",
        )
    reference = references.references[resolved.voice.fingerprint]
    queues = _route(context, [resolved.entry], [reference], None, diagnostics)
    job = NewJob(owner=owner, kind="voice", title=voice.name, warnings=diagnostics.warnings)
    work = Work(queues, references=[reference], voice=voice)
    return _logged(job, accept(context.db, job, _with_blobs(context, references, job, work, {})))


def _stored_book(book: Book, owner: str) -> StoredBook:
    blob = cover_blob(owner, book.cover.content) if book.cover else None
    media_type = book.cover.media_type if book.cover else None
    details = {name: getattr(book, name) for name in (*BOOK_DETAILS, "language", "left_out")}
    return StoredBook(**details, cover_blob=blob, cover_media_type=media_type)


def _as_narrated(book: StoredBook, plan: Plan) -> StoredBook:
    """Add what follows from the voices and options, which the plan's digest holds already."""
    kept_voices = {key for name, key in plan.references.uses if name != INLINE_VOICE}
    return replace(
        book,
        language=plan.spec.language or book.language,
        has_consent=kept_voices.issuperset(plan.segments.reference_keys),
    )


def _with_blobs(
    context: Context,
    references: References,
    job: NewJob,
    work: Work,
    files: Mapping[str, bytes],
) -> Work:
    """Store the blobs before the rows are committed, so that no row names a missing blob."""

    def is_lost(blob: str | None) -> bool:
        return bool(blob) and context.blobs.size(str(blob)) is None

    def confirm_blobs(new_references: Sequence[StoredReference]) -> None:
        """They are named by their content, so `gc` may have taken ours for an older, unused one."""
        for name in filter(is_lost, files):
            context.blobs.put(name, io.BytesIO(files[name]))
        lost = [reference for reference in new_references if is_lost(reference.clip_blob)]
        references.store_clips(lost)
        if any(is_lost(reference.clip_blob) for reference in lost):
            raise ConflictError("voice_deleted", "The voice has just been deleted. Use another.")

    for name, content in files.items():
        context.blobs.put(name, io.BytesIO(content))
    references.store_clips(work.references)
    keys = {reference.key for reference in work.references}
    return replace(
        work,
        transcribe_on=context.settings.asr.device,
        voice_uses=[use for use in references.uses if use[1] in keys],
        confirm_blobs=confirm_blobs,
        quota=context.settings.quota_of(job.owner),
    )


def _logged(job: NewJob, job_id: str) -> str:
    facts = {"owner": job.owner, "kind": job.kind, "segments": job.segments_total}
    log.info("Accepted a job.", extra={"job": job_id, **facts})
    return job_id


def _route(
    context: Context,
    entries: Iterable[Entry[Any]],
    references: Iterable[StoredReference],
    device: str | None,
    diagnostics: Diagnostics,
) -> dict[str, str]:
    """Return each engine's queue."""
    workers = live_workers(context.db)
    cloned = {reference.engine for reference in references}
    queues = {}
    for entry in entries:
        missing = None
        if not entry.is_installed and not served_queues(entry.name, workers):
            missing = f"Model {entry.name}"
        elif entry.name in cloned and not (entry.can_clone or is_cloned_by(entry.name, workers)):
            missing = f"Cloning with {entry.name}"
        if missing:
            message = f"{missing} is not installed on any worker. {entry.how_to_install}"
            # With a shared broker, the worker that has it may only be restarting.
            if context.settings.broker_url is None:
                raise InvalidRequestError(message, param="model", code="model_not_installed")
            diagnostics.warn(message)
        queues[entry.name] = generation_queue(entry.name, entry.settings.devices, device, workers)
    return queues
