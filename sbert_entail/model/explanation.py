"""Why a pair got its label: what each score adds, and which words carry it."""

from __future__ import annotations

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from sbert_entail.core.errors import DataError
from sbert_entail.core.inputs import is_embedding
from sbert_entail.core.labels import LABELS
from sbert_entail.core.terminal import coloured, printable
from sbert_entail.core.texts import clean_text
from sbert_entail.core.tokens import differ_unread
from sbert_entail.model.encoding import TorchPredictor, refuse_truncation
from sbert_entail.model.head import EntailmentHead
from sbert_entail.scores import SCORE_NAMES, log_odds, pair_scores

# A text is encoded again without each of its words, so the time grows with the square of its length.
MOST_WORDS = 200

_SIDES = ("premise", "hypothesis")
# Words are marked from this share of the strongest word's weight.
_WORTH_MARKING = 0.3


class Word(NamedTuple):
    text: str
    weight: float


@dataclass(frozen=True, repr=False)
class Explanation:
    """It prints as text, and shows in colour in a notebook.

    Attributes:
        contributions: what each score adds to the lead of ``label``'s logit over ``runner_up``'s, measured from its
            mean in training. With ``"baseline"``, the lead of such an average pair, they sum to the whole lead.
        premise, hypothesis: each word, with how far the log odds of ``label`` fall when it is deleted.
    """

    label: str
    runner_up: str
    probabilities: dict[str, float]
    scores: dict[str, float]
    contributions: dict[str, float]
    premise: list[Word]
    hypothesis: list[Word]

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {side: [word._asdict() for word in getattr(self, side)] for side in _SIDES}

    def to_text(self, *, colour: bool = False) -> str:
        def mark(word: Word, strength: float) -> str:
            marked = f"[{printable(word.text)} {word.weight:+.1f}]"
            if abs(strength) < _WORTH_MARKING:
                return printable(word.text)
            return coloured(marked, "bold blue" if strength > 0 else "bold yellow") if colour else marked

        shares = ", ".join(f"{label} {share:.3f}" for label, share in self.probabilities.items())
        lines = [f"{self.label} ({shares})", *(f"{side + ':':<12}{text}" for side, text in self._sentences(mark))]
        lines.append(f"Its lead over {self.runner_up}:")
        return "\n".join([*lines, *(f"  {name:<14}{value:+7.2f}" for name, value in self.contributions.items())])

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        def mark(word: Word, strength: float) -> str:
            style = f"background:{_tint(strength)};border-radius:3px"
            return f'<span title="{word.weight:+.2f}" style="{style}">{html.escape(printable(word.text))}</span>'

        largest = max(map(abs, self.contributions.values())) or 1
        rows = self._sentences(mark)
        for name, value in self.contributions.items():
            bar = f"display:inline-block;height:.8em;width:{160 * abs(value) / largest:.0f}px;"
            bar += f"background:{_tint(1 if value > 0 else -1)}"
            rows.append((name, f'<span style="{bar}"></span> {value:+.2f}'))
        cells = ["".join(f'<td style="text-align:left">{cell}</td>' for cell in row) for row in rows]
        cells.insert(len(_SIDES), f'<th colspan="2" style="text-align:left">Its lead over {self.runner_up}</th>')
        # The classes keep a notebook from reading two prices as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{self.label}</b> ({self.probabilities[self.label]:.3f}). '
            f"Blue speaks for it, and orange against.<table><tr>{'</tr><tr>'.join(cells)}</tr></table></div>"
        )

    def _sentences(self, mark: Callable[[Word, float], str]) -> list[tuple[str, str]]:
        strongest = max(abs(word.weight) for word in self.premise + self.hypothesis) or 1
        return [
            (side, " ".join(mark(word, word.weight / strongest) for word in getattr(self, side))) for side in _SIDES
        ]


@torch.no_grad()
def explain(model: TorchPredictor, head: EntailmentHead, premise: str, hypothesis: str) -> Explanation:
    refuse_truncation(model)
    sides = [_variants(text, side) for side, text in zip(_SIDES, (premise, hypothesis), strict=True)]
    wholes, checker = [variants[0] for _, variants in sides], model.text_checker()
    if checker and differ_unread(wholes[0], wholes[1], checker.warn(list(dict.fromkeys(wholes)))):
        raise DataError("The texts differ in what the model cannot read, so their words do not explain its answer.")
    texts = [text for _, variants in sides for text in variants]
    embeddings = torch.from_numpy(model.embed_texts(texts, show_progress_bar=False))
    premises, hypotheses = embeddings.to(head.mean.device).split([len(variants) for _, variants in sides])
    scores = pair_scores(premises[0], hypotheses[0], head.scale)
    logits, weight = head.logits(scores), head.weight
    label, runner_up, _ = logits.argsort(descending=True, stable=True).tolist()
    added = (weight[label] - weight[runner_up]) * (scores - head.mean)

    def weighed(words: Sequence[str], premises: torch.Tensor, hypotheses: torch.Tensor) -> list[Word]:
        premises, hypotheses = torch.broadcast_tensors(premises, hypotheses)
        odds = log_odds(head.logits(pair_scores(premises, hypotheses, head.scale)), label)
        return list(map(Word, words, (odds[0] - odds[1:]).tolist()))

    return Explanation(
        LABELS[label],
        LABELS[runner_up],
        dict(zip(LABELS, logits.softmax(dim=0).tolist(), strict=True)),
        dict(zip(SCORE_NAMES, scores.tolist(), strict=True)),
        dict(zip(SCORE_NAMES, added.tolist(), strict=True))
        | {"baseline": float(logits[label] - logits[runner_up] - added.sum())},
        weighed(sides[0][0], premises, hypotheses[:1]),
        weighed(sides[1][0], premises[:1], hypotheses),
    )


def _variants(text: str, side: str) -> tuple[list[str], list[str]]:
    """The words; and the text, then the text without each word."""
    if is_embedding(text):
        raise DataError(f"The {side} is an embedding, which has no words. Give its text.")
    words = (text := clean_text(text, side, "The pair")).split()
    if len(words) > MOST_WORDS:
        raise DataError(f"The {side} {text[:40]!r}... has {len(words):,} words. Explain texts of up to {MOST_WORDS}.")
    return words, [text, *(" ".join(words[:at] + words[at + 1 :]) for at in range(len(words)))]


def _tint(strength: float) -> str:
    return f"rgba({'66,146,226' if strength > 0 else '240,140,40'},{0.6 * abs(strength):.2f})"
