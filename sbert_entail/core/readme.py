"""The README of any saved folder: a generated card, then a marked line, then the user's own notes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

README = "README.md"
NOTES_MARK = "<!-- The card above is rewritten at each save. What you write below this line is kept. -->"

_FRONT_MATTER = re.compile(r"\A---\r?\n(.*?)\r?\n---(?:\r?\n|\Z)", re.DOTALL)
# An earlier card's values for these describe the earlier weights.
_ABOUT_THE_WEIGHTS = ("model-index", "base_model", "datasets")


def write_readme(folder: Path, body: str, metadata: Mapping[str, Any], *, replaces: Path, notes: str = "") -> None:
    """Write a card into ``folder``, with the notes of the README in the folder ``replaces``, or else with ``notes``.

    ``metadata`` has the arguments of ``huggingface_hub.ModelCardData``. Empty values are left out.
    """
    from huggingface_hub import ModelCardData

    data = ModelCardData(**{key: value for key, value in metadata.items() if value})
    if isinstance(data.license, str):  # The Hub spells "Apache-2.0" and "Apache 2.0" as "apache-2.0".
        data.license = "-".join(data.license.lower().split())
    old = read_readme(replaces / README)
    # A README that is not ours becomes notes, where front matter can only be shown.
    kept = _FRONT_MATTER.sub(r"```yaml\n\1\n```\n", old) if _is_handwritten(old) else notes_of(old)
    text = f"---\n{data.to_yaml()}\n---\n\n{body.strip()}\n\n{NOTES_MARK}\n{kept or notes}"
    (folder / README).write_text(text, encoding="utf-8")


def read_readme(file: Path) -> str:
    """The text of a README, which is empty if there is none."""
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def notes_of(readme: str) -> str:
    """What the user wrote below the marked line."""
    return readme.partition(NOTES_MARK)[2].lstrip("\r\n")


def keep_additions(readme: str, published: str) -> str:
    """Return ``readme`` with what was added to the ``published`` one on the Hub: notes, tags and other metadata."""
    from huggingface_hub import ModelCard

    card, theirs = ModelCard(readme), ModelCard(published or "---\n{}\n---\n", ignore_metadata_errors=True)
    for key, value in theirs.data.to_dict().items():
        if key == "tags":
            card.data[key] = list(dict.fromkeys([*card.data.get(key, ()), *value]))
        elif key not in _ABOUT_THE_WEIGHTS and card.data.get(key) is None:
            card.data[key] = value
    own_notes = notes_of(card.text).strip()
    their_notes = (theirs.text if _is_handwritten(published) else notes_of(published)).strip()
    if their_notes not in own_notes:
        new = [paragraph for paragraph in own_notes.split("\n\n") if paragraph not in their_notes]
        notes = "\n\n".join([their_notes, *new])
        card.text = f"{card.text.partition(NOTES_MARK)[0]}{NOTES_MARK}\n{notes}\n"
    return str(card)


def _is_handwritten(readme: str) -> bool:
    return NOTES_MARK not in readme and "generated_from_trainer" not in readme
