"""Splitting blocks into sentences that know where they are, and what they are about."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sbert_entail.core.languages import ENGLISH, language_of
from sbert_entail.data.blocks import LINE, Block, BlockKind
from sbert_entail.data.markup.plain import UNFINISHED, text_blocks

MAX_CONTEXT = 120
_LONGEST_LABEL = 80  # One heading or lead-in leaves room for another.
_LONGEST_ROW = 250  # A longer table row is split into sentences, which have its first cell as context.

# The splitter's time grows with the square of a paragraph's quotations, so it gets so many characters at once.
_WINDOW = 10_000
_USUAL_WRAP = 80
# The splitter takes "no.", "ill." and "5 m." for abbreviations. Before a capital they end a sentence, as any word in
# lower case or any date does, unless it is one of the few that lead up to a name.
_LAST_WORD = re.compile(
    r" (?!(?:v|vs|cf|eg|ie|viz|aka|incl|excl|esp|resp|approx|feat)\.)"
    r"(?:[a-z]+|Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec|Mon|Tues?|Wed|Thu|Fri|Sat|Sun|No|Inc|Ltd)(?=\. +[A-Z])"
)
# Thai ends a sentence with a space alone. One beside a number or a short phrase is only a pause.
_THAI_SENTENCE = re.compile(r"(?<=[\u0e01-\u0e4e]{12}) (?=[\u0e01-\u0e4e]{12})")
_BROKEN_WORD = re.compile(r"\b([^\W\d]+)([-\u00ad\u2010]) *(?:\r\n?|\n)\s*([^\W\d]+)")
_TERM_OF_ITEM = re.compile(r"(.{1,50}?)(?::| [-\u2013\u2014]+) ")


@dataclass(frozen=True)
class Sentence:
    """A sentence of a text.

    Attributes:
        text: exactly ``source[start:end]``, with any markup and line breaks.
        plain: what a model should read: one line, without markup. A table row has its headers in it.
        line: the line on which it starts, from 1; or the page, cell or paragraph, in a document that has no lines.
        kind: the block that holds it. A term that is being defined, such as an option, is a ``"heading"``.
        context: its headings, and then the terms and lead-ins that introduce it, joined by ``" > "``.
    """

    text: str
    plain: str
    start: int
    end: int
    line: int
    kind: BlockKind
    context: str = ""


def split_sentences(text: str, *, markdown: bool = False, code: bool = False) -> list[Sentence]:
    r"""The sentences of a text, in order, in linear time. A heading or a table row counts as one.

    With ``code``, so does each line of a code block.

    >>> found = split_sentences("# Fees\n- Dr. Lee pays **3.50**\n  a day. Guests do not.", markdown=True)
    >>> [(sentence.line, sentence.context, sentence.plain) for sentence in found]
    [(1, '', 'Fees'), (2, 'Fees', 'Dr. Lee pays 3.50 a day.'), (3, 'Fees', 'Guests do not.')]
    """
    from sbert_entail.data.markup.markdown import markdown_blocks

    blocks = markdown_blocks(text) if markdown else text_blocks(text)
    return [one for block, found in sentences_by_block(text, blocks) if code or block.kind != "code" for one in found]


def sentences_by_block(text: str, blocks: Iterable[Block]) -> Iterator[tuple[Block, list[Sentence]]]:
    """Each block of ``text`` that has words, with its sentences."""
    line_starts, words = [line.start() for line in LINE.finditer(text)], set(re.findall(r"\w+", text.lower()))
    outline = _Outline()
    for block in blocks:
        labels, sentences = outline.enter(block), []
        cuts = _sentence_starts(block)
        for (left, right), (start, end) in zip(
            itertools.pairwise([*cuts, None]), _spans(text, block, cuts), strict=True
        ):
            plain = block.plain[left:right] if block.kind == "code" else _unwrapped(block.plain[left:right], words)
            if not (plain := " ".join(plain.split())) or (block.kind == "code" and not re.search(r"\w", plain)):
                continue
            written = text[start:end]
            start, written = end - len(written.lstrip()), _trimmed(written)
            if block.numbers:
                line = _last_up_to(block.numbers, start - block.start)[1]
            else:
                line = bisect.bisect_right(line_starts, start)
            sentences.append(
                Sentence(written, plain, start, start + len(written), line, block.kind, as_context(labels))
            )
            # In "--jobs: How many to run. The default is 4.", the second sentence is about the option too.
            if block.kind == "list item" and len(sentences) == 1 and (term := _TERM_OF_ITEM.match(plain)):
                labels = [*labels, term[1]]
            elif block.kind == "table row" and len(sentences) == 1:
                labels = [*labels, plain.partition("; ")[0]]
        outline.leave(block, [sentence.plain for sentence in sentences])
        if sentences:
            yield block, sentences


class _Outline:
    """The headings by their level, and the terms and lead-ins by their depth, that stand above the next block."""

    def __init__(self) -> None:
        self._headings: dict[int, str] = {}
        self._lead_ins: dict[int, str] = {}

    def enter(self, block: Block) -> list[str]:
        """Drop what the block ends. What is left introduces it."""
        if block.level is not None:
            self._headings = {level: text for level, text in self._headings.items() if level < block.level}
            self._lead_ins = {}
        self._lead_ins = {depth: text for depth, text in self._lead_ins.items() if depth < block.depth}
        return [*self._headings.values(), *self._lead_ins.values()]

    def leave(self, block: Block, sentences: list[str]) -> None:
        if not sentences or block.kind in ("code", "table row"):
            return
        if block.level is not None:
            self._headings[block.level] = sentences[0]
        elif block.kind == "heading" or not sentences[-1].endswith((".", "!")):
            self._lead_ins[block.depth] = sentences[-1]
        elif block.kind == "list item":
            term = _TERM_OF_ITEM.match(sentences[0])
            self._lead_ins[block.depth] = term[1] if term else sentences[0]


def as_context(labels: list[str]) -> str:
    """As many of the nearest labels as fit."""
    kept = [label.rstrip(":") for label in labels]
    kept = [label if len(label) <= _LONGEST_LABEL else label[:_LONGEST_LABEL].rsplit(" ", 1)[0] for label in kept]
    kept = list(dict.fromkeys(filter(None, kept)))
    while len(" > ".join(kept)) > MAX_CONTEXT:
        del kept[0]
    return " > ".join(kept)


def _unwrapped(text: str, words: set[str]) -> str:
    """Join the words that a line's end broke. "-" is kept, unless the text has the same word without it."""

    def joined(found: re.Match[str]) -> str:
        is_one_word = found[2] != "-" or (found[1] + found[3]).lower() in words
        return found[1] + ("" if is_one_word else "-") + found[3]

    return _BROKEN_WORD.sub(joined, text)


