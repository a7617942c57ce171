"""Puts takes into the cache, and takes damaged ones out."""

from collections.abc import Collection, Sequence
from itertools import product

from sqlalchemy import Connection, delete

from store.cache.audio import StoredAudio, StoredTake, remember
from store.cache.references import KEY_JOINER
from store.database import insert_if_absent, now
from store.scheduling.claims import BatchClaim
from store.tables import take_voices, takes


def keep_takes(tx: Connection, claim: BatchClaim, made: Sequence[StoredTake]) -> list[str]:
    """Returns the blobs that lost to an earlier writer. Keeping a take twice changes nothing."""
    unused = remember(tx, takes, claim.lease.owner, made, used_at=now(tx))
    if claim.reference_key and made:
        voiced = product(sorted(take.key for take in made), claim.reference_key.split(KEY_JOINER))
        rows = [{"take_key": take, "reference_key": voice} for take, voice in voiced]
        tx.execute(insert_if_absent(tx, take_voices), rows)
    return unused


def drop_takes(tx: Connection, damaged: Collection[StoredAudio]) -> None:
    """One that has been made again meanwhile stays."""
    for take in damaged:
        tx.execute(delete(takes).where(takes.c.key == take.key, takes.c.blob == take.blob))
