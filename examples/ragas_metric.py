"""A Ragas metric that needs no language model: 1 if an answer passes check_claims, and otherwise 0.

pip install ragas "langchain-community<0.4.2"
python examples/ragas_metric.py
"""

import asyncio
from dataclasses import dataclass, field

from ragas import EvaluationDataset, RunConfig, SingleTurnSample, evaluate
from ragas.metrics.base import MetricType, SingleTurnMetric

from sbert_entail.claims import check_answers


@dataclass
class Entailment(SingleTurnMetric):
    name: str = "entailment"
    _required_columns: dict = field(
        default_factory=lambda: {MetricType.SINGLE_TURN: {"user_input", "response", "retrieved_contexts"}}
    )

    def init(self, run_config: RunConfig) -> None:
        """The models open on first use."""

    async def _single_turn_ascore(self, sample: SingleTurnSample, callbacks: object) -> float:
        # A sample that cannot be checked scores 0. An error would become NaN, which Ragas leaves out of its mean.
        [report] = await asyncio.to_thread(lambda: list(check_answers([sample])))
        return float(report.passed)


if __name__ == "__main__":
    contexts = ["The museum opens at 10 am. It is closed on Mondays."]
    samples = [
        {"user_input": "When does the museum open?", "response": response, "retrieved_contexts": contexts}
        for response in ("It opens at 10 am.", "It opens at 3 pm.")
    ]
    print(evaluate(EvaluationDataset.from_list(samples), metrics=[Entailment()])["entailment"])
