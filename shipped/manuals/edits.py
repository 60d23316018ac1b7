"""Small changes, made by a program, that turn a manual's sentence into one that conflicts or agrees with it."""

from __future__ import annotations

import random
import re

_NUMBER = re.compile(r"(?<![\w.(#-])\d+(?![.,]?\d)")
_PATH = re.compile(r"(?<![\w:/.])~?/[\w.-]+(?:/[\w.%-]*\w)+")
_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]+")
# With these words, a sentence may hold together with its edited copy.
_HEDGE = re.compile(
    r"(?i)\b(example|e\.g|instance|such as|like|if|when|or|may|might|some|see|also|sometimes)\b|[:$]$|^\$"
)
_OPPOSITES = [
    ("True", "False"),
    ("true", "false"),
    ("Enabled", "Disabled"),
    ("enabled", "disabled"),
    ("is not", "is"),
    ("are not", "are"),
    ("will not", "will"),
    ("cannot", "can"),
    ("must not", "must"),
    ("should not", "should"),
    ("never", "always"),
    ("optional", "required"),
]
_SYNONYMS = [
    ("By default,", "Unless you change it,"),
    ("defaults to", "has the default"),
    ("must be", "has to be"),
    ("cannot", "is unable to"),
    ("is not", "isn't"),
    ("does not", "doesn't"),
    ("disabled", "turned off"),
    ("enabled", "switched on"),
    ("directory", "folder"),
    ("is required", "is mandatory"),
    ("never", "at no time"),
    ("removed", "deleted"),
    ("specify", "give"),
    ("option", "setting"),
    ("allows you to", "lets you"),
]


def conflicting_edits(text: str, flags: list[str], generator: random.Random) -> dict[str, str]:
    """One edit of each kind that fits the text. ``flags`` are those of its manual."""
    if _HEDGE.search(text) or not text[0].isupper():
        return {}
    edits = {}
    if len(paths := _PATH.findall(text)) == 1:
        folder = generator.choice(["/opt", "/srv", "/usr/share", "/var/lib", "~/.config", "/tmp"])
        edits["path"] = text.replace(paths[0], f"{folder}/{paths[0].rpartition('/')[2]}")
    if len(named := _FLAG.findall(text)) == 1 and re.search(r"(?i)\b(use|pass|with|using) (the )?--", text):
        edits["flag"] = text.replace(named[0], generator.choice(flags))
    if "default" in text.lower() and (number := _NUMBER.search(text)):
        other = int(number[0]) * generator.choice([1, 2, 10]) + generator.choice([1, 5, 10])
        edits["value"] = f"{text[: number.start()]}{other}{text[number.end() :]}"
    for one, other in _OPPOSITES:
        old, new = (one, other) if re.search(rf"\b{one}\b", text) else (other, one)
        if old not in ("is", "are", "will", "can") and len(re.findall(rf"\b{old}\b(?!')", text)) == 1:
            edits["opposite"] = re.sub(rf"\b{old}\b", new, text)
            break
    return {kind: edit for kind, edit in edits.items() if edit != text}


def agreeing_edit(text: str) -> str | None:
    """The text with other words for the same thing, so that a small change is not a sign of a conflict."""
    edited = text
    for old, new in _SYNONYMS:
        edited = re.sub(rf"\b{old}(?= )", new, edited)
    return None if edited == text else edited


def flags_in(texts: list[str]) -> list[str]:
    return sorted({flag for text in texts for flag in _FLAG.findall(text)})
