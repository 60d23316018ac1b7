"""Check a large table of answers on Ray Data, with one copy of the models in each worker.

    pip install "ray[data]"
    python examples/ray_data_answers.py answers.jsonl results --workers 2

It joins the cluster that RAY_ADDRESS names, or starts one on this machine. Every machine needs sbert_entail, and on a
cluster both paths must be on shared storage.
"""

import argparse
import json

import pyarrow
import ray

from sbert_entail.claims import check_answers


class CheckBatch:
    """A worker opens the models on its first batch, and keeps them. A bad row comes back as "unchecked"."""

    def __call__(self, batch: pyarrow.Table) -> dict[str, list]:
        rows = batch.to_pylist()
        reports = list(check_answers(rows))
        return {
            "id": [str(row.get("id")) for row in rows],
            "verdict": [report.verdict for report in reports],
            "risk": [report.risk for report in reports],
            "report": [json.dumps(report.to_dict()) for report in reports],
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", help="JSON Lines, with the fields id, answer, contexts and perhaps question")
    parser.add_argument("results", help="a folder for the results, as JSON Lines")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()

    # Each worker has one core, and ONNX Runtime would otherwise take them all.
    ray.init(runtime_env={"env_vars": {"OMP_NUM_THREADS": "1"}}, ignore_reinit_error=True)
    # Each step ends before the next begins. Workers that held every core would leave none for reading and writing.
    answers = ray.data.read_json(options.answers).repartition(4 * options.workers).materialize()
    pool = ray.data.ActorPoolStrategy(size=options.workers)
    results = answers.map_batches(CheckBatch, batch_format="pyarrow", compute=pool, num_cpus=1).materialize()
    results.write_json(options.results)
