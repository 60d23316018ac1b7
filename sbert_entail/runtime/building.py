"""Builds a ready-made model's exported folder from its base model's files and its own weights, with no torch."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors import safe_open

from sbert_entail.core import hub
from sbert_entail.core.head import HEAD_FILE
from sbert_entail.core.topic_map import TOPIC_FILE
from sbert_entail.ready_made import ReadyMade
from sbert_entail.ready_made.weights import WeightChanges
from sbert_entail.runtime.card import ready_made_card
from sbert_entail.runtime.exported import TOKENIZER_FILE, Manifest
from sbert_entail.runtime.graph import write_graph
from sbert_entail.runtime.transformer import classifier_logits, sentence_embeddings


def build_ready_made(model: ReadyMade, base: Path, folder: Path) -> None:
    """Fill the empty ``folder``. ``base`` holds the base model's files, whose tensors are read one at a time."""
    changes, kind, card = WeightChanges(model.folder), model.kind, ready_made_card(model)
    # A sentence-transformers module keeps its encoder under this name.
    prefix = "model." if kind == "embeddings" else ""

    def weights(name: str) -> np.ndarray:
        with safe_open(base / "model.safetensors", "np") as tensors:
            weight = tensors.get_tensor(name)
        if prefix + name in changes.names:
            return weight + changes.of(prefix + name)
        # The word embeddings are half of the model, and in float32 they would double the memory that building needs.
        return weight if name.endswith("word_embeddings.weight") else weight.astype(np.float32)

    with hub.explained_loading(str(base)):
        config = json.loads((base / "config.json").read_bytes())
        shutil.copyfile(base / TOKENIZER_FILE, folder / TOKENIZER_FILE)
        if kind == "judge":
            write_graph(folder, lambda graph: classifier_logits(graph, config, weights))
            labels = tuple(config["id2label"][str(number)] for number in range(len(config["id2label"])))
            limit = config["max_position_embeddings"]
            manifest = Manifest(kind, limit, len(labels), labels=labels, convert_units=model.converts_units, card=card)
        else:
            projection = changes.projection["linear.weight"], changes.projection["linear.bias"]
            write_graph(folder, lambda graph: sentence_embeddings(graph, config, weights, projection))
            for name in (HEAD_FILE, TOPIC_FILE):
                if (model.folder / name).exists():
                    shutil.copyfile(model.folder / name, folder / name)
            limit = json.loads((base / "sentence_bert_config.json").read_bytes())["max_seq_length"]
            manifest = Manifest(kind, limit, int(model.base["width"]), card=card)
    manifest.write(folder)
