"""``Judge``: a cross-encoder that reads a premise and a hypothesis together, and gives the final verdict."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sbert_entail import ready_made
from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.core.inputs import is_one_pair, text_pairs
from sbert_entail.core.labels import ENTAILMENT, LABELS, NEUTRAL, NOT_ENTAILMENT, label_name
from sbert_entail.core.scoring import softmax
from sbert_entail.core.tokens import TextChecker, differ_unread, without_entailment
from sbert_entail.runtime import torch_seam
from sbert_entail.runtime.backends import Backend, Shareable
from sbert_entail.runtime.cache import ready_made_session
from sbert_entail.runtime.exported import Manifest, exported_or_none
from sbert_entail.runtime.quantities import in_same_units, mistakes_a_unit
from sbert_entail.runtime.session import Session
from sbert_entail.runtime.windows import LongPairWarning, joined_verdict, split_pair

if TYPE_CHECKING:
    from sentence_transformers import CrossEncoder

Pair = tuple[str, str]
TextPairs = Iterable[Sequence[str] | Mapping[str, str]] | Sequence[str]

# The most windows in which one pair is read. A premise of a million characters needs about 2,500. The windows of
# two long texts multiply, so they have a lower limit.
MAX_WINDOWS, MAX_WINDOWS_OF_BOTH = 3000, 100
_CHARACTERS_WORTH_A_PROGRESS_BAR = 100_000


class Judge(Shareable):
    """Says whether a premise entails a hypothesis, contradicts it, or neither. Threads may share one.

    The ready-made judges and exported folders run on ONNX Runtime, and import no torch. Any other runs on torch.

    Args:
        model: ``"ready-made"`` (the default), ``"ready-made-large"`` or ``"ready-made-multilingual"``, which download
            their base models on first use. Or else the folder or Hub id of a model for natural language inference, or
            a ``CrossEncoder``.
        device: a torch device, such as ``"cuda"``. With any but ``"cpu"``, a ready-made judge runs on torch.
        revision: a branch, tag or commit of a model on the Hub.
        backend: ``"torch"`` runs a ready-made judge on torch, in float32, on a CPU too.

    Attributes:
        name: the name, folder or Hub id by which it was opened.
        settings: numbers that were tuned for these weights, such as thresholds, in sections of JSON. They are saved,
            exported and pushed with the judge. A judge from elsewhere has none.
        labels: the labels that it tells apart. A two-class model has entailment and neutral, where neutral stands for
            all that is not entailed. The probability of a label that it lacks is 0.
        max_tokens: how many tokens of a premise and a hypothesis together it reads at once.
    """

    def __init__(
        self,
        model: ready_made.ModelName | CrossEncoder | None = None,
        *,
        device: str | None = None,
        revision: str | None = None,
        backend: Literal["torch"] | None = None,
    ) -> None:
        if backend not in (None, "torch"):
            raise ValueError(f"backend is {backend!r}. Give 'torch', or leave it out.")
        self._ready_made = found = ready_made.find("judge", model, revision)
        on_torch = bool(backend) or device not in (None, "cpu")
        self._backend, self.name = _open(found or model, device, revision, on_torch=on_torch)
        manifest, self._tokenizer = self._backend.manifest, self._backend.tokenizer
        if manifest.kind != "judge":
            raise ModelError(f"{self.name} holds embeddings, not a judge. Load it with OnnxEntailmentModel.")
        self._columns = label_columns(manifest.labels)
        self._checker = TextChecker(self._tokenizer)
        self.labels = tuple(LABELS[column] for column in sorted(self._columns))
        self.max_tokens = manifest.max_tokens - len(self._tokenizer.encode(manifest.prompt, ""))
        self.settings: dict[str, Any] = found.settings if found else copy.deepcopy(manifest.settings)

    def predict(self, pairs: TextPairs, *, batch_size: int = 32, show_progress_bar: bool | None = None) -> np.ndarray:
        """Return the name of the most probable label for each (premise, hypothesis) pair, ``(n,)``."""
        probabilities = self.predict_proba(pairs, batch_size=batch_size, show_progress_bar=show_progress_bar)
        return np.array(LABELS, dtype=object)[probabilities.argmax(axis=-1)]

    def predict_proba(
        self, pairs: TextPairs, *, batch_size: int = 32, show_progress_bar: bool | None = None
    ) -> np.ndarray:
        """Return the probabilities of entailment, neutral and contradiction for each pair, ``(n, 3)``.

        A single pair gives ``(3,)``. A pair that is repeated is judged once. One with more than ``max_tokens`` is read
        in overlapping windows, with a warning. A pair is never entailed if its texts differ in what the judge cannot
        read, or in a unit that it could mistake. By default a progress bar appears only for long work.
        """
        alone = is_one_pair(pairs)
        given = text_pairs([pairs] if alone else pairs)
        distinct = list(dict.fromkeys(given))
        unread = self._checker.warn(list(dict.fromkeys(itertools.chain.from_iterable(distinct))))
        windows = [self._windows(pair, given) for pair in distinct]
        if split := sum(len(premises) * len(hypotheses) > 1 for premises, hypotheses in windows):
            warnings.warn(LongPairWarning(split, len(distinct), self.max_tokens), stacklevel=2)

        inputs = [one for sides in windows for one in itertools.product(*sides)]
        if show_progress_bar is None:
            show_progress_bar = sum(map(len, itertools.chain(*inputs))) >= _CHARACTERS_WORTH_A_PROGRESS_BAR
        probabilities, verdicts, start = self._probabilities(inputs, batch_size, show_progress_bar), {}, 0
        for pair, (premises, hypotheses) in zip(distinct, windows, strict=True):
            own = probabilities[start : (start := start + len(premises) * len(hypotheses))]
            verdicts[pair] = own[0] if len(own) == 1 else joined_verdict(own.reshape(len(premises), -1, len(LABELS)))
            if differ_unread(*pair, unread) or (self._converts_units(pair) and mistakes_a_unit(*pair)):
                verdicts[pair] = without_entailment(verdicts[pair])
        result = np.array([verdicts[pair] for pair in given], np.float32).reshape(-1, len(LABELS))
        return result[0] if alone else result

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Return the number of tokens in each text. A pair is read whole if its counts fit in ``max_tokens``."""
        if isinstance(texts, str):
            raise DataError("count_tokens takes a list of texts. Put a single text in a list.")
        return [len(encoding) for encoding in self._tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)]

    def text_checker(self) -> TextChecker:
        return self._checker

    def _converts_units(self, pair: Pair) -> bool:
        """The rules for numbers and units are English ones."""
        return self._backend.manifest.convert_units and not any(map(self._checker.is_foreign, pair))

    def _to_share(self) -> tuple[Backend, Manifest]:
        backend = self._backend
        if self._ready_made and isinstance(backend, Session):
            # It is saved from its float32 weights, and not from the rounded ones that it runs on.
            backend = torch_seam.judge_backend(self._ready_made, "cpu", None, "Saving the judge")
        return backend, dataclasses.replace(backend.manifest, settings=self.settings)

    def _windows(self, pair: Pair, given: list[Pair]) -> tuple[list[str], list[str]]:
        premises, hypotheses = split_pair(self._tokenizer, *pair, self.max_tokens)
        limit = MAX_WINDOWS if 1 in (len(premises), len(hypotheses)) else MAX_WINDOWS_OF_BOTH
        if (count := len(premises) * len(hypotheses)) > limit:
            raise DataError(
                f"Pair {given.index(pair)} is too long: the judge reads {self.max_tokens} tokens at once, so it would "
                f"need {count:,} windows, and the limit is {limit:,}. Split its texts into passages."
            )
        if self._converts_units(pair) and (restated := in_same_units(*pair)) != pair[1]:
            return split_pair(self._tokenizer, pair[0], restated, self.max_tokens)
        return premises, hypotheses

    def _probabilities(self, pairs: list[Pair], batch_size: int, show_progress_bar: bool) -> np.ndarray:
        probabilities = np.zeros((len(pairs), len(LABELS)), np.float32)
        if pairs:
            logits = self._backend.run(pairs, batch_size, show_progress_bar)
            if not np.isfinite(logits).all():
                raise ModelError("The judge gave NaN or infinity. Load it in float32, or check its weights.")
            probabilities[:, self._columns] = softmax(logits)
        return probabilities


