"""Alembic migrations, and the check that every process makes before it uses the database."""
