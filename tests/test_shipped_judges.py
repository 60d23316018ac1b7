"""The script that rebuilds the ready-made judges, on a tiny model of the same architecture."""

import gzip
import json
import random

import pytest
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch.nn.functional import nll_loss
from transformers import DebertaV2Config, DebertaV2ForSequenceClassification, PreTrainedTokenizerFast

from sbert_entail.core.labels import LABELS
from sbert_entail.training.replay import Pair
from shipped.judge import everyday, training
from shipped.judge.build import PLANS, Build
from shipped.judge.mixture import HELD_OUT, parts_of
from shipped.judge.weights import open_reader
from shipped.pairs import grounded

WORDS = ["[UNK]", "[CLS]", "[SEP]", "door", "gate", "open", "shut", "wide", "old"]
LABEL_OF = {"open": "entailment", "old": "neutral", "shut": "contradiction"}
PAIRS = [Pair(f"{thing} open", f"{thing} {word}", label) for thing in WORDS[3:5] for word, label in LABEL_OF.items()]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "pooler_hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    positions = {"relative_attention": True, "position_biased_input": False, "position_buckets": 8}
    config = DebertaV2Config(
        vocab_size=len(WORDS),
        num_hidden_layers=3,
        initializer_range=0.3,
        pos_att_type=["p2c", "c2p"],
        share_att_key=True,
        norm_rel_ebd="layer_norm",
        id2label=dict(enumerate(sorted(LABELS))),
        **sizes,
        **positions,
    )
    DebertaV2ForSequenceClassification(config).save_pretrained(folder)
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[UNK]", model_max_length=128).save_pretrained(folder)
    return {"model": str(folder), "revision": "main"}


def write_rows(data, name, rows):
    (data / name).parent.mkdir(parents=True, exist_ok=True)
    (data / f"{name}.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))


def test_the_fast_network_agrees_with_the_stock_model_on_padded_and_distant_tokens(base):
    reader, stock = open_reader(base, {}, 4, torch.float32), DebertaV2ForSequenceClassification
    model, generator = stock.from_pretrained(base["model"]), random.Random(0)
    tokens = [generator.choices(range(1, len(WORDS)), k=length) for length in (3, 20, 99)]
    expected = torch.cat([model(torch.tensor([one])).logits for one in tokens])[:, reader.columns]
    torch.testing.assert_close(reader.logits(tokens), expected, atol=1e-3, rtol=1e-3)


def test_a_stopped_pass_resumes_to_the_same_adapter(base, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_BATCH_TOKENS", 14)
    monkeypatch.setattr(training, "_SAVE_STEPS", 2)
    pairs = PAIRS * 4

    def trained(checkpoint):
        torch.manual_seed(0)
        reader = open_reader(base, {}, 4, torch.float32)
        training.train(reader, pairs, torch.zeros(len(pairs), 3), 0.01, tmp_path / checkpoint)
        return reader.network.adapter()

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as stopping, pytest.raises(KeyboardInterrupt):
        stopping.setattr(training.logger, "info", stop)
        trained("stopped")
    torch.testing.assert_close(trained("stopped"), trained("whole"))


def test_a_judge_learns_from_labels_and_a_second_learns_from_the_first(base, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_BATCH_TOKENS", 84)
    write_rows(tmp_path, "mnli/train", [pair._asdict() for pair in PAIRS * (HELD_OUT // 6 + 200)])
    unlabelled = [pair._replace(label="unlabelled")._asdict() for pair in PAIRS]
    write_rows(tmp_path, "paws_wiki/train", unlabelled * (HELD_OUT // 6 + 200))
    teacher = tmp_path / "teacher.safetensors"
    for file, part, taught in ((teacher, "mnli", []), (tmp_path / "pupil.safetensors", "paws_wiki", ["paws_wiki"])):
        passes = {"only": {"seed": 0, "rate": 0.02, "sizes": {part: 1200}, "taught": taught}}
        plan = {"base": base, "rank": 4, "passes": passes}
        Build(plan, tmp_path, tmp_path / part, base, teacher, torch.float32).write({}, {"doors": PAIRS}, file)
        answers = open_reader(base, load_file(file), 0, torch.float32).opinions(PAIRS).argmax(dim=1)
        assert [LABELS[answer] for answer in answers] == [pair.label for pair in PAIRS]


def test_the_everyday_passes_give_weights_that_a_later_pass_can_start_from(base, tmp_path):
    for name in everyday.PLANS:
        (tmp_path / name).mkdir()
        (tmp_path / name / "pairs.json").write_text(json.dumps({"doors": PAIRS * 16}))
    weights = everyday.train_everyday(base["model"], base["revision"], tmp_path, tmp_path)
    ranks = sum(plan["recipe"]["lora_rank"] for plan in everyday.PLANS.values())
    assert weights["down/pooler.dense.weight"].shape[0] == ranks
    labels = torch.tensor([LABELS.index(pair.label) for pair in PAIRS])
    before, after = (open_reader(base, one, 0, torch.float32).opinions(PAIRS) for one in ({}, weights))
    assert nll_loss(after, labels) < nll_loss(before, labels)


def test_the_plans_name_only_parts_that_exist(tmp_path):
    known = parts_of(tmp_path, random.Random(0)).keys()
    for plan in (one for judge in PLANS.values() for one in judge["passes"].values()):
        assert {*plan.get("vetted", ()), *plan.get("taught", ())} <= plan["sizes"].keys()
        assert plan["sizes"].keys() <= known


def test_a_sentence_of_an_answer_takes_the_label_of_its_marked_words(tmp_path):
    record = {"name": "Elm Cafe", "features": {"outdoorSeating": False, "music": None}}
    answer = "Elm Cafe is the name. It has tables outside."
    spans = [{"start": answer.index("tables"), "end": len(answer), "type": "Evident Conflict"}]
    row = {"question": None, "contexts": [json.dumps(record)], "answer": answer, "spans": spans}
    write_rows(tmp_path, "answers/ragtruth_train", [row])
    passage = "name: Elm Cafe features: outdoor seating: no; music: unknown"
    found = [list(grounded.ragtruth(tmp_path, random.Random(0), supported=side)) for side in (True, False)]
    assert found == [
        [(passage, "Elm Cafe is the name.", "entailment")],
        [(passage, "[Elm Cafe is the name.] It has tables outside.", "contradiction")],
    ]


def test_a_wide_passage_covers_each_part_of_a_claim_in_the_sources_order():
    spans = ["Dogs ride free.", "The ferry is blue.", "The ferry is very blue.", "Tea is served."]
    assert grounded.wide_passage(spans, "The ferry is blue, and dogs ride.", 40) == "Dogs ride free. The ferry is blue."
