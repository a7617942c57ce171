"""Add what the second release stores."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _flag_shared_batches()
    _count_outputs()
    _move_proofs_to_their_lane()
    _keep_choices_by_title()
    _let_drains_outlast_processes()
    _keep_voices_with_no_speech()
    _record_the_deployment()
    _keep_book_details()
    _add_batches()
    _add_plannings()
    _add_attention()
    _measure_paces()


def _flag_shared_batches() -> None:
    """A count of -1 failures used to mean this."""
    op.add_column("segments", _flag("is_in_shared_batch"))
    op.execute("UPDATE segments SET is_in_shared_batch = true, failures = 0 WHERE failures < 0")


def _count_outputs() -> None:
    """A bound book, whose position is -1, replaces its chapters in the count."""
    op.add_column("jobs", _counter("output_count"))
    op.add_column("jobs", _counter("outputs_version"))
    op.add_column("chapters", _counter("outputs_version"))
    op.create_index("ix_sidecars_job_id_chapter_name", "sidecars", ["job_id", "chapter", "name"])
    op.execute("""
        UPDATE jobs SET output_count = (
            SELECT coalesce(sum(CASE WHEN position = -1 THEN files END), sum(files), 0) FROM (
                SELECT position, 1 + (
                    SELECT count(*) FROM sidecars
                    WHERE sidecars.job_id = chapters.job_id AND sidecars.chapter = chapters.position
                ) AS files
                FROM chapters WHERE chapters.job_id = jobs.id AND output_key IS NOT NULL
            ) AS finished
        )
    """)


def _move_proofs_to_their_lane() -> None:
    op.execute(
        "UPDATE tickets SET queue = replace(queue, '.voices', '.proofs') WHERE stage = 'listen'"
    )


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, server_default="0")


def _keep_choices_by_title() -> None:
    """A choice gets the title of the first job that has it, or none if that job is gone."""
    op.add_column("jobs", _flag("is_book_named"))
    op.add_column("jobs", sa.Column("lexicon_blob", sa.Text))
    op.create_index("ix_jobs_lexicon_blob", "jobs", ["lexicon_blob"])
    op.add_column("choices", sa.Column("title", sa.Text))
    op.execute(
        """
        UPDATE choices SET title = coalesce((
            SELECT jobs.folded_title FROM jobs JOIN segments ON segments.job_id = jobs.id
            WHERE jobs.owner = choices.owner AND jobs.book = choices.book
              AND segments.line_key = choices.line_key AND segments.choice IS NOT NULL
            ORDER BY jobs.id LIMIT 1
        ), '')
        """
    )
    with op.batch_alter_table("choices") as table:
        table.alter_column("title", nullable=False)
        table.drop_constraint("pk_choices", type_="primary")
        table.create_primary_key("pk_choices", ["owner", "book", "line_key", "occurrence", "title"])


def _let_drains_outlast_processes() -> None:
    op.add_column("workers", sa.Column("slot_id", sa.Text))
    op.add_column("workers", _flag("has_stopped"))


def _keep_voices_with_no_speech() -> None:
    op.add_column("voices", sa.Column("no_speech_error", sa.Text))


def _keep_book_details() -> None:
    for name in (
        "subtitle", "series", "series_number", "publisher", "isbn", "date", "description",
        "copyright",
    ):  # fmt: skip
        op.add_column("books", sa.Column(name, sa.Text))
    op.add_column("books", _flag("has_consent"))
    op.add_column("books", sa.Column("sample", sa.JSON))


def _record_the_deployment() -> None:
    op.create_table(
        "deployment",
        sa.Column("only_row", sa.Boolean, nullable=False),
        sa.Column("generation", sa.Integer, nullable=False),
        sa.Column("storage_token", sa.Text, nullable=False),
        sa.Column("token_issued_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("storage_location", sa.Text, nullable=False),
        sa.Column("required", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("only_row", name="pk_deployment"),
    )
    op.create_table(
        "processes",
        *(
            sa.Column(name, sa.Text, nullable=False)
            for name in ("id", "database", "role", "host", "machine")
        ),
        sa.Column("pid", sa.Integer, nullable=False),
        sa.Column("advised", sa.JSON, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("problem", "details", "token_to_confirm")),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_processes"),
    )


def _add_batches() -> None:
    op.create_table(
        "batches",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("title", sa.Text, nullable=False),
        sa.Column("metadata", sa.JSON, nullable=False),
        sa.Column("webhook_url", sa.Text),
        sa.Column("idempotency_key", sa.Text),
        sa.Column("request_digest", sa.Text, nullable=False),
        sa.Column("size", sa.Integer),
        sa.Column("jobs_added", sa.Integer, nullable=False),
        _flag("is_unannounced"),
        sa.Column("characters_per_second", sa.Double),
        sa.Column("sampled_characters", sa.BigInteger, nullable=False),
        sa.Column("sampled_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("added_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_batches"),
    )
    op.create_index("ix_batches_owner_id", "batches", ["owner", "id"])
    op.create_index(
        "ix_batches_owner_idempotency_key", "batches", ["owner", "idempotency_key"], unique=True
    )
    op.create_index("ix_batches_is_unannounced", "batches", ["is_unannounced"])
    op.add_column("jobs", sa.Column("batch_id", sa.Text))
    op.add_column("jobs", sa.Column("batch_entry", sa.Text))
    op.add_column("jobs", sa.Column("batch_folder", sa.Text))
    op.add_column(
        "jobs", sa.Column("upload_bytes", sa.BigInteger, nullable=False, server_default="0")
    )
    op.add_column("jobs", sa.Column("audio_seconds", sa.Double, nullable=False, server_default="0"))
    op.create_index("ix_jobs_batch_id_id", "jobs", ["batch_id", "id"])
    op.create_index("ix_jobs_batch_id_batch_entry", "jobs", ["batch_id", "batch_entry"])
    op.create_index("ix_jobs_batch_id_batch_folder", "jobs", ["batch_id", "batch_folder"])
    op.add_column("tickets", sa.Column("batch_id", sa.Text))


def _add_plannings() -> None:
    def keyed_by_job(table: str) -> list[sa.schema.SchemaItem]:
        return [
            sa.Column("job_id", sa.Text, nullable=False),
            sa.Column("position", sa.Integer, nullable=False),
            sa.PrimaryKeyConstraint("job_id", "position", name=f"pk_{table}"),
            sa.ForeignKeyConstraint(
                ["job_id"], ["jobs.id"], name=f"fk_{table}_job_id", ondelete="CASCADE"
            ),
        ]

    op.add_column("jobs", _flag("is_unplanned"))
    op.create_table(
        "plannings",
        *keyed_by_job("plannings"),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("lease_id", sa.BigInteger),
        sa.Column("attempt", sa.Integer, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("spec", sa.JSON, nullable=False),
    )
    op.create_table(
        "planning_files",
        *keyed_by_job("planning_files"),
        sa.Column("blob", sa.Text, nullable=False),
    )
    op.create_index("ix_planning_files_blob", "planning_files", ["blob"])


def _add_attention() -> None:
    """Stored jobs get the reasons that their errors, flags and warnings show."""
    attention = op.create_table(
        "attention",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("job_id", "code", "message")),
        sa.PrimaryKeyConstraint("job_id", "code", name="pk_attention"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_attention_job_id", ondelete="CASCADE"
        ),
    )
    op.add_column("chapters", sa.Column("misses", sa.Text))
    op.execute("""
        INSERT INTO attention (job_id, code, message)
        SELECT job_id, 'flagged_line', 'Some lines are flagged. Listen to them in review.'
        FROM proofs WHERE is_flagged GROUP BY job_id
    """)
    misses = " misses the technical limits: "
    phrases = {
        "missed_limit": misses,
        "chapter_gap": "No heading was found for chapter ",
        "uncast_speaker": "No voice is cast for ",
        "guessed_encoding": "The file is not UTF-8, so it was read as ",
    }
    set_misses = sa.text("UPDATE chapters SET misses = :text WHERE job_id = :job AND name = :name")
    noted = sa.text(
        "SELECT id, faults, warnings FROM jobs "
        "WHERE status = 'failed' OR CAST(warnings AS text) != '[]'"
    ).columns(faults=sa.JSON, warnings=sa.JSON)
    tx = op.get_bind()
    for job_id, faults, warnings in tx.execute(noted).all():
        found = {code: w for w in warnings[::-1] for code, text in phrases.items() if text in w}
        if faults:
            found["failed"] = faults[0]["message"]
        for code, message in found.items():
            tx.execute(attention.insert().values(job_id=job_id, code=code, message=message))
        for name, _, text in (w.rpartition(misses) for w in warnings if misses in w):
            tx.execute(set_misses, {"job": job_id, "name": name, "text": text.removesuffix(".")})


def _measure_paces() -> None:
    op.add_column("jobs", sa.Column("paces", sa.JSON, nullable=False, server_default="{}"))


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