def label_columns(labels: Sequence[str]) -> list[int]:
    """The place in ``LABELS`` of each of a cross-encoder's classes, which come in an order of its own."""
    names = [label_name(label) for label in labels]
    if len(names) == 2:
        names = [NEUTRAL if name == NOT_ENTAILMENT else name for name in names]
    if ENTAILMENT not in names or len(names) < 2 or len(set(names) & set(LABELS)) < len(names):
        raise ModelError(
            f"The cross-encoder has the labels {list(labels)}. Choose one whose config names entailment, neutral and "
            "contradiction in id2label, or entailment and not_entailment."
        )
    return [LABELS.index(name) for name in names]


def _open(model: Any, device: str | None, revision: str | None, *, on_torch: bool) -> tuple[Backend, str]:
    """What runs the judge, and the judge's name."""
    is_path = isinstance(model, (str, os.PathLike))
    if revision and not is_path:
        raise ValueError("A revision chooses a version of a model on the Hub. Name that model too.")
    if isinstance(model, ready_made.ReadyMade) and not on_torch:
        return ready_made_session(model), model.name
    if is_path and (folder := exported_or_none(model, revision)):
        if on_torch:
            raise ValueError(f"{model} is an exported judge, which runs on the CPU with no torch. Name no device.")
        return Session(folder), os.fspath(model)
    backend = torch_seam.judge_backend(model, device, revision, "A judge that is not exported")
    return backend, backend.name
