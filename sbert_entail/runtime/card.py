"""The model card of a judge or of an exported model, and the facts from which it is written again at each save."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sbert_entail.core.model_folder import MANIFEST_FILE
from sbert_entail.core.readme import write_readme
from sbert_entail.core.terminal import as_markdown
from sbert_entail.ready_made import Kind, ReadyMade

# Under each heading stands a text, or a table as {row: {column: value}}.
Facts = Mapping[str, str | Mapping[str, Mapping[str, object]]]

_JUDGE = """A cross-encoder for natural language inference. It reads a premise and a hypothesis together, and gives the
probabilities of entailment, neutral and contradiction."""
_EMBEDDINGS = "Sentence embeddings from which entailment and contradiction can be read."
_EXPORTED = "This folder runs on ONNX Runtime, with no torch."
_STOCK = """The folder also loads in sentence-transformers as an ordinary `CrossEncoder`, with its labels in the
order of `id2label` in `config.json`. Only `Judge` converts units and reads over-long pairs in windows."""
_USAGE = """```python
from sbert_entail import {loader}

model = {loader}({load_as})
model.predict_proba([("The shop opens at 9.", "The shop opens at 10.")])  # entailment, neutral, contradiction
```"""


@dataclass(frozen=True)
class Card:
    """What a card says beyond how to load the model. ``about`` is Markdown, and ``facts`` are shown as plain text."""

    base_model: str | None = None
    license: str | None = None
    about: str = ""
    facts: Facts = field(default_factory=dict)

    def write(self, folder: Path, kind: Kind, *, load_as: str, replaces: Path) -> None:
        """Write README.md into ``folder``, keeping the user's notes from the one in the folder that it ``replaces``.

        ``load_as`` is the folder or Hub id for the usage snippet.
        """
        is_judge, is_exported = kind == "judge", (folder / MANIFEST_FILE).exists()
        loader = "Judge" if is_judge else "OnnxEntailmentModel"
        sections = [
            f"# {as_markdown(Path(os.path.abspath(load_as)).name)}",
            _JUDGE if is_judge else _EMBEDDINGS,
            _USAGE.format(loader=loader, load_as=json.dumps(load_as).replace("`", "\\x60")),
            _EXPORTED if is_exported else _STOCK,
            self.about.strip(),
            *(f"## {as_markdown(heading)}\n\n{_shown(content)}" for heading, content in self.facts.items()),
        ]
        metadata = {
            "library_name": "onnx" if is_exported else "sentence-transformers",
            "pipeline_tag": "text-classification" if is_judge else "feature-extraction",
            "tags": ["natural-language-inference", "sbert_entail", *["cross-encoder"] * is_judge],
            "license": self.license,
            "base_model": self.base_model,
        }
        write_readme(folder, "\n\n".join(filter(None, sections)), metadata, replaces=replaces)


def ready_made_card(model: ReadyMade) -> Card:
    text = model.folder / "card.md"
    about = text.read_text(encoding="utf-8") if text.exists() else f"These are {model} of sbert_entail."
    return Card(model.base["model"], about=about)


def _shown(content: str | Mapping[str, Mapping[str, object]]) -> str:
    if isinstance(content, str):
        return as_markdown(content)
    columns = list(dict.fromkeys(column for row in content.values() for column in row))
    rows: list[list[object]] = [["", *columns]]
    rows += [[name, *(row.get(column, "") for column in columns)] for name, row in content.items()]
    lines = [f"| {' | '.join(map(as_markdown, row))} |" for row in rows]
    return "\n".join([lines[0], "|---" + "|--:" * len(columns) + "|", *lines[1:]])
