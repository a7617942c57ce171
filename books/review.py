"""Turns what a reviewer asks into choices, and applies the kept ones when a book is planned."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from books.context import Context
from books.errors import InvalidRequestError
from books.lexicons import unpack_lexicon
from books.planning.narration import pipeline_for
from configs.settings import Quota
from models.catalog.entry import Entry
from models.errors import MarkupError
from models.proofing.retakes import retake_key
from models.text.inline_ipa import strip_ipa
from models.text.lexicon import Lexicon
from models.text.pipeline import TextPipeline
from models.text.script import Diagnostics
from models.text.segmentation import speaking_length
from models.utterance import Manner, Utterance
from store.errors import ConflictError
from store.jobs.submissions import NewSegment
from store.proofing.choices import ANY_TITLE, Decision, KeptChoice, decide, forget, lexicon_blob_of
from store.proofing.results import ReportedSegment, segments_of_row
from store.stages.streams import is_streamed
from store.states import KEEPS_THE_TAKE, Choice


@dataclass(frozen=True)
class Address:
    row: int | None  # None in a job of one text.
    segment: int | None  # Within the row, from 1. None is those that are flagged, or else all.
    take: str | None = None  # This is the key of the take that the reviewer heard.

    def __str__(self) -> str:
        return "The text" if self.row is None else f"Row {self.row}"


def review(
    context: Context,
    owner: str,
    job_id: str,
    where: Address,
    choice: Choice,
    text: str | None,
    quota: Quota | None,
) -> None:
    """The caller has checked that the job is the owner's."""
    if is_streamed(context.db, job_id):
        raise ConflictError("job_streamed", "A stream has been played already. Send it as a job.")
    if (choice == Choice.CORRECT) != (text is not None):
        raise InvalidRequestError("Send text to correct a line, and not otherwise.", param="text")
    found = _find(context, job_id, where)
    chosen = _targets(found, choice)
    if where.take is not None and where.take not in (segment.take_key for segment in chosen):
        raise ConflictError("line_changed", f"{where} has another take now. Listen to it again.")
    if not chosen:
        raise ConflictError(
            "line_passed", f"{where} has no flag to put back. Retake or correct it."
        )
    if text is not None and len(chosen) > 1:
        raise InvalidRequestError(
            f"{where} has {len(found)} segments. Say which to correct.", param="segment"
        )
    decisions = []
    for segment in chosen:
        if not (segment.is_finished or segment.has_failed):
            raise ConflictError("line_busy", f"{where} is still being made. Wait for its take.")
        if segment.has_failed and choice in KEEPS_THE_TAKE:
            raise ConflictError("line_failed", f"{where} failed. Retake it, or correct its text.")
        spoken = segment.text if text is None else _spoken(context, job_id, segment, text)
        decisions.append(_decision(owner, segment, choice, spoken, text))
    decide(context.db, owner, job_id, decisions, quota)


def forget_choices(context: Context, owner: str, job_id: str, where: Address) -> None:
    positions = [segment.position for segment in _find(context, job_id, where)]
    forget(context.db, owner, job_id, positions)


