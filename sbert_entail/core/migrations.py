"""Every step from one version of a saved format to the next. A step changes what it is given, in place.

Each ``Format`` lists its own steps, oldest first. A step that has been released never changes.
"""

from __future__ import annotations

from typing import Any


def add_settings_to_export(manifest: dict[str, Any]) -> None:
    """Exported folder, 1 to 2: a judge carries its settings."""
    manifest["settings"] = {}


def give_index_a_tolerance(description: dict[str, Any]) -> None:
    """Index, 1 to 2: the first ones say only whether their model ran in half precision. Statements gain a context."""
    description.setdefault("tolerance", 0.06 if description.get("half") else 0.005)


def add_context_to_exported_fact(record: dict[str, Any]) -> None:
    """A line of a store's export, 1 to 2: a fact has a context. The line may also have a namespace and a next id."""
    record.setdefault("context", "")


def add_namespaces_to_store(tables: Any) -> None:
    """Store, 1 to 2: facts have a namespace and a context, and their words are indexed. It takes a ``Tables``.

    SQLite cannot change a unique key, so the facts are copied to a new table. Their vectors stay as they are.
    """
    database = tables.database
    for statement in (
        "UPDATE entail_about SET value = value",  # This waits for any writer of the earlier release.
        "CREATE TABLE entail_old_facts AS SELECT * FROM entail_facts",
        "DROP TABLE entail_facts",
        f"CREATE TABLE entail_facts (position {database.counter_type}, namespace TEXT NOT NULL, id TEXT NOT NULL, "
        "text TEXT NOT NULL, context TEXT NOT NULL, digest TEXT NOT NULL, metadata TEXT NOT NULL, replaced_by TEXT, "
        "UNIQUE (namespace, id))",
        "INSERT INTO entail_facts (namespace, id, text, context, digest, metadata, replaced_by) "
        "SELECT '', id, text, '', digest, metadata, replaced_by FROM entail_old_facts ORDER BY position",
        "DROP TABLE entail_old_facts",
        "CREATE INDEX entail_facts_current ON entail_facts (digest) WHERE replaced_by IS NULL",
        "CREATE INDEX entail_facts_retired ON entail_facts (namespace, replaced_by) WHERE replaced_by IS NOT NULL",
        "ALTER TABLE entail_vectors ADD COLUMN namespace TEXT NOT NULL DEFAULT ''",
        "CREATE INDEX entail_vectors_namespace ON entail_vectors (namespace)",
        "DELETE FROM entail_tags",
        *database.create_word_table,
    ):
        database.execute(statement)
    tables.index(tables.facts(retired=True))
