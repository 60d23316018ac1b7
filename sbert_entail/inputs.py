"""Checks what is passed to a model, and turns it into embeddings with each distinct text encoded once."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from sbert_entail.data.pairs import clean_text
from sbert_entail.errors import DataError, ModelError


def is_one_pair(pairs: object) -> bool:
    return isinstance(pairs, (tuple, list)) and len(pairs) == 2 and all(isinstance(text, str) for text in pairs)


def refuse_truncation(model: SentenceTransformer) -> None:
    if model.truncate_dim is not None:
        raise ModelError("truncate_dim cuts the embedding, which breaks the pairing of its halves. Set it to None.")


def embed_pairs(model: SentenceTransformer, pairs: Iterable[Any], **encode_options: Any) -> tuple[Tensor, Tensor]:
    """The distinct embeddings ``(m, d)`` on the model's device, and each pair's two rows among them ``(n, 2)``."""
    refuse_truncation(model)
    if isinstance(pairs, (str, Mapping)) or hasattr(pairs, "itertuples"):
        raise DataError(f"Expected a list of (premise, hypothesis) pairs, not a {type(pairs).__name__}.")
    width = model.get_embedding_dimension()
    texts: dict[str, int] = {}
    vectors: list[Tensor] = []
    rows = []
    for number, pair in enumerate(pairs):
        where = f"Pair {number}"
        for role, item in zip(("premise", "hypothesis"), _two_items(pair, where), strict=True):
            if isinstance(item, (np.ndarray, Tensor)):
                vectors.append(_checked_vector(item, width, f"{where}: the {role}"))
                rows.append(-len(vectors))
            else:
                rows.append(texts.setdefault(clean_text(item, role, where), len(texts)))
    parts = []
    if texts:
        warn_of_cut_texts(model, list(texts))
        was_training = model.training
        parts.append(model.encode(list(texts), convert_to_tensor=True, **encode_options).float())
        model.train(was_training)
    if vectors:  # Reversed, because their rows count from the end.
        parts.append(torch.stack([vector.to(model.device) for vector in reversed(vectors)]))
    embeddings = torch.cat([part.to(model.device) for part in parts]) if parts else torch.zeros(0, width or 2)
    if not embeddings.isfinite().all():
        raise ModelError("An embedding holds NaN or infinity. If the model made it, load the model in float32.")
    return embeddings, torch.tensor(rows, dtype=torch.long).view(-1, 2)


def warn_of_cut_texts(model: SentenceTransformer, texts: Sequence[str]) -> None:
    limit, tokenizer = model.max_seq_length, getattr(model, "tokenizer", None)
    if not limit or not isinstance(tokenizer, PreTrainedTokenizerBase):
        return
    prompt = model.prompts.get(model.default_prompt_name or "") or ""
    # A token is at least one byte, so most texts need no tokenising to be cleared.
    room = limit - tokenizer.num_special_tokens_to_add() - len(prompt.encode()) - 1
    suspects = [prompt + text for text in texts if len(text.encode()) > room]
    cut = sum(
        len(ids) > limit
        for start in range(0, len(suspects), 256)
        for ids in tokenizer(suspects[start : start + 256], truncation=True, max_length=limit + 1)["input_ids"]
    )
    if cut:
        warnings.warn(TextCutWarning(cut, len(texts), limit), stacklevel=2)


class TextCutWarning(UserWarning):
    """Some texts were longer than the model reads."""

    def __str__(self) -> str:
        cut, total, limit = self.args
        return (
            f"{cut:,} of {total:,} distinct texts are longer than the model's limit of {limit} tokens, and were cut. "
            "Split them into sentences, or raise max_seq_length if the encoder allows it."
        )


def _two_items(pair: Any, where: str) -> Sequence[Any]:
    if isinstance(pair, Mapping):
        if {"premise", "hypothesis"} <= pair.keys():
            return pair["premise"], pair["hypothesis"]
    elif isinstance(pair, (tuple, list, np.ndarray, Tensor)) and getattr(pair, "shape", None) != () and len(pair) == 2:
        return pair[0], pair[1]
    raise DataError(f"{where} is {repr(pair)[:60]}. Each pair must be (premise, hypothesis).")


def _checked_vector(item: np.ndarray | Tensor, width: int | None, what: str) -> Tensor:
    if not (item.is_floating_point() if isinstance(item, Tensor) else item.dtype.kind == "f"):
        raise DataError(f"{what} is an array of {item.dtype}. Pass floating-point embeddings, not quantised ones.")
    if item.ndim != 1 or len(item) != (width or len(item)):
        raise DataError(f"{what} has shape {tuple(item.shape)}, not ({width},). Pass one embedding from this model.")
    return item.detach().float() if isinstance(item, Tensor) else torch.from_numpy(item.astype(np.float32))
