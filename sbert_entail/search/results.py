"""What a search returns."""

from __future__ import annotations

from dataclasses import dataclass

Id = int | str


@dataclass(frozen=True)
class Statement:
    id: Id
    text: str


@dataclass(frozen=True)
class Hit(Statement):
    probability: float


@dataclass(frozen=True)
class Pair:
    """``first`` was added before ``second``."""

    first: Statement
    second: Statement
    probability: float
