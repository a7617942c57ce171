"""A dry run: the script as it would be spoken, and what it would cost."""

from collections import Counter
from typing import Any

from models.text.script import Findings
from service.clones import Clones
from service.intake import Order, planned
from service.planning import PlannedLine
from store.cache import count_takes
from tasks.backends import Backends


def preview(backends: Backends, order: Order) -> dict[str, Any]:
    """Nothing is stored."""
    findings = Findings()
    lines: list[PlannedLine] = []
    clones = Clones(backends, order.owner, findings)
    with planned(backends, order, clones, findings, lines.append) as plan:
        cached = count_takes(backends.db, (segment["take_key"] for segment in plan.segments()))
    chapters: list[dict[str, Any]] = [
        {"title": chapter["title"], "lines": []} for chapter in plan.chapters
    ]
    for each in lines:
        chapters[min(each.chapter, len(chapters) - 1)]["lines"].append(
            {
                "row": each.line.row,
                "text": each.line.text,
                "spoken": each.spoken,
                "speaker": each.line.speaker,
                "voice": each.voice,
            }
        )
    parts = Counter((each.line.speaker, each.voice) for each in lines if each.spoken)
    return {
        "chapters": chapters,
        "warnings": findings.warnings,
        "estimated_seconds": round(plan.estimated_seconds, 1),
        "cast": [
            {"speaker": speaker, "voice": voice, "lines": count}
            for (speaker, voice), count in parts.most_common()
        ],
        "segments": plan.segment_count,
        "cached_segments": cached,
    }