def _last_up_to(pairs: list[tuple[int, int]], offset: int) -> tuple[int, int]:
    return pairs[bisect.bisect_right(pairs, offset, key=lambda pair: pair[0]) - 1]


def _trimmed(written: str) -> str:
    """Without the space around it, or the marks that start the next line of a block quote."""
    last_break = max(written.rfind("\n"), written.rfind("\r"))
    return (written[:last_break] if last_break > 0 and not written[last_break:].strip("\r\n\t >") else written).strip()


def _spans(text: str, block: Block, cuts: list[int]) -> Iterable[tuple[int, int]]:
    """The start and the end in the text of each sentence of a block."""
    if not block.anchors and text[block.start : block.end] != block.plain:  # As for a row, which gains its headers.
        return [(block.start, block.end)] * len(cuts)
    return itertools.pairwise([block.start, *(_offset(text, block, cut) for cut in cuts[1:]), block.end])


def _offset(text: str, block: Block, cut: int) -> int:
    """Where in the text the sentence begins that begins at ``cut`` in the block's plain form."""
    in_plain, in_text = _last_up_to(block.anchors, cut) if block.anchors else (0, block.start)
    offset = min(in_text + cut - in_plain, block.end)
    opening = re.search(r"(?<=\s)[*_`\[<\\]+$", text[max(block.start, offset - 9) : offset]) if block.anchors else None
    return offset - len(opening[0]) if opening else offset


def _sentence_starts(block: Block) -> list[int]:
    import sentencex

    if block.kind == "heading" or (block.kind == "table row" and len(block.plain) <= _LONGEST_ROW):
        return [0]
    if block.kind == "code":
        return [line.start() for line in LINE.finditer(block.plain)]
    flat, starts = re.sub(r"\s", " ", block.masked or block.plain), [0]
    language = language_of(flat) if ". " in flat else ENGLISH  # Only full stops are read in different ways.
    if language == ENGLISH:
        flat = _LAST_WORD.sub(lambda word: "z" * len(word[0]), flat)
    breaks = _deliberate_breaks(block.plain) if block.kind == "paragraph" else []
    breaks = sorted({*breaks, *(found.end() for found in _THAI_SENTENCE.finditer(flat))})
    for position, end in itertools.pairwise([0, *breaks, len(flat)]):
        starts.append(position)
        while position < end:
            window = flat[position : min(end, position + _WINDOW)]
            found = [position + one["start_index"] for one in sentencex.get_sentence_boundaries(language, window)][1:]
            starts += [at for at in found if flat[at - 1] == " " or not flat[at - 1].isascii()]  # Not in "os.Exit"
            # The window may have cut its last sentence short, so that one is read again.
            position = found[-1] if found and position + _WINDOW < end else position + _WINDOW
    # A piece with no letters, such as the "2." of a list within a line, is no sentence of its own.
    pieces = itertools.pairwise([*starts, len(flat)])
    return [0, *[right for left, right in pieces if any(map(str.isalpha, flat[left:right]))][:-1]]


def _deliberate_breaks(paragraph: str) -> Iterator[int]:
    """The starts of lines that wrapping cannot explain, as after a title or in a list with no marks or full stops."""
    lines = [line for line in LINE.finditer(paragraph) if line[1].strip()]
    is_wrapped = any(line[1].lstrip()[0].islower() for line in lines[1:])
    width = max((len(line[1]) for line in lines), default=0) if is_wrapped else _USUAL_WRAP
    for above, line in itertools.pairwise(lines):
        word, before = line[1].split()[0], above[1].rstrip()
        is_short = len(before) + len(word) < 0.7 * width and not (before[-1] == "." or UNFINISHED.search(before[-9:]))
        # The splitter would take "[1]" for a citation at the end of the line above.
        if (is_short and word[0].isupper()) or (before[-1] == "." and word[0] == "["):
            yield line.start()
