import itertools
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st
from sentence_transformers import CrossEncoder

from sbert_entail.core.errors import DataError, HubError, ModelError
from sbert_entail.core.labels import LABELS
from sbert_entail.core.readme import NOTES_MARK
from sbert_entail.core.texts import UnreadableTextWarning
from sbert_entail.model.cross_encoder import TorchBackend, plain_tokenizer, save_judge
from sbert_entail.model.export import export_judge
from sbert_entail.ready_made import available
from sbert_entail.runtime import session
from sbert_entail.runtime.judge import Judge
from sbert_entail.runtime.windows import LongPairWarning, joined_verdict, split_pair
from tests import parts
from tests.loopback_hub import TOKEN

EVERYDAY = [
    ("The ticket costs 12 euros.", "The ticket costs 21 euros."),
    ("A woman is slicing an onion in the kitchen.", "Someone is cutting a vegetable."),
    ("The bridge was built of stone.", "My cousin plays the violin."),
    ("The crate weighs 3 kg.", "The crate weighs 3,000 g."),
]


@pytest.fixture(scope="module")
def tiny(tiny_judge):
    return Judge(tiny_judge)


def test_the_ready_made_judge_gives_verdicts(judge):
    assert judge.predict(EVERYDAY).tolist() == ["contradiction", "entailment", "neutral", "entailment"]
    assert judge.predict(EVERYDAY[0]) == "contradiction"
    assert judge.predict_proba([]).shape == (0, 3)
    assert (judge.labels, judge.max_tokens) == (LABELS, 509)


def test_the_large_judge_gives_verdicts(large_judge, judge):
    assert large_judge.predict(EVERYDAY).tolist() == ["contradiction", "entailment", "neutral", "entailment"]
    assert (large_judge.name, large_judge.max_tokens) == ("ready-made-large", 509)
    assert large_judge.fingerprint() != judge.fingerprint()


def test_a_verdict_depends_neither_on_the_batch_nor_on_threads(judge, monkeypatch):
    pairs = [*EVERYDAY, *parts.PAIRS]
    alone = np.array([judge.predict_proba(pair) for pair in pairs])
    monkeypatch.setattr(session, "usable_cores", lambda: 2)
    with ThreadPoolExecutor(3) as pool:
        for together in pool.map(judge.predict_proba, [pairs] * 3):
            np.testing.assert_allclose(together, alone, atol=1e-5)


def test_the_ready_made_judge_saves_as_an_ordinary_cross_encoder(judge, ready_judge, hub):
    judge.save("saved")
    hub.requests.clear()
    stock = CrossEncoder("saved", local_files_only=True)
    order = [stock.config.label2id[label] for label in LABELS]
    expected = judge.predict_proba(EVERYDAY)
    np.testing.assert_allclose(stock.predict(EVERYDAY[:3], apply_softmax=True)[:, order], expected[:3], atol=0.05)
    # Converting units goes with the judge.
    same_units = [(EVERYDAY[3][0], EVERYDAY[3][0])]
    np.testing.assert_array_equal(Judge(stock).predict_proba(EVERYDAY[3:]), Judge(stock).predict_proba(same_units))
    np.testing.assert_allclose(Judge(backend="torch").predict_proba(EVERYDAY), expected, atol=0.05)
    assert not hub.requests
    assert ModelCard.load("saved/README.md").data.base_model == "cross-encoder/nli-deberta-v3-xsmall"


def test_a_fact_at_the_far_end_of_a_long_premise_is_read(judge):
    premise = "The garden was quiet that morning. " * 75 + "The ferry leaves from Dover."
    with pytest.warns(LongPairWarning, match="1 of 1 distinct pairs"):
        assert judge.predict((premise, "The ferry leaves from Dover.")) == "entailment"


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_long_near_copy_is_read_where_it_differs(judge):
    shared = " ".join(f"Room {number} of the old museum shows maps and clocks." for number in range(60))
    premise = f"{shared} The cafe closes at five."
    assert judge.predict([(premise, f"{shared} The cafe closes at nine."), (premise, shared)]).tolist() == [
        "contradiction",
        "entailment",
    ]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "pair",
    [
        ("Backups: ✅", "Backups: ❌"),
        ("The label says 禁止吸烟.", "The label says 允许吸烟."),
        ("Вход бесплатный.", "Вход платный."),
        ("The line carries 50 Mb/s.", "The line carries 50 MB/s."),
        ("The film runs 2 hours 20 minutes.", "The film runs 2 hours."),
        ("The cap is 4 GiB.", "The cap is 4000 MiB."),
        ("The lake warmed by 5 °C.", "The lake warmed by 41 °F."),
    ],
)
def test_what_only_looks_the_same_is_never_entailed(judge, pair):
    probabilities = judge.predict_proba([pair, pair[::-1], (pair[0], pair[0])])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert not probabilities[:2, 0].any() and probabilities[2, 0] > 0


