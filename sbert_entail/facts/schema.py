"""A store's tables: creating them, and bringing those of an earlier release up to date."""

from __future__ import annotations

from sbert_entail.core.migrations import add_namespaces_to_store
from sbert_entail.core.versions import Format
from sbert_entail.facts.database import Database
from sbert_entail.facts.tables import Tables

_FORMAT = Format("store", "Restore it from a backup.", (add_namespaces_to_store,))

# Ids are kept as JSON, so that the number 1 and the string "1" stay apart.
_TABLES = (
    "CREATE TABLE entail_about (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE entail_facts (position {counter}, namespace TEXT NOT NULL, id TEXT NOT NULL, text TEXT NOT NULL, "
    "context TEXT NOT NULL, digest TEXT NOT NULL, metadata TEXT NOT NULL, replaced_by TEXT, UNIQUE (namespace, id))",
    "CREATE INDEX entail_facts_current ON entail_facts (digest) WHERE replaced_by IS NULL",
    "CREATE INDEX entail_facts_retired ON entail_facts (namespace, replaced_by) WHERE replaced_by IS NOT NULL",
    "CREATE TABLE entail_tags (tag TEXT NOT NULL, position BIGINT NOT NULL, PRIMARY KEY (tag, position))",
)


def prepare(database: Database) -> None:
    """Create or migrate the tables if need be. Either is one transaction, so a kill leaves the store as it was."""
    tables = Tables(database, "")
    with database.transaction(["BEGIN"]):
        if database.has_tables() and tables.about("format_version") == _FORMAT.version:
            return
    with database.changing_schema():  # It looks again, since another process may have been first.
        if database.has_tables():
            _FORMAT.migrate(tables, tables.about("format_version"), database.name)
        else:
            _create(tables)
        tables.set_about(format_version=_FORMAT.version)


def replace_vector_table(database: Database, topic_width: int) -> None:
    database.execute("DROP TABLE IF EXISTS entail_vectors")
    database.create_vector_table(topic_width)
    database.execute("CREATE INDEX entail_vectors_namespace ON entail_vectors (namespace)")


def _create(tables: Tables) -> None:
    database = tables.database
    for statement in (*_TABLES, *database.create_word_table):
        database.execute(statement.format(counter=database.counter_type))
    replace_vector_table(database, topic_width=1)  # The first model replaces it.
    tables.set_about(generation=0)
