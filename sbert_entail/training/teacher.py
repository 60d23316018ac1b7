"""A cross-encoder's probabilities, computed once for each pair."""

import functools

import numpy as np

from sbert_entail.runtime.judge import Judge
from sbert_entail.search.cache import Cache
from sbert_entail.training.processes import Pairs, predict_together
from sbert_entail.training.starting_model import load_judge


class Teacher:
    """Its answers are cached, so a run that is stopped keeps what it had computed."""

    def __init__(self, name: str) -> None:
        self.model = load_judge(name)

    def predict_proba(self, pairs: Pairs) -> np.ndarray:
        """``(n, 3)``."""
        judge = Cache().judge(Judge(self.model))
        return predict_together(
            functools.partial(judge.predict_proba, show_progress_bar=False), pairs, "Asking the teacher"
        )