def test_any_cross_encoder_answers_in_our_order(tiny, tiny_judge):
    stock = CrossEncoder(str(tiny_judge), local_files_only=True)
    expected = stock.predict(parts.PAIRS, apply_softmax=True)[:, [1, 2, 0]]
    assert expected.std(axis=0).min() > 1e-3
    for judge in (tiny, Judge(stock), pickle.loads(pickle.dumps(tiny))):
        np.testing.assert_allclose(judge.predict_proba(iter(parts.PAIRS * 2)), np.tile(expected, (2, 1)), atol=1e-5)


def test_a_two_class_judge_counts_what_is_not_entailed_as_neutral(encoder):
    judge = Judge(parts.make_teacher(encoder, ["not_entailment", "entailment"], "not_entailment"))
    assert judge.labels == ("entailment", "neutral")
    np.testing.assert_allclose(judge.predict_proba(parts.PAIRS[0]), [0, 1, 0], atol=0.02)


@pytest.mark.parametrize("labels", [["LABEL_0"], ["LABEL_0", "LABEL_1"], ["entailment", "neutral", "other"]])
def test_a_cross_encoder_for_another_task_is_refused(encoder, labels):
    with pytest.raises(ModelError, match="id2label"):
        Judge(parts.make_teacher(encoder, labels, labels[0]))


def test_what_is_no_judge_is_refused(tiny_judge, trained, hub):
    with pytest.raises(ModelError, match="is a EntailmentModel"):
        Judge(trained)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        Judge("./missing")
    with pytest.raises(HubError, match="Check the name"):
        Judge("nobody/nothing")
    shutil.copytree(tiny_judge, "bare", ignore=shutil.ignore_patterns("tokenizer.json"))
    with pytest.raises(ModelError, match="tokenizer.json"):
        Judge("bare")


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([("a man", " ")], "Pair 0: the hypothesis is empty"),
        ([("a man", "a man"), (None, "a man")], "Pair 1: the premise is empty"),
        ([(object(), "a man")], "Pair 0: the premise"),
        ([(np.ones(4), "a man")], "Pair 0: the premise"),
        ("a man", "list of"),
        ([("a man", "a man"), ("a man " * 500, "a man " * 500)], "Pair 1 is too long"),
    ],
)
def test_bad_pairs_are_refused(tiny, pairs, message):
    with pytest.raises(DataError, match=message):
        tiny.predict(pairs)


def test_unreadable_text_gets_a_warning(judge):
    with pytest.warns(UnreadableTextWarning, match="🦩"):
        judge.predict(("The logo is 🦩.", "The logo is a bird."))


@pytest.fixture(scope="module")
def tokenizer(tiny_judge):
    return plain_tokenizer(CrossEncoder(str(tiny_judge), local_files_only=True))


@given(st.integers(1, 80), st.integers(1, 80), st.integers(8, 40))
def test_windows_fit_and_cover_both_texts(tokenizer, premise_words, hypothesis_words, room):
    texts = [[f"w{number}" for number in range(count)] for count in (premise_words, hypothesis_words)]
    windows = split_pair(tokenizer, *map(" ".join, texts), room)
    for words, side in zip(texts, windows, strict=True):
        assert set(" ".join(side).split()) == set(words)
    assert all(len(f"{premise} {hypothesis}".split()) <= room for premise, hypothesis in itertools.product(*windows))
    assert (len(windows[0]) * len(windows[1]) == 1) == (premise_words + hypothesis_words <= room)


def test_the_verdicts_of_windows_are_joined():
    entailed, neutral, contradicted = np.eye(3) * 0.7 + 0.1
    for windows, expected in (
        ([[neutral], [entailed]], entailed),
        ([[contradicted], [neutral]], contradicted),
        ([[entailed, neutral], [neutral, entailed]], entailed),
        ([[entailed, neutral]], neutral),
        ([[neutral, contradicted, entailed]], contradicted),
    ):
        np.testing.assert_array_equal(joined_verdict(np.array(windows)), expected)


