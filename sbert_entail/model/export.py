"""Exports a model or a judge to a folder that runs without torch, and checks the result against the original."""

from __future__ import annotations

import dataclasses
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sentence_transformers.base.modules import Dense, Transformer
from sentence_transformers.sentence_transformer.modules import Pooling
from tokenizers import Tokenizer
from torch import nn

from sbert_entail.core.errors import ModelError, first_line
from sbert_entail.core.head import HEAD_FILE, require_trained
from sbert_entail.core.protocols import FLOAT32_TOLERANCE, INT8_TOLERANCE
from sbert_entail.core.scoring import softmax, standardise
from sbert_entail.core.topic_map import TOPIC_FILE
from sbert_entail.data.toy import toy_pairs
from sbert_entail.model.cross_encoder import TorchBackend, plain_tokenizer
from sbert_entail.model.entailment_model import EntailmentModel
from sbert_entail.model.tracing import write_traced_graph
from sbert_entail.runtime import transformer
from sbert_entail.runtime.backends import new_model
from sbert_entail.runtime.card import Card
from sbert_entail.runtime.exported import TOKENIZER_FILE, Manifest
from sbert_entail.runtime.graph import Graph, write_graph
from sbert_entail.runtime.judge import label_columns
from sbert_entail.runtime.session import Session
from sbert_entail.runtime.windows import split_pair

logger = logging.getLogger(__name__)

# How far a probability may move from the original's, on average and at most.
_INT8_LIMITS, _FLOAT32_LIMITS = (0.02, 0.2), (0.001, 0.01)
_SAMPLE_PAIRS = [
    ("Yes.", "No."),
    ("The ferry leaves at 07:45 from pier 3.", "The ferry leaves in the morning."),
    ("Rent is €1,250 a month, heating included.", "Rent is €1,520 a month."),
    ("Zoë's café in São Paulo opened in 2019.", "The café has a terrace."),
    ("Version 4.2 no longer supports TLS 1.0.", "TLS 1.0 works in version 4.2."),
    ("Nobody on the night shift may enter the lab alone.", "A night nurse needs company to enter the lab."),
    ("How do I reset my password?", "What is the way to get a new password?"),
    ("The committee rejected the plan, although its author (an engineer) had revised it.", "The plan was revised."),
]


@dataclasses.dataclass(frozen=True)
class _Original:
    """A model in torch, and how to export and check it.

    Attributes:
        build: adds its nodes to a graph. ``None`` if it must be traced.
        differences: the largest change in each sample pair's probabilities. It raises if the outputs are far apart.
    """

    module: nn.Module
    manifest: Manifest
    files: dict[str, bytes]
    build: Callable[[Graph], str] | None
    differences: Callable[[Session], np.ndarray]


def export_model(
    model: EntailmentModel, folder: str | os.PathLike[str], *, int8: bool = True, overwrite: bool = False
) -> dict[str, Any]:
    """Write a folder that ``OnnxEntailmentModel`` loads, and return how well it agrees with ``model``."""
    head, tokenizer = require_trained(model.folded_head()), plain_tokenizer(model.cpu().float().eval())
    card = Card(model.model_card_data.base_model, model.model_card_data.license)
    prompt = model.prompts.get(model.default_prompt_name or "") or ""
    manifest = Manifest("embeddings", model.max_seq_length, model.embedding_width(), prompt=prompt, card=card)
    files = {TOKENIZER_FILE: tokenizer.to_str().encode(), HEAD_FILE: head.to_bytes()}
    if model.topic_map is not None:
        files[TOPIC_FILE] = model.topic_map.to_bytes()
    texts = [text for pair in _sample_pairs() for text in pair]
    expected = model.embed_texts(texts, show_progress_bar=False)

    def differences(session: Session) -> np.ndarray:
        found = session.run(texts)
        distance = np.sqrt(np.square(standardise(found) - standardise(expected)).mean(axis=1)).max()
        if not distance <= (INT8_TOLERANCE if session.manifest.int8 else FLOAT32_TOLERANCE):
            raise ModelError(f"an embedding moves by {distance:.3f} standard deviations")
        ours, theirs = (model.predict_proba(rows.reshape(-1, 2, manifest.width)) for rows in (found, expected))
        return np.abs(ours - theirs).max(axis=1)

    original = _Original(model, manifest, files, _embeddings_builder(model), differences)
    return _export(original, folder, int8=int8, overwrite=overwrite)


