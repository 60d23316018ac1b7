"""What a model leaves unread: the end of a long text, characters that mean nothing to it, and other languages."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sbert_entail.core import languages
from sbert_entail.core.texts import OtherLanguageWarning, TextCutWarning, UnreadableTextWarning

if TYPE_CHECKING:
    from tokenizers import Encoding, Tokenizer

_BATCH = 256
# Spaces, accents, joiners and control characters: a tokenizer may drop these and lose no meaning.
_MEANINGLESS = ("Z", "M", "Cf", "Cc")
# Emoji, ticks and other pictures. A tokenizer may know them, but text seldom teaches a model what they assert.
_PICTURES = re.compile("[\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]+")
# Letters that are not Latin. A lone Greek one is left out, since English uses those as symbols.
_OTHER_SCRIPTS = re.compile(r"[\u0370-\u03ff]{2,}|[^\W\x00-\u03ff\u1e00-\u1eff\u2000-\u24ff\ufb00-\ufb06]+")
_WORD = re.compile(r"\w+|[^\w\s!-~]")
# Only an English vocabulary has a token for each of these.
_ENGLISH_WORDS = ("although", "whether", "throughout", "neighbourhood", "yesterday")
# A text with a greater share of letters in other scripts is in another language.
_MOST_OTHER_LETTERS = 0.2


class Unread(NamedTuple):
    """What a model does not see of one text: the ``pieces`` that it cannot read, and the ``tail`` that is cut off."""

    pieces: tuple[str, ...]
    tail: str


class TextChecker:
    """Finds what a model cannot see in texts.

    Args:
        tokenizer: truncating at the model's limit, if it has one. It is not changed, so threads may share it.
        prompt: what the model puts before each text.
    """

    def __init__(self, tokenizer: Tokenizer, prompt: str = "") -> None:
        self._tokenizer, self._prompt = tokenizer, prompt
        self.limit = (tokenizer.truncation or {}).get("max_length")
        names = (getattr(tokenizer.model, "unk_token", None), "[UNK]", "<unk>")
        self._unknown_ids = {tokenizer.token_to_id(name) for name in names if name}

    def warn(self, texts: Sequence[str]) -> dict[str, Unread]:
        """Warn if any of these distinct texts is cut or partly unreadable, and return what is unread of those."""
        unread = {text: one for text, one in zip(texts, self.unread(texts), strict=True) if any(one)}
        if cut := sum(bool(one.tail) for one in unread.values()):
            warnings.warn(TextCutWarning(cut, len(texts), self.limit), stacklevel=2)
        if unreadable := [text for text, one in unread.items() if one.pieces]:
            warnings.warn(UnreadableTextWarning(len(unreadable), unreadable[0]), stacklevel=2)
        if foreign := [text for text in texts if text not in unread and self.is_foreign(text)]:
            warnings.warn(OtherLanguageWarning(len(foreign), foreign[0]), stacklevel=2)
        return unread

    @property
    def is_multilingual(self) -> bool:
        return not _knows_only_latin(self._tokenizer)

    @property
    def reads_only_english(self) -> bool:
        return _reads_only_english(self._tokenizer)

    def is_foreign(self, text: str) -> bool:
        """Whether the model reads only English, and the text begins in another language."""
        return self.reads_only_english and _is_foreign(self._tokenizer, text[: languages.SAMPLE])

    def unread(self, texts: Sequence[str]) -> Iterator[Unread]:
        """One for each text. Where two texts differ in it, the model cannot know that they say the same."""
        for start in range(0, len(texts), _BATCH):
            batch = [self._prompt + text for text in texts[start : start + _BATCH]]
            yield from map(self._unread, batch, self._tokenizer.encode_batch(batch))

    def _unread(self, text: str, encoding: Encoding) -> Unread:
        places = []
        if not self._unknown_ids.isdisjoint(ids := encoding.ids):
            places += [place for id_, place in zip(ids, encoding.offsets, strict=True) if id_ in self._unknown_ids]
        if not text.isascii():
            lost = set(filter(self._is_dropped, set(text))).union(*_PICTURES.findall(text))
            if (foreign := _OTHER_SCRIPTS.findall(text)) and _knows_only_latin(self._tokenizer):
                lost = lost.union(*foreign)
            places += [(at, at + 1) for at, character in enumerate(text) if character in lost]
        pieces = (text[start:end].strip() for start, end in sorted(set(places)))
        tail = ""
        if encoding.overflowing:  # The last token may end inside the last character, so one character is read again.
            end = max(end for _, end in encoding.offsets)
            tail = text[max(0, end - 1) :]
        return Unread(tuple(filter(None, pieces)), tail)

    def _is_dropped(self, character: str) -> bool:
        normaliser = self._tokenizer.normalizer
        if normaliser is None or character.isascii() or unicodedata.category(character).startswith(_MEANINGLESS):
            return False
        return not normaliser.normalize_str(character).strip()


def differ_unread(premise: str, hypothesis: str, unread: Mapping[str, Unread]) -> bool:
    """Whether the model cannot know that the premise entails the hypothesis, given what is ``unread`` of texts.

    That is so if the two differ only in what is unread, or if the hypothesis has an unread part that the premise does
    not have in the same place.
    """
    if premise == hypothesis or not (premise in unread or hypothesis in unread):
        return False
    known, stated = (unread.get(text, Unread((), "")) for text in (premise, hypothesis))
    if stated.tail not in premise:
        return True
    pieces = set(known.pieces + stated.pieces)
    premise_words, words = _WORD.findall(premise), _WORD.findall(hypothesis)
    lost = {word for word in {*premise_words, *words} if any(piece in word for piece in pieces)}
    if [word for word in premise_words if word not in lost] == [word for word in words if word not in lost]:
        return premise_words != words
    if len(lost) < 2 or len(words) < 2:  # With nothing to confuse it with, its place does not matter.
        return not lost & set(words) <= set(premise_words)
    neighbours = set(itertools.pairwise(premise_words))
    return any(
        pair not in neighbours
        for place, pair in enumerate(itertools.pairwise(words))
        if pair[1] in lost or (place == 0 and pair[0] in lost)
    )


def without_entailment(probabilities: np.ndarray) -> np.ndarray:
    """``(..., 3)`` probabilities, with that of entailment given to neutral."""
    return probabilities @ np.array([[0, 1, 0], [0, 1, 0], [0, 0, 1]], probabilities.dtype)


@functools.lru_cache(maxsize=4096)
def _is_foreign(tokenizer: Tokenizer, text: str) -> bool:
    other_letters = 0 if text.isascii() else sum(map(len, _OTHER_SCRIPTS.findall(text)))
    if other_letters > _MOST_OTHER_LETTERS * sum(map(str.isalpha, text)):
        return True
    return languages.is_foreign(text, functools.partial(_is_one_token, tokenizer))


@functools.lru_cache(maxsize=8)
def _reads_only_english(tokenizer: Tokenizer) -> bool:
    has_english = all(_is_one_token(tokenizer, word) for word in _ENGLISH_WORDS)
    return has_english and _knows_only_latin(tokenizer)


def _is_one_token(tokenizer: Tokenizer, word: str) -> bool:
    """WordPiece, SentencePiece and byte-level vocabularies each mark the start of a word in their own way."""
    return any(tokenizer.token_to_id(mark + word.lower()) is not None for mark in _start_marks(tokenizer))


@functools.lru_cache(maxsize=8)
def _start_marks(tokenizer: Tokenizer) -> list[str]:
    return [mark for mark in ("\u2581", "\u0120", "") if tokenizer.token_to_id(f"{mark}the") is not None][:1]


@functools.lru_cache(maxsize=8)
def _knows_only_latin(tokenizer: Tokenizer) -> bool:
    """An English model's vocabulary has letters of other scripts too, but they are far less than a tenth of it."""
    size = tokenizer.get_vocab_size()
    sample = tokenizer.decode_batch([[id_] for id_ in range(0, size, size // 500 + 1)])
    return sum(bool(_OTHER_SCRIPTS.search(token)) or "\ufffd" in token for token in sample) < len(sample) / 10