class KeptReview:
    """Applies the choices that are kept under a book's name to the segments of a new render.

    Many manuscripts have the same file name. So unless the request names its book, only the choices
    that were made in a book of the same title apply.
    """

    def __init__(
        self,
        choices: Mapping[tuple[str, int], Sequence[KeptChoice]],
        title: str,
        lexicon: Lexicon,
        diagnostics: Diagnostics,
        *,
        is_named: bool,
    ) -> None:
        self.corrections: dict[tuple[str, int], str] = {}
        self._choices = choices
        self._title = title.casefold()
        self._lexicon = lexicon
        self._diagnostics = diagnostics
        self._is_named = is_named

    def apply(
        self, segments: Iterable[NewSegment], owner: str, engines: Mapping[str, Entry[Any]]
    ) -> Iterator[NewSegment]:
        keys = {line_key for line_key, _ in self._choices}
        seen: Counter[str] = Counter()
        for new in segments:
            if (key := new["line_key"]) in keys:
                if kept := self._own_choice(self._choices.get((key, seen[key]), ()), new["row"]):
                    self._apply(kept, new, (key, seen[key]), owner, engines[new["engine"]])
                seen[key] += 1
            yield new

    def _own_choice(self, alike: Sequence[KeptChoice], row: int | None) -> KeptChoice | None:
        by_title = {choice.title: choice for choice in alike}
        own = by_title.get(self._title) or by_title.get(ANY_TITLE)
        if own or not alike or self._is_named:
            return own or next(iter(alike), None)
        self._diagnostics.warn(
            f"a choice made in review of {alike[0].title!r}, whose file has the same name, is not "
            "used. If this is that book, give the file's name without its extension as --book.",
            row,
        )
        return None

    def _apply(
        self, kept: KeptChoice, new: NewSegment, key: tuple[str, int], owner: str, entry: Entry[Any]
    ) -> None:
        warn = partial(self._diagnostics.warn, row=new["row"])
        if kept.corrected_text is not None:
            pipeline = pipeline_for(entry, new["voice"], new["language"], self._lexicon)
            spoken = _speak(kept.corrected_text, pipeline, warn)
            new["text"] = self.corrections[key] = spoken or kept.corrected_text
            new["choice"] = Choice.CORRECT
            warn(f"said as it was corrected in review: {new['text']!r}")
        utterance = Utterance(new["text"], Manner(**new["manner"]))
        # In another voice or at another speed, it is not the take that the reviewer heard.
        if retake_key(owner, new["engine"], utterance, 0) == kept.take_key:
            new["choice"] = kept.choice
            new["retake"] = new["first_retake"] = kept.first_retake
        new["take_key"] = retake_key(owner, new["engine"], utterance, new["retake"])


def _find(context: Context, job_id: str, where: Address) -> Sequence[ReportedSegment]:
    found = segments_of_row(context.db, job_id, where.row)
    if not found:
        problem = "Say which row" if where.row is None else f"The job has no spoken row {where.row}"
        raise InvalidRequestError(f"{problem}. Its report lists the rows.", param="row")
    if where.segment is None:
        return found
    if where.segment > len(found):
        raise InvalidRequestError(
            f"{where} has no segment {where.segment}: the last is {len(found)}.", param="segment"
        )
    return [found[where.segment - 1]]


def _targets(found: Sequence[ReportedSegment], choice: Choice) -> Sequence[ReportedSegment]:
    """Return the segments of a row that a choice is for. Accepting twice finds the same ones."""
    if choice == Choice.FLAG:
        return [each for each in found if each.flaws]
    flagged = [each for each in found if each.is_flagged or each.has_failed]
    accepted = [each for each in found if each.choice == choice == Choice.ACCEPT]
    return flagged or accepted or found


def _decision(
    owner: str, segment: ReportedSegment, choice: Choice, text: str, typed: str | None
) -> Decision:
    utterance = Utterance(text, Manner(**segment.manner))
    retake = {
        Choice.ACCEPT: segment.retake,
        Choice.FLAG: segment.retake,
        Choice.RETAKE: max(segment.retake, segment.retakes or 0) + 1,
        Choice.CORRECT: 0,
    }[choice]
    first, key = (retake_key(owner, segment.engine, utterance, each) for each in (0, retake))
    return Decision(segment, choice, text, typed, first, retake, key)


def _spoken(context: Context, job_id: str, segment: ReportedSegment, text: str) -> str:
    entry = context.catalog.entries.get(segment.engine)
    if entry is None or segment.manner["turns"]:
        raise ConflictError(
            "line_not_correctable", "This line cannot be corrected here. Submit the job again."
        )

    def refuse(message: str) -> None:
        raise InvalidRequestError(f"text: {message}", param="text")

    blob = lexicon_blob_of(context.db, job_id)
    lexicon = unpack_lexicon(b"".join(context.blobs.read(blob))) if blob else Lexicon()
    spoken = _speak(text, pipeline_for(entry, segment.voice, segment.language, lexicon), refuse)
    if not spoken:
        refuse("it has no words. To drop a line, take it out of the manuscript.")
    if spoken == segment.text:
        refuse("it is said so already. Change it, or ask for a retake.")
    if speaking_length(strip_ipa(spoken)) > entry.max_characters:
        refuse(
            f"{entry.name} says up to {entry.max_characters} characters at once. "
            "Make a longer change in the manuscript."
        )
    return spoken


def _speak(text: str, pipeline: TextPipeline, warn: Callable[[str], None]) -> str:
    """Return what the engine is given for a reviewer's text."""
    pipeline = replace(pipeline, warn=warn)
    try:
        return " ".join(phrase.spoken for phrase in pipeline.phrases(text) if phrase.spoken)
    except MarkupError as error:
        warn(str(error))
        return ""
