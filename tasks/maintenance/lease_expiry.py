"""Takes work back from workers that have gone silent. Any number may watch side by side.

Silence is counted in looks, not read from a clock, and only while the database takes writes. So no
worker loses its lease to a wrong clock, to an outage, or to a pause of the whole machine.
"""

import logging
from dataclasses import dataclass

from configs.settings import Settings
from store.errors import StoreUnavailableError
from store.scheduling.leases import (
    Failure,
    Renewal,
    latest_renewals,
    mark_stale,
    release_unless_renewed,
)
from tasks.backends import Backends

LOOK_SECONDS = 1
# Of a lease's length. Two renewals have been missed by then.
SUSPICIOUS_SHARE = 0.4
# A lease that has not run out after this many lengths was dated by a clock that is ahead.
MOST_LENGTHS = 5

log = logging.getLogger(__name__)


@dataclass
class _Silence:
    is_excused: bool  # It may have begun in an outage, when a worker cannot hand its work back.
    seconds: int = 0


def crash(settings: Settings) -> Failure:
    return Failure(
        "The worker died each time that it tried this. "
        "Check its log (logs/local.log in the home, if local) and its memory, then retry the job.",
        settings.work.max_attempts,
    )


class LeaseExpiry:
    def __init__(self, backends: Backends) -> None:
        self._db = backends.db
        self._settings = backends.settings
        self._silences: dict[Renewal, _Silence] | None = None  # None unless the last look worked.

    def look(self) -> None:
        """Call it with `LOOK_SECONDS` between calls."""
        try:
            self._judge(latest_renewals(self._db))
        except StoreUnavailableError:
            self._silences = None
            raise

    def _judge(self, renewals: dict[Renewal, bool]) -> None:
        length, before = self._settings.work.lease_seconds, self._silences
        for silence in (before or {}).values():
            silence.seconds += LOOK_SECONDS
        silences = self._silences = {
            renewal: (before or {}).get(renewal) or _Silence(is_excused=before is None)
            for renewal in renewals
        }
        if quiet := {
            renewal.lease_id: silence.seconds
            for renewal, silence in silences.items()
            if silence.seconds >= length * SUSPICIOUS_SHARE
        }:
            # This write fails, or waits, if that is what their renewals do.
            mark_stale(self._db, quiet, f"Its worker has been silent for {min(quiet.values())} s")
        for renewal, silence in silences.items():
            if silence.seconds >= length * (1 if renewals[renewal] else MOST_LENGTHS):
                failure = None if silence.is_excused else crash(self._settings)
                if release_unless_renewed(self._db, renewal, failure):
                    log.warning("Took back the work of a silent worker.")
