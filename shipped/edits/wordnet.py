"""The part of WordNet 3 that edits need, read from its database files."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sbert_entail.core.errors import DataError

NOUN, VERB, ADJECTIVE, ADVERB = "n", "v", "a", "r"
ANTONYM, HYPERNYM, HYPONYM, SIMILAR = "!", "@", "~", "&"

_FILES = {NOUN: "noun", VERB: "verb", ADJECTIVE: "adj", ADVERB: "adv"}
_SENSE_KEY_PARTS = {"1": NOUN, "2": VERB, "3": ADJECTIVE, "4": ADVERB, "5": ADJECTIVE}


@dataclass(frozen=True)
class Sense:
    """A set of synonyms. A pointer is ``(symbol, offset, from word, to word)``; word 0 stands for the whole set."""

    part: str
    topic: int
    words: tuple[str, ...]
    pointers: tuple[tuple[str, str, int, int], ...]


class WordNet:
    """Read from ``WNSEARCHDIR``, or from where Debian's ``wordnet-base`` puts it."""

    def __init__(self) -> None:
        self._folder = Path(os.getenv("WNSEARCHDIR") or "/usr/share/wordnet")
        self._entries: dict[tuple[str, str], str] = {}
        self._offsets: dict[tuple[str, str], list[str]] = {}
        self.counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for part, name in _FILES.items():
            self._entries |= {(part, line[:8]): line for line in self._lines(f"data.{name}")}
            for word, _, senses, *rest in map(str.split, self._lines(f"index.{name}")):
                self._offsets[word, part] = rest[-int(senses) :]
        for key, _, count in map(str.split, self._lines("cntlist.rev")):
            word, _, place = key.partition("%")
            self.counts[word][_SENSE_KEY_PARTS[place[0]]] += int(count)

    def words(self, part: str) -> list[str]:
        return [word for word, its_part in self._offsets if its_part == part and word.isalpha()]

    def senses(self, word: str, part: str, most: int = 1) -> list[Sense]:
        """The commonest first."""
        return [self._sense(part, offset) for offset in self._offsets.get((word, part), [])[:most]]

    def linked(self, sense: Sense, symbol: str) -> list[Sense]:
        return [self._sense(sense.part, offset) for kind, offset, _, _ in sense.pointers if kind == symbol]

    def antonyms(self, word: str, sense: Sense) -> list[str]:
        return [
            self._sense(sense.part, offset).words[target - 1]
            for kind, offset, source, target in sense.pointers
            if kind == ANTONYM and sense.words[source - 1] == word
        ]

    def share(self, word: str, part: str) -> float:
        """How often the word is this part of speech. One that was never counted is split evenly."""
        counts = self.counts.get(word) or Counter(other for other in _FILES if (word, other) in self._offsets)
        return counts[part] / max(1, counts.total())

    def _sense(self, part: str, offset: str) -> Sense:
        cells = self._entries[part, offset].partition("|")[0].split()
        end = 4 + 2 * int(cells[3], 16)
        pointers = (cells[start : start + 4] for start in range(end + 1, end + 1 + 4 * int(cells[end]), 4))
        return Sense(
            part,
            int(cells[1]),
            tuple(word.partition("(")[0] for word in cells[4:end:2]),
            tuple((kind, to, int(ends[:2], 16), int(ends[2:], 16)) for kind, to, _, ends in pointers),
        )

    def _lines(self, name: str) -> Iterator[str]:
        try:
            text = (self._folder / name).read_text(encoding="utf-8")
        except OSError as error:
            raise DataError(
                f"Minimal pairs need WordNet 3, and {self._folder / name} cannot be read. Install it "
                "(`apt install wordnet-base`), or set WNSEARCHDIR to its `dict` folder."
            ) from error
        return (line for line in text.splitlines() if line and not line.startswith(" "))