def test_tokens_are_counted_without_a_limit(tiny):
    assert (tiny.count_tokens(["a man.", "a " * 100]), tiny.max_tokens) == ([3, 100], 29)


def test_a_save_keeps_facts_and_notes_and_replaces_nothing_unasked(tiny, tiny_judge):
    facts = {"Accuracy": {"<b>own</b> pairs": {"before": "50%", "after": "90%"}}}
    save_judge(CrossEncoder(str(tiny_judge), local_files_only=True), "first", facts=facts)
    Judge("first").save("second")
    card = Path("second/README.md")
    assert r"| \<b\>own\</b\> pairs | 50% | 90% |" in card.read_text()
    assert 'Judge("second")' in card.read_text()
    card.write_text(card.read_text() + "My notes.")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        tiny.save("second")
    tiny.save("second", overwrite=True)
    assert card.read_text().endswith(f"{NOTES_MARK}\nMy notes.") and "90%" not in card.read_text()


def test_settings_go_wherever_the_judge_goes(tiny_judge, hub):
    judge, settings = Judge(tiny_judge), {"search": {"threshold": 0.25}}
    assert (judge.name, judge.settings) == (str(tiny_judge), {})
    judge.settings |= settings
    judge.save("saved")
    CrossEncoder("saved", local_files_only=True).save("stock", create_model_card=False)
    export_judge(TorchBackend("saved"), "exported")
    Judge("exported").push_to_hub("user/settings", token=TOKEN)
    for name in ("saved", "stock", "exported", "user/settings"):
        assert (Judge(name).name, Judge(name).settings) == (name, settings)
    assert Judge("exported").fingerprint() == Judge("user/settings").fingerprint() != judge.fingerprint()


def test_a_fingerprint_follows_the_weights(tiny, tiny_judge):
    model = CrossEncoder(str(tiny_judge), local_files_only=True)
    assert Judge(model).fingerprint() == tiny.fingerprint()
    model.model.classifier.bias.data += 0.01
    assert Judge(model).fingerprint() != tiny.fingerprint()


def test_a_judge_is_pushed_and_loaded_by_its_name(tiny, hub):
    tiny.push_to_hub("user/judge", token=TOKEN, license="mit")
    np.testing.assert_array_equal(Judge("user/judge").predict_proba(parts.PAIRS), tiny.predict_proba(parts.PAIRS))
    card = ModelCard.load("user/judge")
    assert card.data.license == "mit" and 'Judge("user/judge")' in card.text


@pytest.mark.parametrize("fixture", ["judge-format-1", "exported-judge-format-1"])
def test_a_pinned_judge_that_is_cached_makes_no_request(fixture, hub):
    url = Judge(parts.ROOT / "tests" / "fixtures" / fixture).push_to_hub(f"user/{fixture}", token=TOKEN)
    Judge(f"user/{fixture}", revision=url[-40:])
    hub.requests.clear()
    Judge(f"user/{fixture}", revision=url[-40:])
    assert not hub.requests


def test_the_first_format_of_a_saved_judge_still_opens():
    folder = parts.ROOT / "tests" / "fixtures" / "judge-format-1"
    saved = json.loads(folder.with_suffix(".json").read_text())
    np.testing.assert_allclose(Judge(folder).predict_proba(saved["pairs"]), saved["probabilities"], atol=1e-4)


def test_the_commands_take_a_judge(cli, judge, tiny, pairs_file):
    assert cli("predict", "--judge", *EVERYDAY[0]).out.startswith("contradiction (")
    assert "not a judge" in cli("predict", "--judge", "--explain", *EVERYDAY[0]).error
    tiny.save("saved")
    truth = np.array(LABELS)[parts.SEEN.labels[:64]]
    accuracy = (tiny.predict(zip(parts.SEEN.premises[:64], parts.SEEN.hypotheses[:64], strict=True)) == truth).mean()
    for flags in (["--judge"], []):
        assert cli("evaluate", "--model", "saved", "--data", pairs_file, "--json", *flags).json["accuracy"] == accuracy


@pytest.mark.parametrize("model", available("judge"), ids=str)
def test_the_card_in_the_repository_is_the_shipped_one(model):
    shipped_card = (model.folder / "card.md").read_text(encoding="utf-8")
    assert (parts.ROOT / "model_cards" / f"{model.folder.name}.md").read_text(encoding="utf-8").endswith(shipped_card)
