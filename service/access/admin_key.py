from configs.settings import Settings
from migrations.schema import open_database
from store.api_keys import add_key_if_unknown, has_ever_had_a_key

ADMIN_OWNER = "admin"


def set_up_keys(settings: Settings) -> bool:
    """Store the key in the settings, if there is one. Returns whether the service needs keys."""
    with open_database(settings) as db:
        if settings.admin_key is not None:
            add_key_if_unknown(db, settings.admin_key, ADMIN_OWNER, is_admin=True)
        return has_ever_had_a_key(db)
