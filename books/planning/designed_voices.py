"""Choices about segments that can be made only when the whole job is known."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from books.planning.references import References
from books.planning.segments import SegmentList
from configs.settings import Pauses
from models.catalog.entry import Entry
from models.references.sample_sentences import SENTENCES, sample_language
from models.text.languages import family
from models.text.script import Diagnostics
from models.utterance import Manner, Utterance, take_key
from store.cache.references import KEY_SEPARATOR
from store.jobs.submissions import NewSegment

# Their script tells the language of a job that names none.
OPENING_SEGMENTS = 20


class VoiceDesigner:
    def __init__(
        self, owner: str, references: References, pauses: Pauses, diagnostics: Diagnostics
    ) -> None:
        self._owner = owner
        self._references = references
        self._diagnostics = diagnostics
        self._natural_pauses = (pauses.clause, pauses.sentence, pauses.paragraph)
        self._invented: dict[tuple[str, int, str | None], str] = {}

    def arrange(
        self, segments: SegmentList, engines: Mapping[str, Entry[Any]], start: SegmentList
    ) -> Iterator[NewSegment]:
        """`start` is how the job begins, since the segments may be only a part of it."""
        opening = " ".join(new["text"] for new in islice(start, OPENING_SEGMENTS))
        steady = (self._steady(new, engines[new["engine"]], opening) for new in segments)
        return map(self._join, self._conversations(steady, engines))

    def _steady(self, new: NewSegment, entry: Entry[Any], opening: str) -> NewSegment:
        """A voice that its engine makes up says one sample, and every segment clones that."""
        manner = Manner(**new["manner"])
        if new["reference_key"] or not entry.invents(new["voice"], manner):
            return new
        if entry.cloning is None:
            self._diagnostics.warn(
                f"Model {entry.name} cannot clone as it is served, so a voice that it designs may "
                "drift from one sentence to the next."
            )
            return new
        person = (entry.name, manner.seed, manner.instructions)
        if person not in self._invented:
            sample = self._sample(entry, new["voice"], manner, opening)
            self._invented[person] = self._references.invented(entry, entry.cloning, sample)
        key = self._invented[person]
        return self._recast(new, replace(manner, voice_fingerprint=key, instructions=None))

    def _sample(self, entry: Entry[Any], voice: str, asked: Manner, opening: str) -> Utterance:
        """Only the seed, the description and the language choose the person."""
        language = sample_language(asked.language, opening)
        manner = replace(asked, speed=1.0, language=language, extra_params={}, alone=False)
        # The same seed must give the same person.
        manner = replace(manner, seeding="as_given", take=1)
        if "language" in entry.refuse(voice, manner):
            language = "en"
        if asked.language and family(asked.language) != language:
            self._diagnostics.warn(
                f"The voice is designed on a sentence in {language!r}, and may have that accent "
                f"in {asked.language!r}. Send a clip of a native speaker to avoid it."
            )
        return Utterance(SENTENCES[language], replace(manner, language=language))

    def _conversations(
        self, segments: Iterable[NewSegment], engines: Mapping[str, Entry[Any]]
    ) -> Iterator[list[NewSegment]]:
        """Group the segments: one alone, or as many of a podcast's as its engine takes at once."""
        run: list[NewSegment] = []
        for new in segments:
            length = sum(len(each["text"]) for each in [*run, new])
            if run and not (
                length <= engines[new["engine"]].podcast_characters and self._follows(run[-1], new)
            ):
                yield run
                run = []
            run.append(new)
        yield run

    def _follows(self, last: NewSegment, new: NewSegment) -> bool:
        """The model times a conversation itself, so a pause that was asked for ends one."""
        manner, whoever = Manner(**new["manner"]), {"voice_fingerprint": None}
        natural = [round(1000 * (seconds / manner.speed)) for seconds in self._natural_pauses]
        return (
            bool(manner.extra_params.get("podcast"))
            and (last["chapter"], last["engine"]) == (new["chapter"], new["engine"])
            and last["manner"] | whoever == new["manner"] | whoever
            and last["pause_after_ms"] in natural
        )

    def _join(self, run: list[NewSegment]) -> NewSegment:
        if len(run) == 1:
            return run[0]
        turns: list[tuple[str, list[str]]] = []
        for new in run:
            if not turns or turns[-1][0] != new["reference_key"]:
                turns.append((new["reference_key"] or "", []))
            turns[-1][1].append(new["text"])
        # Numbered afresh each time, since the model wants to hear from everyone whom it is given.
        keys = list(dict.fromkeys(key for key, _ in turns))
        joined = run[0].copy()
        joined["text"] = "\n".join(" ".join(texts) for _, texts in turns)
        joined["source"] = " ".join(new["source"] for new in run)
        joined["voice"] = " and ".join(dict.fromkeys(new["voice"] for new in run))
        joined["pause_after_ms"] = run[-1]["pause_after_ms"]
        manner = replace(
            Manner(**joined["manner"]),
            voice_fingerprint=KEY_SEPARATOR.join(keys),
            turns=[keys.index(key) + 1 for key, _ in turns],
        )
        return self._recast(joined, manner)

    def _recast(self, new: NewSegment, manner: Manner) -> NewSegment:
        new["manner"], new["reference_key"] = manner.as_json(), manner.voice_fingerprint
        new["take_key"] = take_key(self._owner, new["engine"], Utterance(new["text"], manner))
        return new
