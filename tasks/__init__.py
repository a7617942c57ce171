"""The Celery app, its workers and their stages, and what keeps work moving."""
