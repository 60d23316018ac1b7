"""``adapt``: fine-tuning a trained model on your own pairs, while it keeps what it knew."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from sbert_entail import ready_made
from sbert_entail.data.pairs import NamedPairs, read_labelled, read_named
from sbert_entail.data.sources import Request, Source
from sbert_entail.model.entailment_model import EntailmentModel
from sbert_entail.runtime.judge import Judge
from sbert_entail.training.changes import Change
from sbert_entail.training.output import Run
from sbert_entail.training.recipe import load_recipe
from sbert_entail.training.run import train


@dataclass(frozen=True)
class Adapted:
    """The adapted ``model`` or judge, and the ``changes`` in its answers. Printed, it shows the gains and losses."""

    model: EntailmentModel | Judge
    changes: list[Change]

    def __str__(self) -> str:
        return "\n".join(map(str, self.changes))


def adapt(
    pairs: Source,
    output: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] = ready_made.DEFAULT,
    judge: str | os.PathLike[str] | None = None,
    eval_pairs: Source | None = None,
    overwrite: bool = False,
    **settings: str | float | bool,
) -> Adapted:
    """Fine-tune trained embeddings or a judge, as ``sbert-entail train`` does by the recipes ``adapt`` and ``judge``.

    Everyday pairs are mixed in among yours, so that the model forgets little.

    Args:
        pairs: the labelled pairs to learn, as anything that ``load_pairs`` reads.
        output: a new or empty folder, in which the model is saved.
        model: the name, folder or Hub id of trained embeddings. By default, the ready-made ones.
        judge: the same for a judge, which is then fine-tuned instead.
        eval_pairs: other pairs of the same kind, on which the gain is measured and the search is calibrated.
        overwrite: whether to replace a model that is already in ``output``.
        settings: changes to the recipe, such as ``repeats=4``.

    Returns:
        The model, with the changes on your pairs and on everyday pairs that it was not trained on.
    """
    name = "adapt" if judge is None else "judge"
    if int(os.getenv("WORLD_SIZE", "1")) > 1:
        raise ValueError(f"adapt runs on one process. For several, launch `sbert-entail train --recipe {name}`.")
    if judge is not None and model != ready_made.DEFAULT:
        raise ValueError("adapt trains either the embeddings or a judge. Call it once with model=, once with judge=.")
    folder, own = Path(output).expanduser(), _read(pairs, "train")
    recipe = load_recipe(name, {**settings, "model": os.fspath(judge or model), "train": own.name})
    held_out = None if eval_pairs is None else _read(eval_pairs, "validation")
    summary = train(recipe, Run(output=folder, train=[own], eval=held_out, recipe_name=name, overwrite=overwrite))
    return Adapted(EntailmentModel(folder) if judge is None else Judge(folder), (summary or {}).get("changes", []))


def _read(source: Source, usual_split: str) -> NamedPairs:
    request = Request({}, usual_split=usual_split)
    if isinstance(source, (str, os.PathLike)):
        return read_named(os.fspath(source), request)
    return NamedPairs(f"unnamed pairs ({usual_split})", None, read_labelled(source, request))
