import random
import re

import pytest

from sbert_entail import LABELS, load_pairs
from sbert_entail.core.errors import DataError
from sbert_entail.training.teacher import Teacher
from shipped.edits import edits
from shipped.edits.families import MinimalPair, make_families, vocabulary
from shipped.edits.lexicon import GENERAL, OPPOSITE, RIVAL, SYNONYM, Lexicon
from shipped.edits.swaps import make_swaps
from shipped.edits.write import confirmed, main
from tests import parts

SENTENCES = parts.SEEN.premises
WORDS = vocabulary(SENTENCES) | {"hot", "cold", "legal", "illegal", "wet", "dry", "poodle", "dog", "long", "short"}


@pytest.fixture(scope="module")
def lexicons(wordnet):
    return Lexicon(WORDS), Lexicon(WORDS, held_out=True)


def test_relations_come_from_wordnet_and_from_our_lists(lexicons):
    def related(word, relation):
        return {other for lexicon in lexicons for other in lexicon.related(word, relation)}

    assert "illegal" in related("legal", OPPOSITE)
    assert "dog" in related("poodle", GENERAL)
    assert "Friday" in related("Monday", RIVAL)
    assert related("couch", SYNONYM) == {"sofa"}


def test_held_out_words_and_templates_are_never_trained_on(lexicons):
    def swapped(lexicon):
        pairs = [pair for family in make_families(SENTENCES, lexicon, 3000, 0) for pair in family]
        texts = [(p.premise.lower(), p.hypothesis.lower()) for p in pairs if p.kind in (OPPOSITE, RIVAL)]
        words = {word for p, h in texts for word in set(re.findall(r"\w+", p)) ^ set(re.findall(r"\w+", h))}
        return words - {"a", "an"}, {*lexicon.frames, *(text for _, templates in lexicon.kinds for text in templates)}

    (words, templates), (held_words, held_templates) = map(swapped, lexicons)
    assert len(held_words) > 20 < len(held_templates)
    assert not words & held_words
    assert not templates & held_templates


def test_families_are_seeded_and_each_label_follows_its_rule(lexicons):
    families = make_families(SENTENCES, lexicons[0], 500, 1)
    assert families == make_families(SENTENCES, lexicons[0], 500, 1) != make_families(SENTENCES, lexicons[0], 500, 2)
    pairs = {(pair.premise, pair.hypothesis): pair for family in families for pair in family}
    assert len({pair.kind for pair in pairs.values()}) == 8
    for (premise, hypothesis), pair in pairs.items():
        negated = [bool(re.search(r"\bnot\b|n't|\bfalse that", text)) for text in (premise, hypothesis)]
        assert premise != hypothesis
        if pair.kind == "negated antonym":
            assert pair.label == ("contradiction" if all(negated) else "entailment")
        elif pair.kind == "dropped":
            assert pair.label == ("entailment" if len(premise) > len(hypothesis) else "neutral")
        elif pair.kind == "negation":
            assert (pair.label, sum(negated)) == ("contradiction", 1)


def test_swaps_change_one_word_reach_rare_ones_and_spare_the_held_out(lexicons):
    rare = ["The price increased last year.", "The price decreased last month."]
    sentences = [*SENTENCES, *rare, *rare, *["Prices increase or decrease."] * 2]
    lexicon = Lexicon(vocabulary(sentences))
    families = make_swaps(sentences, lexicon, 400, 0)
    assert len(families) == 400
    assert families[:50] == make_swaps(sentences, lexicon, 50, 0) != make_swaps(sentences, lexicon, 50, 1)
    changes = [
        set(re.findall(r"\w+", pair.premise.lower())) ^ set(re.findall(r"\w+", pair.hypothesis.lower()))
        for family in families
        for pair in family
        if pair.label == "contradiction"
    ]
    assert {"increased", "decreased"} in changes
    assert all(len(words - {"a", "an"}) <= 2 and all(map(lexicon.has, words)) for words in changes)


@pytest.mark.parametrize(
    "sentence", ["No dog is in the park.", "Is the door open now?", "All dogs are very loud.", "It isn’t red at all."]
)
def test_sentences_that_reverse_an_edits_meaning_are_left_alone(sentence):
    assert not edits.is_plain(sentence)


def test_edits_keep_the_grammar():
    sentence = "A red car is near a red door."
    first, second = (word for word in edits.WORD.finditer(sentence) if word[0] == "red")
    assert edits.replace(sentence, first, "orange") == "An orange car is near a red door."
    assert edits.replace(sentence, second, "unique") == "A red car is near a unique door."
    assert edits.negate("She can swim well.", random.Random(0)) in ("She can't swim well.", "She cannot swim well.")
    assert edits.negate("A man who is tall runs.", random.Random(0)) is None
    assert [word[0] for word in edits.WORD.finditer("It's 2.5 or 1,000 well-known cats.")] == ["or", "cats"]


def test_a_missing_wordnet_says_what_to_install(monkeypatch):
    monkeypatch.setenv("WNSEARCHDIR", "nowhere")
    with pytest.raises(DataError, match="wordnet-base"):
        Lexicon(WORDS)


def test_a_pair_is_kept_if_the_teacher_confirms_what_it_rests_on(encoder):
    checks = [None, (*parts.PAIRS[0], "contradiction"), (*parts.PAIRS[1], "entailment")]
    pairs = [MinimalPair("It is hot.", "It is not cold.", "entailment", "kind", check) for check in checks]
    assert confirmed(pairs, Teacher(parts.make_teacher(encoder, list(LABELS), "contradiction"))) == pairs[:2]


def test_the_written_file_is_training_data(wordnet, pairs_file):
    main(["edits.jsonl", "--train", pairs_file, "--minimal-pairs", "10", "--word-swaps", "10", "--teacher", ""])
    assert {"entailment", "contradiction"} <= {LABELS[label] for label in load_pairs("edits.jsonl")["label"]}
