"""SNLI accuracy of the default recipe and of ``SoftmaxLoss``. The five-score runs resume where they stopped."""

from __future__ import annotations

import argparse
from typing import Any

from common import command, parser, write_result

OURS = {"snli-12k": ["--max-train", 12000], "snli-frozen": ["--freeze-encoder"], "snli-full": []}
PEER = "softmax-full"


def ours(name: str, options: argparse.Namespace) -> dict[str, Any]:
    folder = options.runs / name
    trained = command(
        "train", "--train", options.snli, "--eval", options.snli, "--output", folder, "--resume", *OURS[name]
    )
    test = command("evaluate", "--model", folder, "--data", options.snli, "--split", "test", "--update-card")
    del test["peak_mb"]
    return {key: trained[key] for key in ("pairs", "steps", "precision")} | {"dev": trained["eval"], "test": test}


def peer(name: str, options: argparse.Namespace) -> dict[str, Any]:
    import softmax_peer

    from sbert_entail import load_pairs
    from sbert_entail.evaluation.metric import EntailmentMetric
    from sbert_entail.training.recipe import load_recipe

    recipe, pairs = load_recipe(), load_pairs(options.snli, "train")
    trainer = softmax_peer.build(recipe, pairs, options.runs / name, packed=True)
    trainer.train()
    result = {"pairs": len(pairs), "steps": trainer.state.global_step}
    for split in ("dev", "test"):
        held_out = load_pairs(options.snli, split)
        predictions = softmax_peer.predict(trainer, held_out)
        result[split] = EntailmentMetric().compute(predictions=predictions, references=list(held_out["label"]))
    return result


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=[*OURS, PEER], default=[*OURS, PEER])
    options = arguments.parse_args()
    for name in options.only:
        write_result(options.results, name, (ours if name in OURS else peer)(name, options))
