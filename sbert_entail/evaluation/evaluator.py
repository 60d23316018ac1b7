"""``EntailmentEvaluator``: scores a model on labelled pairs, alone or during training."""

from __future__ import annotations

import json
import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from accelerate.utils import extract_model_from_parallel
from datasets import Dataset
from sentence_transformers.base.evaluation import BaseEvaluator
from torch import Tensor

from sbert_entail.core.labels import LABELS, label_key
from sbert_entail.data.pairs import LabelledPairs, read_labelled
from sbert_entail.data.sources import Request
from sbert_entail.evaluation.report import PairClassifier, predict_pairs, report_on
from sbert_entail.model.entailment_model import EntailmentModel, trained_head

logger = logging.getLogger(__name__)


class EntailmentEvaluator(BaseEvaluator):
    """Accuracy, F1, a confidence interval and the majority baseline.

    Give three lists, or one data set such as ``load_pairs`` returns. In the lists, a label is a name or an id of
    ``LABELS``. On two-class data, a prediction of neutral or contradiction counts as not entailed, as in the paper.

    Calling it gives flat numbers for a trainer, with the keys prefixed by ``name``; ``primary_metric`` is the accuracy.
    ``report`` gives the same with the confusion matrix.
    """

    def __init__(
        self,
        premises: Iterable[str] | Dataset,
        hypotheses: Iterable[str] | None = None,
        labels: Iterable[str | int] | None = None,
        *,
        name: str = "",
        batch_size: int = 32,
        show_progress_bar: bool | None = None,
    ) -> None:
        super().__init__()
        source: Iterable[object] = premises
        if hypotheses is not None and labels is not None:
            names = {str(number): label for number, label in enumerate(LABELS)}
            # A column of a Dataset has lost its ClassLabel, but still knows it.
            if classes := getattr(getattr(labels, "features", None), "names", None):
                names = {str(number): label for number, label in enumerate(classes)}
            values = (label.item() if hasattr(label, "item") else label for label in labels)
            source = {
                "premise": list(premises),
                "hypothesis": list(hypotheses),
                "label": [names.get(label_key(value), value) for value in values],
            }
        elif hypotheses is not None or labels is not None:
            raise TypeError("EntailmentEvaluator takes premises, hypotheses and labels, or one data set.")
        self._pairs = read_labelled(source, Request({}, usual_split="validation"))
        self.name, self.batch_size, self.show_progress_bar = name, batch_size, show_progress_bar
        self.primary_metric = f"{name}_accuracy" if name else "accuracy"

    def report(self, model: PairClassifier) -> dict[str, Any]:
        """Every figure. In ``confusion_matrix`` a row is the true label and a column the predicted one."""
        if isinstance(model, torch.nn.Module) and not hasattr(model, "predict_proba"):
            trained_head(model)
        return report_on(self._pairs, predict_pairs(model, self._pairs, self.batch_size, self.show_progress_bar))

    def __call__(
        self, model: PairClassifier, output_path: str | None = None, epoch: float = -1, steps: int = -1
    ) -> dict[str, float]:
        report = self.report(model)
        trained = extract_model_from_parallel(model, keep_torch_compile=False) if steps > 0 else None
        if isinstance(trained, EntailmentModel):  # Only a trainer gives `steps`, and only training writes to the card.
            record_in_card(trained, self.name or "evaluation pairs", report)
        logger.info(
            "Accuracy on %s: %.2f%% of %d pairs.", self.name or "the pairs", 100 * report["accuracy"], report["pairs"]
        )
        if output_path is not None:
            Path(output_path).mkdir(parents=True, exist_ok=True)
            with Path(output_path, "entailment_evaluation.jsonl").open("a", encoding="utf-8") as log:
                log.write(json.dumps({"name": self.name, "epoch": epoch, "steps": steps, **report}) + "\n")
        flat = {key: value for key, value in report.items() if isinstance(value, (int, float))}
        flat |= {f"f1_{label}": value for label, value in report["f1"].items()}
        return self.prefix_name_to_metrics(flat, self.name)


def score_pairs(model: EntailmentModel, pairs: LabelledPairs, batch_size: int = 32) -> Tensor:
    """The five scores of each pair, on the head's device, with a progress bar."""
    device = trained_head(model).mean.device
    texts = list(zip(pairs.premises, pairs.hypotheses, strict=True))
    return torch.from_numpy(model.scores(texts, batch_size=batch_size, show_progress_bar=True)).to(device)


def record_in_card(model: EntailmentModel, name: str, report: dict[str, Any], hub_id: str | None = None) -> None:
    """Note a report for the model's card, which shows it until the model is trained further."""
    model.model_card_data.results[name] = report | {"steps": int(model.head.steps), "id": hub_id}
