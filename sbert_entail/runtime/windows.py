"""Reads a pair that is too long for a judge in overlapping windows, and joins their verdicts."""

from __future__ import annotations

import numpy as np
from tokenizers import Tokenizer

from sbert_entail.core.labels import CONTRADICTION, ENTAILMENT, LABELS, NEUTRAL
from sbert_entail.data.sentences import split_sentences

# A text that is cut out and tokenised again may gain a token or two at its ends.
_MARGIN = 2
# A judge is more often wrong about a full window than about a few sentences, so windows are no wider than needed.
_USUAL_WINDOW = 128


class LongPairWarning(UserWarning):
    """Some pairs were longer than the judge reads at once."""

    def __str__(self) -> str:
        split, total, limit = self.args
        return (
            f"{split:,} of {total:,} distinct pairs are longer than the judge's limit of {limit} tokens, and were read "
            "in overlapping windows. A verdict that needs two distant passages may be wrong. Shorter texts are safer."
        )


def split_pair(tokenizer: Tokenizer, premise: str, hypothesis: str, room: int) -> tuple[list[str], list[str]]:
    """Windows of the premise and of the hypothesis, any two of which have at most ``room`` tokens together.

    If the pair does not fit, the hypothesis's sentences that the premise has word for word are left out. The rest stays
    whole if the premise fits beside it, or if it takes up no more than half of the room.
    """
    premise_tokens, hypothesis_tokens = _tokens(tokenizer, premise), _tokens(tokenizer, hypothesis)
    if len(premise_tokens) + len(hypothesis_tokens) <= room:
        return [premise], [hypothesis]
    if len(stated := _sentences(hypothesis)) > 1:
        known = set(_sentences(premise))
        if not (new := [sentence for sentence in stated if sentence not in known]):
            return split_pair(tokenizer, stated[0][1], stated[0][1], room)
        if len(new) < len(stated):
            hypothesis_tokens = _tokens(tokenizer, hypothesis := " ".join(text for _, text in new))
    for_hypothesis = min(len(hypothesis_tokens), max(room // 2, room - len(premise_tokens)))
    for_premise = min(room - for_hypothesis, max(_USUAL_WINDOW, 2 * for_hypothesis))
    return _windows(premise, premise_tokens, for_premise), _windows(hypothesis, hypothesis_tokens, for_hypothesis)


def joined_verdict(probabilities: np.ndarray) -> np.ndarray:
    """One row from ``(premise windows, hypothesis windows, 3)``.

    Each part of the hypothesis is decided by the window that is least neutral about it. The hypothesis is then
    contradicted if any part is, and entailed only as far as its weakest part is.
    """
    entailment, neutral, contradiction = map(LABELS.index, (ENTAILMENT, NEUTRAL, CONTRADICTION))
    parts = probabilities[probabilities[..., neutral].argmin(axis=0), np.arange(probabilities.shape[1])]
    if (parts.argmax(axis=1) == contradiction).any():
        return parts[parts[:, contradiction].argmax()]
    return parts[parts[:, entailment].argmin()]


def _tokens(tokenizer: Tokenizer, text: str) -> list[tuple[int, int]]:
    return tokenizer.encode(text, add_special_tokens=False).offsets


def _sentences(text: str) -> list[tuple[str, str]]:
    """Each with its context, since the same words under another heading say something else."""
    return [(sentence.context, sentence.text) for sentence in split_sentences(text, code=True)]


def _windows(text: str, tokens: list[tuple[int, int]], limit: int) -> list[str]:
    """``tokens`` are places in the text. Neighbouring windows share a quarter, so that a sentence is whole in one."""
    if len(tokens) <= limit:
        return [text]
    size = max(1, limit - _MARGIN)
    last = len(tokens) - size
    starts = [*range(0, last, size - size // 4), last]
    return [text[tokens[start][0] : tokens[start + size - 1][1]].strip() for start in starts]
