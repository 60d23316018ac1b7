"""Which language a text is in, and where its words are in any script."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

ENGLISH = "en"
# A text's language is told from so many of its first characters.
SAMPLE = 2000

# The detector's classes for English, for Nigerian Pidgin, which it sees in terse English, and for no language at all.
_READ_AS_ENGLISH = (ENGLISH, "pcm", "zxx")
# Code, flags, paths, links and numbers belong to no language.
_CODE = re.compile(r"`[^`]*`|(?<![!-~])(?:-|[!-~]*?(?:[\d_/\\=@<>{}]|\w\.\w|[a-z][A-Z]))[!-~]*")
_ENDING = re.compile(r"(?<=\w{4})(?:s|ed|ing)$")
_LETTERS = re.compile(r"[^\W\d_]+")
# The detector takes half a second to load, so it is not asked about a text in which these words are frequent.
_COMMON_ENGLISH = re.compile(r"\b(?:the|and|of|is|are|to|it|you|with|that|this|for|has|be|not|from|by|or|at)\b")
_LEAST_COMMON_SHARE, _FEWEST_WORDS, _SURE = 0.08, 5, 0.5
# Nor is it asked unless over this share of the words are missing from an English vocabulary.
_LEAST_UNKNOWN_SHARE = 0.2
# If all words are missing, English must be less than this times as likely as the best guess. With fewer, far less.
_MOST_ENGLISH_ODDS = 0.3
_BEYOND_LATIN = re.compile(r"[^\x00-\u02ff\u1e00-\u1eff\u2000-\u2bff\ufe0f]")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_BESIDE_UNSPACED = re.compile(rf"(?<=[{_UNSPACED}\u0600-\u064a])(?=[!-~])|(?<=[!-~])(?=[{_UNSPACED}\u0600-\u064a])")


def language_of(text: str) -> str:
    """The ISO code of a text's language. Where it is too short to tell, that is English."""
    prose = _prose(text)
    count = len(words_of(prose, _LETTERS))
    if count < _FEWEST_WORDS or len(_COMMON_ENGLISH.findall(prose.lower())) >= _LEAST_COMMON_SHARE * count:
        return ENGLISH
    language, probability = guesses(prose)[0]
    return language if probability >= _SURE and language not in _READ_AS_ENGLISH else ENGLISH


def is_foreign(text: str, is_known: Callable[[str], bool]) -> bool:
    """Whether a text in Latin letters is not English. ``is_known`` says whether an English vocabulary has a word."""
    prose = _prose(text)
    words = _LETTERS.findall(prose)
    unknown = [word for word in words if not (is_known(word) or is_known(_ENDING.sub("", word)))]
    if len(words) < 2 or (share := len(unknown) / len(words)) <= _LEAST_UNKNOWN_SHARE:
        return False
    if not any(word.islower() or word == words[0] for word in unknown):  # They are all names.
        return False
    ranked = guesses(prose)
    english = sum(probability for language, probability in ranked if language in _READ_AS_ENGLISH)
    return english < _MOST_ENGLISH_ODDS * share**2 * ranked[0][1]


def guesses(text: str) -> list[tuple[str, float]]:
    """Each language and its probability, the likeliest first."""
    return _detector().rank(text[:SAMPLE])


def word_spans(text: str, latin_word: re.Pattern[str]) -> list[tuple[int, int]]:
    """Where each word is. ICU finds them in other scripts, and there each mark of punctuation counts as one too."""
    if text.isascii() or not _BEYOND_LATIN.search(text):
        return [found.span() for found in latin_word.finditer(text)]
    from icu4py.breakers import WordBreaker

    spans, end = [], 0
    for piece in WordBreaker(text, ""):
        start, end = end, end + len(piece)
        if _BEYOND_LATIN.search(piece):
            spans += [] if piece.isspace() else [(start, end)]
        else:
            spans += [found.span() for found in latin_word.finditer(text, start, end)]
    return spans


def words_of(text: str, latin_word: re.Pattern[str]) -> list[str]:
    r"""The words, with no punctuation.

    >>> words_of("我住在北京。Ja, 2 Katzen!", re.compile(r"\w+"))
    ['我', '住在', '北京', 'Ja', '2', 'Katzen']
    """
    if text.isascii():
        return latin_word.findall(text)
    found = (text[start:end] for start, end in word_spans(text, latin_word))
    return [word for word in found if any(map(str.isalnum, word))]


def with_spaces_around_ascii(text: str) -> str:
    """In some scripts a flag, a path or a number touches the words beside it."""
    return text if text.isascii() else _BESIDE_UNSPACED.sub(" ", text)


def _prose(text: str) -> str:
    return _CODE.sub(" ", text[:SAMPLE])


@functools.cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
