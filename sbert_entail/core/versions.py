"""The version of a saved format: writing it, checking it, and bringing older ones up to date."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sbert_entail.core.errors import DataError, first_line

_SIGNS_OF_DAMAGE = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError, FileNotFoundError)


@dataclass(frozen=True)
class Format:
    """One kind of saved thing. Its version starts at 1, and rises by one with each of its ``migrations``.

    Attributes:
        name: what errors call it, such as ``"index"``.
        remedy: what to do if it is damaged.
        migrations: the steps in ``core.migrations`` that lead from version 1 to the present one.
        error: the class of its errors.
    """

    name: str
    remedy: str
    migrations: tuple[Callable[[Any], None], ...] = ()
    error: type[ValueError] = DataError

    @property
    def version(self) -> int:
        return 1 + len(self.migrations)

    def to_bytes(self, fields: Mapping[str, Any]) -> bytes:
        """A JSON file with the version and ``fields``."""
        return json.dumps({"format_version": self.version, **fields}, indent=2, default=str).encode() + b"\n"

    def migrate(self, saved: Any, found: object, source: object) -> None:
        """Run on ``saved`` the steps that follow the version ``found``. A version from a newer release is refused."""
        if not isinstance(found, int) or found < 1:
            raise self.damaged(source, "it has no format version")
        if found > self.version:
            raise self.error(
                f"The {self.name} in {source} is from a newer release: it has format {found}, and this release reads "
                f"up to {self.version}. Upgrade sbert_entail."
            )
        for step in self.migrations[found - 1 :]:
            step(saved)

    @contextmanager
    def reading(self, content: bytes | str | Mapping[str, Any], source: object) -> Iterator[dict[str, Any]]:
        """Give the fields of a JSON object, in the present version. A missing or wrong field in the block is damage."""
        with self._explained(source):
            saved = json.loads(content) if isinstance(content, (bytes, str)) else content
        fields = dict(saved) if isinstance(saved, Mapping) else {}
        self.migrate(fields, fields.pop("format_version", None), source)
        with self._explained(source):
            yield fields

    def damaged(self, source: object, cause: str) -> ValueError:
        return self.error(f"The {self.name} in {source} is damaged: {cause}. {self.remedy}")

    @contextmanager
    def _explained(self, source: object) -> Iterator[None]:
        try:
            yield
        except (json.JSONDecodeError, UnicodeError) as error:
            raise self.damaged(source, "it is not valid JSON") from error
        except _SIGNS_OF_DAMAGE as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else first_line(error)
            raise self.damaged(source, cause) from error
