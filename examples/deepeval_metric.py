"""A DeepEval metric that needs no language model. A test case succeeds if its answer passes check_claims.

pip install deepeval
python examples/deepeval_metric.py
"""

import asyncio

from deepeval import evaluate
from deepeval.metrics import BaseMetric
from deepeval.test_case import LLMTestCase

from sbert_entail.claims import check_answers


class Entailment(BaseMetric):
    """The score is 1 or 0, and the reason names the claims that failed."""

    threshold = 1.0

    def measure(self, test_case: LLMTestCase, *args: object, **kwargs: object) -> float:
        [report] = check_answers([test_case])
        faults = [claim.text for claim in report.claims if not claim.passed] + [gap.reason for gap in report.unchecked]
        self.score, self.success, self.reason = float(report.passed), report.passed, " ".join([report.summary, *faults])
        return self.score

    async def a_measure(self, test_case: LLMTestCase, *args: object, **kwargs: object) -> float:
        return await asyncio.to_thread(self.measure, test_case)

    @property
    def __name__(self) -> str:
        return "Entailment"


if __name__ == "__main__":
    contexts = ["The museum opens at 10 am. It is closed on Mondays."]
    cases = [
        LLMTestCase(input="When does the museum open?", actual_output=answer, retrieval_context=contexts)
        for answer in ("It opens at 10 am.", "It opens at 3 pm.")
    ]
    results = evaluate(cases, [Entailment()]).test_results
    print({result.actual_output: result.success for result in results})
