"""Keeps API keys and the dashboard's sessions, both only as hashes."""

import hashlib
import secrets
from dataclasses import dataclass, fields
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, func, insert, select, update

from store.database import Database, insert_if_absent, now
from store.tables import api_keys, sign_ins

SIGN_IN_LIFETIME = timedelta(days=7)
SHOWN_CHARACTERS = 4


@dataclass(frozen=True)
class Key:
    id: str
    ending: str
    owner: str
    is_admin: bool
    created_at: datetime
    revoked_at: datetime | None


_KEYS = select(*(api_keys.c[field.name] for field in fields(Key)))
_IS_VALID = api_keys.c.revoked_at.is_(None)
# Every request runs one of these, so they are built once.
_VALID_KEY = _KEYS.where(api_keys.c.sha256 == bindparam("hash"), _IS_VALID)
_FIRST_KEY = select(func.min(api_keys.c.id))


def create_key(db: Database, owner: str, *, is_admin: bool) -> str:
    """Return the secret, which cannot be read back later."""
    secret = f"rh_{secrets.token_hex(24)}"
    add_key_if_unknown(db, secret, owner, is_admin=is_admin)
    return secret


def add_key_if_unknown(db: Database, secret: str, owner: str, *, is_admin: bool) -> None:
    """A key that has been revoked stays revoked."""
    with db.write() as tx:
        tx.execute(
            insert_if_absent(tx, api_keys)
            .values(id=f"key_{secrets.token_hex(6)}", sha256=_hash(secret), created_at=now(tx))
            .values(ending=secret[-SHOWN_CHARACTERS:], owner=owner, is_admin=is_admin)
        )


def list_keys(db: Database) -> list[Key]:
    with db.read() as tx:
        ordered = _KEYS.order_by(api_keys.c.owner, api_keys.c.created_at)
        return [Key(*row) for row in tx.execute(ordered)]


def revoke_key(db: Database, id_or_secret: str) -> Key | None:
    is_named = (api_keys.c.id == id_or_secret) | (api_keys.c.sha256 == _hash(id_or_secret))
    with db.write() as tx:
        tx.execute(update(api_keys).where(is_named, _IS_VALID).values(revoked_at=now(tx)))
        row = tx.execute(_KEYS.where(is_named)).one_or_none()
    return None if row is None else Key(*row)


def has_ever_had_a_key(db: Database) -> bool:
    with db.read() as tx:
        return tx.scalar(_FIRST_KEY) is not None


def find_valid_key(db: Database, secret: str) -> Key | None:
    with db.read() as tx:
        row = tx.execute(_VALID_KEY, {"hash": _hash(secret)}).one_or_none()
    return None if row is None else Key(*row)


def sign_in(db: Database, key: Key) -> str:
    """Return the token for the browser's cookie."""
    token = secrets.token_hex(32)
    with db.write() as tx:
        moment = now(tx)
        tx.execute(delete(sign_ins).where(sign_ins.c.expires_at <= moment))
        tx.execute(
            insert(sign_ins).values(
                sha256=_hash(token), key_id=key.id, expires_at=moment + SIGN_IN_LIFETIME
            )
        )
    return token


def sign_out(db: Database, token: str) -> None:
    with db.write() as tx:
        tx.execute(delete(sign_ins).where(sign_ins.c.sha256 == _hash(token)))


def find_signed_in_key(db: Database, token: str) -> Key | None:
    with db.read() as tx:
        row = tx.execute(
            _KEYS.join(sign_ins).where(
                sign_ins.c.sha256 == _hash(token), sign_ins.c.expires_at > now(tx), _IS_VALID
            )
        ).one_or_none()
    return None if row is None else Key(*row)


def _hash(secret: str) -> str:
    # These are long and random, unlike passwords, so they need no salt or stretching.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
