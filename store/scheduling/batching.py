"""Chooses which of a job's next segments are generated together."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from store.database import AnyRow
from store.scheduling.fair_share import BatchLimit


def choose_batch(upcoming: Sequence[AnyRow], limit: BatchLimit) -> list[AnyRow]:
    """Return the first segment and as many more in its voice as fit. A suspect runs alone."""
    if not upcoming:
        return []
    first, *others = upcoming
    voice = voice_of(first, limit)
    if limit.required_voice is not None and (first.is_suspect or voice != limit.required_voice):
        return []
    if first.is_suspect:
        return [first]
    others = [each for each in others if voice_of(each, limit) == voice and not each.is_suspect]
    if limit.is_parallel:
        # Texts of similar length waste the least padding.
        others.sort(key=lambda each: abs(math.log(len(each.text) / len(first.text))))
    batch, characters = {first.take_key: first}, len(first.text)
    for segment in others:
        if segment.take_key in batch:
            continue
        characters += len(segment.text)
        if len(batch) == limit.segments or characters > limit.characters:
            break
        batch[segment.take_key] = segment
    return sorted(batch.values(), key=lambda segment: segment.position)


def shrink_final_batch(limit: BatchLimit, left: Sequence[AnyRow]) -> BatchLimit:
    """Shrink a job's last batches, so that its workers finish together."""
    half = sum(len(segment.text) for segment in left) / 2
    return replace(limit, characters=half) if half < limit.characters < math.inf else limit


def voice_of(segment: AnyRow, limit: BatchLimit) -> Hashable:
    """Identify what an engine is loaded with, since one voice name can have several versions."""
    revision, fingerprint = segment.manner["engine_revision"], segment.manner["voice_fingerprint"]
    if limit.mixes_voices and segment.reference_key is None:
        return (revision,)
    return segment.voice, segment.reference_key, revision, fingerprint
