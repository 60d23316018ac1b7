"""Telling claims from remarks, such as greetings, refusals and headings, with a logistic regression.

It reads a sentence's topic vector and its words, so its weights lie with the embeddings that they were trained on: the
default ones, or the multilingual ones. ``python -m shipped.answers.remarks`` trains them.
"""

from __future__ import annotations

import functools
import itertools
import re
import zlib
from collections.abc import Sequence

import numpy as np
import safetensors.numpy

from sbert_entail.claims.answers import Part
from sbert_entail.core.languages import word_spans
from sbert_entail.core.scoring import softmax
from sbert_entail.ready_made import ReadyMade

# A reply, such as "Yes, it does.", asserts something only as the answer to a question.
CLASSES = ("claim", "remark", "reply")
WEIGHTS_FILE = "remarks.safetensors"
# The weights fit any model that gives this sentence the topic vector that is stored with them.
PROBE = "The harbour office opens at nine, and sells tickets for the ferry."

_BUCKETS = 8192
_TOKEN = re.compile(r"\w+|\S")
_COLONS, _QUESTION_MARKS = (":", "\uff1a"), ("?", "\uff1f", "\u061f")
# A claim that is skipped passes unchecked, while a remark that is checked costs little. So doubt makes a claim, and
# all the more in a list or a table, where remarks are rare, or if it is the whole answer to a question.
_LEAST_FOR_A_CLAIM, _LEAST_FOR_AN_ITEM, _LEAST_FOR_AN_ANSWER = 0.4, 0.05, 0.2


@functools.cache
def _weights(model: str) -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(ReadyMade("embeddings", model).folder / WEIGHTS_FILE)


def fits(model: str, probe: np.ndarray) -> bool:
    stored = _weights(model)["probe"]
    return probe.shape == stored.shape and probe @ stored > 0.9


def are_claims(model: str, parts: Sequence[Part], topics: np.ndarray, *, has_question: bool) -> list[bool]:
    weights = _weights(model)
    claim, _, reply = softmax(features(parts, topics) @ weights["weight"] + weights["bias"]).T
    usual = _LEAST_FOR_AN_ANSWER if has_question and len(parts) == 1 else _LEAST_FOR_A_CLAIM
    least = [_LEAST_FOR_AN_ITEM if part.kind == "item" else usual for part in parts]
    # With no question, what is partly a reply and partly a claim, such as "No, only adults can.", is still checked.
    return (claim + reply * (1 if has_question else 0.3) >= least).tolist()


def features(parts: Sequence[Part], topics: np.ndarray) -> np.ndarray:
    """The topic vector, the hashed words and pairs of words, and the sentence's shape."""
    words, shapes = np.zeros((len(parts), _BUCKETS), np.float32), []
    for row, part in enumerate(parts):
        text = re.sub(r"\d+", "0", part.plain.lower().replace("\u2019", "'"))
        tokens = ["<", *(text[start:end] for start, end in word_spans(text, _TOKEN)), ">"]
        terms = {*tokens, *map(" ".join, itertools.pairwise(tokens))}
        words[row, [zlib.crc32(term.encode()) % _BUCKETS for term in terms]] = len(terms) ** -0.5
        shapes.append(
            [part.kind == "title", text.endswith(_COLONS), text.endswith(_QUESTION_MARKS), min(len(tokens) / 30, 1)]
        )
    return np.hstack([topics, words, np.array(shapes, np.float32) / 2])
