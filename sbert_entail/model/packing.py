"""Encodes the premises and hypotheses of a batch in one pass, each text once, with almost no padding.

In a random batch of sentences about half of the tokens are padding. Here several sentences share a row, each with its
own positions, and the attention mask keeps them apart. The embeddings and gradients are those of the padded batch.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Dense, Transformer
from sentence_transformers.sentence_transformer.modules import Pooling
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

Features = dict[str, Any]

# The architectures whose positions are absolute, and whether they count from after the padding token's id.
_COUNTS_AFTER_PADDING = {"bert": False, "roberta": True, "xlm-roberta": True}
_TOKEN_KEYS = ("input_ids", "token_type_ids", "attention_mask")
_SHORTEST_ROW = 48
_LONGEST_PLAIN_ROW = 128
_UNPACK_KEY = "packed_from"


class Embedded(NamedTuple):
    """``output`` is that of the last forward pass. ``texts`` is ``(n, 2)``, and equal where the texts are equal."""

    output: Features
    premises: Tensor
    hypotheses: Tensor
    texts: Tensor


def embed_together(
    model: nn.Module, encoder: SentenceTransformer, premises: Features, hypotheses: Features
) -> Embedded:
    """Embed both columns of a batch by calling ``model``, which is ``encoder`` or a wrapper around it."""
    columns = (premises, hypotheses)
    texts = _text_ids(columns) if getattr(premises.get("input_ids"), "ndim", 0) == 2 else None
    if texts is not None and _can_pack(encoder, columns):
        once = texts.new_empty(int(texts.max()) + 1).scatter_(0, texts, torch.arange(len(texts), device=texts.device))
        joined = premises | {key: _joined(columns, key)[once] for key in premises.keys() & _TOKEN_KEYS}
        with _packed(encoder, joined["input_ids"].shape[1]):
            output = model(joined)
        embeddings = output["sentence_embedding"][texts]
    else:
        first, output = (model(column if _is_decorated(encoder) else dict(column)) for column in columns)
        embeddings = torch.cat([first["sentence_embedding"], output["sentence_embedding"]])
    if texts is None:
        texts = embeddings.detach().unique(dim=0, return_inverse=True)[1]
    count = len(embeddings) // 2
    return Embedded(output, embeddings[:count], embeddings[count:], texts.view(2, -1).T)


def _text_ids(columns: Sequence[Features]) -> Tensor:
    """A number for each text, column after column, that is equal where the tokens are. They must be in rows."""
    tokens = _joined(columns, "input_ids") + 1
    if "attention_mask" in columns[0]:
        tokens *= _joined(columns, "attention_mask")
    numbers: dict[tuple[int, ...], int] = {}
    return tokens.new_tensor([numbers.setdefault(tuple(filter(None, row)), len(numbers)) for row in tokens.tolist()])


def _joined(columns: Sequence[Features], key: str) -> Tensor:
    width = max(column[key].shape[1] for column in columns)
    return torch.cat([nn.functional.pad(column[key], (0, width - column[key].shape[1])) for column in columns])


def _is_decorated(encoder: SentenceTransformer) -> bool:
    """``AdaptiveLayerLoss`` replaces ``forward``. It keeps each layer's states in the columns, between its passes."""
    return "forward" in vars(encoder[0])


def _can_pack(encoder: SentenceTransformer, columns: Sequence[Features]) -> bool:
    module = encoder[0]
    if type(module) is not Transformer or module.module_output_name != "token_embeddings" or _is_decorated(encoder):
        return False
    config, first = module.model.config, columns[0]
    return (
        config.model_type in _COUNTS_AFTER_PADDING
        and not getattr(config, "is_decoder", False)
        and not config.output_hidden_states
        and getattr(config, "_attn_implementation", None) in ("sdpa", "eager")
        and module.tokenizer.padding_side == "right"
        and {"input_ids", "attention_mask"} <= first.keys() <= {*_TOKEN_KEYS, "modality", "prompt_length"}
        and all(column.keys() == first.keys() for column in columns)
    )


