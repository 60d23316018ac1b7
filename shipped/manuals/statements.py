"""The statements of a manual, each with its context and a digest by which our own files refer to it."""

from __future__ import annotations

import functools
import hashlib
import re
from typing import NamedTuple

from sbert_entail.core.texts import in_context
from sbert_entail.data.sentences import split_sentences
from shipped.manuals.fetch import manual_folder


class Statement(NamedTuple):
    text: str
    context: str
    page: str
    kind: str

    @property
    def digest(self) -> str:
        """It depends on the letters and digits alone, so that it outlasts changes to how markup is read."""
        return hashlib.sha256(re.sub(r"[^a-z0-9]", "", self.text.lower()).encode()).hexdigest()[:6]

    @property
    def with_context(self) -> str:
        return in_context(self.text, self.context)


@functools.cache
def statements(manual: str) -> list[Statement]:
    found = []
    for path in sorted(manual_folder(manual).iterdir()):
        text = path.read_text("utf-8")
        text = _as_markdown(text) if path.suffix != ".md" else text
        lines, headings, lead_in = text.split("\n"), {}, ""
        for sentence in split_sentences(text, markdown=True):
            if sentence.kind == "heading":
                line = lines[sentence.line - 1]
                level = len(line) - len(line.lstrip("#")) or 1
                headings = {key: title for key, title in headings.items() if key < level} | {level: sentence.plain}
                lead_in = ""
                continue
            parts = [*headings.values(), *([lead_in] if lead_in and sentence.kind == "list item" else [])]
            while len(parts) > 1 and len(" > ".join(parts)) > 120:
                del parts[0]
            if sentence.kind == "paragraph":
                lead_in = sentence.plain if sentence.plain.endswith(":") else ""
            if 3 <= len(sentence.plain.split()) <= 55:
                found.append(Statement(sentence.plain, " > ".join(parts)[-120:], path.name, sentence.kind))
    return found


def _as_markdown(text: str) -> str:
    """Enough of reStructuredText to find its headings and its prose."""
    text = re.sub(r":[\w:]+:`[~!]?([^`<]+?)\s*(<[^`]+>)?`", r"`\1`", text)
    text = re.sub(r"`([^`<]+?)\s*<[^`]+>`_+", r"\1", text).replace("`_", "`")
    text = re.sub(r"(?m)^( *)\.\. (?:option|confval|data|py:data|cmdoption):: (.+)$", r"##### `\2`", text)
    text = re.sub(r"(?m)^(``[^`\n]+``)\n+(?= +\S)", r"##### \1\n\n", text)
    text = re.sub(r"(?m)^( *)\.\. (note|warning|tip|important)::", "", text)
    text = re.sub(r"(?m)^( *)\.\. .*\n(?:(?:\1 +.*)?\n)*", "\n", text)
    text = re.sub(r"(?m)^( *)(\S.*)::\n(?:(?:\1 +.*)?\n)*", r"\1\2:\n\n", text)
    marks: list[str] = []

    def heading(match: re.Match[str]) -> str:
        marks.extend({match[2]} - set(marks))
        return f"\n{'#' * min(4, marks.index(match[2]) + 1)} {match[1].strip()}\n"

    text = re.sub(r"(?m)^(?:[=~^*#+-]{3,}\n)?(.*\w.*)\n([=~^*#+-])\2{2,} *$", heading, text)
    return re.sub(r"(?m)^ +", "", text)
