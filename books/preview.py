"""A dry run: the script as it would be spoken, and what it would cost."""

from collections import Counter
from typing import Any

from books.context import Context
from books.planning.casting import speaker_identity
from books.planning.cost import cost_of
from books.planning.planner import Plan, Planner
from books.planning.segments import PlannedLine
from books.pronunciation import Phonemes, close_guesses, unknown_words
from books.speakers.schema import is_guessed
from books.spec import BookSpec
from books.submission import read_and_plan
from books.uploads import Uploads
from rhapsode_schema.responses import BookScript

LISTED_NAMES = 20


def preview(
    context: Context,
    owner: str,
    spec: BookSpec,
    uploads: Uploads,
    *,
    phonemes: bool = False,
    names: bool = False,
) -> str:
    """Plan the book, store nothing, and return its script as JSON."""
    lines: list[PlannedLine] = []
    with Planner(context, owner, spec, uploads, lines.append) as planner:
        plan = read_and_plan(planner, spec, uploads)
        return _describe(context, plan, lines, phonemes=phonemes, names=names).model_dump_json()


def _describe(
    context: Context,
    plan: Plan,
    lines: list[PlannedLine],
    *,
    phonemes: bool = False,
    names: bool = False,
) -> BookScript:
    assert plan.book is not None
    cost = cost_of(context, plan)
    chapters: list[dict[str, Any]] = [
        {
            "number": outline.number,
            "title": chapter["title"],
            "lines": [],
            "estimated_seconds": round(outline.estimated_seconds, 1),
        }
        for outline, chapter in zip(plan.outlines, plan.files.chapters, strict=True)
    ]
    seen: Counter[str] = Counter()
    sounds = Phonemes(plan.diagnostics)
    for each in lines:
        spoken = []
        for key, speech in zip(each.line_keys, each.narration.speeches, strict=True):
            spoken.append(plan.corrections.get((key, seen[key]), speech.phrase.spoken))
            seen[key] += 1
        chapters[min(each.chapter, len(chapters) - 1)]["lines"].append(
            _show_line(each, " ".join(spoken))
            | {"phonemes": sounds.of_line(each, spoken) if phonemes else None}
        )
    unknown = unknown_words(lines, sounds if names else None)
    frequent = [{"name": each.word, "count": each.count} for each in unknown if each.is_name]
    script = {
        **{
            name: value
            for name, value in vars(plan.book).items()
            if name in BookScript.model_fields
        },
        "language": plan.spec.language or plan.book.language,
        "cover_media_type": plan.book.cover and plan.book.cover.media_type,
        "chapters": chapters,
        "warnings": plan.diagnostics.warnings,
        "estimated_seconds": round(plan.estimated_seconds, 1),
        "cast": _cast(lines),
        "segments": cost.segments,
        "cached_segments": cost.cached_segments,
        "render_seconds": cost.render_seconds,
        "unknown_names": frequent[:LISTED_NAMES],
        "unknown_words": unknown if names else [],
        "close_guesses": close_guesses(lines),
    }
    return BookScript.model_validate(script)


def _show_line(planned_line: PlannedLine, spoken: str) -> dict[str, Any]:
    line, narration = planned_line.line, planned_line.narration
    return {
        "row": line.row,
        "text": line.text,
        "spoken": spoken,
        "speaker": line.speaker,
        "confidence": line.confidence if is_guessed(line) else None,
        "voice": narration.casting.voice.name,
    }


def _cast(lines: list[PlannedLine]) -> list[dict[str, Any]]:
    """A speaker whose name is typed in several ways is listed once, as it is first typed."""
    names: dict[str, str] = {}
    parts: Counter[tuple[str | None, str, bool]] = Counter()
    for each in lines:
        line, speeches = each.line, each.narration.speeches
        speaker = line.speaker and names.setdefault(speaker_identity(line.speaker), line.speaker)
        is_set = bool(line.voice or line.ref_audio)
        for voice in dict.fromkeys(speech.casting.voice.name for speech in speeches):
            parts[speaker, voice, is_set] += 1
    return [
        {"speaker": speaker, "voice": voice, "lines": count, "is_set_by_rows": is_set}
        for (speaker, voice, is_set), count in parts.most_common()
    ]
