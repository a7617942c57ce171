"""The schema. A change here needs a migration, and a test checks that the two agree."""

# ruff: noqa: F401
# mypy: implicit-reexport

from store.tables.access import api_keys, sign_ins, webhook_secrets
from store.tables.audio import choices, outputs, sidecars, take_transcriptions, take_voices, takes
from store.tables.background import batches, planning_files, plannings
from store.tables.cloning import voice_references, voice_traces, voices
from store.tables.columns import metadata
from store.tables.deployment import processes
from store.tables.editing import chapter_surveys, dismissed_checks, notes, sign_offs
from store.tables.monitoring import (
    device_failures,
    engine_totals,
    identity,
    last_served,
    paused_queues,
    queue_history,
    storage_use,
    workers,
)
from store.tables.projects import (
    chapter_plans,
    edition_chapters,
    edition_conflicts,
    edition_lines,
    editions,
    lexicons,
    project_files,
    projects,
)
from store.tables.submissions import attention, books, idempotency_keys, jobs, webhooks
from store.tables.work import (
    BINDING,
    HAS_FILE,
    chapters,
    chunks,
    leases,
    load_failures,
    preparations,
    proofs,
    queue_entries,
    reservations,
    routes,
    segments,
)

BLOB_COLUMNS = [
    column
    for table in metadata.tables.values()
    for column in table.columns
    if column.info.get("names_a_blob")
]
