"""Small edits to one sentence."""

from __future__ import annotations

import random
import re

from shipped.edits.lexicon import Lexicon
from shipped.edits.wordnet import ADJECTIVE, NOUN

WORD = re.compile(r"(?<![\w'\u2019.,$-])[A-Za-z0-9]+(?![\w'\u2019-]|[.,]\d)")

# Under these a more general word does not follow, or a negation has another scope.
_NOT_PLAIN = re.compile(
    r"""n['\u2019]t\b|[?"();:]|\b(no|not|never|nobody|nothing|none|neither|nor|cannot|without|few|only|all|every\w*|each|
    any\w*|if|unless|whether|or|but|than|most|because|when|while|may|might|could)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_AUXILIARY = re.compile(r"\b(is|are|was|were|will|can|should|would|am|(?:has|have|had)(?= been\b| \w+ed\b))\b")
_CONTRACTIONS = {"will": "won't", "can": "can't", "am": "am not"}
_DENIALS = ("It is not true that ", "It is false that ", "It is not the case that ")
_LAST_PHRASE = re.compile(r" (?:in|on|at|near|during) (?:the|a|an|his|her|their) \w+(?: \w+)?(?=\.?$)")
_LOWER_CASE_STARTS = re.compile(r"(The|A|An|It|He|She|They|We|You|This|That|There|These|Those|Our|My|His|Her|Your)\b")


def is_plain(sentence: str, longest: int = 14) -> bool:
    """A short, positive statement, of which an edit has the meaning that its rule says."""
    return 4 <= len(sentence.split()) <= longest and sentence[0].isupper() and not _NOT_PLAIN.search(sentence)


def with_articles(sentence: str) -> str:
    """Make "a" and "an" agree with the next word's spelling."""
    sentence = re.sub(r"\b([Aa]) (?=[aeioAEIO]|u[^nst]|un[^i])", r"\1n ", sentence)
    return re.sub(r"\b([Aa])n (?=[b-df-gj-np-tv-z]|h(?!our|on|eir))", r"\1 ", sentence)


def replace(sentence: str, word: re.Match[str], other: str) -> str:
    other = other[0].upper() + other[1:] if word.start() == 0 else other
    return with_articles(sentence[: word.start()] + other + sentence[word.end() :])


def spelling(word: re.Match[str], lexicon: Lexicon, relation: str) -> str:
    """A capital at the start of a sentence may or may not belong to the word."""
    return word[0] if word.start() or lexicon.related(word[0], relation) else word[0].lower()


def negate(sentence: str, generator: random.Random) -> str | None:
    verb = _AUXILIARY.search(sentence)
    if verb is None or re.search(r"\b(that|who|which|and|some\w*)\b", sentence[1 : verb.end() + 9]):
        return None
    spelt_out = "cannot" if verb[0] == "can" else f"{verb[0]} not"
    negated = generator.choice((spelt_out, _CONTRACTIONS.get(verb[0], f"{verb[0]}n't")))
    return sentence[: verb.start()] + negated + sentence[verb.end() :]


def deny(sentence: str, generator: random.Random) -> str:
    start = sentence[0].lower() if _LOWER_CASE_STARTS.match(sentence) else sentence[0]
    return generator.choice(_DENIALS) + start + sentence[1:]


def drop_modifier(sentence: str, lexicon: Lexicon, generator: random.Random) -> str | None:
    """Leave out an adjective between an article and its noun, or a closing phrase of place."""
    spans = [
        found.span(1)
        for found in re.finditer(r"\b(?:[Aa]n?|[Tt]he|his|her) (?=([a-z]+ )([a-z]+))", sentence)
        if lexicon.is_a(found[1].strip(), ADJECTIVE) and lexicon.is_a(found[2], NOUN)
    ]
    phrase = _LAST_PHRASE.search(sentence)
    if phrase and len(sentence[: phrase.start()].split()) > 3 and not _AUXILIARY.search(sentence, phrase.start() - 4):
        spans.append(phrase.span())
    if not spans:
        return None
    start, end = generator.choice(spans)
    return with_articles(sentence[:start] + sentence[end:])


def fill(template: str, word: str, generator: random.Random | None = None) -> str:
    """The template's sentence about ``word``, or with a ``generator`` its negation."""
    sentence = with_articles(template.replace("~", "not " if generator else "").format(word))
    if generator and generator.random() < 0.4:
        return re.sub(r"\b(is|are|was|were|has|have|would) not\b", r"\1n't", sentence)
    return sentence
