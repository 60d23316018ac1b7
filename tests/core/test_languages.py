"""Telling languages apart, and finding words, sentences and numbers in any script."""

import re
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sbert_entail.claims import numerals
from sbert_entail.core.languages import word_spans
from sbert_entail.data.sentences import split_sentences
from sbert_entail.lint.differences import differing_words
from sbert_entail.memory.parts import parts
from sbert_entail.search.words import words


@pytest.mark.parametrize(
    "sentences",
    [
        ["Die Miete steigt am 3. Mai um ca. 1.000 Euro.", "Frau Dr. Ott bzw. Herr Roth zahlt sie."],
        ["渡轮七点出发。", "自行车免费！"],
        ["船は七時に出ます。", "自転車は無料です。"],
        ["تغادر العبارة في السابعة.", "هل الدراجات مجانية؟"],
        ["नौका सात बजे चलती है।", "साइकिलें मुफ़्त हैं।"],
        ["เรือข้ามฟากออกเวลาเจ็ดโมงเช้า", "จักรยานขึ้นเรือได้ฟรี 2 คัน"],
    ],
)
def test_sentences_are_split(sentences):
    assert [sentence.text for sentence in split_sentences(" ".join(sentences))] == sentences


@pytest.mark.parametrize(
    ("first", "second", "changed"),
    [
        ("Die Fähre fährt nach Kiel.", "Die Fähre fährt nach Lübeck.", "Lübeck"),
        ("总部位于北京。", "总部位于上海。", "上海"),
        ("本社は東京にあります。", "本社は大阪にあります。", "大阪"),
        ("يقع المقر في دبي", "يقع المقر في بيروت", "بيروت"),
        ("दफ़्तर दिल्ली में है", "दफ़्तर मुंबई में है", "मुंबई"),
        ("ร้านเปิดวันจันทร์", "ร้านเปิดวันศุกร์", "ศุกร์"),
    ],
)
def test_words_are_matched_and_highlighted(first, second, changed):
    assert [piece.text for piece in differing_words(first, second)[1] if piece.differs] == [changed]
    assert words(second) - words(first) == words(changed)


@given(st.text(st.sampled_from("ab 1,.。北京市😀𠮷ि क‍ي\n") | st.characters(exclude_categories=["Cs"])))
def test_words_are_in_order_and_lose_nothing_but_space(text):
    spans = word_spans(text, re.compile(r"\w+|\S"))
    assert spans == sorted(spans)
    assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())


@given(st.integers(0, 10**9), st.sampled_from(["", "5", "25"]), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_keeps_its_value_in_any_notation(whole, fraction, marks):
    written = f"{whole:,}".replace(",", marks[0]) + (marks[1] + fraction) * bool(fraction)
    value = Decimal(f"{whole}.{fraction or 0}")
    assert numerals.numerals(f"kostet {written} Euro.") == [written]
    assert numerals.is_among(written, numerals.values_in(f"It costs {value:f} euros."))
    assert value * 7 + 1 not in numerals.readings(written)


@pytest.mark.parametrize(
    ("claimed", "source", "is_there"),
    [
        ("1,5", "1.5", True),
        ("15", "1,5", False),
        ("12,000", "1.2万", True),
        ("١٢٠٠", "1.200", True),
        ("120", "1.200", False),
    ],
)
def test_a_number_is_looked_up_by_its_value(claimed, source, is_there):
    assert numerals.is_among(claimed, numerals.values_in(source)) == is_there


@pytest.mark.parametrize(
    ("memory", "count"),
    [
        ("Ist Bäckerin und hält Hühner", 2),
        ("是面包师，养了几只鸡", 2),
        ("تعمل خبازة وتربي الدجاج", 2),
        ("Werkt als bakker en houdt kippen in de tuin", 2),
        ("Trabaja en una panadería del centro", 1),
    ],
)
def test_a_memory_is_cut_where_it_joins_two_facts(memory, count):
    assert len(parts(memory, any_language=True)) == count
