"""Finds a project's sentences in the job that last rendered them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import groupby

from models.keys import digest
from models.proofing.retakes import retake_key
from models.utterance import Manner, Utterance
from store.database import Database
from store.editing.renders import UsedTake, retaken_segments, used_takes


class Render:
    """Holds a job's segments by the key of their first take. A job that is gone has none."""

    def __init__(
        self, db: Database, owner: str, job_id: str | None, keys: Collection[str] | None = None
    ) -> None:
        self.takes = used_takes(db, job_id, keys) if job_id else []
        first_keys = {
            position: retake_key(owner, engine, Utterance(text, Manner(**manner)), 0)
            for position, engine, text, manner in (retaken_segments(db, job_id) if job_id else ())
        }
        self._by_key: defaultdict[str, dict[int | None, UsedTake]] = defaultdict(dict)
        for take in self.takes:
            self._by_key[first_keys.get(take.position, take.take_key)].setdefault(take.row, take)

    def find(self, key: str, row: int | None) -> UsedTake | None:
        """A sentence that is repeated is found in its own row, or else in the nearest."""
        if not (by_row := self._by_key.get(key)):
            return None
        return by_row.get(row) or by_row[min(by_row, key=lambda own: abs((own or 0) - (row or 0)))]

    @cached_property
    def audio_hashes(self) -> dict[int, str]:
        return audio_hashes(self.takes)


def audio_hashes(takes: Iterable[UsedTake]) -> dict[int, str]:
    """Hash what is heard in each of a job's chapters. Its format and tags do not count."""
    return {
        chapter: digest([(take.take_key, take.pause_after_ms) for take in own])
        for chapter, own in groupby(takes, lambda take: take.chapter)
    }
