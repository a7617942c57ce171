"""A job's record, row by row: what was written, said and heard, and all that was left out."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from statistics import fmean

from books.editing.renders import audio_hashes
from models.proofing.defects import DESCRIPTIONS, Defect
from rhapsode_schema.reports import (
    WORST_FIRST,
    Change,
    MasteredFile,
    Omission,
    Report,
    ReportRow,
    ReportSegment,
    SignedChapter,
)
from store.database import Database
from store.editing.annotations import list_sign_offs
from store.editing.renders import used_takes
from store.jobs.books import get_book
from store.jobs.outputs import all_outputs
from store.jobs.status import Job
from store.jobs.timings import Place, places_in
from store.proofing.results import ReportedSegment, all_segments
from store.states import Choice

ROWS_PER_CHUNK = 200


_REASONS = {
    "title-page": "a title page",
    "contents": "a list of contents or an index",
    "imprint": "an imprint",
    "notes": "a note",
    "gutenberg": "Project Gutenberg's own text",
    "auxiliary": "outside the reading order",
    "hidden": "hidden in the book",
    "note-markers": "a note's marker",
    "page-numbers": "a page number",
    "line-numbers": "a line number",
    "pictures": "a picture's description",
    "ruby": "a reading aid",
    "comments": "a comment",
    "deletions": "deleted in a tracked change",
    "running-heads": "a page's header or footer",
    "symbols": "only symbols, read as a pause",
}


def show_segment(
    number: int, segment: ReportedSegment, place: Place | None = None
) -> ReportSegment:
    is_judged = segment.is_finished
    flaws = [Defect(each) for each in segment.flaws or () if is_judged]
    described = "; ".join(DESCRIPTIONS[flaw] for flaw in flaws)
    return ReportSegment(
        row=segment.row,
        segment=number,
        status=_status(segment),
        text=segment.source,
        spoken=segment.text,
        heard=segment.heard if is_judged else None,
        score=segment.score if is_judged else None,
        retakes=max(segment.retake, (is_judged and segment.retakes) or 0),
        file=place and place.file,
        start_seconds=place and round(place.start_seconds, 3),
        end_seconds=place and round(place.end_seconds, 3),
        voice=segment.voice,
        flaws=flaws,
        reason=segment.error or (f"{described[0].upper()}{described[1:]}." if flaws else None),
        diff=[Change(*each) for each in segment.diff or () if is_judged],
        choice=Choice(segment.choice) if segment.choice else None,
        take=segment.take_key,
        position=segment.position,
    )


def as_json(db: Database, job: Job, warnings: list[str]) -> Iterator[bytes]:
    head = head_of(db, job, warnings).model_dump_json(exclude={"rows"})
    rows = (("," * bool(n)) + row.model_dump_json() for n, row in enumerate(rows_of(db, job.id)))
    return in_chunks(chain([head.removesuffix("}"), ',"rows":['], rows, ["]}"]))


def head_of(db: Database, job: Job, warnings: list[str]) -> Report:
    book = get_book(db, job.owner, job.id) if job.kind == "book" else None
    return Report(
        id=job.id,
        status=job.status,
        book=job.book,
        warnings=warnings,
        left_out=[
            Omission(**each, reason=f"Not spoken: {_REASONS.get(each['kind'], each['kind'])}.")
            for each in (book.left_out if book else ())
        ],
        mastering=[
            MasteredFile(file=output.name, limits=output.limits)
            for output in all_outputs(db, job.owner, job.id)
            if output.limits
        ],
        sign_offs=_sign_offs(db, job),
        rows=[],
    )


def _sign_offs(db: Database, job: Job) -> list[SignedChapter]:
    """A sign-off holds for every job of its project in which the chapter sounds the same."""
    signed = list_sign_offs(db, job.project_id).values() if job.project_id else []
    hashes = audio_hashes(used_takes(db, job.id)) if signed else {}
    order = {audio: position for position, audio in hashes.items()}
    held = [each for each in signed if order.keys() >= set(each.audio)]
    return [
        SignedChapter(chapter=each.title, by=each.author, key=each.key_id, at=each.created_at)
        for each in sorted(held, key=lambda each: order[each.audio[0]])
    ]


def rows_of(db: Database, job_id: str) -> Iterator[ReportRow]:
    for chapter, of_chapter in groupby(all_segments(db, job_id), lambda each: each.chapter):
        places = places_in(db, job_id, chapter)
        for (row, title), of_row in groupby(of_chapter, lambda each: (each.row, each.title)):
            shown = [
                show_segment(number, segment, places.get(segment.position))
                for number, segment in enumerate(of_row, 1)
            ]
            yield _row(row, title, shown)


def _row(row: int | None, chapter: str, segments: list[ReportSegment]) -> ReportRow:
    heard = [each for each in segments if each.heard is not None]
    scores, lengths = [each.score or 0 for each in heard], [len(each.spoken) for each in heard]
    return ReportRow(
        row=row,
        chapter=chapter,
        status=min((each.status for each in segments), key=WORST_FIRST.index),
        text=" ".join(each.text for each in segments),
        spoken=" ".join(each.spoken for each in segments),
        heard=" ".join(each.heard or "" for each in heard) if heard else None,
        score=round(fmean(scores, lengths), 3) if heard else None,
        retakes=sum(each.retakes for each in segments),
        file=segments[0].file,
        start_seconds=segments[0].start_seconds,
        end_seconds=segments[-1].end_seconds,
        segments=segments,
    )


def _status(segment: ReportedSegment) -> str:
    if not segment.is_finished:
        return "failed" if segment.has_failed else "pending"
    if segment.choice == Choice.ACCEPT:
        return "accepted"
    if segment.is_flagged:
        return "flagged"
    return "not_listened" if segment.heard is None else "passed"


def in_chunks(parts: Iterable[str]) -> Iterator[bytes]:
    parts = iter(parts)
    while chunk := "".join(islice(parts, ROWS_PER_CHUNK)):
        yield chunk.encode()
