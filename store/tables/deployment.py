"""What the processes of one deployment must agree on. `tasks.membership` has the rules."""

from sqlalchemy import JSON, Boolean, Column, Integer, Table, Text

from store.tables.columns import UtcTime, metadata

deployment = Table(
    "deployment",
    metadata,
    Column("only_row", Boolean, primary_key=True),
    Column("generation", Integer, nullable=False),
    # The name of a blob that only the deployment's storage has.
    Column("storage_token", Text, nullable=False),
    Column("token_issued_at", UtcTime, nullable=False),
    Column("storage_location", Text, nullable=False),
    # The version and the settings that every process must have, by name.
    Column("required", JSON, nullable=False),
)

# Every API process, and each worker that takes no work because it differs from the deployment.
processes = Table(
    "processes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("database", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("machine", Text, nullable=False),
    Column("pid", Integer, nullable=False),
    # The settings that `doctor` compares with its own.
    Column("advised", JSON, nullable=False),
    Column("problem", Text),
    Column("details", Text),
    # It has found this token at another location, and asks for a new one.
    Column("token_to_confirm", Text),
    Column("expires_at", UtcTime, nullable=False),
)
