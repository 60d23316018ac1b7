"""How well, and how fast, check_claims tells faithful answers from the rest.

ragtruth   whole answers of RAGTruth's test split, by task.
chats      chat answers about real manuals, with and without a fault.
documents  samples of SummEdits, QAGS and WiCE.
cases      answers and claims that were written after public reports against other tools.
speed      processor time beside a stock cross-encoder, and on sources of 100 kB and 1 MB.
memory     the command's peak memory on few rows and on many.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import random
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import brier_score_loss, roc_auc_score
from tqdm import tqdm

from benchmarks import common
from sbert_entail import check_claims, ready_made
from sbert_entail.claims import ClaimReport
from sbert_entail.search.judges import Judges
from shipped.answers.labelled import Answer, RememberingJudge, chats, ragtruth
from shipped.pairs.public import read_rows, read_sentences

STOCK_JUDGE = "cross-encoder/nli-deberta-v3-base"

Result = dict[str, Any]


def remembering(options: argparse.Namespace) -> Judges:
    names = [options.judge] if options.judge else [ready_made.DEFAULT, ready_made.LARGE]
    return Judges(*(RememberingJudge(name, options.runs) for name in names))


def rates(is_faulty: Sequence[bool], is_flagged: Sequence[bool]) -> Result:
    """In percent. F1 is that of the faulty ones."""
    faulty, flagged = np.array(is_faulty), np.array(is_flagged)
    caught, passed = flagged[faulty].mean(), 1 - flagged[~faulty].mean()
    shares = {"F1": 2 * (faulty & flagged).sum() / (faulty.sum() + flagged.sum()), "faulty that fail": caught}
    shares |= {"faithful that pass": passed, "balanced accuracy": (caught + passed) / 2}
    return {"count": len(faulty)} | {name: round(100 * float(share), 1) for name, share in shares.items()}


def whole_answers(answers: list[Answer], options: argparse.Namespace) -> Result:
    judges = remembering(options)
    by_task: dict[str, list[tuple[bool, ClaimReport]]] = defaultdict(list)
    for answer in tqdm(answers, unit=" answers", disable=None):
        report = check_claims(answer.text, answer.sources, answer.question, judge=judges, show_progress_bar=False)
        for task in ("all", answer.task):
            by_task[task].append((bool(answer.faults), report))
    result = {
        task: rates(*zip(*((fault, not one.passed) for fault, one in own), strict=True))
        for task, own in by_task.items()
    }
    is_faulty, risks = zip(*((fault, report.risk) for fault, report in by_task["all"]), strict=True)
    fifths = np.array_split(np.array(sorted(zip(risks, is_faulty, strict=True))), 5)
    return result | {
        "risk": {
            "area under the ROC curve": round(roc_auc_score(is_faulty, risks), 3),
            "Brier score": round(brier_score_loss(is_faulty, risks), 3),
            "mean risk and share that is faulty, by fifths": [fifth.mean(axis=0).round(2).tolist() for fifth in fifths],
        },
        "claims decided by": Counter(claim.judge for _, report in by_task["all"] for claim in report.claims),
    }


def ragtruth_answers(options: argparse.Namespace) -> Result:
    return whole_answers(ragtruth(options.data, options.split, options.documents), options)


def chat_answers(options: argparse.Namespace) -> Result:
    return whole_answers(list(chats(options.split)), options)


def documents(options: argparse.Namespace) -> Result:
    """Half of each sample is faulty. QAGS and WiCE come from the three documents in five that earlier figures used."""
    judges, result = remembering(options), {}
    for name, size in zip(("answers/summedits", "documents/qags_cnndm", "documents/wice"), options.sizes, strict=True):
        by_label = defaultdict(list)
        for row in read_rows(options.data, name):
            if "answer" in row:
                by_label[not row["faithful"]].append((row["answer"], row["contexts"]))
            elif hashlib.sha256(row["premise"].encode()).digest()[0] % 5 >= 2:
                by_label[row["label"] != "entailment"].append(([row["hypothesis"]], row["premise"]))
        outcomes = []
        for is_faulty, rows in by_label.items():
            random.Random(0).shuffle(rows)
            for row in tqdm(rows[: size // 2], desc=name, disable=None):
                outcomes.append((is_faulty, not check_claims(*row, judge=judges, show_progress_bar=False).passed))
        result[name] = rates(*zip(*outcomes, strict=True))
    return result


def cases(options: argparse.Namespace) -> Result:
    judges = remembering(options)
    rows = map(json.loads, (options.cases / "reported.jsonl").read_text(encoding="utf-8").splitlines())
    reported = {
        row["kind"]: check_claims(row["answer"], row["sources"], row.get("question"), judge=judges).passed
        == row["passed"]
        for row in rows
        if row["job"] == "check"
    }
    grounding = json.loads((options.cases / "grounding.json").read_text(encoding="utf-8"))
    counts: Counter[str] = Counter()
    for case in grounding["claims"]:
        [claim] = check_claims([case["claim"]], grounding["documents"][case["doc"]], judge=judges).claims
        counts["claims"] += 1
        counts["right"] += claim.label == case["label"].replace("not_mentioned", "unsupported")
        counts["contradicted but called supported"] += (case["label"], claim.label) == ("contradicted", "supported")
    return {"reported, right": reported, "grounding": counts}


def processor_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return round(time.process_time() - start, 2)


def speed(options: argparse.Namespace) -> Result:
    """The peer reads each claim once, with as much of the source as fits. Loading the models is not timed."""
    from sentence_transformers import CrossEncoder

    by_source = {answer.sources[0]: answer for answer in ragtruth(options.data, "test")}
    warm_up, *answers = random.Random(0).sample(list(by_source.values()), options.answers + 1)
    stock, reports = CrossEncoder(STOCK_JUDGE, device="cpu", max_length=512), []
    stock.predict([("It rains.", "It is wet.")])
    for name in (ready_made.DEFAULT, ready_made.LARGE):
        check_claims(warm_up.text[:200], warm_up.sources, judge=name)
    ours = processor_seconds(
        lambda: reports.extend(
            check_claims(one.text, one.sources, one.question, judge=options.judge) for one in answers
        )
    )
    pairs = [
        (one.sources[0], claim.text) for one, report in zip(answers, reports, strict=True) for claim in report.claims
    ]
    theirs = processor_seconds(lambda: stock.predict(pairs, batch_size=8, show_progress_bar=False))
    result: Result = {"claims": len(pairs), "seconds": {"check_claims": ours, STOCK_JUDGE: theirs}}
    result["times as fast"] = round(theirs / ours, 1)

    # The same answer about the same page, among ever more sentences from Wikipedia.
    answer = next(one for one in by_source.values() if one.task == "Summary" and one not in answers)
    sentences = iter(read_sentences(options.data, "wikisplit"))
    check_claims(answer.text, answer.sources, judge=options.judge)
    for length in (100_000, 1_000_000):
        text = str(answer.sources[0])
        while len(text) < length:
            text += "\n\n" + " ".join(next(sentences) for _ in range(5))
        result[f"seconds for {length:,} characters"] = processor_seconds(
            lambda text=text: check_claims(answer.text, text, judge=options.judge)
        )
    return result


def memory(options: argparse.Namespace) -> Result:
    """Every row has a source of its own. The small judge reads them all."""
    sentences, result = [text for text in read_sentences(options.data, "tatoeba") if 20 < len(text) < 40], {}
    for count in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "answers.jsonl")
            path.write_text(
                "".join(json.dumps({"answer": text, "contexts": [text]}) + "\n" for text in sentences[:count])
            )
            words = ("check", path, "--judge-model", ready_made.DEFAULT, "--output", Path(folder, "results.jsonl"))
            result[f"peak MB for {count:,} rows"] = round(common.measure("-m", "sbert_entail", *words).peak_mb)
    return result


def main() -> None:
    steps = {"ragtruth": ragtruth_answers, "chats": chat_answers}
    steps |= {step.__name__: step for step in (documents, cases, speed, memory)}
    parser = common.parser(__doc__)
    parser.add_argument("steps", nargs="+", choices=steps)
    parser.add_argument("--data", type=Path, help="a folder with answers/, documents/ and sentences/")
    parser.add_argument("--cases", type=Path, help="a folder with reported.jsonl and grounding.json")
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--documents", type=int, help="use the answers about only so many of RAGTruth's documents")
    parser.add_argument("--judge", help="ask only this ready-made judge")
    parser.add_argument("--sizes", type=int, nargs=3, default=[200, 240, 160], metavar=("SUMMEDITS", "QAGS", "WICE"))
    parser.add_argument("--answers", type=int, default=6, help="how many to time")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 2000], help="the sizes of the tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Web pages hold symbols that the judge cannot read.
    # A child's peak memory is at least its parent's, so that step comes before any model is loaded here.
    for step in sorted(options.steps, key=lambda step: step != "memory"):
        name = "-".join(filter(None, ["claims", step, options.judge, "dev" * (options.split == "dev")]))
        common.write_result(options.results, name, steps[step](options))


if __name__ == "__main__":
    main()
