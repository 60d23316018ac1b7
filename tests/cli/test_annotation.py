import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.spatial.distance import jensenshannon

from sbert_entail import LABELS, EntailmentLoss, EntailmentModel, EntailmentTrainer
from sbert_entail.annotation import load_judgements
from sbert_entail.core.errors import DataError
from tests import parts

UNSAFE = ("=1+1 <script>alert(1)</script>", "-A dog \u202e runs.")
PAIRS = [UNSAFE, *parts.PAIRS]


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_sheets_are_filled_in_and_read_back(cli, kind):
    pd.DataFrame([*PAIRS, UNSAFE[::-1]], columns=["premise", "hypothesis"]).to_json("pairs.json", orient="records")
    words = ("sheets", "pairs.json", "--output", "out", "--annotators", "Ann", "Bo", *["--xlsx"] * (kind == "xlsx"))
    assert cli(*words, "--json").json["rows"] == 2 * len(PAIRS)
    assert "someone's work" in cli(*words).error
    assert "two judgements" in cli("agreement", "out").error
    for name in ("Ann", "Bo"):
        path = Path(f"out/{name}.{kind}")
        sheet = pd.read_csv(path) if kind == "csv" else pd.read_excel(path)
        place = {pair: row for row, pair in enumerate(zip(sheet.premise, sheet.hypothesis, strict=True))}
        assert min(abs(row - place[pair[::-1]]) for pair, row in place.items()) >= len(PAIRS) // 2
        assert any(text.startswith("'=" if kind == "csv" else "=1+1") for text in sheet.premise)
        labels = ["DN" if name == "Bo" and "script" in text else "E" for text in sheet.premise]
        sheet = sheet.assign(label=labels, justification="<b>why</b>", feasibility=7)
        if kind == "xlsx":  # pandas would write a formula.
            sheet = sheet.replace(UNSAFE[0], "'" + UNSAFE[0])
        sheet.to_csv(path) if kind == "csv" else sheet.to_excel(path)
    report = cli("agreement", "out", "--html", "report.html", "--json").json
    assert (report["agreement"], len(report["both_ways"])) == (pytest.approx(1 - 1 / 2 / len(PAIRS)), len(PAIRS))
    assert (report["disputed"][0]["premise"], report["disputed"][0]["hypothesis"]) == UNSAFE
    page = Path("report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(text in page for text in ("<script", "<b>why", "\u202e", "http:", "https:"))
    assert "--overwrite" in cli("agreement", "out", "--html", "pairs.json").error
    assert "-> -A dog \\u202e runs." in cli("agreement", "out").out


def test_a_name_cannot_leave_the_folder(cli, pairs_file):
    assert "names a file" in cli("sheets", pairs_file, "--output", "out", "--annotators", "../x").error


@pytest.fixture
def votes():
    """Each pair has three votes for entailment and one for contradiction, whatever its gold label."""
    table = parts.dataset(64).to_pandas().assign(annotator_labels=[list("EEEC")] * 64)
    table.assign(label=[LABELS[label] for label in table.label]).to_json("votes.jsonl", orient="records", lines=True)
    return "votes.jsonl"


def test_a_soft_label_is_the_weighted_sum_of_the_hard_ones(trained):
    loss, features = EntailmentLoss(trained.eval()), parts.features(trained)
    hard = torch.stack([loss(features, torch.full((12,), label)) for label in range(3)])
    soft = torch.tensor([0.5, 0, 1.5])
    torch.testing.assert_close(loss(features, soft.expand(12, 3)), hard @ soft)
    reordered = EntailmentLoss(trained, labels=LABELS[::-1])
    torch.testing.assert_close(reordered(features, soft.flip(0).expand(12, 3)), hard @ soft)
    with pytest.raises(DataError, match="Row 0 .* 0 or more"):
        loss(features, -soft.expand(12, 3))


def test_training_learns_the_shares_of_the_votes(cli, encoder, votes):
    words = ("--model", encoder, "--train", votes, "--projection", 64, "--epochs", 40, "--head-learning-rate", 0.2)
    assert cli("train", *words, "--soft-labels", "--weight-by", "agreement", "--output", "out", "--json").json
    np.testing.assert_allclose(
        EntailmentModel("out").predict_proba(parts.dataset(64)).mean(axis=0), [0.75, 0, 0.25], atol=0.05
    )
    model = EntailmentModel(encoder)
    data = load_judgements(votes).to_dataset().select_columns(["label", "hypothesis", "premise"])
    trainer = EntailmentTrainer(model, parts.arguments(), data)
    assert trainer.train_dataset.column_names == ["premise", "hypothesis", "label"]
    assert trainer.train().global_step == 3


def test_evaluation_against_the_votes(cli, saved, trained):
    pairs = [*parts.PAIRS[:3], parts.PAIRS[0][::-1]]
    shares = trained.predict_proba(pairs)
    best, worst = ([LABELS[label] for label in labels] for labels in (shares.argmax(axis=1), shares.argmin(axis=1)))
    rows = [[best[0]] * 3, [best[1], best[1], worst[1]], LABELS, [worst[3], worst[3], best[3]]]
    table = pd.DataFrame(rows).add_prefix("label").assign(**{"0 feasibility": [9, 7, 5, 2]})
    table.assign(premise=[pair[0] for pair in pairs], hypothesis=[pair[1] for pair in pairs]).to_csv("votes.csv")
    Path("marks.json").write_text(
        json.dumps([{"premise": p, "hypothesis": h, "loose": p == pairs[0][0]} for p, h in pairs[:2]])
    )
    words = ("evaluate", "--model", saved, "--data", "votes.csv", "--phenomena", "marks.json")
    report = cli(*words, "--json").json
    assert (report["accuracy"], report["no_majority"], report["feasibility"]) == (2 / 3, 1, {"right": 8, "wrong": 2})
    assert report["by_agreement"] == {
        "under 40%": {"pairs": 2, "accuracy": 0.5},
        "unanimous": {"pairs": 1, "accuracy": 1},
    }
    assert {name: row["accuracy"] for name, row in report["by_direction"].items()} == {"harder": 0, "easier": 1}
    assert report["by_phenomenon"]["loose definitions"]["with"] == {"pairs": 2, "accuracy": 0.5}
    assert (report["both_ways"]["pairs"], report["both_ways"]["one_right"]) == (1, 1)
    people = [[row.count(label) / 3 for label in LABELS] for row in rows]
    assert report["distance"]["jensen_shannon"] == pytest.approx(jensenshannon(people, shares, axis=1).mean(), abs=1e-4)
    assert "8.00 where right" in cli(*words).out
