"""Tokens, and the browser sessions that they open. Only hashes are stored."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from sqlalchemy import Select, bindparam, delete, select, update

from app.db.database import NOW, Database
from app.db.tables import sessions, tokens
from app.errors import ConflictError, NotFoundError
from simcore.spec.errors import InputError, quoted

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,99}")
_USE_RECORDED_EVERY_S = 60

_HOLDER = select(tokens.c.name, tokens.c.read_only, (NOW - tokens.c.last_used_at).label("idle_s"))
_BY_TOKEN = _HOLDER.where(tokens.c.secret_hash == bindparam("hashed"))
_BY_SESSION = _HOLDER.join(sessions).where(sessions.c.secret_hash == bindparam("hashed"), sessions.c.expires_at > NOW)


@dataclass(frozen=True)
class Caller:
    name: str | None
    """Of the token; None where the service asks for none."""
    read_only: bool = False


@dataclass(frozen=True)
class Token:
    name: str
    read_only: bool
    created_at: datetime
    last_used_at: datetime | None


def create_token(database: Database, name: str, read_only: bool) -> str:
    """Returns the secret, which cannot be recovered later."""
    if not _NAME.fullmatch(name):
        raise InputError("invalid-value", f"found {quoted(name)}; expected letters, digits and . _ @ -", field="name")
    secret = f"tc_{secrets.token_urlsafe(32)}"
    add = database.insert_if_new(tokens).values(
        name=name, secret_hash=_hashed(secret), read_only=read_only, created_at=NOW
    )
    with database.write() as connection:
        if connection.scalar(add.returning(tokens.c.name)) is None:
            raise ConflictError("name-taken", f"found a token named {quoted(name)}; revoke it or choose another name")
    return secret


def list_tokens(database: Database) -> list[Token]:
    with database.read() as connection:
        rows = connection.execute(select(tokens).order_by(tokens.c.name)).all()
    return [
        Token(row.name, row.read_only, _moment(row.created_at), row.last_used_at and _moment(row.last_used_at))
        for row in rows
    ]


def revoke_token(database: Database, name: str) -> None:
    """Takes effect at once, and ends the sessions that it opened."""
    with database.write() as connection:
        if not (_NAME.fullmatch(name) and connection.execute(delete(tokens).where(tokens.c.name == name)).rowcount):
            raise NotFoundError("token", name)


def holder_of_token(database: Database, secret: str) -> Caller | None:
    return _holder(database, _BY_TOKEN, secret)


def holder_of_session(database: Database, secret: str) -> Caller | None:
    return _holder(database, _BY_SESSION, secret)


def open_session(database: Database, caller: Caller, for_s: float) -> str:
    """The cookie gets a secret of its own, so that signing out ends it and the token never rests in a browser."""
    secret = secrets.token_urlsafe(32)
    session = sessions.insert().values(secret_hash=_hashed(secret), token_name=caller.name, expires_at=NOW + for_s)
    with database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.expires_at < NOW))
        connection.execute(session)
    return secret


def close_session(database: Database, secret: str) -> None:
    with database.write() as connection:
        connection.execute(delete(sessions).where(sessions.c.secret_hash == _hashed(secret)))


def _holder(database: Database, query: Select[Any, Any, Any], secret: str) -> Caller | None:
    with database.read() as connection:
        row = connection.execute(query, {"hashed": _hashed(secret)}).first()
    if row is None:
        return None
    if row.idle_s is None or row.idle_s > _USE_RECORDED_EVERY_S:
        with database.write() as connection:
            connection.execute(update(tokens).where(tokens.c.name == row.name).values(last_used_at=NOW))
    return Caller(row.name, row.read_only)


def _hashed(secret: str) -> str:
    """Secrets hold 256 random bits, so a quick hash is as safe as a slow one, and can be looked up."""
    return sha256(secret.encode(errors="replace")).hexdigest()


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
