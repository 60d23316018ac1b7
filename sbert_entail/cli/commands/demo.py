"""``sbert-entail demo``."""

from __future__ import annotations

import contextlib
import io
import logging
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from sbert_entail.cli.commands.check import print_report
from sbert_entail.cli.findings import pairs_as_json, print_pairs
from sbert_entail.cli.parsing import Options, command
from sbert_entail.cli.paths import INPUT, OUTPUT
from sbert_entail.cli.printing import print_json, print_table
from sbert_entail.core.errors import HubError
from sbert_entail.core.labels import LABELS
from sbert_entail.core.terminal import printable
from sbert_entail.data.pairs import NamedPairs
from sbert_entail.data.toy import toy_pairs
from sbert_entail.training.output import Run, check_output

if TYPE_CHECKING:
    from sbert_entail.core.predictor import Predictor
    from sbert_entail.core.protocols import PairJudge
    from sbert_entail.facts.store import FactStore

logger = logging.getLogger(__name__)

_TOY_PAIRS = 1600
NOTE = (
    "This is a toy. It has learned from sentences made from a few templates, and knows little else.\n"
    "For real work, use the ready-made models, or run `sbert-entail train` on real pairs."
)
_SHOWN = (
    ("A tall woman is cooking soup in the kitchen.", "A person is making food."),
    ("A person is making food.", "A tall woman is cooking soup in the kitchen."),
    ("A boy is riding a bicycle in the park.", "The boy is asleep."),
    ("A boy is riding a bicycle in the park.", "The boy is riding a bicycle with a friend."),
    ("An old man is reading a novel in the garden.", "Nobody is reading a novel."),
    ("An old man is reading a novel in the garden.", "Someone is outdoors."),
)


@command
@click.option("--model", type=INPUT, metavar="MODEL", help="The toy's encoder. By default, that of the default recipe.")
@click.option("--output", type=OUTPUT, metavar="FOLDER", help="Keep the toy model in this folder.")
def demo(options: Options, results: TextIO) -> None:
    """Keep a memory, find conflicts, check an answer and train a toy model."""
    if options.output:
        check_output(options.output, resume=False, overwrite=False)
    text = io.StringIO() if options.json else results
    try:
        found = _show_ready_made(text)
    except HubError as error:  # The toy may still train, from an encoder in a folder.
        logger.warning("The ready-made models are left out. %s", error)
        found = {"ready_made": [], "memories": [], "conflicts": [], "answer": None}
    found |= _show_toy(options, text)
    if options.json:
        print_json(found, results)


def _show_ready_made(results: TextIO) -> dict[str, Any]:
    from sbert_entail.claims.checking import check_claims
    from sbert_entail.facts.store import FactStore
    from sbert_entail.runtime.judge import Judge
    from sbert_entail.runtime.onnx_model import OnnxEntailmentModel

    texts = tomllib.loads(resources.files("sbert_entail.data").joinpath("demo.toml").read_text("utf-8"))
    model, judge = OnnxEntailmentModel.pretrained(), Judge()
    verdicts = _predictions(judge, texts["pairs"])
    _show("The judge reads a pair of statements:", verdicts, results)

    facts = texts["facts"]
    with FactStore(model=model) as store:
        memories = _show_memory(store.namespace("visitor"), texts["memories"], results)
        store.add(facts, ids=range(1, len(facts) + 1))
        conflicts = store.conflicts()
    print(f"A FactStore finds the conflicts among {len(facts)} facts:\n", file=results)
    print_pairs(conflicts, "line", results)

    report = check_claims(texts["answer"].strip(), {"guide": texts["source"].strip()}, model=model)
    print("\ncheck_claims checks an answer against its source:\n", file=results)
    print_report(report, results)
    print(file=results, flush=True)
    return {
        "ready_made": verdicts,
        "memories": memories,
        "conflicts": pairs_as_json(conflicts, "line"),
        "answer": report.to_dict(),
    }


def _show_memory(memory: FactStore, texts: Sequence[str], results: TextIO) -> list[dict[str, str]]:
    rows = []
    for text in texts:
        outcome = memory.remember(text)
        rows.append({"text": text, "action": outcome.action, "because of": "; ".join(f.text for f in outcome.related)})
    print("remember keeps a memory current:\n", file=results)
    print_table([list(rows[0]), *(list(row.values()) for row in rows)], results)
    print(file=results, flush=True)
    return rows


def _show_toy(options: Options, results: TextIO) -> dict[str, Any]:
    print("EntailmentLoss trains a toy model:\n", file=results, flush=True)

    from sbert_entail.model.entailment_model import EntailmentModel
    from sbert_entail.training.recipe import load_recipe
    from sbert_entail.training.run import train

    seen, unseen = toy_pairs(_TOY_PAIRS)
    settings: dict[str, object] = {"model": options.model or load_recipe().model, "batch_size": 16}
    settings |= {} if options.output else {"topic_texts": 0}
    with tempfile.TemporaryDirectory() as scratch, _only_the_training_bar():
        folder = options.output or Path(scratch, "toy")
        job = Run(
            output=folder, train=[NamedPairs("toy pairs", None, seen)], eval=NamedPairs("other toy pairs", None, unseen)
        )
        summary = train(load_recipe("default", settings), job) or {}
        predictions = _predictions(EntailmentModel(folder), _SHOWN)
    pairs, accuracy = summary["pairs"], summary["eval"]["accuracy"]
    title = f"Trained on {pairs:,} toy pairs, saved and reloaded: {accuracy:.0%} right on others like them."
    _show(title, predictions, results)
    print(NOTE, file=results)
    if options.output:
        print(f"The model is in {printable(str(options.output))}.", file=results)
    return {"note": NOTE, "pairs": pairs, "accuracy": accuracy, "predictions": predictions}


@contextlib.contextmanager
def _only_the_training_bar() -> Iterator[None]:
    """Hide the training log, and the bars for loading and saving weights."""
    from transformers.utils import logging as transformers_logging

    with contextlib.ExitStack() as undo:
        training = logging.getLogger("sbert_entail.training")
        undo.callback(training.setLevel, training.level)
        training.setLevel(logging.WARNING)
        if transformers_logging.is_progress_bar_enabled():
            undo.callback(transformers_logging.enable_progress_bar)
            transformers_logging.disable_progress_bar()
        yield


def _predictions(model: Predictor | PairJudge, pairs: Sequence[tuple[str, str]]) -> list[dict[str, Any]]:
    return [
        {
            "premise": premise,
            "hypothesis": hypothesis,
            "prediction": LABELS[shares.argmax()],
            "probability": float(shares.max()),
        }
        for (premise, hypothesis), shares in zip(pairs, model.predict_proba(pairs), strict=True)
    ]


def _show(title: str, predictions: list[dict[str, Any]], results: TextIO) -> None:
    print(f"{title}\n", file=results)
    rows = [[*list(row.values())[:3], f"{row['probability']:.2f}"] for row in predictions]
    print_table([list(predictions[0]), *rows], results)
    print(file=results, flush=True)
