"""What a claim must have letter for letter from its sources: links, flags, paths, keys, quotations and numbers.

A judge reads for meaning, and takes ``--dry-run`` and ``--dryrun`` for the same.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cached_property
from keyword import iskeyword
from typing import Literal, NamedTuple

from sbert_entail.claims import numerals
from sbert_entail.claims.answers import INLINE_CODE, Part
from sbert_entail.core.languages import with_spaces_around_ascii
from sbert_entail.runtime.quantities import NUMBER_WORDS

# In prose, a number up to this is often a count or a step that the answer worked out, so it is left to the judge.
_LARGEST_COUNT = 12

_LINK = re.compile(r"(?:\bhttps?://|\bwww\.)[^\s<>\"'`\])]*[\w/]|\b[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_FLAG = re.compile(r"(?<![\w)*'\"-])['\"]?(--?[A-Za-z](?:[\w-]*\w)?)")
_PATH = re.compile(r"(?<![\w/.:*<>})~-])(?:(?:~|\.\.?)?/[\w.~-]+/|~/|[A-Z]:\\)[\w./\\~-]*[\w]")
# Words that only a program would use: snake_case, camelCase, and names of files or settings with a dot.
_IDENTIFIER = re.compile(
    r"(?<![\w./-])(?:[A-Za-z][A-Za-z\d]*(?:_[A-Za-z\d]+)+|[a-z]{2,}(?:[A-Z][a-z]{2,})+|[a-z][\w-]+(?:\.[a-z]{2,}\b)+)\b"
)
# In code: a setting that is given a plain value, an environment variable, a method, and a function with a long name.
_KEY = re.compile(
    r"""(?:^|[({,\s])["']?([A-Za-z][\w.-]+)["']?\s*(?:=(?!=)|:(?=\s))(?![\w. ]*\()"""
    r"|\b([A-Z]+(?:_[A-Z\d]+)+)\b|\.([A-Za-z]\w+)\(|(?<!def )\b([a-z]+[_A-Z]\w+)\(",
    re.MULTILINE,
)
# A line of a shell: its program and its subcommand. The shell's own commands come with any manual.
_COMMAND = re.compile(
    r"^[ \t$]*(?:sudo )?(?!(?:cd|ls|cp|mv|cat|echo|mkdir|export|source) |.*(?: = |[({]))"
    r"([a-z][\w-]+) (?:(?!my|your)([a-z][a-z-]+)(?!\S))?",
    re.MULTILINE,
)
# Comments and placeholders.
_NOT_LITERAL = re.compile(r"(?:^|\s)(?:#|//) .*|<[\w -]+>|(?<!\S)\S*path/to\S*", re.MULTILINE)
_QUOTATION = re.compile(r'(?<!\w)["“]([^"“”]*[^"“”?])["”](?!\w)')  # A quoted question is the user's, reworded.
_NUMBER = re.compile(r"(?<![\d.,])(\d{1,3}(?:,\d{3})+(?!\d)|\d{1,30})((?:\.\d{1,30})*)")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][A-Za-z]{2,}")
_DASHES = dict.fromkeys(map(ord, "\u2010\u2011\u2212"), "-")


class Exact(NamedTuple):
    """A ``"number"`` is in English notation, and a ``"numeral"`` in that of any language."""

    text: str
    kind: Literal["link", "flag", "word", "quotation", "number", "numeral"]


def exact_things(part: Part, *, any_language: bool = False) -> list[Exact]:
    """What the part must have taken from a source, in no order."""
    text = _normalised(part.text)
    things = [Exact(link, "link") for link in _LINK.findall(text)]
    text = _LINK.sub(" ", text)
    if part.kind == "code":
        return list(dict.fromkeys([*things, *_in_code(text)]))
    prose = _LINK.sub(" ", _normalised(part.plain))
    for found in INLINE_CODE.finditer(text):
        code = found["code"].strip()
        prose = prose.replace(code, " ", 1)
        is_one_name = re.fullmatch(r"[A-Za-z._~/][\w./~-]*(\(\))?", code) and not _NOT_LITERAL.search(code)
        things += [Exact(code.removesuffix("()"), "word")] if is_one_name else _in_code(code)
    things += [Exact(flag, "flag") for flag in _FLAG.findall(prose) if flag[1] == "-" or len(flag) == 2]
    prose = _NOT_LITERAL.sub(" ", prose)
    things += [Exact(word, "word") for word in (*_PATH.findall(prose), *_IDENTIFIER.findall(prose))]
    things += [Exact(quoted, "quotation") for quoted in _QUOTATION.findall(prose) if len(quoted.split()) > 2]
    if any_language:
        found_numerals = numerals.numerals(prose)
        things += [Exact(one, "numeral") for one in found_numerals if not one.isdecimal() or int(one) > _LARGEST_COUNT]
    else:
        things += _numbers(prose, above=_LARGEST_COUNT)
    return list(dict.fromkeys(things))


def _normalised(text: str) -> str:
    return with_spaces_around_ascii(text.translate(_DASHES))


def _in_code(code: str) -> Iterator[Exact]:
    """Other words of code are left alone, since most are examples, such as the name of a user's file."""
    code = _NOT_LITERAL.sub(" ", code)
    yield from (Exact(flag, "flag") for flag in _FLAG.findall(code))
    yield from (Exact(path, "word") for path in _PATH.findall(code))
    names = (name for pattern in (_KEY, _COMMAND) for groups in pattern.findall(code) for name in groups)
    yield from (Exact(name, "word") for name in names if name and not iskeyword(name))
    yield from _numbers(re.sub(r"[A-Za-z_]\w*", " ", code), above=1)


def _numbers(text: str, above: int) -> list[Exact]:
    found = _NUMBER.finditer(text)
    return [Exact(one[0], "number") for one in found if one[2] or int(one[1].replace(",", "")) > above]


def _value(number: str) -> Decimal | str:
    """Equal for 1,200 and 1200.0. A version such as 1.2.3 stays as it is."""
    return Decimal(number.replace(",", "")) if number.count(".") < 2 else number


def names(claim: str) -> list[str]:
    """Its capitalised words, but for those that start it or belong to its label."""
    return _NAME.findall(re.sub(r"^[^:]{,40}: ", "", claim))


def misspelt(names: Iterable[str], passage: str) -> list[str]:
    """The names that are a letter or two from one in the passage. A plural or a short form is not misspelt."""
    known = set(re.findall(r"[A-Z][A-Za-z]{2,}", passage))
    near = {name: difflib.get_close_matches(name, known, 1, cutoff=0.8) for name in names}
    return [name for name, found in near.items() if found and not (name in found[0] or found[0][:-1] in name)]


class ExactText:
    """A text in which to look things up."""

    def __init__(self, parts: Iterable[str]) -> None:
        text = _normalised("\n".join(parts))
        self._text = re.sub(r"--\[no-?\]([\w-]+)", r"--\1 --no-\1", text)

    @cached_property
    def _words(self) -> str:
        return _only_words(self._text)

    @cached_property
    def _values(self) -> set[Decimal | str]:
        values = {_value(found[0]) for found in _NUMBER.finditer(self._text)}
        values |= {_value(number) for number in re.findall(r"\d{1,30}", self._text)}
        return values | {Decimal(value) for words, value in NUMBER_WORDS.items() if f" {words} " in self._words}

    @cached_property
    def _values_in_any_language(self) -> set[Decimal]:
        return numerals.values_in(self._text) | {value for value in self._values if isinstance(value, Decimal)}

    def has(self, thing: Exact) -> bool:
        text = thing.text
        if thing.kind == "numeral":
            return numerals.is_among(text, self._values_in_any_language)
        if thing.kind == "number":
            return _value(text) in self._values
        if thing.kind == "quotation":  # The source may have more between its sentences, or where it has "..." or "[".
            return all(_only_words(piece) in self._words for piece in re.split(r"\.\.\.|[.!?] |…|\[.*?\]", text))
        if thing.kind == "link":
            return self._has_whole(re.sub(r"^https?://(www\.)?|/$", "", text), "", r"/?(?![\w/-]|\.\w)")
        if thing.kind == "flag":  # "-xf" is "-x" and "-f", and "-j4" is "-j" with a value.
            letters = [f"-{letter}" for letter in text[1:].rstrip("0123456789")]
            return self._has_whole(text) or (text[1] != "-" and len(text) < 8 and all(map(self._has_whole, letters)))
        spellings = (text.rstrip("/"), text.lower(), text.capitalize())
        return any(self._has_whole(spelling, r"\w", r"(?!\w)") for spelling in spellings)

    def has_word(self, word: str) -> bool:
        return _only_words(word) in self._words

    def _has_whole(self, text: str, never_before: str = r"\w-", after: str = r"(?![\w-])") -> bool:
        found = re.finditer(re.escape(text) + after, self._text)
        return any(not re.fullmatch(rf"[\0{never_before}]", self._text[one.start() - 1 : one.start()]) for one in found)


def _only_words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])
