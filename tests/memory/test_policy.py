"""The policy, with judges whose answers are given. ``test_remember.py`` has the shipped ones."""

import random
import re

import numpy as np
import pytest

from sbert_entail.memory.parts import parts
from sbert_entail.memory.policy import decide
from sbert_entail.search.judges import Judges
from sbert_entail.search.results import Statement


class Told:
    """A judge that knows some conflicts and entailments, and finds all else neutral."""

    def __init__(self, conflicts=(), entailments=(), confidence=0.99, name="told"):
        self.labels_of = dict.fromkeys(entailments, 0) | {way: 2 for pair in conflicts for way in (pair, pair[::-1])}
        self.confidence, self.name, self.read = confidence, name, []

    def predict_proba(self, pairs, show_progress_bar=None):
        self.read += pairs
        answers = np.zeros((len(pairs), 3))
        for answer, pair in zip(answers, pairs, strict=True):
            answer[1] = 1 - self.confidence
            answer[self.labels_of.get(pair, 1)] += self.confidence
        return answers


def decided(text, stored, *judges, checker=None):
    return decide(text, [Statement(*item) for item in enumerate(stored)], Judges(*judges), checker)


@pytest.mark.parametrize(
    ("told", "action", "retired", "relation"),
    [
        ({}, "added", [], None),
        ({"entailments": [("old", "new")]}, "known", [], "says as much"),
        ({"entailments": [("old", "new"), ("new", "old")]}, "known", [], "says as much"),
        ({"entailments": [("new", "old")]}, "refined", [1], "says less"),
        ({"conflicts": [("new", "old")]}, "replaced", [1], "conflicts"),
    ],
)
def test_the_actions_and_that_doubt_changes_nothing(told, action, retired, relation):
    decision = decided("new", ["other", "old"], Told(**told))
    assert (decision.action, decision.retired) == (action, retired)
    assert [(one.id, one.relation) for one in decision.related] == ([(1, relation)] if relation else [])
    assert (decision.known == Statement(1, "old")) == (action == "known")
    doubted = decided("new", ["other", "old"], Told(**told, confidence=0.7))
    assert (doubted.action, doubted.retired, doubted.known) == ("unsure" if told else "added", [], None)


def test_the_second_judge_decides_on_what_the_first_passes_on_and_assents_to():
    first, second = Told([("new", "old")]), Told()
    assert decided("new", ["other", "old"], first, second).action == "added"
    assert set(second.read) == {("new", "old"), ("old", "new")}
    large = Told([("new", "old")], name="large")
    decision = decided("new", ["old"], Told([("new", "old")], confidence=0.6), large)
    assert (decision.action, decision.related[0].judge) == ("replaced", "large")
    assert decided("new", ["old"], Told([("new", "old")], confidence=0.2), large).action == "unsure"


def test_a_judges_own_settings_count():
    judge = Told([("new", "old")], confidence=0.7)
    judge.settings = {"memory": {"sure_conflict": 0.6}}
    assert decided("new", ["old"], judge).action == "replaced"


def test_a_repeat_is_known_without_a_judge():
    assert decided("keeps  bees.", ["Keeps bees"], judge := Told()).action == "known"
    assert not judge.read


def test_a_line_is_retired_only_if_no_part_is_lost():
    line = "Rows at dawn and keeps bees"
    conflicts = [("new", line), ("new", "Rows at dawn")]
    half = decided("new", [line], Told(conflicts))
    assert (half.action, half.retired, half.related[0].relation) == ("unsure", [], "partly conflicts")
    assert decided("new", [line], Told(conflicts, [("new", "keeps bees")])).retired == [0]


def test_parts_that_the_text_starts_with_too_are_not_lost():
    old, new = "Rows at dawn and has one hive", "Rows at dawn and has two hives"
    assert decided(new, [old], Told([(new, old)])).action == "replaced"
    old, new = "Plays golf and tennis", "Gave up squash and tennis"
    assert decided(new, [old], Told([(new, old), (new, "tennis")])).action == "unsure"


def test_a_text_that_is_known_still_retires_what_it_outdates():
    decision = decided("new", ["same", "old"], Told([("new", "old")], [("same", "new")]))
    assert (decision.action, decision.retired) == ("replaced", [1])


def test_two_known_facts_in_one_text_are_not_merged():
    text = "Rows. Sings."
    judge = Told(entailments=[(text, "Rows"), (text, "Sings"), (text, text)])
    assert decided(text, ["Rows", "Sings"], judge).action == "known"


def test_texts_that_differ_in_words_and_in_unknown_symbols_are_never_the_same(onnx_model):
    texts = ("The lift is 🟢", "Lift: 🔴")
    judge = Told(entailments=[texts, texts[::-1]])
    decision = decided(texts[0], texts[1:], judge, checker=onnx_model.text_checker())
    assert (decision.action, [one.sure for one in decision.related]) == ("unsure", [False])


@pytest.mark.parametrize("seem_the_same", [True, False])
def test_what_the_model_cannot_read_is_neither_known_nor_simply_added(onnx_model, seem_the_same):
    texts = ("Lift: 🟢", "Lift: 🔴")
    judge = Told(entailments=[texts, texts[::-1]] * seem_the_same)
    decision = decided(texts[0], texts[1:], judge, checker=onnx_model.text_checker())
    assert (decision.action, decision.retired) == ("unsure", [])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Earns 41,500 a year.", ["Earns 41,500 a year"]),
        ("Banks with a credit union", ["Banks with a credit union"]),
        ("Lives in Bern with three cats", ["Lives in Bern", "three cats"]),
        ("Lives in New Haven, Connecticut", ["Lives in New Haven", "Lives in Connecticut"]),
        ("Works at Big Corp, married", ["Works at Big Corp", "married"]),
        ("Rows, sings, and knits (badly)", ["Rows", "sings", "knits", "badly"]),
        ("Age: 30\nTown: Bern", ["Age: 30", "Town: Bern"]),
        ("age: 30\ntown: bern", ["age: 30", "town: bern"]),
    ],
)
def test_parts(text, expected):
    assert parts(text) == expected


def test_parts_lose_no_word_but_those_that_join():
    generator, words = random.Random(0), ["Ann", "rows", "7", "Bern", "far"]
    for _ in range(300):
        text = " ".join(generator.choices([*words, "and", "with", ",", ".", "(", ";", "-"], k=generator.randint(1, 12)))
        assert set(re.findall(r"\w+", " ".join(parts(text)))) >= set(text.split()) & set(words)


def test_a_text_in_another_script_is_unsure(onnx_model):
    assert decided("อาศัยอยู่ในเชียงใหม่", ["Lives in Turin"], Told(), checker=onnx_model.text_checker()).action == "unsure"


def test_a_fact_on_another_topic_can_conflict_but_never_says_the_same():
    def action(**told):
        return decide("new", [Statement(0, "old")], Judges(Told(**told)), None, off_topic={0}).action

    assert [action(entailments=[pair]) for pair in (("new", "old"), ("old", "new"))] == ["added", "added"]
    assert action(conflicts=[("new", "old")]) == "replaced"
