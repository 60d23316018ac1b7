"""Reading the statements that we wrote, in written/.

A line is one family, with its fields between `` | ``. The first is the anchor: under ``## MANUAL`` the digest of one of
that manual's sentences, and otherwise a statement of our own, with any ``[context]``. The second is the heading of
another page about the same thing. Each further field is one of:

    old -> new   an edit of the anchor that conflicts with it
    ! text       a conflict in other words
    = text       something that follows from the anchor
    ? text       something similar that neither follows nor conflicts
    @ heading    the heading of another command or setting, under which the edits are harmless

The labels are a language model's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shipped.manuals.fetch import PACKAGES
from shipped.manuals.statements import Statement, statements

WRITTEN = Path(__file__).with_name("written")


@dataclass(frozen=True)
class Family:
    group: str
    anchor: Statement
    heading: str
    edits: list[str]
    conflicts: list[str]
    agreements: list[str]
    neutrals: list[str]
    other_subjects: list[str]


def read_families(file: str) -> Iterator[Family]:
    group = ""
    for line in (WRITTEN / file).read_text("utf-8").splitlines():
        if line.startswith("## "):
            group = line.removeprefix("## ")
        elif line and not line.startswith("#"):
            first, heading, *fields = line.split(" | ")
            anchor = _anchor(group, first)
            edits = [_edited(anchor.text, field) for field in fields if " -> " in field]
            marked = [[field[2:] for field in fields if field.startswith(f"{mark} ")] for mark in "!=?@"]
            yield Family(group, anchor, heading, edits, *marked)


def _anchor(group: str, field: str) -> Statement:
    if group in PACKAGES:
        for statement in statements(group):
            if statement.digest == field:
                return statement
        raise LookupError(f"The manual of {group} has no sentence with the digest {field}.")
    context, text = re.fullmatch(r"(?:\[(.*?)\] )?(.*)", field).groups("")
    return Statement(text, context, "", "paragraph")


def _edited(text: str, edit: str) -> str:
    old, new = edit.split(" -> ")
    if old not in text:
        raise LookupError(f"The edit {edit!r} does not fit {text!r}.")
    return text.replace(old, new, 1)
