"""Batches that keep related pairs, or pairs of like length, together."""

from __future__ import annotations

import itertools
import random
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from accelerate import PartialState
from sentence_transformers.base.sampler import DefaultBatchSampler

from sbert_entail.training.recipe import JudgeRecipe, Recipe

_LARGEST_FAMILY = 8
_NEIGHBOURS = 3
_SORTED_BATCHES = 50
# A judge's batch holds `batch_size` pairs of up to this many characters, or fewer pairs that are longer.
_USUAL_CHARACTERS = 140


def choose_sampler(recipe: Recipe) -> type | str:
    if isinstance(recipe, JudgeRecipe):
        return EqualCostSampler
    return MiningSampler if recipe.mine else LengthSampler if recipe.group_by_length else "batch_sampler"


class _Sampler(DefaultBatchSampler):
    """Each epoch has its own seeded order, so that a resumed run sees the same batches."""

    def __init__(self, dataset: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(dataset, *args, **kwargs)
        self.pairs: list[tuple[str, str]] = list(zip(dataset["premise"][:], dataset["hypothesis"][:], strict=True))

    def __len__(self) -> int:
        return len(self.batches(random.Random(0)))

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self.batches(random.Random(f"{self.seed} {self.epoch}")))

    def batches(self, generator: random.Random) -> list[list[int]]:
        raise NotImplementedError


class LengthSampler(_Sampler):
    """Premises of like length share a batch. The hypothesis is left out, since its length gives away the label."""

    def batches(self, generator: random.Random) -> list[list[int]]:
        batches, rows = [], generator.sample(range(len(self.pairs)), len(self.pairs))
        for span in _split(rows, _SORTED_BATCHES * self.batch_size):
            batches += _split(sorted(span, key=lambda row: len(self.pairs[row][0])), self.batch_size)
        generator.shuffle(batches)
        return batches


class MiningSampler(_Sampler):
    """Families that share a rare word share a batch. They are hard negatives: on one subject, but not in conflict.

    A family is a few consecutive pairs that share a sentence. It stays together, so that the sentence is encoded once.
    """

    def batches(self, generator: random.Random) -> list[list[int]]:
        families = self._families()
        words = [sorted(set(re.findall(r"\w+", " ".join(self.pairs[rows[0]]).lower()))) for rows in families]
        counts = Counter(itertools.chain.from_iterable(words))

        def rare_word(family: int) -> tuple[str, float]:
            shared = [word for word in words[family] if counts[word] >= _NEIGHBOURS]
            weights = [1 / counts[word] for word in shared]
            return generator.choices(shared, weights)[0] if shared else "", generator.random()

        blocks = _split(sorted(range(len(families)), key=rare_word), _NEIGHBOURS)
        generator.shuffle(blocks)
        return _split([row for block in blocks for family in block for row in families[family]], self.batch_size)

    def _families(self) -> list[list[int]]:
        families: list[list[int]] = []
        texts: set[str] = set()
        for row, pair in enumerate(self.pairs):
            if texts.isdisjoint(pair) or len(families[-1]) == _LARGEST_FAMILY:
                families.append([])
                texts.clear()
            families[-1].append(row)
            texts.update(pair)
        return families


class EqualCostSampler(_Sampler):
    """Pairs of like length share a batch, and a batch of long pairs holds fewer, so that all steps cost the same."""

    batch_size: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Given a batch size, Accelerate would skip every batch that is smaller.
        self._most, self.batch_size = self.batch_size, None

    def batches(self, generator: random.Random) -> list[list[int]]:
        lengths = [len(premise) + len(hypothesis) for premise, hypothesis in self.pairs]
        batches: list[list[int]] = []
        for row in sorted(range(len(lengths)), key=lambda row: (lengths[row], generator.random())):
            if not batches or len(batches[-1]) >= self._most * min(1, _USUAL_CHARACTERS / lengths[row]):
                batches.append([])
            batches[-1].append(row)
        generator.shuffle(batches)
        # All processes must take the same steps, so a few batches may come twice.
        return batches + generator.choices(batches, k=-len(batches) % PartialState().num_processes)


def _split(rows: list[int], size: int) -> list[list[int]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
