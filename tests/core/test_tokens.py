import warnings

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from sbert_entail.core.texts import TextCutWarning, UnreadableTextWarning
from sbert_entail.core.tokens import TextChecker, differ_unread

PRIVATE_ICON = "\uf8ff"


@pytest.fixture
def checker():
    words = ["[UNK]", "the", "cafe", "is", "open", "."]
    tokenizer = Tokenizer(models.WordPiece({word: id_ for id_, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.enable_truncation(5)
    tokenizer.enable_padding(pad_id=5)
    return TextChecker(tokenizer)


@pytest.mark.parametrize("piece", ["✅", "❌", "東", "shut", PRIVATE_ICON])
def test_unknown_and_dropped_pieces_are_found(checker, piece):
    texts = ["The cafe is open.", f"The cafe is {piece}"]
    assert [unread.pieces for unread in checker.unread(texts)] == [(), (piece,)]
    with pytest.warns(UnreadableTextWarning, match=r"in 1 of the texts, such as 'The cafe is "):
        checker.warn(texts)


def test_accents_and_invisible_marks_lose_nothing(checker):
    with warnings.catch_warnings(action="error"):
        checker.warn(["The cafe\u0301\xa0is\u200d open\ufe0f.", "The café is open."])


def test_texts_that_differ_past_the_limit_differ_in_what_is_unread(checker):
    texts = ["The cafe is open.", "The cafe is open. Open.", "The cafe is open. The cafe."]
    assert len(set(checker.unread(texts))) == 3
    with pytest.warns(TextCutWarning, match="2 of 3 distinct texts .* 5 tokens"):
        checker.warn(texts)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("premise", "hypothesis", "expected"),
    [
        ("cafe ✅", "cafe ❌", True),
        ("cafe ❌", "cafe", True),
        ("cafe", "cafe ❌", True),
        ("cafe ✅ the ❌", "the ✅", True),
        ("cafe ✅ the ❌", "the ✅ cafe ❌", True),
        ("The cafe is open. The cafe.", "The cafe is open. Open.", True),
        ("cafe ✅ the ❌", "the ❌", False),
        ("the cafe ✅ is open", "cafe is open", False),
        ("the 東 is open", "東 is open.", False),
        ("cafe ✅.", "cafe ✅", False),
        ("The cafe is open. Open.", "The cafe is open.", False),
    ],
)
def test_a_difference_in_what_is_unread_is_found(checker, premise, hypothesis, expected):
    assert differ_unread(premise, hypothesis, checker.warn([premise, hypothesis])) == expected


@pytest.mark.parametrize(("english_words", "pieces"), [(100, ("д", "а")), (1, ())])
def test_another_script_is_read_only_by_a_vocabulary_that_is_not_english(english_words, pieces):
    words = ["[UNK]", "да", "β", *(f"word{number}" for number in range(english_words))]
    tokenizer = Tokenizer(models.WordLevel({word: id_ for id_, word in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    assert next(TextChecker(tokenizer).unread(["word0 да β"])).pieces == pieces
