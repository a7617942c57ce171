"""The schema. A change here needs a migration; a test holds the two equal."""

from store.tables.access import api_keys, sign_ins, webhook_secrets
from store.tables.audio import choices, hearings, outputs, sidecars, take_voices, takes
from store.tables.cloning import voice_references, voice_traces, voices
from store.tables.columns import metadata
from store.tables.monitoring import (
    engine_totals,
    identity,
    paused_queues,
    queue_history,
    storage_use,
    turns,
    workers,
)
from store.tables.submissions import books, idempotency_keys, jobs, webhooks
from store.tables.work import (
    BINDING,
    HAS_FILE,
    chapters,
    chunks,
    leases,
    load_failures,
    preparations,
    proofs,
    reservations,
    routes,
    segments,
    tickets,
)

__all__ = [
    "BINDING",
    "HAS_FILE",
    "api_keys",
    "books",
    "chapters",
    "choices",
    "chunks",
    "engine_totals",
    "hearings",
    "idempotency_keys",
    "identity",
    "jobs",
    "leases",
    "load_failures",
    "metadata",
    "outputs",
    "paused_queues",
    "preparations",
    "proofs",
    "queue_history",
    "reservations",
    "routes",
    "segments",
    "sidecars",
    "sign_ins",
    "storage_use",
    "take_voices",
    "takes",
    "tickets",
    "turns",
    "voice_references",
    "voice_traces",
    "voices",
    "webhook_secrets",
    "webhooks",
    "workers",
]
