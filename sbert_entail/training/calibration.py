"""Makes the probabilities honest, with no parameter added to the head."""

from __future__ import annotations

import torch

from sbert_entail.data.pairs import LabelledPairs
from sbert_entail.labels import ADMITS
from sbert_entail.model import EntailmentModel, trained_head

# A few pairs that are all right would otherwise drive the temperature to 0.
_TEMPERATURES = torch.logspace(-2, 2, 161, base=2)


@torch.no_grad()
def calibrate(model: EntailmentModel, pairs: LabelledPairs) -> float:
    """Divide the logits by the temperature under which ``pairs`` are likeliest, and return it. No label changes."""
    head = trained_head(model)
    scores = model.scores(list(zip(pairs.premises, pairs.hypotheses, strict=True)), show_progress_bar=True)
    logits = head.logits(torch.from_numpy(scores).to(head.mean.device)).cpu()
    admitted = torch.tensor([ADMITS[pairs.label_names[label]] for label in pairs.labels])

    def likelihood(temperature: float) -> float:
        return float((logits / temperature).log_softmax(dim=1).masked_fill(~admitted, -torch.inf).logsumexp(1).sum())

    temperature: float = max(_TEMPERATURES.tolist(), key=likelihood)
    head.coefficients.div_(temperature)
    head.intercept.div_(temperature)
    return temperature
