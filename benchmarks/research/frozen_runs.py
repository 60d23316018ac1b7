"""Many small training runs that share one encoding of their texts."""

from __future__ import annotations

import contextlib
import sys
import tempfile
from pathlib import Path
from typing import Self

from datasets import Dataset
from transformers import set_seed

from sbert_entail import EntailmentLoss, EntailmentModel, EntailmentTrainer
from sbert_entail.model.entailment_model import projection_of
from sbert_entail.training.arguments import build_arguments
from sbert_entail.training.frozen import frozen_encoder
from sbert_entail.training.loop import run_trainer
from sbert_entail.training.recipe import Recipe
from sbert_entail.training.starting_model import LOSS_SETTINGS


class FrozenRuns(contextlib.ExitStack):
    """While it is entered, the model knows only ``texts``."""

    def __init__(self, encoder: str, recipe: Recipe, texts: list[str]) -> None:
        super().__init__()
        self._model, self._recipe, self._texts = EntailmentModel(encoder, device="cpu"), recipe, texts
        self._model.add_projection(recipe.projection)
        EntailmentLoss(self._model)

    def __enter__(self) -> Self:
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.enter_context(contextlib.redirect_stdout(sys.stderr))
        arguments = build_arguments(self._recipe, self._folder)
        self._model = self.enter_context(frozen_encoder(self._model, self._texts, arguments))
        return self

    def train(self, recipe: Recipe, pairs: Dataset, seed: int) -> EntailmentModel:
        """The same model each time, with a new projection and head."""
        model = self._model
        set_seed(seed)
        model.remove_head()
        projection_of(model).linear.reset_parameters()
        loss = EntailmentLoss(model, scale=recipe.scale, **{key: getattr(recipe, key) for key in LOSS_SETTINGS})
        arguments = build_arguments(recipe, self._folder)
        arguments.save_strategy, arguments.seed = "no", seed
        run_trainer(EntailmentTrainer(model, arguments, pairs, loss=loss), recipe)
        return model