def export_judge(
    judge: TorchBackend, folder: str | os.PathLike[str], *, int8: bool = True, overwrite: bool = False
) -> dict[str, Any]:
    """Write a folder that ``Judge`` loads without torch, and return how well it agrees with ``judge``."""
    model, manifest = judge.model.cpu().float().eval(), judge.manifest
    label_columns(manifest.labels)
    pairs = _first_windows(judge.tokenizer, manifest.max_tokens - len(judge.tokenizer.encode(manifest.prompt, "")))
    expected = softmax(judge.run(pairs))

    def differences(session: Session) -> np.ndarray:
        return np.abs(softmax(session.run(pairs)) - expected).max(axis=1)

    def build(graph: Graph) -> str:
        return transformer.classifier_logits(graph, model.config.to_dict(), _weights_of(model.model))

    is_known = len(model) == 1 and _is_known(model[0]) and type(model.model).__name__.endswith("SequenceClassification")
    files = {TOKENIZER_FILE: judge.tokenizer.to_str().encode()}
    original = _Original(model, manifest, files, build if is_known else None, differences)
    return _export(original, folder, int8=int8, overwrite=overwrite)


def _export(original: _Original, folder: str | os.PathLike[str], *, int8: bool, overwrite: bool) -> dict[str, Any]:
    with new_model(folder, overwrite=overwrite) as staging:
        for name, content in original.files.items():
            (staging / name).write_bytes(content)
        for rounded in (True, False) if int8 and original.build else (False,):
            try:
                differences = _write_and_check(original, staging, int8=rounded)
                break
            except ModelError as error:
                if not rounded:
                    raise ModelError(
                        f"The export does not reproduce this model ({first_line(error)}), so nothing was written. Run "
                        "it on torch, or train on a BERT, RoBERTa or DeBERTa-v3 encoder."
                    ) from error
                logger.warning("With int8 weights %s, so the export keeps float32.", error)
        report = {
            "weights": "int8" if rounded else "float32",
            "pairs": len(differences),
            "mean_difference": float(differences.mean()),
            "largest_difference": float(differences.max()),
        }
        card = original.manifest.card
        card = dataclasses.replace(card, facts={**card.facts, "Export": summary(report)})
        dataclasses.replace(original.manifest, int8=rounded, card=card).write(staging)
        card.write(staging, original.manifest.kind, load_as=str(folder), replaces=Path(folder).expanduser())
    return report


def summary(report: dict[str, Any]) -> str:
    return (
        f"The weights are {report['weights']}. On {report['pairs']} sample pairs, the probabilities differ from the "
        f"original's by {report['mean_difference']:.4f} on average, and by {report['largest_difference']:.4f} at most."
    )


def _write_and_check(original: _Original, folder: Path, *, int8: bool) -> np.ndarray:
    if original.build is None:
        write_traced_graph(original.module, folder, original.manifest)
    else:
        write_graph(folder, original.build, int8=int8)
    dataclasses.replace(original.manifest, int8=int8).write(folder)
    differences = original.differences(Session(folder))
    on_average, at_most = _INT8_LIMITS if int8 else _FLOAT32_LIMITS
    if not (differences.mean() <= on_average and differences.max() <= at_most):
        raise ModelError(
            f"probabilities move by {differences.mean():.3f} on average and {differences.max():.3f} at most"
        )
    return differences


def _embeddings_builder(model: EntailmentModel) -> Callable[[Graph], str] | None:
    """For a known encoder followed by mean pooling, or by the projection and its max pooling."""
    encoder, *rest = (module for module in model.children() if module is not model.head)
    match rest:
        case [Pooling(pooling_mode="mean", include_prompt=True)]:
            projection = None
        case [Dense(activation_function=nn.Identity()) as dense, Pooling(pooling_mode="max", include_prompt=True)]:
            projection = _weights_of(dense.linear)("weight"), _weights_of(dense.linear)("bias")
        case _:
            return None
    if not _is_known(encoder):
        return None
    config, weights = encoder.model.config.to_dict(), _weights_of(encoder.model)
    return lambda graph: transformer.sentence_embeddings(graph, config, weights, projection)


def _is_known(module: nn.Module) -> bool:
    """Whether it is an encoder whose graph can be written from its weights. One with an unmerged adapter is not."""
    return (
        isinstance(module, Transformer)
        and transformer.is_supported(module.model.config.to_dict())
        and not getattr(module.model, "peft_config", None)
    )


def _weights_of(module: nn.Module) -> transformer.Weights:
    return lambda name: module.get_parameter(name).detach().numpy()


def _sample_pairs() -> list[tuple[str, str]]:
    """Short and long pairs, with digits, accents and punctuation. The last is longer than most models read."""
    toy = toy_pairs()[1]
    pairs = [*_SAMPLE_PAIRS, *zip(toy.premises[:23], toy.hypotheses[:23], strict=True)]
    return [*pairs, (" ".join(text for pair in pairs for text in pair), pairs[1][1])]


def _first_windows(tokenizer: Tokenizer, room: int) -> list[tuple[str, str]]:
    windows = (split_pair(tokenizer, *pair, room) for pair in _sample_pairs())
    return [(premises[0], hypotheses[0]) for premises, hypotheses in windows]
