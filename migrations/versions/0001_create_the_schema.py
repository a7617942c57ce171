"""Create the schema"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("ending", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("is_admin", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_api_keys")),
    )
    op.create_index(op.f("ix_api_keys_sha256"), "api_keys", ["sha256"], unique=True)
    op.create_table(
        "choices",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("book", sa.Text(), nullable=False),
        sa.Column("line_key", sa.Text(), nullable=False),
        sa.Column("occurrence", sa.Integer(), nullable=False),
        sa.Column("corrected_text", sa.Text(), nullable=True),
        sa.Column("take_key", sa.Text(), nullable=False),
        sa.Column("choice", sa.Text(), nullable=False),
        sa.Column("first_retake", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("owner", "book", "line_key", "occurrence", name=op.f("pk_choices")),
    )
    op.create_table(
        "engine_totals",
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("segments", sa.BigInteger(), nullable=False),
        sa.Column("audio_seconds", sa.Double(), nullable=False),
        sa.Column("recent_characters", sa.Double(), nullable=False),
        sa.Column("recent_audio_seconds", sa.Double(), nullable=False),
        sa.Column("recent_busy_seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("queue", "engine", name=op.f("pk_engine_totals")),
    )
    op.create_table(
        "identity",
        sa.Column("only_row", sa.Boolean(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("only_row", name=op.f("pk_identity")),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("folded_title", sa.Text(), nullable=False),
        sa.Column("book", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("parked", sa.Boolean(), nullable=False),
        sa.Column("is_mending", sa.Boolean(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("device", sa.Text(), nullable=True),
        sa.Column("plan_digest", sa.Text(), nullable=False),
        sa.Column("delivery", sa.JSON(), nullable=False),
        sa.Column("is_streamed", sa.Boolean(), nullable=False),
        sa.Column("metadata", sa.JSON(), nullable=False),
        sa.Column("warnings", sa.JSON(), nullable=False),
        sa.Column("faults", sa.JSON(), nullable=False),
        sa.Column("webhook_url", sa.Text(), nullable=True),
        sa.Column("estimated_seconds", sa.Double(), nullable=False),
        sa.Column("characters_total", sa.BigInteger(), nullable=False),
        sa.Column("segments_total", sa.Integer(), nullable=False),
        sa.Column("segments_done", sa.Integer(), nullable=False),
        sa.Column("segments_cached", sa.Integer(), nullable=False),
        sa.Column("segments_generated", sa.Integer(), nullable=False),
        sa.Column("characters_left", sa.BigInteger(), nullable=False),
        sa.Column("characters_generated", sa.BigInteger(), nullable=False),
        sa.Column("generating_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("queued_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("served_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
    )
    op.create_index(
        op.f("ix_jobs_id_kind_owner_folded_title"),
        "jobs",
        ["id", "kind", "owner", "folded_title"],
        unique=False,
    )
    op.create_index(op.f("ix_jobs_owner_id"), "jobs", ["owner", "id"], unique=False)
    op.create_index(
        op.f("ix_jobs_owner_plan_digest_parked"),
        "jobs",
        ["owner", "plan_digest", "parked"],
        unique=False,
    )
    op.create_index(
        op.f("ix_jobs_owner_status_estimated_seconds_id"),
        "jobs",
        ["owner", "status", "estimated_seconds", "id"],
        unique=False,
    )
    op.create_index(op.f("ix_jobs_status_id"), "jobs", ["status", "id"], unique=False)
    op.create_table(
        "outputs",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("sample_rate", sa.Integer(), nullable=False),
        sa.Column("frames", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("limits", sa.JSON(), nullable=False),
        sa.Column("spans", sa.JSON(), nullable=False),
        sa.Column("checksums", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_outputs")),
    )
    op.create_index(op.f("ix_outputs_blob"), "outputs", ["blob"], unique=False)
    op.create_table(
        "paused_queues",
        sa.Column("queue", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("queue", name=op.f("pk_paused_queues")),
    )
    op.create_table(
        "queue_history",
        sa.Column("minute", sa.Integer(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("generated_seconds", sa.Double(), nullable=False),
        sa.Column("waiting_seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("minute", "queue", name=op.f("pk_queue_history")),
    )
    op.create_table(
        "storage_use",
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("kind", name=op.f("pk_storage_use")),
    )
    op.create_table(
        "takes",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("sample_rate", sa.Integer(), nullable=False),
        sa.Column("frames", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("words", sa.JSON(), nullable=False),
        sa.Column("flaws", sa.Text(), nullable=False),
        sa.Column("used_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_takes")),
    )
    op.create_index(op.f("ix_takes_blob"), "takes", ["blob"], unique=False)
    op.create_index(op.f("ix_takes_used_at"), "takes", ["used_at"], unique=False)
    op.create_table(
        "turns",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("served_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("owner", "queue", name=op.f("pk_turns")),
    )
    op.create_table(
        "voice_references",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("encoder_revision", sa.Text(), nullable=False),
        sa.Column("params", sa.JSON(), nullable=False),
        sa.Column("clip_blob", sa.Text(), nullable=False),
        sa.Column("clip_sha256", sa.Text(), nullable=False),
        sa.Column("sample_rate", sa.Integer(), nullable=False),
        sa.Column("frames", sa.Integer(), nullable=False),
        sa.Column("rms", sa.Double(), nullable=False),
        sa.Column("transcriber", sa.Text(), nullable=True),
        sa.Column("transcript", sa.Text(), nullable=True),
        sa.Column("heard", sa.Text(), nullable=True),
        sa.Column("language", sa.Text(), nullable=True),
        sa.Column("tokens", sa.LargeBinary(), nullable=True),
        sa.Column("tokens_sha256", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_voice_references")),
    )
    op.create_index(
        op.f("ix_voice_references_clip_blob"), "voice_references", ["clip_blob"], unique=False
    )
    op.create_table(
        "webhook_secrets",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("previous", sa.Text(), nullable=True),
        sa.Column("previous_until", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("owner", name=op.f("pk_webhook_secrets")),
    )
    op.create_table(
        "webhooks",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_webhooks")),
    )
    op.create_index(op.f("ix_webhooks_due_at"), "webhooks", ["due_at"], unique=False)
    op.create_index(op.f("ix_webhooks_job_id"), "webhooks", ["job_id"], unique=False)
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("engines", sa.JSON(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("heartbeat_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_draining", sa.Boolean(), nullable=False),
        sa.Column("models", sa.JSON(), nullable=False),
        sa.Column("memory_bytes", sa.BigInteger(), nullable=False),
        sa.Column("recent_characters", sa.Double(), nullable=False),
        sa.Column("recent_audio_seconds", sa.Double(), nullable=False),
        sa.Column("recent_busy_seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_workers")),
    )
    op.create_table(
        "books",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=True),
        sa.Column("author", sa.Text(), nullable=True),
        sa.Column("narrator", sa.Text(), nullable=True),
        sa.Column("language", sa.Text(), nullable=True),
        sa.Column("cover_blob", sa.Text(), nullable=True),
        sa.Column("cover_media_type", sa.Text(), nullable=True),
        sa.Column("left_out", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_books_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", name=op.f("pk_books")),
    )
    op.create_index(op.f("ix_books_cover_blob"), "books", ["cover_blob"], unique=False)
    op.create_table(
        "chapters",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("lease_id", sa.BigInteger(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("row", sa.Integer(), nullable=True),
        sa.Column("lead_in_ms", sa.BigInteger(), nullable=False),
        sa.Column("tags", sa.JSON(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("output_key", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_chapters_job_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["output_key"], ["outputs.key"], name=op.f("fk_chapters_output_key")
        ),
        sa.PrimaryKeyConstraint("job_id", "position", name=op.f("pk_chapters")),
    )
    op.create_index(
        op.f("ix_chapters_job_id_output_key"), "chapters", ["job_id", "output_key"], unique=False
    )
    op.create_index(
        op.f("ix_chapters_job_id_state_queue_position"),
        "chapters",
        ["job_id", "state", "queue", "position"],
        unique=False,
    )
    op.create_index(op.f("ix_chapters_name_job_id"), "chapters", ["name", "job_id"], unique=False)
    op.create_index(op.f("ix_chapters_output_key"), "chapters", ["output_key"], unique=False)
    op.create_table(
        "hearings",
        sa.Column("take_key", sa.Text(), nullable=False),
        sa.Column("transcriber", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("language", sa.Text(), nullable=True),
        sa.Column("words", sa.JSON(), nullable=False),
        sa.Column("stray_seconds", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["take_key"], ["takes.key"], name=op.f("fk_hearings_take_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("take_key", "transcriber", name=op.f("pk_hearings")),
    )
    op.create_table(
        "idempotency_keys",
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("request_digest", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_idempotency_keys_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("owner", "key", name=op.f("pk_idempotency_keys")),
    )
    op.create_index(
        op.f("ix_idempotency_keys_job_id"), "idempotency_keys", ["job_id"], unique=False
    )
    op.create_table(
        "leases",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("activity", sa.Text(), nullable=True),
        sa.Column("activity_fraction", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_leases_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_leases")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_leases_job_id"), "leases", ["job_id"], unique=False)
    op.create_table(
        "load_failures",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("voice", sa.Text(), nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("first_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("retry_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_load_failures_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "voice", "worker_id", name=op.f("pk_load_failures")),
    )
    op.create_table(
        "preparations",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("lease_id", sa.BigInteger(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("reference_key", sa.Text(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_preparations_job_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["reference_key"], ["voice_references.key"], name=op.f("fk_preparations_reference_key")
        ),
        sa.PrimaryKeyConstraint("job_id", "position", name=op.f("pk_preparations")),
    )
    op.create_index(
        op.f("ix_preparations_reference_key"), "preparations", ["reference_key"], unique=False
    )
    op.create_index(op.f("ix_preparations_state"), "preparations", ["state"], unique=False)
    op.create_table(
        "proofs",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("lease_id", sa.BigInteger(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("chapter", sa.Integer(), nullable=False),
        sa.Column("row", sa.Integer(), nullable=True),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("is_suspect", sa.Boolean(), nullable=False),
        sa.Column("heard", sa.Text(), nullable=True),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("flaws", sa.JSON(), nullable=True),
        sa.Column("diff", sa.JSON(), nullable=True),
        sa.Column("retakes", sa.Integer(), nullable=False),
        sa.Column("is_flagged", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_proofs_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "position", name=op.f("pk_proofs")),
    )
    op.create_index(
        op.f("ix_proofs_job_id_chapter_state"),
        "proofs",
        ["job_id", "chapter", "state"],
        unique=False,
    )
    op.create_index(
        op.f("ix_proofs_job_id_is_flagged_position"),
        "proofs",
        ["job_id", "is_flagged", "position"],
        unique=False,
    )
    op.create_index(
        op.f("ix_proofs_job_id_state_engine_position"),
        "proofs",
        ["job_id", "state", "engine", "position"],
        unique=False,
    )
    op.create_table(
        "routes",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("is_proofed", sa.Boolean(), nullable=False),
        sa.Column("proofed_on", sa.Text(), nullable=True),
        sa.Column("segments_left", sa.Integer(), nullable=False),
        sa.Column("characters_left", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_routes_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "engine", name=op.f("pk_routes")),
    )
    op.create_table(
        "segments",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("lease_id", sa.BigInteger(), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("chapter", sa.Integer(), nullable=False),
        sa.Column("row", sa.Integer(), nullable=True),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("voice", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("manner", sa.JSON(), nullable=False),
        sa.Column("language", sa.Text(), nullable=True),
        sa.Column("reference_key", sa.Text(), nullable=True),
        sa.Column("take_key", sa.Text(), nullable=False),
        sa.Column("retake", sa.Integer(), nullable=False),
        sa.Column("line_key", sa.Text(), nullable=False),
        sa.Column("choice", sa.Text(), nullable=True),
        sa.Column("first_retake", sa.Integer(), nullable=False),
        sa.Column("pause_after_ms", sa.BigInteger(), nullable=False),
        sa.Column("is_suspect", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_segments_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "position", name=op.f("pk_segments")),
    )
    op.create_index(
        op.f("ix_segments_job_id_chapter_position"),
        "segments",
        ["job_id", "chapter", "position"],
        unique=False,
    )
    op.create_index(
        op.f("ix_segments_job_id_chapter_state"),
        "segments",
        ["job_id", "chapter", "state"],
        unique=False,
    )
    op.create_index(
        op.f("ix_segments_job_id_state_engine_position"),
        "segments",
        ["job_id", "state", "engine", "position"],
        unique=False,
    )
    op.create_index(op.f("ix_segments_take_key"), "segments", ["take_key"], unique=False)
    op.create_table(
        "sidecars",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("chapter", sa.Integer(), nullable=False),
        sa.Column("output_key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_sidecars_job_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["output_key"], ["outputs.key"], name=op.f("fk_sidecars_output_key")
        ),
        sa.PrimaryKeyConstraint("job_id", "name", name=op.f("pk_sidecars")),
    )
    op.create_index(op.f("ix_sidecars_output_key"), "sidecars", ["output_key"], unique=False)
    op.create_table(
        "sign_ins",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["key_id"], ["api_keys.id"], name=op.f("fk_sign_ins_key_id")),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_sign_ins")),
    )
    op.create_table(
        "take_voices",
        sa.Column("take_key", sa.Text(), nullable=False),
        sa.Column("reference_key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["take_key"], ["takes.key"], name=op.f("fk_take_voices_take_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("take_key", "reference_key", name=op.f("pk_take_voices")),
    )
    op.create_index(
        op.f("ix_take_voices_reference_key"), "take_voices", ["reference_key"], unique=False
    )
    op.create_table(
        "tickets",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("line", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=True),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("needs", sa.Text(), nullable=True),
        sa.Column("movable_from", sa.Text(), nullable=True),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("served_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("characters_left", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_tickets_job_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tickets")),
    )
    op.create_index(
        op.f("ix_tickets_engine_movable_from"), "tickets", ["engine", "movable_from"], unique=False
    )
    op.create_index(
        "ix_tickets_in_turn",
        "tickets",
        ["queue", "line", "rank", "served_at", "characters_left", "job_id"],
        unique=False,
    )
    op.create_index(op.f("ix_tickets_job_id_queue"), "tickets", ["job_id", "queue"], unique=False)
    op.create_table(
        "voice_traces",
        sa.Column("reference_key", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("is_deleted", sa.Boolean(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["reference_key"],
            ["voice_references.key"],
            name=op.f("fk_voice_traces_reference_key"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(
            "reference_key", "folded_name", "is_deleted", name=op.f("pk_voice_traces")
        ),
    )
    op.create_index(
        op.f("ix_voice_traces_is_deleted_owner_folded_name"),
        "voice_traces",
        ["is_deleted", "owner", "folded_name"],
        unique=False,
    )
    op.create_table(
        "voices",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("consent", sa.Text(), nullable=False),
        sa.Column("speaker_description", sa.Text(), nullable=True),
        sa.Column("reference_key", sa.Text(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("fk_voices_job_id"), ondelete="SET NULL"
        ),
        sa.ForeignKeyConstraint(
            ["reference_key"], ["voice_references.key"], name=op.f("fk_voices_reference_key")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_voices")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_voices_job_id"), "voices", ["job_id"], unique=False)
    op.create_index(
        op.f("ix_voices_owner_folded_name"), "voices", ["owner", "folded_name"], unique=False
    )
    op.create_index(op.f("ix_voices_reference_key"), "voices", ["reference_key"], unique=False)
    op.create_table(
        "reservations",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("lease_id", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["lease_id"], ["leases.id"], name=op.f("fk_reservations_lease_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_reservations")),
    )
    op.create_index(op.f("ix_reservations_lease_id"), "reservations", ["lease_id"], unique=False)
    op.create_table(
        "chunks",
        sa.Column("take_key", sa.Text(), nullable=False),
        sa.Column("stop", sa.Integer(), nullable=False),
        sa.Column("sample_rate", sa.Integer(), nullable=False),
        sa.Column("pcm", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["take_key"], ["reservations.key"], name=op.f("fk_chunks_take_key"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("take_key", "stop", name=op.f("pk_chunks")),
    )
