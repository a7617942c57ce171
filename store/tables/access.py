"""The tables of API keys, dashboard sessions and webhook secrets."""

from sqlalchemy import Boolean, Column, ForeignKey, Table, Text

from store.tables.columns import UtcTime, metadata

# Rows are never deleted, so a service that has had a key stays closed.
api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("sha256", Text, nullable=False, index=True, unique=True),
    Column("ending", Text, nullable=False),
    Column("owner", Text, nullable=False),
    Column("is_admin", Boolean, nullable=False),
    Column("created_at", UtcTime, nullable=False),
    Column("revoked_at", UtcTime),
)

# Each row is a browser that has signed in to the dashboard.
sign_ins = Table(
    "sign_ins",
    metadata,
    Column("sha256", Text, primary_key=True),
    Column("key_id", Text, ForeignKey("api_keys.id"), nullable=False),
    Column("expires_at", UtcTime, nullable=False),
)

webhook_secrets = Table(
    "webhook_secrets",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("secret", Text, nullable=False),
    Column("previous", Text),
    Column("previous_until", UtcTime),
)
