"""Against the real Ragas, DeepEval, Haystack and Ray, with their telemetry off.

DeepEval's requirements clash with ours, so they are in an environment of their own.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
CONTEXTS = ["The pool opens at 8 am.", 'The owner\'s dog is called "Rex".\nThe sauna costs 15 euros.']
ANSWERS = ["The sauna costs 15 euros [2].", "The sauna costs 90 euros."]


@pytest.fixture
def python(onnx_model, judge, hub, tmp_path):
    if not Path(program := os.environ.get("INTEGRATIONS_PYTHON", "")).is_file():
        pytest.skip("INTEGRATIONS_PYTHON names no Python with Ragas, DeepEval, Haystack and Ray")
    # Without this file in its home, Ray asks the metadata services of three clouds where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    settings = {"HOME": str(tmp_path), "RAGAS_DO_NOT_TRACK": "true", "DEEPEVAL_TELEMETRY_OPT_OUT": "1"}
    settings |= {"HAYSTACK_TELEMETRY_ENABLED": "False", "RAY_USAGE_STATS_ENABLED": "0", "RAY_ADDRESS": "local"}
    settings |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # On any system, this keeps Ray on loopback.
    # Whatever else they might send ends at the Hub on loopback.
    settings |= {
        name: hub.url for scheme in ("http", "https") for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY")
    }
    settings |= dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost")

    def run(*words):
        done = subprocess.run(
            [program, *map(str, words)], env=os.environ | settings, capture_output=True, text=True, timeout=900
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


def verdicts(cli, file):
    return [answer["verdict"] for answer in cli("check", file, "--json").json["answers"]]


def test_ragas_metric_and_exports(python, cli):
    shown = python(
        "-c",
        f"""
import runpy
from ragas import EvaluationDataset
runpy.run_path({str(EXAMPLES / "ragas_metric.py")!r}, run_name="__main__")
rows = [dict(user_input="How much?", response=answer, retrieved_contexts={CONTEXTS!r}) for answer in {ANSWERS!r}]
dataset = EvaluationDataset.from_list(rows)
dataset.to_csv("own.csv"), dataset.to_jsonl("own.jsonl"), dataset.to_pandas().to_csv("pandas.csv")
""",
    )
    assert "[1.0, 0.0]" in shown
    for file in ("own.csv", "own.jsonl", "pandas.csv"):
        assert verdicts(cli, file) == ["faithful", "unfaithful"]


def test_deepeval_metric_and_exports(python, cli):
    shown = python(
        "-c",
        f"""
import runpy
from deepeval.dataset import EvaluationDataset, Golden
runpy.run_path({str(EXAMPLES / "deepeval_metric.py")!r}, run_name="__main__")
goldens = [Golden(input="How much?", actual_output=answer, retrieval_context={CONTEXTS!r}) for answer in {ANSWERS!r}]
for kind in ("json", "jsonl", "csv"):
    EvaluationDataset(goldens=goldens).save_as(kind, ".", "saved")
""",
    )
    assert "'It opens at 10 am.': True" in shown
    assert "'It opens at 3 pm.': False" in shown
    for file in ("saved.json", "saved.jsonl", "saved.csv"):
        assert verdicts(cli, file) == ["faithful", "unfaithful"]


def test_haystack_answers_and_exports(python, cli):
    shown = python(
        "-c",
        f"""
import json
from haystack import Document, GeneratedAnswer
from haystack.evaluation import EvaluationRunResult
from sbert_entail.claims import check_answers
documents = [Document(content=text, meta=dict(file_path="spa.txt")) for text in {CONTEXTS!r}]
answers = [GeneratedAnswer(answer, "How much?", documents) for answer in {ANSWERS!r}]
print([report.verdict for report in check_answers(answers)])
json.dump([answer.to_dict() for answer in answers], open("answers.json", "w"))
inputs = dict(questions=["How much?"] * 2, contexts=[{CONTEXTS!r}] * 2, predicted_answers={ANSWERS!r})
run = EvaluationRunResult("run", inputs, dict(metric=dict(score=0.5, individual_scores=[1, 0])))
run.detailed_report("csv", "run.csv"), json.dump(run.detailed_report("json"), open("run.json", "w"))
""",
    )
    assert "['faithful', 'unfaithful']" in shown
    for file in ("answers.json", "run.csv", "run.json"):
        assert verdicts(cli, file) == ["faithful", "unfaithful"]


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="two workers need two cores")
def test_ray_data_on_two_workers(python):
    rows = [{"id": number, "answer": ANSWERS[number % 2], "contexts": CONTEXTS} for number in range(8)]
    Path("answers.jsonl").write_text("\n".join(map(json.dumps, [*rows, {"id": 8, "answer": ANSWERS[0]}])))
    python(EXAMPLES / "ray_data_answers.py", Path.cwd() / "answers.jsonl", Path.cwd() / "results", "--workers", 2)
    results = [json.loads(line) for file in Path("results").iterdir() for line in file.read_text().splitlines()]
    found = [result["verdict"] for result in sorted(results, key=lambda result: int(result["id"]))]
    assert found == [*["faithful", "unfaithful"] * 4, "unchecked"]
