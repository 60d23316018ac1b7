"""``sbert-entail predict``."""

from __future__ import annotations

import functools
import itertools
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TextIO

import click

from sbert_entail.cli.models import embeddings_name, load_predictor, load_torch_model
from sbert_entail.cli.options import data_options, data_request, judge_flag, model_options
from sbert_entail.cli.parsing import Options, command, flag
from sbert_entail.cli.paths import INPUT, OutputFile
from sbert_entail.cli.printing import print_json, write_rows
from sbert_entail.core.files import atomic_file
from sbert_entail.core.labels import LABELS
from sbert_entail.core.terminal import printable, uses_colour
from sbert_entail.core.texts import clean_text
from sbert_entail.data.pairs import stream_pairs

if TYPE_CHECKING:
    from sbert_entail.evaluation.report import PairClassifier
    from sbert_entail.model.entailment_model import EntailmentModel

logger = logging.getLogger(__name__)

CHUNK, _EXPLAINED_CHUNK = 2048, 16
_KINDS = ("csv", "tsv", "json", "jsonl")
_ADDED = ("prediction", *(f"p_{label}" for label in LABELS), "answered_by")


@command
@click.argument("texts", nargs=-1, type=INPUT, metavar="[PREMISE HYPOTHESIS | FILE]")
@model_options
@judge_flag
@click.option("--data", type=INPUT, metavar="FILE", help="A file of pairs. With no pair or file, standard input.")
@click.option("--output", type=OutputFile(), metavar="FILE", help=f"Write to this file: {', '.join(_KINDS)}.")
@flag("--overwrite", "Replace --output if it exists.")
@flag("--explain", "Say what each score of the embeddings adds, and which words carry it.")
@data_options
def predict(options: Options, results: TextIO) -> None:
    """Label one pair, a file of pairs, or standard input.

    The judge answers unless --model names embeddings, and the output says which did. `--model ready-made` is the
    ready-made embeddings, which are faster and rougher. With --judge, a ready-made name stands for its judge.
    """
    kind = _output_kind(options)
    is_pair = len(options.texts) == 2
    is_one_sentence = len(options.texts) == 1 and _is_sentence(options.texts[0])
    if len(options.texts) > 2 or (options.texts and options.data) or is_one_sentence:
        raise ValueError("Give a premise and a hypothesis, each in quotes, or one file.")
    if is_pair:
        pair = {
            role: clean_text(text, role, "The pair")
            for role, text in zip(("premise", "hypothesis"), options.texts, strict=True)
        }
        columns, rows = list(pair), iter([(pair["premise"], pair["hypothesis"], pair)])
    else:
        source = options.data or next(iter(options.texts), None)
        if source is None and sys.stdin.isatty():
            raise ValueError('Nothing to label. Give "a premise" "a hypothesis", a file, or pairs on standard input.')
        columns, rows = stream_pairs(source or "-", data_request(options, options.split, "test"))
    added = _free_names(columns, (*_ADDED, "explanation") if options.explain else _ADDED)
    rest = iter(lambda: list(itertools.islice(rows, _EXPLAINED_CHUNK if options.explain else CHUNK)), [])
    first = next(rest, [])  # A fault near the top shows before the slow loading of the model.
    columns = list(dict.fromkeys([*columns, *(key for _, _, row in first for key in row)]))
    explainer = load_torch_model(options) if options.explain else None
    model, name = load_predictor(options) if explainer is None else (explainer, embeddings_name(options))
    if explainer is not None and is_pair and not (options.json or options.output):
        logger.info("Answered by the %s, since a judge's answer cannot be explained.", name)
        print(explainer.explain(*first[0][:2]).to_text(colour=uses_colour(results)), file=results)
        return
    explained = None if explainer is None else functools.partial(_explanation, explainer, kind)
    quiet = is_pair or (results.isatty() and not options.output)  # A progress bar would break into the rows.
    chunks = itertools.chain([first], rest)
    labelled = _labelled(model, name, chunks, added, options.batch_size, explained, quiet=quiet)
    if options.output:
        with atomic_file(options.output) as stream:
            write_rows(labelled, [*columns, *added], kind, stream)
    elif not is_pair:
        write_rows(labelled, [*columns, *added], kind, results)
    elif options.json:
        print_json(next(labelled), results)
    else:
        row = next(labelled)
        shares = ", ".join(f"{label} {row['p_' + label]:.3f}" for label in LABELS)
        print(f"{row['prediction']} ({shares}), by the {printable(name)}", file=results)


def _is_sentence(text: str) -> bool:
    return " " in text and not os.path.exists(os.path.expanduser(text)) and not re.search(r"[/\\]|\.\w+$", text)


def _output_kind(options: Options) -> str:
    if options.output is None:
        return "json" if options.json else "tsv"
    kind: str = options.output.suffix.lower().lstrip(".")
    if kind not in _KINDS or (options.json and not kind.startswith("json")):
        raise ValueError(f"--output {options.output} must end in one of: {', '.join(_KINDS[2 * options.json :])}.")
    return kind


def _free_names(columns: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """Names for our columns that replace none of the file's, as when it is itself an earlier output."""
    for suffix in itertools.chain([""], (f"_{number}" for number in itertools.count(2))):
        names = [name + suffix for name in wanted]
        if not set(names) & set(columns):
            break
    return names


def _explanation(model: EntailmentModel, kind: str, premise: str, hypothesis: str) -> object:
    """The pair's explanation as data for JSON, or as one line for a table's cell."""
    explanation = model.explain(premise, hypothesis)
    if kind.startswith("json"):
        return explanation.to_dict()
    return " | ".join(" ".join(line.split()) for line in explanation.to_text().splitlines()[1:])


def _labelled(
    model: PairClassifier,
    name: str,
    chunks: Iterator[list[tuple[str, str, dict[str, Any]]]],
    added: Sequence[str],
    batch_size: int,
    explained: Callable[[str, str], object] | None,
    *,
    quiet: bool,
) -> Iterator[dict[str, Any]]:
    from sbert_entail.core.progress import progress

    with progress("Labelling", None, "pairs", not quiet) as bar:
        for chunk in chunks:
            with warnings.catch_warnings(action="always", category=UserWarning):  # Each chunk counts its cut texts.
                probabilities = model.predict_proba([pair[:2] for pair in chunk], batch_size=batch_size)
            bar.update(len(chunk))
            for (premise, hypothesis, row), shares in zip(chunk, probabilities, strict=True):
                values = [LABELS[shares.argmax()], *(round(share, 6) for share in shares.tolist()), name]
                values += [explained(premise, hypothesis)] if explained else []
                yield row | dict(zip(added, values, strict=True))
