"""What a request asks for, and the steps that make a plan of it."""

import math
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from books.context import Context
from books.errors import InvalidRequestError, invalid_manuscript
from books.formatting import counted
from books.lexicons import read_lexicon
from books.manuscripts.book import Book
from books.planning.casting import ClipFinder, VoiceResolver
from books.planning.designed_voices import VoiceDesigner
from books.planning.output_names import file_book
from books.planning.podcasts import Podcast
from books.planning.references import Clip, References
from books.planning.segments import Plan, PlannedLine
from books.planning.size_limits import measured
from books.review import as_chosen
from configs.devices import DeviceType
from models.audio.formats import Delivery
from models.catalog import VoiceRequest
from models.text.script import Diagnostics, Script
from store.jobs.submissions import JobKind
from store.proofing.choices import choices_for

SPOOL_IN_MEMORY_BYTES = 1 << 20


@dataclass(frozen=True)
class Order:
    owner: str
    kind: JobKind
    title: str
    read_script: Callable[[Diagnostics], Script]
    direction: VoiceRequest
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


@contextmanager
def planned(
    context: Context,
    order: Order,
    clones: References,
    diagnostics: Diagnostics,
    on_line: Callable[[PlannedLine], None] = lambda _line: None,
) -> Iterator[Plan]:
    settings = context.settings
    direction = order.direction
    if order.clip is not None:
        direction = replace(direction, voice=clones.inline(order.clip))
    if order.podcast is not None:
        direction = order.podcast.seat(context.catalog, clones, direction)
    resolver = VoiceResolver(
        context.catalog, clones, direction, order.cast, diagnostics, order.find_clip
    )
    lexicon = read_lexicon(order.lexicon, diagnostics)
    scratch = str(settings.folder("scratch"))
    new_spool = partial(tempfile.SpooledTemporaryFile, SPOOL_IN_MEMORY_BYTES, dir=scratch)
    with new_spool() as spool, new_spool() as spare, new_spool() as reviewed:
        plan = Plan(order.owner, resolver, settings.pauses, diagnostics, spool, on_line, lexicon)
        try:
            plan.add(measured(order.read_script(diagnostics), diagnostics))
        except InvalidRequestError as error:
            if error.param == "file" and order.kind != "book":
                error.param = "input"
            raise
        _refuse_if_unfit(order, plan, diagnostics)
        VoiceDesigner(order.owner, clones, settings.pauses, diagnostics).arrange(plan, spare)
        if order.book_name and (choices := choices_for(context.db, order.owner, order.book_name)):
            plan.revise(as_chosen(plan.segments(), order.owner, choices, diagnostics), reviewed)
        if order.book and plan.unspoken:
            passages = [*order.book.left_out, *plan.unspoken]
            order.book.left_out = sorted(passages, key=lambda each: each["row"] or math.inf)
        if order.book is None:
            plan.name_files(None, order.delivery.format)
        else:
            file_book(plan, order.book, order.title, order.delivery, diagnostics)
        yield plan


def _refuse_if_unfit(order: Order, plan: Plan, diagnostics: Diagnostics) -> None:
    if diagnostics.errors and order.kind != "book":
        raise InvalidRequestError(diagnostics.errors[0].message, param="input")
    if count := diagnostics.error_count:
        has = counted(count, "fault")
        if diagnostics.is_full:
            has = f"more faults than the {len(diagnostics.errors):,} that are listed"
        raise invalid_manuscript(
            f"The file has {has}. Nothing was queued: mend it and send it again.",
            sorted(diagnostics.errors, key=lambda fault: fault.row or 0),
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
