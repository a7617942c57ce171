from contextlib import closing

from configs.settings import Settings
from migrations.schema import ensure_schema
from store.database import Database
from store.keys import add_key_if_unknown, has_ever_had_a_key

ADMIN_OWNER = "admin"


def set_up_keys(settings: Settings) -> bool:
    """Store the key in the settings, if there is one. Returns whether the service needs keys."""
    with closing(Database(settings)) as db:
        ensure_schema(db)
        if settings.admin_key is not None:
            add_key_if_unknown(db, settings.admin_key, ADMIN_OWNER, is_admin=True)
        return has_ever_had_a_key(db)
