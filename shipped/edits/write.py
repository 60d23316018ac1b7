"""Write minimal pairs made from the sentences of some data sets, as a file for `sbert-entail train --train`."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

from sbert_entail import LABELS, Judge
from sbert_entail.core.files import atomic_file
from sbert_entail.data.pairs import read_named
from sbert_entail.data.sources import Request
from sbert_entail.training.teacher import Teacher
from shipped.edits.families import MinimalPair, make_families, vocabulary
from shipped.edits.lexicon import Lexicon
from shipped.edits.swaps import make_swaps

TEACHER = "cross-encoder/nli-deberta-v3-xsmall"


def minimal_pairs(sentences: Sequence[str], families: int, swaps: int, seed: int) -> list[MinimalPair]:
    """Up to ``families`` families of any kind of edit, and up to ``swaps`` families of one-word swaps."""
    lexicon = Lexicon(vocabulary(sentences))
    made = make_families(sentences, lexicon, families, seed) + make_swaps(sentences, lexicon, swaps, seed)
    return [pair for family in made for pair in family]


def confirmed(pairs: Sequence[MinimalPair], teacher: Teacher | Judge) -> list[MinimalPair]:
    """Those for which the teacher gives the label that the rule expects."""
    checks = list(dict.fromkeys(pair.rests_on for pair in pairs if pair.rests_on))
    answers = teacher.predict_proba([check[:2] for check in checks])
    agreed = {check for check, answer in zip(checks, answers, strict=True) if LABELS[answer.argmax()] == check[2]}
    return [pair for pair in pairs if pair.rests_on is None or pair.rests_on in agreed]


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a JSON Lines file")
    parser.add_argument("--train", nargs="+", required=True, help="the pairs whose sentences are edited")
    parser.add_argument("--minimal-pairs", type=int, default=0, help="families of pairs that differ by one edit")
    parser.add_argument("--word-swaps", type=int, default=0, help="families of swaps that cover the lexicon")
    parser.add_argument("--teacher", default=TEACHER, help="the cross-encoder that checks them; with '', all are kept")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(words)
    if options.output.exists():
        parser.error(f"{options.output} exists. Give a new file.")
    sets = [read_named(source, Request({}, usual_split="train")).pairs for source in options.train]
    sentences = [text for pairs in sets for text in (*pairs.premises, *pairs.hypotheses)]
    pairs = minimal_pairs(sentences, options.minimal_pairs, options.word_swaps, options.seed)
    with atomic_file(options.output) as file:
        for pair in confirmed(pairs, Teacher(options.teacher)) if options.teacher else pairs:
            print(json.dumps({"premise": pair.premise, "hypothesis": pair.hypothesis, "label": pair.label}), file=file)


if __name__ == "__main__":
    main()
