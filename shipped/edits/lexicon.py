"""Which words can replace which, and how the meaning then changes."""

from __future__ import annotations

import itertools
import tomllib
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable
from importlib import resources
from typing import Any

from shipped.edits.wordnet import (
    ADJECTIVE,
    ADVERB,
    HYPERNYM,
    HYPONYM,
    NOUN,
    SIMILAR,
    VERB,
    Sense,
    WordNet,
)

OPPOSITE, RIVAL, SYNONYM, GENERAL = "antonym", "rival", "synonym", "general"

# WordNet's topics whose sister terms exclude each other: animals, artefacts, body parts, food, plants, substances.
_CONCRETE = {5, 6, 8, 13, 20, 27}
_TOPMOST, _USEFUL_TOPMOST = 3, {"person", "animal", "food", "plant", "object"}
# Words that WordNet lists, though in a sentence they are nearly always grammar.
_GRAMMAR = {
    *("are", "has", "was", "can", "may", "will", "have", "who", "even", "here", "there", "after", "about", "some"),
    *("other", "like", "just", "well", "yes", "not", "then", "also", "such", "very", "own", "one", "out", "too"),
}
_MOSTLY = 0.7
_HOLD_OUT_EVERY = 6
_LONG_LIST = 15


class Lexicon:
    """Our word lists and WordNet, kept to the words in ``vocabulary``.

    About one word in six is held out. A lexicon has either those or all the others, and the same goes for templates,
    so a model can be tested on edits that it was never shown.
    """

    def __init__(self, vocabulary: Container[str], *, held_out: bool = False) -> None:
        self._wordnet, self._vocabulary, self._held_out = WordNet(), vocabulary, held_out
        self._related: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._reserved: set[str] = set()
        ours = tomllib.loads(resources.files("shipped.edits").joinpath("words.toml").read_text("utf-8"))
        self._add_ours(ours)
        for part in (ADJECTIVE, ADVERB, NOUN, VERB):
            self._add_wordnet(part)
        self.frames = self._share(ours["frames"])
        self.kinds = [
            (words, templates)
            for kind in ours["kinds"]
            if len(words := list(filter(self.has, kind["words"].split()))) > 1
            and (templates := self._share(kind["templates"]))
        ]
        self.switches = [
            (switch["things"], states)
            for switch in ours["switches"]
            if not held_out and all(states := [list(filter(self.has, words)) for words in switch["states"]])
        ]
        self.adjectives = [
            word for word in self._related if self.is_a(word, ADJECTIVE, 0.4) and self.related(word, OPPOSITE)
        ]

    def related(self, word: str, relation: str) -> list[str]:
        """A held-out word may be generalised to any word, since "animal" cannot be held out with "fox"."""
        if word not in self._related or not self.has(word):
            return []
        anything = self._held_out and relation == GENERAL
        return [other for other in self._related[word][relation] if anything or self.has(other)]

    def is_a(self, word: str, part: str, share: float = _MOSTLY) -> bool:
        return self._wordnet.share(word, part) >= share

    def has(self, word: str) -> bool:
        """Whether the word is on this lexicon's side of the hold-out."""
        return (word.lower() in self._reserved) == self._held_out

    def _share(self, templates: list[str]) -> list[str]:
        return [text for n, text in enumerate(templates, 1) if (n % _HOLD_OUT_EVERY == 0) == self._held_out]

    def _link(self, word: str, relation: str, others: Iterable[str]) -> None:
        known = self._related[word][relation]
        known += [other for other in dict.fromkeys(others) if other != word and other not in known]

    def _reserve(self, *words: str) -> None:
        if zlib.crc32(min(words).lower().encode()) % (_HOLD_OUT_EVERY * len(words)) == 0:
            self._reserved.update(word.lower() for word in words)

    def _add_ours(self, ours: dict[str, Any]) -> None:
        for key, relation in (("opposites", OPPOSITE), ("synonyms", SYNONYM)):
            for pair in ours[key].split():
                for word, other in itertools.permutations(pair.replace("_", " ").split("/")):
                    self._link(word, relation, [other])
        for kind in ours["kinds"]:
            words = kind["words"].split()
            for word in words:
                self._link(word, RIVAL, words)
                self._link(word, GENERAL, [kind["general"]] if "general" in kind else [])
                if len(words) >= _LONG_LIST:
                    self._reserve(word)

    def _add_wordnet(self, part: str) -> None:
        wordnet = self._wordnet
        for word in wordnet.words(part):
            if len(word) < 3 or word in _GRAMMAR or word not in self._vocabulary or not self.is_a(word, part, 0.4):
                continue
            senses = wordnet.senses(word, part, 2)
            opposites = [other for sense in senses for other in wordnet.antonyms(word, sense) if other.islower()]
            for opposite in filter(str.isalpha, opposites):
                if opposite in self._vocabulary or opposite.endswith(word):
                    self._link(word, OPPOSITE, [opposite])
                    self._link(opposite, OPPOSITE, [word])
                    self._reserve(word, opposite)
            sense = senses[0]
            if part == VERB or not self._is_usual(word, sense) or self._related[word][RIVAL]:
                continue
            self._link(word, SYNONYM, self._usual_words([sense]))
            if part == ADJECTIVE and not opposites:  # "Scorching" is like "hot", so it is opposed to "cold".
                for head in wordnet.linked(sense, SIMILAR)[:1]:
                    others = wordnet.antonyms(head.words[0], head)
                    self._link(word, OPPOSITE, (other for other in others if other in self._vocabulary))
            elif part == NOUN:
                parents = wordnet.linked(sense, HYPERNYM)
                above = [*parents, *(other for parent in parents for other in wordnet.linked(parent, HYPERNYM))]
                self._link(word, GENERAL, self._usual_words(above))
                if sense.topic in _CONCRETE:
                    sisters = [one for parent in parents for one in wordnet.linked(parent, HYPONYM) if one != sense]
                    self._link(word, RIVAL, self._usual_words(sisters))

    def _usual_words(self, senses: Iterable[Sense]) -> list[str]:
        return [word for sense in senses for word in sense.words if self._is_usual(word, sense)]

    def _is_usual(self, word: str, sense: Sense) -> bool:
        """Whether a reader would take the word in this sense with no context."""
        if len(word) < 3 or word in _GRAMMAR or word not in self._vocabulary or word not in sense.words:
            return False
        if word.endswith("ing") or (sense.part == NOUN and word.endswith("s") and word[:-1] in self._vocabulary):
            return False  # More often a form of another word.
        if sense.part == NOUN and sense.topic == _TOPMOST and word not in _USEFUL_TOPMOST:
            return False
        return self.is_a(word, sense.part) and self._wordnet.senses(word, sense.part) == [sense]
