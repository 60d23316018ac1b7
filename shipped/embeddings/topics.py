"""Fit the ready-made model's topic map against its base encoder."""

from __future__ import annotations

import dataclasses
import gzip
import json
import random
import re
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

from sbert_entail import EntailmentModel
from sbert_entail.core.topic_map import TOPIC_FILE
from sbert_entail.ready_made import ReadyMade
from sbert_entail.search.identity import probe
from sbert_entail.search.topics import MOST_TEXTS, fit_topic_map
from sbert_entail.training.arguments import choose_precision

# Each set's share of the texts.
SHARES = {
    "mnli/train": 0.4,
    "snli/train": 0.05,
    "vitaminc/train": 0.1,
    "sentences/tatoeba": 0.2,
    "sentences/genericskb": 0.15,
    "sentences/wikisplit": 0.1,
}


def sampled_texts(data: Path) -> list[str]:
    texts = []
    for name, share in SHARES.items():
        with gzip.open(data / f"{name}.jsonl.gz") as lines:
            found = {row.get(key) or "" for row in map(json.loads, lines) for key in ("premise", "hypothesis", "text")}
        texts += random.Random(0).sample(sorted(filter(str.strip, found)), round(share * MOST_TEXTS))
    return [re.sub(r" (?=[,.;:!?])", "", text) for text in texts]  # Some sets have a space before punctuation.


def fit_to_base(model: EntailmentModel, base: SentenceTransformer, data: Path) -> None:
    with torch.autocast("cpu", torch.bfloat16, enabled=choose_precision("auto") == "bf16"):
        cosine = fit_topic_map(model, sampled_texts(data), base, show_progress_bar=True)
    model.topic_map = dataclasses.replace(model.topic_map, probe=probe(model))  # In full precision.
    print(f"The mean cosine with the base encoder, for a text that is left out, is {cosine:.3f}.")


def write_topic_map(data: Path) -> None:
    shipped = ReadyMade("embeddings")
    (shipped.folder / TOPIC_FILE).unlink(missing_ok=True)  # The result must not depend on the last one.
    about, model = shipped.base, EntailmentModel.pretrained(device="cpu")
    fit_to_base(model, SentenceTransformer(about["model"], revision=about["revision"], device="cpu"), data)
    (shipped.folder / TOPIC_FILE).write_bytes(model.topic_map.to_bytes())
