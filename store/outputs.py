from sqlalchemy import select

from store.cache import StoredAudio, audio_columns
from store.database import Database
from store.errors import JobNotFoundError
from store.jobs import Output
from store.tables import chapters, jobs, recordings


def find_output(db: Database, owner: str, job_id: str, name: str) -> Output | None:
    """One finished file, without reading the job's others."""
    with db.read() as tx:
        if not tx.scalar(select(jobs.c.id).where(jobs.c.owner == owner, jobs.c.id == job_id)):
            raise JobNotFoundError(job_id)
        if "\0" in name:  # PostgreSQL cannot even look for one.
            return None
        row = tx.execute(
            select(chapters.c.title, *audio_columns(recordings))
            .join(recordings)
            .where(chapters.c.job_id == job_id, chapters.c.name == name)
        ).first()
    return None if row is None else Output(name, row.title, StoredAudio(*row[1:]))
