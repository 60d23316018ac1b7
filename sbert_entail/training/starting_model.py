"""The model that a run starts from, set up as the recipe says, and what the trained model keeps of it."""

from __future__ import annotations

import logging
import random
from dataclasses import fields
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import CrossEncoder
from sentence_transformers.sentence_transformer.modules import Pooling

from sbert_entail import ready_made
from sbert_entail.core.errors import ModelError
from sbert_entail.core.labels import LABELS
from sbert_entail.model.cross_encoder import load_cross_encoder
from sbert_entail.model.entailment_model import PROJECTION_NAME, EntailmentModel, find_head, projection_of
from sbert_entail.runtime.exported import is_exported
from sbert_entail.runtime.judge import Judge
from sbert_entail.search.topics import fit_topic_map, topic_vectors
from sbert_entail.training.adapter import add_adapter
from sbert_entail.training.in_batch import InBatchLoss
from sbert_entail.training.loss import EntailmentLoss
from sbert_entail.training.output import CHECKPOINTS, Run
from sbert_entail.training.recipe import Recipe

logger = logging.getLogger(__name__)

LOSS_SETTINGS = ("head_learning_rate", *(setting.name for setting in fields(InBatchLoss)))


def load_unchanged(recipe: Recipe, run: Run, device: str | None = None) -> EntailmentModel:
    """The recipe's model as it is before training, in float32."""
    return EntailmentModel(recipe.model, device=device, revision=run.revision).float()


def load_judge(name: str, revision: str | None = None) -> CrossEncoder:
    """A judge to train or to learn from, in float32."""
    if is_exported(name):
        raise ModelError(f"{name} is exported, and training needs torch's weights. Give the judge that it came from.")
    model = load_cross_encoder(name, revision=revision).float()
    if Judge(model).labels != LABELS:
        raise ModelError(f"{name} has two classes. Give a judge with three, such as {ready_made.DEFAULT}.")
    return model


def load_encoder(recipe: Recipe, run: Run) -> EntailmentModel:
    """The recipe's model, with its ``max_length`` and ``new_head`` applied."""
    model = load_unchanged(recipe, run, "cpu")
    if recipe.max_length:
        limit = _position_limit(model) or recipe.max_length
        if not 2 < recipe.max_length <= limit:
            raise ValueError(f"--max-length is {recipe.max_length}, and must be from 3 to {limit} for this encoder.")
        model.max_seq_length = recipe.max_length
    if recipe.new_head:
        if find_head(model) is not None:
            logger.warning(
                "This run discards the trained head and projection of %s, and starts new ones. They will know only "
                "the pairs of this run. To keep them, stop now and use --recipe adapt, or add --no-new-head.",
                recipe.model,
            )
        _keep_only_encoder(model)
    return model


def build_model(recipe: Recipe, run: Run) -> tuple[EntailmentModel, EntailmentLoss]:
    """The model with its projection and head, and the loss that trains them."""
    model = load_encoder(recipe, run)
    settings = {key: getattr(recipe, key) for key in LOSS_SETTINGS}
    if (head := find_head(model)) is not None:
        head.holds_statistics = recipe.replay > 0
        if not recipe.replay:
            logger.warning(
                "%s has a head, which is trained further: projection, scores, scale and init stay. It may forget what "
                "these pairs do not show. --recipe adapt guards against that.",
                recipe.model,
            )
        return model, EntailmentLoss(model, **settings)
    if recipe.replay and not recipe.head_learning_rate:
        raise ModelError(
            f"{recipe.model} has no trained head, and the recipe trains none, so there is nothing to adapt. "
            f"Give --model {ready_made.DEFAULT} or a model that you trained, or use the default recipe."
        )
    if recipe.projection and not projection_of(model):
        model.add_projection(recipe.projection)
    loss = EntailmentLoss(model, scores=recipe.scores, scale=recipe.scale, init=recipe.init, **settings)
    if recipe.init == "standardised":
        model.head.start_at(recipe.head_start)
    return model, loss


def start_adapter(model: EntailmentModel, recipe: Recipe, run: Run, *, may_write: bool) -> None:
    """Add the recipe's LoRA adapter, on a base model that its checkpoints can load again."""
    revision = model.model_card_data.loaded_revision
    if ready_made.is_name(recipe.model):  # No folder or repository holds its merged weights.
        base, revision = Path(run.output, CHECKPOINTS, recipe.model).absolute(), None
        if may_write:
            model.transformers_model.save_pretrained(base)
        model.transformers_model.name_or_path = str(base)
    first_layer = model.config.num_hidden_layers - recipe.lora_layers if recipe.lora_layers else 0
    add_adapter(model, recipe.lora_rank, first_layer=first_layer, revision=revision)


def carry_over_topics(model: EntailmentModel, recipe: Recipe, run: Run, texts: list[str]) -> None:
    """Fit the trained model's topic map to the topic vectors of its start. If that cannot be done, it has none."""
    distinct = list(dict.fromkeys(texts))
    sample = random.Random(recipe.seed).sample(distinct, min(len(distinct), recipe.topic_texts))
    if not sample:
        model.topic_map = None
        return
    logger.info("Fitting the topic map on %d texts.", len(sample))
    base: np.ndarray | EntailmentModel | str | None
    try:
        start = load_unchanged(recipe, run)
        if start.topic_map is not None:
            base = topic_vectors(start, sample, show_progress_bar=True)
        elif find_head(start) is None:
            base = start
        elif (base := start.model_card_data.base_model) is None:
            raise ModelError(f"{recipe.model} has none, and does not name the encoder that it was trained from.")
        fit_topic_map(model, sample, base, show_progress_bar=True)
    except (OSError, ValueError) as error:  # The trained model is worth saving all the same.
        model.topic_map = None
        logger.warning("The model gets no topic map. %s To fit one, call sbert_entail.search.fit_topic_map.", error)


def _position_limit(model: EntailmentModel) -> int | None:
    """The most tokens that the encoder has positions for. RoBERTa and its kin count from after the padding id."""
    positions = getattr(getattr(model.transformers_model, "embeddings", None), "position_embeddings", None)
    if isinstance(positions, torch.nn.Embedding) and positions.padding_idx is not None:
        return positions.num_embeddings - positions.padding_idx - 1
    return getattr(model.config, "max_position_embeddings", None)


def _keep_only_encoder(model: EntailmentModel) -> None:
    model.remove_head()
    if (projection := projection_of(model)) is None:
        return
    delattr(model, PROJECTION_NAME)
    if projection.module_input_name == "token_embeddings":
        model[-1] = Pooling(projection.in_features, include_prompt=model[-1].include_prompt)
