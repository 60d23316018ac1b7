"""Labelled sentences for the model that tells claims from remarks: written ones, and real ones."""

from __future__ import annotations

import random
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from sbert_entail.claims.answers import Part, as_parts
from sbert_entail.data.documents import read_documents
from shipped.manuals.fetch import manual_folder, names
from shipped.pairs.public import read_rows, read_sentences

WRITTEN = tomllib.loads(Path(__file__).with_name("sentences.toml").read_text(encoding="utf-8"))

# How many sentences each template with a gap gives.
_FILLINGS = {"remark": 14, "lead_in": 8, "label": 20, "reply": 3, "assertion": 26}
# A real sentence that has none of these is taken for a claim. Those that have one are left out.
_PERHAPS_A_REMARK = re.compile(
    r"\b(I|me|my|passages?|answer|question|summary|overview|hope|information|context|mention\w*|provided?|see|example"
    r"|please|thanks?)\b|[^.]$",
    re.IGNORECASE,
)
_SMALL_TALK = re.compile(r"(I hope|I'm (sorry|glad|happy to)|Thank|Sorry|I (can't|don't) (say|tell|know)|Let me) ")
_NOUN_PHRASE = re.compile(r"\b(?:of|for|about|on) ((?:the )?[a-z]{4,}(?: [a-z]{4,})?)[.,]")


def labelled_parts(data: Path, seed: int = 0) -> list[tuple[Part, str]]:
    """Each is a "claim", a "remark" or a "reply"."""
    generator = random.Random(seed)

    def some(texts: Iterable[str], count: int) -> list[str]:
        distinct = sorted(set(texts))
        return generator.sample(distinct, min(count, len(distinct)))

    in_answers = [
        part.plain for row in read_rows(data, "answers/ragtruth_train")[::2] for part in as_parts(row["answer"])
    ]
    pages = [page for name in names("train") for page in read_documents(manual_folder(name))[:4]]
    in_manuals = [sentence for page in pages for sentence in page.sentences()]
    real = some(filter(_is_claim, in_answers), 1200) + some(
        (one.plain for one in in_manuals if _is_claim(one.plain)), 900
    )
    real += some(filter(_is_claim, read_sentences(data, "genericskb")), 300)
    lines = Path(__file__).with_name("passages.txt").read_text(encoding="utf-8").splitlines()
    written = [line[2:] for line in lines if line[:2] in ("+ ", "- ", "? ") and line[2] != "["]
    claims = [text for text in real + written if len(text) < 80 and text.endswith(".")]
    clauses = [text[0].lower() + text[1:-1] for text in claims if text.startswith(("The ", "You ", "It "))]
    gaps = WRITTEN | {"claim": claims}
    real_gaps = {"fact": clauses, "whether": [f"whether {clause}" for clause in clauses]}
    real_gaps["topic"] = _NOUN_PHRASE.findall(" ".join(real + in_answers))

    def filled(template: str) -> str:
        def gap(name: re.Match[str]) -> str:
            choices = real_gaps[name[1]] if name[1] in real_gaps and generator.random() < 0.5 else gaps[name[1]]
            text = filled(generator.choice(choices))
            return text[0].lower() + text[1:] if name[1] == "claim" and name.start() else text

        return re.sub(r"\{(\w+)\}", lambda name: gap(name) if name[1] in gaps else name[0], template)

    labelled = [(Part(text, text), "claim") for text in real + written]
    for group, count in _FILLINGS.items():
        label = {"assertion": "claim", "reply": "reply"}.get(group, "remark")
        for template in WRITTEN[group]:
            for _ in range(count if "{" in template else 2):
                text = filled(template)
                text = text if template == "{fragment}" else text[0].upper() + text[1:]
                labelled.append((Part(text, text, "title" if group == "label" else "sentence"), label))
    small_talk = some(filter(_SMALL_TALK.match, read_sentences(data, "tatoeba")), 250)
    labelled += [(Part(text, text), "remark") for text in small_talk]
    headings = some((one.plain for one in in_manuals if one.kind == "heading" and _is_label(one.plain)), 400)
    labelled += [(Part(text, text, "title"), "remark") for text in headings]
    bold = some((text for text in claims if len(text) < 55), 300) + [fact.capitalize() for fact in WRITTEN["fact"]] * 3
    return labelled + [(Part(text, text.rstrip(generator.choice([".", ".", ""])), "title"), "claim") for text in bold]


def _is_claim(text: str) -> bool:
    return 15 < len(text) < 150 and text[0].isupper() and not _PERHAPS_A_REMARK.search(text)


def _is_label(heading: str) -> bool:
    return bool(re.fullmatch(r"[A-Z][a-z]+( [A-Za-z]+){0,3}", heading))


def held_out_parts() -> list[tuple[Part, str]]:
    return [
        (Part(text, text.removeprefix("# "), "title" if text[0] == "#" else "sentence"), label)
        for group, label in (("remark", "remark"), ("reply", "reply"), ("assertion", "claim"))
        for text in WRITTEN["held_out"][group]
    ]
