"""The model card, and the facts from which it is written again after every save."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult
from sentence_transformers import SentenceTransformer, SentenceTransformerModelCardData

from sbert_entail.core.errors import ModelError
from sbert_entail.core.labels import LABELS
from sbert_entail.core.page import render_page
from sbert_entail.core.readme import notes_of, write_readme
from sbert_entail.core.versions import Format
from sbert_entail.model.head import EntailmentHead
from sbert_entail.scores import SCORE_NAMES

FACTS_FILE = "entailment_card.json"
CITATION = """@misc{entailment-embeddings,
  title = {Learning Entailment-Based Sentence Embeddings from Natural Language Inference},
  author = {Anonymous},
  note = {Paper under double-blind review}
}"""

_FORMAT = Format(f"file {FACTS_FILE}", "Copy it again, or delete it: only the model card needs it.", error=ModelError)
_FACTS = (
    "base_model",
    "base_model_revision",
    "license",
    "language",
    "model_name",
    "data",
    "recipe",
    "results",
    "quoted",
)
_TAGS_OF_A_TRAINER = ("generated_from_trainer", "loss:", "dataset_size:")
_FROM_TRAINER = (
    *("learning_rate", "per_device_train_batch_size", "gradient_accumulation_steps", "num_train_epochs", "max_steps"),
    *("warmup_steps", "weight_decay", "optim", "seed", "bf16", "fp16"),
)


@dataclass
class EntailmentCardData(SentenceTransformerModelCardData):
    """Collects what the card says. Unlike the stock class it asks the Hub nothing and samples no training rows."""

    # Each is {"name", "pairs"}, with "id" for a set on the Hub.
    data: list[dict[str, Any]] = field(default_factory=list, init=False)
    recipe: dict[str, Any] = field(default_factory=dict, init=False)
    # By the name of the data: the evaluator's report, and the head's step count when it was made.
    results: dict[str, dict[str, Any]] = field(default_factory=dict, init=False)
    # Training rows, only if the user asked for them.
    quoted: list[dict[str, str]] = field(default_factory=list, init=False)
    notes: str = field(default="", init=False)
    loaded_from: str | None = field(default=None, init=False)
    loaded_revision: str | None = field(default=None, init=False)
    # The data of a trainer that is built but has not begun. It may only evaluate, so the card does not name this yet.
    planned_data: list[dict[str, Any]] | None = field(default=None, init=False)

    def __setattr__(self, name: str, value: Any) -> None:
        # Every trainer sets all_hyperparameters as training begins. What was said of an earlier run then ends.
        if name == "all_hyperparameters" and getattr(self, "planned_data", None):
            self.data, self.recipe, self.quoted = self.planned_data or [], {}, []
        elif name == "data":  # Whoever describes the run first knows better than the trainer.
            self.planned_data = None
        super().__setattr__(name, value)

    @classmethod
    def adopt(cls, stock: SentenceTransformerModelCardData | None) -> EntailmentCardData:
        """Carry over what the user, or loading, has put in a stock model's card data."""
        if isinstance(stock, cls):
            return stock
        card = cls()
        for known in fields(stock) if stock is not None else ():
            setattr(card, known.name, getattr(stock, known.name))
        return card

    def restore(self, facts: bytes | None, readme: bytes | None, source: str) -> None:
        """Take up the facts that were saved with a model. What the user has set since comes first."""
        self.notes = notes_of((readme or b"").decode(errors="replace"))
        if facts is None:
            return
        with _FORMAT.reading(facts, source) as saved:
            for key in _FACTS:
                if key.startswith("base_model") or not getattr(self, key):
                    setattr(self, key, saved[key])

    def set_base_model(self, model_id: str, revision: str | None = None) -> bool:
        self.loaded_from, self.loaded_revision = model_id, revision
        if not os.path.exists(model_id):
            self.base_model = model_id
            self.base_model_revision = getattr(revision, "resolved", None) or (revision and str(revision))
        return True

    def set_widget_examples(self, dataset: Any) -> None:
        """The widget would quote training rows."""

    def extract_dataset_metadata(
        self, dataset: Any, dataset_metadata: list[dict[str, Any]], loss: Any, dataset_type: str, **kwargs: Any
    ) -> list[dict[str, Any]]:
        """Note the names and sizes of the training sets. Every trainer calls this as it is built."""
        if dataset_type == "train":
            parts = dataset if isinstance(dataset, dict) else {"": dataset}
            named = dataset_metadata if len(dataset_metadata) == len(parts) else [{}] * len(parts)
            self.planned_data = [
                {
                    "name": given.get("name")
                    or (name if name and not name.startswith("_dataset_") else "unnamed pairs"),
                    "id": given.get("id"),
                    "pairs": len(part) if hasattr(part, "__len__") else None,
                }
                for (name, part), given in zip(parts.items(), named, strict=True)
            ]
        return dataset_metadata


def write_card(
    model: SentenceTransformer, head: EntailmentHead | None, folder: Path, *, replaces: Path, load_as: str | None
) -> None:
    """Write the card and its facts into ``folder``, keeping the user's notes from the card that it ``replaces``.

    ``load_as`` is the folder or Hub id for the usage snippet, or ``None`` for the ready-made model.
    """
    card: EntailmentCardData = model.model_card_data
    facts = {key: getattr(card, key) for key in _FACTS}
    facts["recipe"] = card.recipe or {
        key: card.all_hyperparameters[key] for key in _FROM_TRAINER if key in card.all_hyperparameters
    }
    # A result holds only for the weights that were evaluated.
    facts["results"] = {
        name: one for name, one in card.results.items() if head is not None and one["steps"] == int(head.steps)
    }
    title = card.model_name or (Path(os.path.abspath(load_as)).name if load_as else "sbert_entail's ready-made model")
    body = render_page(
        "model/card.md.jinja",
        **facts,
        title=title,
        load_as=load_as and json.dumps(load_as).replace("`", "\\x60"),
        head=head,
        rows=list(zip(LABELS, head.weight.tolist(), head.bias.tolist(), strict=True)) if head is not None else [],
        columns=SCORE_NAMES,
        width=model.get_embedding_dimension(),
        limit=model.max_seq_length,
        citation=CITATION,
    )
    # A trainer adds its tags as it is built, even if it then only evaluates.
    tags = [tag for tag in card.tags if card.all_hyperparameters or not tag.startswith(_TAGS_OF_A_TRAINER)]
    write_readme(folder, body, _metadata(facts, title, tags), replaces=replaces, notes=card.notes)
    (folder / FACTS_FILE).write_bytes(_FORMAT.to_bytes(facts))


def _metadata(facts: dict[str, Any], title: str, tags: list[str]) -> dict[str, Any]:
    """The arguments of ``ModelCardData``, which writes the card's front matter."""
    results = [
        EvalResult(
            task_type="text-classification",
            task_name="Natural Language Inference",
            dataset_type=report.get("id") or "unknown",
            dataset_name=name,
            metric_type=metric,
            metric_name=metric_name,
            metric_value=report[key],
        )
        for name, report in facts["results"].items()
        for key, metric, metric_name in (("accuracy", "accuracy", "Accuracy"), ("macro_f1", "f1", "Macro F1"))
    ]
    return {
        "library_name": "sentence-transformers",
        "pipeline_tag": "feature-extraction",
        "tags": [*tags, "natural-language-inference", "sbert_entail"],
        "language": facts["language"],
        "license": facts["license"],
        "base_model": facts["base_model"],
        "datasets": [part["id"] for part in facts["data"] if part.get("id")],
        "model_name": title if results else None,
        "eval_results": results,
    }
