"""Which facts a call sees: those of one namespace whose metadata passes ``where``.

Metadata, texts and words are all indexed by digests that include the namespace. So a lookup meets only its own
namespace's rows, and costs what that namespace costs.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from sbert_entail.core.errors import DataError
from sbert_entail.facts.entries import as_json
from sbert_entail.search.results import Statement

Where: TypeAlias = Mapping[str, object]

_AMONG_TAGGED = "f.position IN (SELECT position FROM entail_tags WHERE tag = ANY(?))"
_HAS_TAG = "EXISTS (SELECT 1 FROM entail_tags t WHERE t.position = f.position AND t.tag = ANY(?))"


@dataclass(frozen=True)
class Filter:
    """A fact passes if it is in the namespace, and has one of the ``wanted`` values for each key."""

    namespace: str
    wanted: Mapping[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def checked(cls, namespace: str, where: Where | None) -> Filter:
        """``{key: value}`` asks for equality, and ``{key: [values]}`` for any one of them."""
        if where is not None and not isinstance(where, Mapping):
            raise DataError(f"where is a {type(where).__name__}. Give a dict, such as {{'user': 'u1'}}.")
        wanted = {}
        for key, value in as_json(where or {}, "where").items():
            if isinstance(value, dict):
                raise DataError(f"where[{key!r}] is a dict, but where has no operators. Give a value, or a list.")
            wanted[key] = value if isinstance(value, list) else [value]
        return cls(namespace, wanted)

    @property
    def parameters(self) -> list[object]:
        """What the conditions of ``sql`` take."""
        tags = ([_tag(self.namespace, key, value) for value in values] for key, values in self.wanted.items())
        return [self.namespace, *tags]

    def sql(self, *, retired: bool = False, fact_is_known: bool = False) -> str:
        """The conditions on a fact ``f``. ``fact_is_known``: the statement finds its facts by some other index."""
        # Adding '' keeps the planner from reading the whole namespace when there is a narrower way in.
        in_namespace = "f.namespace || '' = ?" if fact_is_known or self.wanted else "f.namespace = ?"
        tagged = [_HAS_TAG if fact_is_known else _AMONG_TAGGED] * len(self.wanted)
        return " AND ".join([in_namespace, *tagged, *["f.replaced_by IS NULL"] * (not retired)])


def value_as_text(value: object) -> str:
    """Values of metadata are compared as text, since a form or a command line cannot tell 42 from "42".

    >>> [value_as_text(value) for value in (42, "42", 42.0, True, ["a"])]
    ['42', '42', '42', 'true', '["a"]']
    """
    if isinstance(value, str):
        return value
    return json.dumps(json.loads(json.dumps(value), parse_float=_whole_if_possible), sort_keys=True)


def tags(namespace: str, metadata: Mapping[str, object]) -> Iterator[str]:
    """A tag for each item of the metadata, and one for each key alone."""
    for key, value in metadata.items():
        yield from (_tag(namespace, key, value), key_tag(namespace, key))


def key_tag(namespace: str, key: str) -> str:
    return _digest(json.dumps([namespace, key]))


def text_digest(namespace: str, statement: Statement) -> str:
    """What the copies of a fact share. No text holds a NUL, so no two kinds of fact can be confused."""
    has_more = namespace or statement.context
    return _digest(f"{namespace}\0{statement.context}\0{statement.text}" if has_more else statement.text)


def word_digest(namespace: str, word: str) -> str:
    """A word as the full-text index has it. It is short, so two words may rarely share one."""
    return _digest(f"{namespace}\0{word}")[:10]


def _tag(namespace: str, key: str, value: object) -> str:
    return _digest(json.dumps([namespace, key, value_as_text(value)]))


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number
