"""What counts as a text that a model can read."""

from __future__ import annotations

import datetime
import numbers
import re

from sbert_entail.core.errors import DataError

MAX_TEXT = 1_000_000
FOR_OTHER_LANGUAGES = 'For languages other than English, use the model "ready-made-multilingual".'


class TextCutWarning(UserWarning):
    """Some texts were longer than the model reads."""

    def __str__(self) -> str:
        cut, total, limit = self.args
        return (
            f"{cut:,} of {total:,} distinct texts are longer than the model's limit of {limit} tokens, and were cut. "
            "Split them into sentences, or raise max_seq_length if the encoder allows it."
        )


class UnreadableTextWarning(UserWarning):
    """Some texts hold characters that the model cannot read. It takes their count and the first of them."""

    def __str__(self) -> str:
        count, first = self.args
        return (
            f"The model cannot read some characters in {count:,} of the texts, such as {first[:80]!r}. No text is "
            f"said to follow from one that differs from it there. Write symbols as words. {FOR_OTHER_LANGUAGES}"
        )


class OtherLanguageWarning(UnreadableTextWarning):
    """Some texts are not in English, which is all that the model reads. It takes their count and the first of them."""

    def __str__(self) -> str:
        count, first = self.args
        return f"{count:,} of the texts are not in English, such as {first[:80]!r}. {FOR_OTHER_LANGUAGES}"


def clean_text(value: object, role: str, where: str, holder: str = "pair") -> str:
    """A sentence without the space around it, or a ``DataError`` that names its ``role`` and ``where`` it is.

    A number or a date counts as text, since spreadsheets convert it unasked. No other object does.
    """
    if is_blank(value) or (isinstance(value, str) and value.isspace()):
        raise DataError(f"{where}: the {role} is empty. Fill it in, or remove the {holder}.")
    if not isinstance(value, (str, numbers.Number, datetime.date, datetime.time, datetime.timedelta)):
        raise DataError(f"{where}: the {role} is {type(value).__name__}, not text. Give one sentence as a string.")
    text = str(value).strip()
    if len(text) > MAX_TEXT:
        raise DataError(f"{where}: the {role} is over {MAX_TEXT:,} characters long. Split it into sentences.")
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise DataError(f"{where}: the {role} holds half of a character. Save the text as UTF-8.")
    return text


def in_context(text: str, context: str) -> str:
    """A statement as a judge reads it. ``context`` says what it is about, such as its headings or a question.

    >>> in_context("It takes no options.", "Commands > sync")
    '[Commands > sync] It takes no options.'
    """
    return f"[{context}] {text}" if context else text


def is_blank(value: object) -> bool:
    """Whether a cell is empty: white space, ``None``, or the missing value of NumPy or pandas."""
    if isinstance(value, str):
        return not value.strip(" \t\r\n\xa0\u200b\ufeff")
    try:
        return value is None or (not getattr(value, "ndim", 0) and bool(value != value))
    except TypeError:  # pandas' NA is neither equal nor unequal to itself.
        return True
