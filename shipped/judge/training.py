"""Trains a ``Network``'s adapter for one pass over pairs, and asks a network for its opinion of pairs."""

from __future__ import annotations

import logging
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sbert_entail.core.labels import ADMITS, LABELS
from sbert_entail.training.replay import Pair
from shipped.judge.network import LONGEST, Network

_BATCH_TOKENS, _BATCHES_A_STEP, _SAVE_STEPS, _WARMUP_STEPS = 768, 2, 25, 15
# A pair of this many tokens has a weight of 1. A longer one holds more to learn from, and weighs more.
_USUAL_TOKENS = 32
_TEACHERS_SHARE = 0.5

logger = logging.getLogger(__name__)


class Reader(NamedTuple):
    """A network with its tokenizer. ``columns`` puts its logits in the order of ``LABELS``."""

    network: Network
    tokenizer: Any
    columns: list[int]

    def tokens(self, pairs: Sequence[Pair]) -> list[list[int]]:
        premises, hypotheses, _ = map(list, zip(*pairs, strict=True))
        return self.tokenizer(premises, hypotheses, truncation=True, max_length=LONGEST)["input_ids"]

    def logits(self, tokens: Sequence[list[int]]) -> Tensor:
        longest = max(map(len, tokens))
        # Each new shape has its kernels compiled, so long batches are padded to a few shapes.
        longest += -longest % (8 if longest > 96 else 2 if longest > 32 else 1)
        padded = torch.tensor([one + [-1] * (longest - len(one)) for one in tokens])
        return self.network(padded.clamp(min=0), padded >= 0)[:, self.columns]

    @torch.no_grad()
    def opinions(self, pairs: Sequence[Pair]) -> Tensor:
        """The log probabilities of each pair, ``(n, 3)``."""
        tokens, result = self.tokens(pairs), torch.empty(len(pairs), len(LABELS))
        for rows in _like_lengths(tokens, random.Random(0)):
            result[rows] = self.logits([tokens[row] for row in rows]).log_softmax(dim=-1)
        return result


def train(reader: Reader, pairs: Sequence[Pair], taught: Tensor, rate: float, checkpoint: Path) -> None:
    """One pass, which goes on from ``checkpoint`` if it exists.

    ``taught`` has a teacher's probabilities for each pair, or zeros where the teacher was not asked.
    """
    adapter, tokens = reader.network.adapter(), reader.tokens(pairs)
    admitted = torch.tensor([ADMITS[pair.label] for pair in pairs])
    weights = (torch.tensor([len(one) for one in tokens]) / _USUAL_TOKENS).sqrt()
    batches = _like_lengths(tokens, random.Random(0))
    steps = [batches[start : start + _BATCHES_A_STEP] for start in range(0, len(batches), _BATCHES_A_STEP)]
    optimizer = torch.optim.AdamW(adapter.values(), betas=(0.9, 0.98), weight_decay=0, fused=True)
    done, losses = 0, []
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        reader.network.load_adapter(saved["adapter"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["done"]
    for step, batches in enumerate(steps[done:], done + 1):
        # The rate holds for the first half of the pass, and then falls to nothing.
        optimizer.param_groups[0]["lr"] = rate * min(step / _WARMUP_STEPS, 1, 2 * (1 - (step - 1) / len(steps)))
        for rows in batches:
            each = _losses(reader.logits([tokens[row] for row in rows]), admitted[rows], taught[rows])
            ((each * weights[rows]).sum() * _USUAL_TOKENS / _BATCH_TOKENS / _BATCHES_A_STEP).backward()
            losses += each.tolist()
        torch.nn.utils.clip_grad_norm_(adapter.values(), 1.0, error_if_nonfinite=True)
        optimizer.step()
        optimizer.zero_grad()
        if step % _SAVE_STEPS == 0 or step == len(steps):
            torch.save({"adapter": adapter, "optimizer": optimizer.state_dict(), "done": step}, f"{checkpoint}.new")
            Path(f"{checkpoint}.new").replace(checkpoint)
            logger.info("Step %d of %d: loss %.3f", step, len(steps), sum(losses) / len(losses))
            losses.clear()


def _losses(logits: Tensor, admitted: Tensor, taught: Tensor) -> Tensor:
    """Cross-entropy against the label, the teacher, or both. A label may admit two classes, or be missing."""
    log_probabilities, labelled = logits.log_softmax(dim=-1), admitted.any(dim=-1)
    on_label = -log_probabilities.masked_fill(~admitted & labelled[:, None], -torch.inf).logsumexp(dim=-1)
    share = torch.where(labelled, _TEACHERS_SHARE, 1.0) * taught.sum(dim=-1)
    return (1 - share) * on_label - share * (taught * log_probabilities).sum(dim=-1)


def _like_lengths(tokens: Sequence[list[int]], generator: random.Random) -> list[list[int]]:
    """Batches of rows, in a random order. Each has about as many tokens, and hardly any padding."""
    batches: list[list[int]] = []
    for row in sorted(range(len(tokens)), key=lambda row: (len(tokens[row]), generator.random())):
        if not batches or (len(batches[-1]) + 0.5) * len(tokens[row]) > _BATCH_TOKENS:
            batches.append([])
        batches[-1].append(row)
    return generator.sample(batches, len(batches))
