"""Text in, sound out. Nothing here knows of jobs, queues, HTTP or the database."""
