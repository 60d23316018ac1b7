"""Chooses a store's database from where the user says that it is."""

from __future__ import annotations

import os
import re
from pathlib import Path

from sbert_entail.core.errors import DataError
from sbert_entail.facts.database import Database
from sbert_entail.facts.sqlite import SqliteDatabase, is_store

_URL = re.compile(r"\s*[\w+.-]{2,}://")
# libpq's other form, as in "host=db dbname=facts".
_KEYWORDS = re.compile(r"\s*(\w+\s*=.*\s)?(host|hostaddr|port|dbname|service|password)\s*=")
# SQLAlchemy names a driver after the plus.
_POSTGRES = re.compile(r"\s*postgres(ql)?(\+\w+)?://", re.IGNORECASE)


def is_address(location: object) -> bool:
    """Whether it is no file's name. An address may hold a password."""
    return isinstance(location, str) and bool(_URL.match(location) or _KEYWORDS.match(location))


def names_a_store(location: str) -> bool:
    """Whether it is a database's address or a store's file, as opposed to a file of statements."""
    return is_address(location) or ((path := Path(location).expanduser()).is_file() and is_store(path))


def open_database(location: str | os.PathLike[str] | None) -> Database:
    if location is None or location == ":memory:":
        return SqliteDatabase(None)
    if not is_address(location):
        return SqliteDatabase(Path(location).expanduser())
    address = str(location)
    if _URL.match(address) and not _POSTGRES.match(address):
        raise DataError("A store cannot open this kind of address. Give a file's path, or a postgresql:// URL.")
    if os.path.isfile(address):
        raise DataError(
            "This PostgreSQL address is also a file's name. To open the file, put ./ before it, or rename it."
        )

    from sbert_entail.facts.postgres import PostgresDatabase

    return PostgresDatabase(_POSTGRES.sub("postgresql://", address, count=1))
