import csv
import json

from sbert_entail.training.replay import KINDS, Family, families
from tests import parts


def texts_of(some):
    return {text for family in some for text in (family.anchor, *family.texts(*KINDS))}


def test_each_line_has_a_known_kind_and_a_text():
    for family in families() + families(held_out=True):
        assert family.variants, family
        assert all(kind in KINDS and text.strip() for kind, text in family.variants), family


def test_a_family_gives_each_labelled_direction_once():
    family = Family("", "A", (("same", "B"), ("follows", "C"), ("hedge", "D")))
    assert sorted(premise + hypothesis + label[0] for premise, hypothesis, label in family.pairs()) == [
        *("ABe", "ACe", "BAe", "BCe", "CAn", "CBn", "DAn", "DBn")
    ]


def test_nothing_is_trained_on_that_is_measured_on():
    trained, held_out = families(), families(held_out=True)
    assert held_out
    assert {family.anchor for family in held_out}.isdisjoint(family.anchor for family in trained)
    folder = parts.ROOT / "benchmarks" / "data"
    rows = list(csv.DictReader((folder / "dev-pairs.tsv").read_text("utf-8").splitlines(), delimiter="\t"))
    dev = {row[role] for row in rows for role in ("premise", "hypothesis")}
    assert texts_of(trained).isdisjoint(dev | set(json.loads((folder / "dev-store.json").read_bytes())["statements"]))
