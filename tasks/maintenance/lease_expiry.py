"""Expires the leases that workers have stopped renewing. Any number may run side by side.

Staleness is counted in checks, not read from a clock, and only while the database takes writes. So
no worker loses its lease to a wrong clock, to an outage, or to a pause of the whole machine.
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

CHECK_SECONDS = 1
# After this share of a lease's length, two renewals have been missed.
STALE_SHARE = 0.4
# A lease that has not run out after this many lengths was dated by a clock that is ahead.
MAX_LEASE_LENGTHS = 5

log = logging.getLogger(__name__)


@dataclass
class _LeaseAge:
    spans_outage: bool  # A worker cannot hand its work back in an outage, so no failure counts.
    seconds: int = 0


def crash_failure(settings: Settings) -> Failure:
    return Failure(
        "The worker died each time that it tried this. "
        "Check its log (logs/local.log in the home, if local) and its memory, then retry the job.",
        settings.work.max_attempts,
    )


class LeaseExpiry:
    def __init__(self, backends: Backends) -> None:
        self._db = backends.db
        self._settings = backends.settings
        # It is None unless the last check worked.
        self._ages: dict[Renewal, _LeaseAge] | None = None

    def check(self) -> None:
        """Call this every `CHECK_SECONDS`."""
        try:
            self._expire_stale(latest_renewals(self._db))
        except StoreUnavailableError:
            self._ages = None
            raise

    def _expire_stale(self, renewals: dict[Renewal, bool]) -> None:
        length, before = self._settings.work.lease_seconds, self._ages
        for age in (before or {}).values():
            age.seconds += CHECK_SECONDS
        ages = self._ages = {
            renewal: (before or {}).get(renewal) or _LeaseAge(spans_outage=before is None)
            for renewal in renewals
        }
        if stale := {
            renewal.lease_id: age.seconds
            for renewal, age in ages.items()
            if age.seconds >= length * STALE_SHARE
        }:
            # If the database is blocking renewals, this write fails or waits too.
            mark_stale(self._db, stale, f"Its worker has been silent for {min(stale.values())} s")
        for renewal, age in ages.items():
            if age.seconds >= length * (1 if renewals[renewal] else MAX_LEASE_LENGTHS):
                failure = None if age.spans_outage else crash_failure(self._settings)
                if release_unless_renewed(self._db, renewal, failure):
                    log.warning("Took back the work of a silent worker.")
