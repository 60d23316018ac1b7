"""Reads a trainer's data sets by column name and label name, into the one form that the loss takes."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from datasets import Dataset, Features, IterableDataset, List, Value
from sentence_transformers import SentenceTransformer

from sbert_entail.core.labels import target_of
from sbert_entail.core.texts import clean_text
from sbert_entail.data.columns import ROLES, find_columns
from sbert_entail.data.labelling import LabelReader, parse_meanings
from sbert_entail.data.pairs import read_labelled
from sbert_entail.data.sources import Request
from sbert_entail.model.encoding import warn_of_cut_texts

# A label travels as a row of targets, so that two classes, three classes and soft labels can share a loss.
_FEATURES = Features({"premise": Value("string"), "hypothesis": Value("string"), "label": List(Value("float32"))})


def as_dataset(premises: list[str], hypotheses: list[str], targets: list[list[float]]) -> Dataset:
    return Dataset.from_dict(dict(zip(ROLES, (premises, hypotheses, targets), strict=True)), _FEATURES)


def read_by_name(
    dataset: Dataset | IterableDataset, labels: Sequence[str] | None, model: SentenceTransformer
) -> Dataset | IterableDataset:
    """``dataset`` as premise, hypothesis and label, in that order. ``labels`` names the ids that it does not name."""
    features = getattr(dataset, "features", None) or {}
    if any(hasattr(feature, "names") for feature in features.values()):
        labels = None
    if isinstance(dataset, Dataset) and dataset.format["type"] == "custom":
        # A transform may give other texts in each epoch, so it is called for each batch.
        read = functools.partial(_read_transformed, dataset, _RowReader(list(dataset[0]), features, labels))
        return Dataset.from_dict({"row": range(len(dataset))}).with_transform(read)
    label_type = getattr(getattr(features.get("label"), "feature", None), "dtype", "")
    if set(ROLES) <= features.keys() and label_type.startswith(("bool", "float")):  # The loss reads these rows.
        return dataset.select_columns(list(ROLES))
    if isinstance(dataset, IterableDataset):
        others = [column for column in dataset.column_names if column not in ROLES]
        reader = _RowReader(dataset.column_names, features, labels)
        return dataset.map(reader, with_indices=True, remove_columns=others, features=_FEATURES).select_columns(
            list(ROLES)
        )
    pairs = read_labelled(dataset, Request({}), labels)
    warn_of_cut_texts(model, list({*pairs.premises, *pairs.hypotheses}))
    return as_dataset(pairs.premises, pairs.hypotheses, pairs.as_targets())


class _RowReader:
    """Reads one row at a time, for data that cannot be read ahead."""

    def __init__(self, columns: list[str], features: Mapping[str, object], labels: Sequence[str] | None) -> None:
        self._columns = find_columns("The data", columns, {}, ROLES)
        self._labels = LabelReader(parse_meanings(labels), getattr(features.get(self._columns[2]), "names", ()))

    def __call__(self, row: Mapping[str, Any], number: int) -> dict[str, Any]:
        where = f"The data, row {number}"
        premise, hypothesis, label = (row[column] for column in self._columns)
        return {
            "premise": clean_text(premise, "premise", where),
            "hypothesis": clean_text(hypothesis, "hypothesis", where),
            "label": label if isinstance(label, list) else target_of(self._labels.read(label, where)),
        }


def _read_transformed(dataset: Dataset, reader: _RowReader, batch: Mapping[str, list[int]]) -> dict[str, list[Any]]:
    columns = dataset[batch["row"]]
    rows = [reader({name: columns[name][at] for name in columns}, number) for at, number in enumerate(batch["row"])]
    return {role: [row[role] for row in rows] for role in ROLES}
