"""Cuts a project into segments, with no work for a chapter that an earlier job has finished."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from books.planning.narration import NarrationLog, Narrator
from books.planning.reuse import ChapterReuse
from books.planning.segments import Segmenter
from configs.settings import Pauses
from models.text.script import Chapter, Diagnostics
from store.jobs.reuse import ChapterPlan, CopiedChapter, FinishedChapter
from store.jobs.submissions import NewSegment


class ReusingSegmenter(Segmenter):
    """Takes over a project's chapter where it can, and records how it planned the others."""

    def __init__(
        self,
        owner: str,
        narrator: Narrator,
        pauses: Pauses,
        diagnostics: Diagnostics,
        reuse: ChapterReuse,
    ) -> None:
        super().__init__(owner, narrator, pauses, diagnostics, None)
        self._reuse = self.segments.reuse = reuse
        self._signature_of = lru_cache(maxsize=256)(self._find_signature)
        self._engines_used: set[str] = set()
        self._references_used: dict[str, None] = {}

    def _add_chapter(self, chapter: Chapter, on_progress: Callable[[], None]) -> None:
        position, key = len(self.outlines), self._reuse.key_of(chapter)
        if key is None:
            super()._add_chapter(chapter, on_progress)
            return
        on_progress()
        summary: dict[str, Any] | None
        if (finished := self._reuse.find(chapter)) and self._still_holds(finished.summary):
            summary = self._take_over(chapter, finished)
        else:
            summary = self._plan_and_record(chapter, on_progress)
        if summary is not None:
            self._reuse.plans.append(ChapterPlan(position, key, summary))

    def _still_holds(self, summary: Mapping[str, Any]) -> bool:
        return summary["language_before"] == self._language and all(
            self._signature_of(tuple(settings)) == then for settings, then in summary["voices"]
        )

    def _find_signature(self, settings: tuple[Any, ...]) -> str | None:
        voice = self._narrator.find_voice(settings)
        return None if voice is None else self._reuse.signature(voice)

    def _take_over(self, chapter: Chapter, finished: FinishedChapter) -> dict[str, Any]:
        summary = finished.summary
        self.segments.add_copy(CopiedChapter(finished, len(self.outlines), len(self.segments)))
        self._add_outline(chapter, *summary["outline"])
        self.estimated_seconds += self.outlines[-1].estimated_seconds
        voices = filter(None, (self._narrator.find_voice(each) for each, _ in summary["voices"]))
        self.engines |= {
            v.entry.name: v.entry for v in voices if v.entry.name in summary["engines"]
        }
        self.unspoken += summary["unspoken"]
        self._language = summary["language_after"]
        self._diagnostics.add_json(summary["warnings"])
        self._narrator.count_as_narrated(finished.segment_count, *summary["guesses"])
        return summary

    def _plan_and_record(
        self, chapter: Chapter, on_progress: Callable[[], None]
    ) -> dict[str, Any] | None:
        """Return None if the chapter has no words."""
        chapters, unspoken = len(self.outlines), len(self.unspoken)
        characters, language_before = self.segments.characters, self._language
        log = self._narrator.log = NarrationLog()
        warnings = self._diagnostics.echo = Diagnostics()
        self._engines_used.clear()
        self._references_used.clear()
        super()._add_chapter(chapter, on_progress)
        self._narrator.log = self._diagnostics.echo = None
        if len(self.outlines) == chapters:
            return None
        outline = self.outlines[-1]
        return {
            "voices": [[key, self._reuse.signature(voice)] for key, voice in log.voices.items()],
            "engines": sorted(self._engines_used),
            "reference_keys": list(self._references_used),
            "outline": [outline.row, outline.lead_in_ms, outline.estimated_seconds],
            "characters": self.segments.characters - characters,
            "unspoken": self.unspoken[unspoken:],
            "language_before": language_before,
            "language_after": self._language,
            "warnings": warnings.as_json(),
            "guesses": [log.close_guesses, log.listed_guesses],
        }

    def _keep(self, new: NewSegment, pause_after_ms: int) -> None:
        super()._keep(new, pause_after_ms)
        self._engines_used.add(new["engine"])
        if new["reference_key"]:
            self._references_used[new["reference_key"]] = None
