"""Add what the second release stores."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _drain_older_workers()
    _flag_shared_batches()
    _count_outputs()
    _move_proofs_to_their_lane()
    _keep_choices_by_title()
    _let_drains_outlast_processes()
    _keep_voices_with_no_speech()
    _record_the_deployment()
    _count_device_failures()
    _keep_book_details()
    _add_batches()
    _add_plannings()
    _add_attention()
    _add_projects()
    _add_editions()
    _add_lexicons()
    _add_editing()
    _measure_paces()


def _drain_older_workers() -> None:
    """A worker that was left running would finish jobs without counting their files."""
    op.execute("UPDATE workers SET is_draining = true")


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
    op.add_column("books", sa.Column("epub_draft_blob", sa.Text))
    op.create_index("ix_books_epub_draft_blob", "books", ["epub_draft_blob"])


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


def _count_device_failures() -> None:
    op.create_table(
        "device_failures",
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("failed_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("host", "device", name="pk_device_failures"),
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


def _add_projects() -> None:
    op.create_table(
        "projects",
        *_required(sa.Text, "id", "owner", "title", "manuscript_title", "review_name"),
        *(sa.Column(name, sa.Text) for name in ("review_title", "edition_id")),
        *_required(sa.JSON, "options"),
        *_required(sa.Integer, "options_version", "revision"),
        *_required(sa.Integer, "line_count", "conflict_count", "last_row"),
        *map(_flag, ("needs_render", "is_edited")),
        *_required(sa.DateTime(timezone=True), "created_at", "updated_at"),
        sa.PrimaryKeyConstraint("id", name="pk_projects"),
    )
    op.create_index("ix_projects_owner_id", "projects", ["owner", "id"])
    op.create_index("ix_projects_updated_at", "projects", ["updated_at"])
    _create_child("project_files", "project", "position", *_required(sa.Text, "blob"))
    op.create_index("ix_project_files_blob", "project_files", ["blob"])
    op.add_column("jobs", sa.Column("project_id", sa.Text))
    op.create_index("ix_jobs_project_id_id", "jobs", ["project_id", "id"])
    plan = (*_required(sa.Text, "key"), *_required(sa.JSON, "summary"))
    _create_child("chapter_plans", "job", "position", *plan)


def _add_editions() -> None:
    op.create_table(
        "editions",
        *_required(sa.Text, "id", "state"),
        *_required(sa.DateTime(timezone=True), "created_at"),
        *_required(sa.JSON, "details", "warnings"),
        *(sa.Column(name, sa.Text) for name in ("cover_blob", "cover_media_type")),
        sa.PrimaryKeyConstraint("id", name="pk_editions"),
    )
    for column in ("state", "cover_blob"):
        op.create_index(f"ix_editions_{column}", "editions", [column])
    _create_child(
        "edition_chapters",
        "edition",
        "position",
        *_required(sa.Text, "id"),
        sa.Column("number", sa.Integer),
        *_required(sa.JSON, "fields"),
        *_required(sa.Integer, "line_count", "spoken_count", "version", "rendered_revision"),
        sa.Column("job_id", sa.Text),
    )
    _create_child(
        "edition_lines",
        "edition",
        "id",
        *_required(sa.Integer, "chapter", "version"),
        *_required(sa.BigInteger, "position"),
        sa.Column("row", sa.Integer),
        *map(_flag, ("is_skipped", "is_removed")),
        sa.Column("group_id", sa.Text),
        *_required(sa.JSON, "edits"),
        *(sa.Column(name, sa.JSON) for name in ("original", "identities", "history")),
    )
    in_order = ["edition_id", "chapter", "position"]
    op.create_index("ix_edition_lines_edition_id_chapter_position", "edition_lines", in_order)
    is_grouped = sa.text("group_id IS NOT NULL")
    op.create_index(
        "ix_edition_lines_edition_id_group_id",
        "edition_lines",
        ["edition_id", "group_id"],
        sqlite_where=is_grouped,
        postgresql_where=is_grouped,
    )
    _create_child("edition_conflicts", "edition", "id", *_required(sa.JSON, "content"))


def _add_lexicons() -> None:
    op.create_table(
        "lexicons",
        *_required(sa.Text, "owner", "folded_name", "name"),
        *_required(sa.Integer, "version", "entry_count"),
        *_required(sa.JSON, "entries"),
        *_required(sa.DateTime(timezone=True), "updated_at"),
        sa.PrimaryKeyConstraint("owner", "folded_name", name="pk_lexicons"),
    )


def _add_editing() -> None:
    def created_at() -> list[sa.Column[Any]]:
        return _required(sa.DateTime(timezone=True), "created_at")

    texts = _required(sa.Text, "line_id", "text", "author")
    _create_child("notes", "project", "id", *texts, *created_at())
    _create_child(
        "sign_offs",
        "project",
        "chapter_id",
        *_required(sa.Text, "title", "author"),
        *_required(sa.JSON, "audio"),
        sa.Column("key_id", sa.Text),
        *created_at(),
    )
    _create_child("dismissed_checks", "project", "id")
    survey = [*_required(sa.Text, "key"), *_required(sa.JSON, "content")]
    _create_child("chapter_surveys", "project", "chapter_id", *survey)


def _create_child(table: str, parent: str, key: str, *columns: sa.Column[Any]) -> None:
    """Create a table whose rows go with their parent, and are keyed by it and one more column."""
    link = f"{parent}_id"
    op.create_table(
        table,
        *_required(sa.Text, link),
        *_required(sa.Integer if key == "position" else sa.Text, key),
        *columns,
        sa.PrimaryKeyConstraint(link, key, name=f"pk_{table}"),
        sa.ForeignKeyConstraint(
            [link], [f"{parent}s.id"], name=f"fk_{table}_{link}", ondelete="CASCADE"
        ),
    )


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _measure_paces() -> None:
    op.add_column("jobs", sa.Column("paces", sa.JSON, nullable=False, server_default="{}"))


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())