@contextmanager
def _packed(encoder: SentenceTransformer, width: int) -> Iterator[None]:
    """Pack on the way into the transformer, and unpack after the last module that treats each token alone."""
    projects = (
        isinstance(encoder[1], Dense)
        and encoder[1].module_input_name == encoder[1].module_output_name == "token_embeddings"
    )
    pooling = encoder[2] if projects and len(encoder) > 2 else None
    takes_maximum = isinstance(pooling, Pooling) and pooling.pooling_mode == "max" and pooling.include_prompt
    # On a CPU, the fused attention's backward pass takes a quarter of the step on rows as short as these. With
    # checkpointing the kernel must stay as it is, since the second forward pass runs outside this block.
    plain = encoder.device.type == "cpu" and width <= _LONGEST_PLAIN_ROW
    transformer = encoder[0].model
    if hasattr(transformer, "is_activation_checkpointing"):
        plain &= not transformer.is_activation_checkpointing
    else:  # Its name in older releases of transformers.
        plain &= not transformer.is_gradient_checkpointing
    with (
        sdpa_kernel(SDPBackend.MATH) if plain else nullcontext(),
        encoder[0].register_forward_pre_hook(functools.partial(_pack, dtype=transformer.dtype)),
        encoder[int(projects)].register_forward_hook(_unpack_maximum if takes_maximum else _unpack),
    ):
        yield


def _pack(module: Transformer, arguments: tuple[Features], dtype: torch.dtype) -> tuple[Features]:
    """Under ``nn.DataParallel``, ``module`` is a replica, which has no parameters to read ``dtype`` from."""
    (features,) = arguments
    real = features["attention_mask"].bool()
    lengths = real.sum(dim=1).tolist()
    width = max(*lengths, min(_SHORTEST_ROW, sum(lengths)))
    starts, rows = _first_fit(lengths, width)
    sentence, position = real.nonzero(as_tuple=True)
    slot = torch.tensor(starts, device=real.device)[sentence] + position

    def scatter(values: Tensor, empty: int = 0) -> Tensor:
        return values.new_full((rows * width,), empty).index_copy(0, slot, values).view(rows, width)

    config, owner = module.model.config, scatter(sentence, -1)
    apart = owner[:, None, :, None] != owner[:, None, None, :]
    inputs: Features = {key: scatter(features[key][real]) for key in ("input_ids", "token_type_ids") if key in features}
    inputs["position_ids"] = scatter(position) + (config.pad_token_id + 1) * _COUNTS_AFTER_PADDING[config.model_type]
    # Far enough below any score to weigh exactly 0, and still finite in float16.
    inputs["attention_mask"] = apart.to(dtype) * -30_000
    inputs.setdefault("token_type_ids", torch.zeros_like(owner))
    return (features | inputs | {_UNPACK_KEY: (features, slot)},)


def _unpack(module: nn.Module, arguments: object, output: Features) -> Features:
    features, slot = output[_UNPACK_KEY]
    real = features["attention_mask"].bool()
    tokens = output["token_embeddings"].flatten(0, 1).index_select(0, slot)
    padded = tokens.new_zeros(real.numel(), tokens.shape[-1]).index_copy(0, real.flatten().nonzero()[:, 0], tokens)
    return features | {"token_embeddings": padded.view(*real.shape, -1)}


def _unpack_maximum(module: nn.Module, arguments: object, output: Features) -> Features:
    """Each sentence as one token that is its maximum, since padding a wide projection costs more than computing it."""
    features, slot = output[_UNPACK_KEY]
    mask, tokens = features["attention_mask"], output["token_embeddings"].flatten(0, 1)
    owner = slot.new_full((len(tokens),), len(mask)).index_copy(0, slot, mask.nonzero()[:, 0])
    maxima = tokens.new_full((len(mask) + 1, tokens.shape[1]), -torch.inf)
    maxima = maxima.scatter_reduce(0, owner[:, None].expand_as(tokens), tokens, "amax")
    return features | {"token_embeddings": maxima[:-1, None], "attention_mask": torch.ones_like(mask[:, :1])}


def _first_fit(lengths: Sequence[int], width: int) -> tuple[list[int], int]:
    """Each sentence's offset in the flattened rows, longest first into the first row with room; and the row count."""
    starts = [0] * len(lengths)
    filled: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        row = next((row for row, used in enumerate(filled) if used + lengths[index] <= width), len(filled))
        if row == len(filled):
            filled.append(0)
        starts[index] = row * width + filled[row]
        filled[row] += lengths[index]
    return starts, len(filled)
