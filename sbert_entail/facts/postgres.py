"""A store in PostgreSQL, where pgvector's HNSW index searches the topic vectors."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from sbert_entail.core.errors import DataError, first_line
from sbert_entail.facts.database import Database
from sbert_entail.facts.filters import Filter

try:
    import psycopg
except ImportError as error:
    raise ImportError("A store in PostgreSQL needs psycopg. Run: pip install 'psycopg[binary]'") from error

# Under a filter that passes fewer facts than this, comparing each is faster than the index, and exact.
_FEW_FACTS = 5000
_SECONDS_TO_CONNECT = 15
_CREATION_LOCK = int.from_bytes(b"SEfs")
# Hosted databases keep extensions in a schema of their own. Like all our settings, this lasts for one transaction, so
# that it also holds behind a pool such as PgBouncer.
_FIND_PGVECTOR = (
    "SELECT set_config('search_path', current_setting('search_path') || ', ' || extnamespace::regnamespace, true) "
    "FROM pg_extension WHERE extname = 'vector'"
)
# A migration makes these two tables anew, and whoever could use the facts before must still be able to.
_GRANTS_ON_FACTS = (
    "SELECT 'GRANT ' || privilege_type || ' ON entail_facts, entail_words TO ' "
    "|| CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END "
    "|| CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END "
    "FROM pg_class, aclexplode(relacl) "
    "WHERE oid = to_regclass(quote_ident(current_schema()) || '.entail_facts')"
)


class PostgresDatabase(Database):
    """Its tables stand in the connection's current schema. Writers take turns, and readers wait for none of them."""

    errors = psycopg.Error
    # The lock comes before the snapshot, so that a change of model cannot replace the table in between.
    begin_reading = (
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        "LOCK entail_vectors IN ACCESS SHARE MODE",
        _FIND_PGVECTOR,
    )
    begin_writing = ("BEGIN ISOLATION LEVEL READ COMMITTED", "LOCK entail_about IN EXCLUSIVE MODE", _FIND_PGVECTOR)
    counter_type = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
    topic_as_bytes = "halfvec_send(topic)"
    create_word_table = (
        "CREATE TABLE entail_words (rowid BIGINT PRIMARY KEY, words tsvector NOT NULL)",
        "CREATE INDEX entail_words_search ON entail_words USING gin (words) WITH (fastupdate = off)",
    )
    words_parameter, has_word = "?::tsvector", "words @@ ?::tsquery"

    def __init__(self, address: str) -> None:
        super().__init__()
        usual: dict[str, Any] = {"connect_timeout": _SECONDS_TO_CONNECT, "client_encoding": "UTF8"}
        self._settings = usual | _parsed(address)
        self.name = f"PostgreSQL at {self._settings.get('host', 'localhost')}/{self._settings.get('dbname', '')}"

    def execute(self, statement: str, *parameters: object) -> list[Any]:
        cursor = self._connection.execute(statement.replace("?", "%s"), parameters, binary=True)
        return cursor.fetchall() if cursor.description else []

    def execute_many(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.cursor().executemany(statement.replace("?", "%s"), rows)

    def has_tables(self) -> bool:
        return bool(
            self.execute("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'entail_about'")
        )

    @contextlib.contextmanager
    def changing_schema(self) -> Iterator[None]:
        with self.transaction([self.begin_writing[0], f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})"]):
            self.execute("CREATE EXTENSION IF NOT EXISTS vector")
            self.execute(_FIND_PGVECTOR)
            ((version,),) = self.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
            if [int(part) for part in version.split(".")[:2]] < [0, 8]:
                raise OSError(f"{self.name} has pgvector {version}. Upgrade it to 0.8 or later.")
            grants = self.execute(_GRANTS_ON_FACTS)
            yield
            for (grant,) in grants:
                self._connection.execute(grant)

    def create_vector_table(self, topic_width: int) -> None:
        self.execute(
            "CREATE TABLE entail_vectors "
            f"(digest TEXT PRIMARY KEY, topic halfvec({topic_width:d}) NOT NULL, embedding BYTEA NOT NULL, "
            "namespace TEXT NOT NULL) WITH (toast_tuple_target = 8160)"
        )
        self.execute("ALTER TABLE entail_vectors ALTER topic SET STORAGE MAIN, ALTER embedding SET STORAGE MAIN")
        self.execute("CREATE INDEX entail_vectors_topic ON entail_vectors USING hnsw (topic halfvec_cosine_ops)")

    def erase_deleted_words(self) -> None:
        """The server does that when it vacuums."""

    def topic_parameter(self, topic: np.ndarray) -> str:
        return json.dumps(topic.tolist())

    def topics_from_bytes(self, blobs: Sequence[bytes]) -> np.ndarray:
        """pgvector sends four bytes of header, and then big-endian halves."""
        return np.frombuffer(b"".join(blobs), ">f2").reshape(len(blobs), -1)[:, 2:].astype(np.int8)

    def nearest(self, topic: np.ndarray, where: Filter, count: int, generation: int) -> list[str]:
        facts = f"SELECT digest FROM entail_facts f WHERE {where.sql()}"
        passing = f"digest IN ({facts})" if where.wanted else "namespace = ?"
        search = f"SELECT digest FROM entail_vectors WHERE {passing} ORDER BY"
        parameters, rows = (*where.parameters, self.topic_parameter(topic), count), []
        if self.execute(f"{facts} OFFSET ? LIMIT 1", *where.parameters, _FEW_FACTS):
            # By default the index stops after 40 rows, however few of them pass the filter.
            self.execute("SET LOCAL hnsw.iterative_scan = relaxed_order")
            self.execute(f"SET LOCAL hnsw.ef_search = {min(count, 1000):d}")
            rows = self.execute(f"{search} topic <=> ?::halfvec LIMIT ?", *parameters)
        if len(rows) < count:  # Adding 0 keeps the planner from using the index.
            rows = self.execute(f"{search} (topic <=> ?::halfvec) + 0 LIMIT ?", *parameters)
        return [digest for (digest,) in rows]

    def _begin(self, statements: Sequence[str]) -> None:
        """A connection that the server has dropped fails here, before anything is done, and is made again."""
        try:
            super()._begin(statements)
        except psycopg.Error:
            if self._connection is None or not self._connection.closed:
                raise
            self._connection = None
            super()._begin(statements)

    def _connect(self) -> psycopg.Connection:
        # Nothing is prepared, so each plan suits its own filter, and a pool may hand the session to another client.
        address = psycopg.conninfo.make_conninfo(**self._settings)
        return psycopg.connect(address, autocommit=True, prepare_threshold=None)

    def _leave_parents_connection(self) -> None:
        self._connection = None  # Closing it would end the parent's session.

    def _explained(self, error: Exception) -> Exception:
        cause = str(error)
        for key in ("password", "sslpassword"):
            if secret := self._settings.get(key):
                cause = cause.replace(str(secret), "***")
        return OSError(
            f"The store in {self.name} cannot be used: {first_line(Exception(cause))}. Check the address, that the "
            "server runs and has pgvector, and the user's rights."
        )


def _parsed(address: str) -> dict[str, Any]:
    with contextlib.suppress(psycopg.Error):
        settings = psycopg.conninfo.conninfo_to_dict(address)
        # An unescaped @ or / in a password would make the rest of it a host or a database, which messages name.
        if not any("@" in str(settings.get(key, "")) for key in ("host", "port", "dbname")):
            return settings
    raise DataError(
        "The PostgreSQL address cannot be read. Write it as postgresql://user:password@host:5432/database, with any "
        "@, / or % in the password as %40, %2F or %25."
    )
