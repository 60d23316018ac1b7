"""What checking returns: the answer's verdict, and each claim with its label and its evidence."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

Label = Literal["supported", "contradicted", "unsupported"]
Verdict = Literal["faithful", "unfaithful", "abstained", "unchecked"]
LABELS: tuple[Label, ...] = ("supported", "contradicted", "unsupported")
VERDICTS: tuple[Verdict, ...] = ("faithful", "unfaithful", "abstained", "unchecked")

FORMAT_VERSION = 1
# In place of a judge's name, where a search of the sources for a flag, a number or the like decided.
EXACT_MATCH = "exact match"


@dataclass(frozen=True)
class Evidence:
    """An unbroken passage of one source. Passages that the judge read together share a label and a probability.

    Attributes:
        source: the source's name.
        text: exactly ``source_text[start:end]``. For HTML, PDF and the like, that is the text that a reader sees.
        line: the line on which it starts, from 1, or whatever else ``unit`` names, such as the page.
        section: the headings above it, or the title of its record. It is empty if there are none.
        label: what it says of the claim. With ``"unsupported"``, it is only the nearest passage.
        plain: the text as the judge read it: without markup, and a table's row with its headers.
    """

    source: str
    text: str
    start: int
    end: int
    line: int
    section: str
    label: Label
    probability: float
    plain: str = ""
    unit: str = "line"


@dataclass(frozen=True)
class Claim:
    """One claim and its label.

    Attributes:
        probability: the probability of ``label``.
        support: the probability that the sources support the claim, whatever the label. Rank claims by this.
        evidence: the passages behind the label, the nearest first, and then any that dispute it.
        start, end: the offsets of ``text`` in the answer, or ``None`` if the claims were given as a list.
        checked: false for a claim that could not be read, which is ``"unsupported"``, and for an item of a list that
            claims nothing, which keeps its place as ``"supported"``. The report's counts leave both out.
        judge: the name of the judge that decided, or ``"exact match"``.
        missing: its links, flags, numbers and the like that the sources lack, and citations of no source.
        citations: the numbers of the sources that it cites. Only those can support it.
    """

    text: str
    label: Label
    probability: float
    support: float
    evidence: list[Evidence]
    start: int | None = None
    end: int | None = None
    checked: bool = True
    judge: str = ""
    missing: list[str] = field(default_factory=list)
    citations: list[int] = field(default_factory=list)

    @property
    def disputed(self) -> bool:
        """Whether one passage supports it and another contradicts it."""
        return {"supported", "contradicted"} <= {evidence.label for evidence in self.evidence}

    @property
    def passed(self) -> bool:
        """Whether it is supported, and not disputed."""
        return self.label == "supported" and not self.disputed


@dataclass(frozen=True)
class Unchecked:
    """A file that was skipped, a part of the answer that could not be checked, or a bad row, and why."""

    name: str
    reason: str


@dataclass(frozen=True)
class ClaimReport:
    """The result of ``check_claims``. A notebook shows it with each claim beside its evidence.

    Attributes:
        claims: in the order in which they were given.
        skipped: the sentences that claim nothing, such as greetings and refusals.
        answer: the text that was split into claims, or ``None`` if they were given as a list.
        risk: the probability that some claim lacks support. It is 1 if something is ``unchecked``.
    """

    claims: list[Claim]
    skipped: list[str]
    answer: str | None = None
    question: str | None = None
    risk: float = 0.0
    unchecked: list[Unchecked] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        """A claim that fails makes it ``"unfaithful"``, even if something else could not be checked."""
        checked = [claim for claim in self.claims if claim.checked]
        if not all(claim.passed for claim in checked):
            return "unfaithful"
        return "unchecked" if self.unchecked else "faithful" if checked else "abstained"

    @property
    def passed(self) -> bool:
        """Whether the answer is faithful, or asserts nothing."""
        return self.verdict in ("faithful", "abstained")

    @property
    def complete(self) -> bool:
        """Whether all of the answer and of its sources was read."""
        return not self.unchecked

    @property
    def counts(self) -> dict[Label, int]:
        """The number of checked claims with each label."""
        labels = [claim.label for claim in self.claims if claim.checked]
        return {label: labels.count(label) for label in LABELS}

    @property
    def share_supported(self) -> float:
        """The share of the checked claims that are supported. With none, it is 1 if the answer passed, or else 0."""
        total = sum(self.counts.values())
        return self.counts["supported"] / total if total else float(self.passed)

    @property
    def summary(self) -> str:
        """The verdict and the reason for it, in one line."""
        states = ["disputed" if claim.disputed else claim.label for claim in self.claims if claim.checked]
        parts = [f"{states.count('supported'):,} of {len(states):,} claims supported"] if states else []
        parts += [f"{states.count(state):,} {state}" for state in (*LABELS[1:], "disputed") if state in states]
        parts += [f"{len(self.unchecked):,} not checked"] if self.unchecked else []
        return f"{self.verdict.capitalize()}: {', '.join(parts) or 'the answer asserts nothing'}."

    def to_dict(self) -> dict[str, Any]:
        """Return the report as plain values, which ``json.dumps`` accepts."""
        totals = {name: getattr(self, name) for name in ("verdict", "passed", "complete", "share_supported", "counts")}
        claims = [asdict(claim) | {"disputed": claim.disputed} for claim in self.claims]
        return {"format_version": FORMAT_VERSION} | totals | asdict(self) | {"claims": claims}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> ClaimReport:
        """The report that ``to_dict`` gave."""
        claims = [
            _built(Claim, claim, evidence=[_built(Evidence, one) for one in claim["evidence"]])
            for claim in saved["claims"]
        ]
        return _built(cls, saved, claims=claims, unchecked=[Unchecked(**one) for one in saved.get("unchecked", [])])

    def to_html(self) -> str:
        """Return a page that needs no other file, no network and no script."""
        from sbert_entail.claims.page import report_page

        return report_page({"": self})

    def _repr_html_(self) -> str:
        from sbert_entail.claims.page import report_page

        return report_page({"": self}, fragment=True)


def _built(kind: Any, saved: Mapping[str, Any], **others: object) -> Any:
    return kind(**{one.name: saved[one.name] for one in fields(kind) if one.name in saved} | others)
