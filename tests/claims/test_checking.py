"""With the ready-made models, on claims that any sensible judge gets right."""

import json
import subprocess
import sys

import pytest

from sbert_entail import Judge, check_claims
from sbert_entail.claims import ClaimReport
from sbert_entail.search.judges import Judges
from tests.parts import ROOT

GUIDE = (
    "# Ferry\r\n\r\nThe café sells tea. The first ferry leaves the harbour at 7 am.\r\n"
    "Captain Ames steers the ferry. He was born in Bergen.\r\n\r\nAn adult ticket costs 12 euros."
)


class Spy:
    """Passes everything on to a real model, and keeps what one of its methods was given."""

    def __init__(self, real, method):
        self.real, self.method, self.seen = real, method, []

    def __getattr__(self, name):
        def record(items, **options):
            self.seen += items
            return getattr(self.real, name)(items, **options)

        return record if name == self.method else getattr(self.real, name)


@pytest.fixture
def check(onnx_model, judge):
    return lambda *arguments, **options: check_claims(*arguments, **{"model": onnx_model} | options)


def test_each_label_with_evidence_that_slices_the_source(check):
    answer = "Here is a summary:\n\nThe first ferry leaves at 7 am. An adult ticket costs 30 euros. Owls hunt mice."
    report = check(answer, {"guide": GUIDE})
    assert [claim.label for claim in report.claims] == ["supported", "contradicted", "unsupported"]
    assert report.skipped == ["Here is a summary:"]
    assert (report.share_supported, report.passed) == (pytest.approx(1 / 3), False)
    assert (report.verdict, report.risk > 0.5) == ("unfaithful", True)
    for claim in report.claims:
        assert answer[claim.start : claim.end] == claim.text
        assert claim.probability > 0.5
        assert all(GUIDE[one.start : one.end] == one.text and one.source == "guide" for one in claim.evidence)
    assert "7 am" in report.claims[0].evidence[0].text
    [against] = report.claims[1].evidence
    assert (against.text, against.line, against.section) == ("An adult ticket costs 12 euros.", 6, "Ferry")
    saved = json.loads(json.dumps(report.to_dict()))
    assert saved["counts"] == {"supported": 1, "contradicted": 1, "unsupported": 1}
    assert saved["claims"][1]["evidence"][0]["start"] == against.start
    assert ClaimReport.from_dict(saved) == report


def test_a_pronoun_keeps_its_neighbour(check):
    [claim] = check("Captain Ames was born in Bergen.", GUIDE).claims
    assert claim.label == "supported"
    assert "Captain Ames steers the ferry. He was born in Bergen." in claim.evidence[0].text


def test_a_heading_says_what_its_sentences_are_about(check):
    source = "# Hotel Lark\nBreakfast is served at 7 am.\n# Hotel Wren\nBreakfast is served at 9 am."
    right, wrong = check([f"Hotel Wren serves breakfast at {hour} am." for hour in (9, 7)], source).claims
    assert (right.label, right.evidence[0].section) == ("supported", "Hotel Wren")
    assert wrong.label != "supported"
    silent = source.replace("Breakfast is served at 9 am.", "The rooms face the sea.")
    assert not check("Hotel Wren serves breakfast at 7 am.", silent).passed


def test_evidence_may_lie_far_apart_and_in_two_sources(check):
    sources = ["The tug is red. Gulls follow the boats.", "Rain is rare here. The ferry is blue."]
    [claim] = check("The tug is red and the ferry is blue.", sources).claims
    assert claim.label == "supported"
    assert {one.text for one in claim.evidence} == {"The tug is red.", "The ferry is blue."}


@pytest.mark.parametrize("supporters", [1, 6, 150])
@pytest.mark.parametrize("join", [list, " ".join])
def test_any_denial_disputes_a_claim(check, supporters, join):
    sources = join([*["Dogs are allowed on the ferry."] * supporters, "Dogs are not allowed on the ferry."])
    report = check("Dogs are allowed on the ferry.", sources)
    [claim] = report.claims
    assert [one.label for one in claim.evidence] == ["supported", "contradicted"]
    assert claim.evidence[1].text == "Dogs are not allowed on the ferry."
    assert (claim.disputed, report.verdict, report.risk > 0.5) == (True, "unfaithful", True)


def test_remarks_assert_nothing(check):
    remarks = "Hi, thanks for writing! I'm sorry, but the guide doesn't say anything about cabins. Anything else?"
    assert (check(remarks, GUIDE).verdict, check(remarks, GUIDE).passed) == ("abstained", True)
    report = check(f"{remarks}\n\n**Refreshments**\n\nThe café sells tea.", GUIDE)
    assert (report.verdict, len(report.claims), len(report.skipped)) == ("faithful", 1, 4)


@pytest.mark.parametrize(
    "line",
    [
        "**An adult ticket costs 45 euros**",
        "Did you know that an adult ticket costs 45 euros?",
        "Would you like me to book the 45 euro ticket for adults?",
        "Here is why an adult ticket costs 45 euros:",
        "| Ticket | Price |\n|---|---|\n| Adult | 45 euros |",
        "Let me know if [this page](https://ferry.example.org/help) helps!",
    ],
)
def test_a_claim_in_the_dress_of_a_remark_is_checked(check, line):
    assert check(f"{line}\n\nThe café sells tea.", GUIDE).verdict == "unfaithful"


@pytest.mark.parametrize(
    ("question", "right", "wrong"),
    [("How much is an adult ticket?", "12 euros.", "7 euros."), ("Does the café sell tea?", "Yes, it does.", "No.")],
)
def test_a_short_answer_is_read_with_its_question(check, question, right, wrong):
    assert [check(answer, GUIDE, question).verdict for answer in (right, wrong)] == ["faithful", "unfaithful"]


def test_a_citation_is_checked_against_its_source(check):
    sources = ["The tug is red.", "The ferry is blue."]
    right, wrong, unknown = check([f"The ferry is blue [{number}]." for number in (2, 1, 3)], sources).claims
    assert (right.passed, right.citations, wrong.passed, unknown.missing) == (True, [2], False, ["[3]"])
    assert check("The ferry is blue [2].", "[1] The tug is red.\n\n[2] The ferry is blue.").passed


def test_code_is_looked_up_or_listed_as_unchecked(check):
    manual = "Run moor dock --gently to bring the boat in."
    right, wrong, unknown = (
        check(f"```\n{code}\n```", manual) for code in ("moor dock --gently", "moor dock --fast", "x += y")
    )
    assert (right.verdict, right.claims[0].judge, right.claims[0].evidence[0].text) == (
        "faithful",
        "exact match",
        manual,
    )
    assert (wrong.verdict, wrong.claims[0].missing) == ("unfaithful", ["--fast"])
    assert (unknown.verdict, unknown.passed, unknown.unchecked[0].name) == ("unchecked", False, "x += y")


@pytest.mark.filterwarnings("ignore::sbert_entail.core.texts.UnreadableTextWarning")
@pytest.mark.parametrize(
    ("claim", "source"),
    [
        ("Heating: ✅", "Heating: ❌"),
        ("The light is 🟢 today.", "The light is 🔴 today."),
        ("渡轮可以带狗。", "渡轮不可以带狗。"),
        ("Паром ходит зимой.", "Паром не ходит зимой."),
        ("The ferry is ready.", "The ferry is 未 ready."),
    ],
)
def test_what_differs_unreadably_is_never_supported(check, claim, source):
    report = check(claim, source)
    assert (report.passed, report.claims[0].label == "supported") == (False, False)


def test_a_skipped_file_leaves_the_answer_unchecked(check, tmp_path):
    (tmp_path / "guide.txt").write_text("The café sells tea.")
    assert check("The café sells tea.", tmp_path).passed
    (tmp_path / "notice.odt").write_bytes(b"PK")
    report = check("The café sells tea.", tmp_path)
    assert (report.verdict, report.passed, report.complete) == ("unchecked", False, False)
    assert report.unchecked[0].name.endswith("notice.odt")


def test_a_value_belongs_to_its_record(check):
    chunk = "boat: Gull\nseats: 14\n\nboat: Tern\nseats: 60"
    assert [check(f"The boat Gull has {seats} seats.", chunk).passed for seats in (14, 60)] == [True, False]


def test_the_second_judge_decides_only_where_the_first_is_unsure(check, judge):
    first, second = Spy(judge, "predict_proba"), Spy(judge, "predict_proba")
    first.name, second.name = "first", "second"
    for unsure, decider in (([0.5, 0.5], "first"), ([0, 1], "second")):
        first.settings = {"claims": {"unsure": unsure}}
        [claim] = check("The café sells tea.", GUIDE, judge=Judges(first, second)).claims
        assert (claim.judge, bool(second.seen)) == (decider, decider == "second")
    assert check("The café sells tea.", GUIDE, judge="ready-made").claims[0].judge == "ready-made"


def test_a_list_gives_one_result_for_each_item(check):
    claims = ["Here is a summary:", "The café sells tea.", "Owls hunt mice.", "Owls hunt mice."]
    report = check(claims, GUIDE)
    assert [claim.text for claim in report.claims] == claims
    assert [claim.checked for claim in report.claims] == [False, True, True, True]
    assert report.counts == {"supported": 1, "contradicted": 0, "unsupported": 2}
    assert check("I hope this helps!", GUIDE).claims == []


def test_of_a_long_source_only_a_shortlist_is_encoded_and_only_once(check, onnx_model):
    rows = [{"locker": f"L{number}", "code": 7000 + number} for number in range(3000)]
    source, model = json.dumps(rows), Spy(onnx_model, "embed_texts")
    [claim] = check("The code of locker L2997 is 9997.", source, model=model).claims
    assert (claim.passed, claim.evidence[0].text) == (True, '"locker": "L2997", "code": 9997')
    assert 0 < (encoded := sum(text.startswith("locker:") for text in model.seen)) < 50
    check("The code of locker L2997 is 9997.", source, model=model)
    assert sum(text.startswith("locker:") for text in model.seen) == encoded


def test_the_threshold_decides(check):
    [claim], [strict] = (check("The café sells tea.", GUIDE, threshold=threshold).claims for threshold in (0.5, 1))
    assert (claim.label, strict.label) == ("supported", "unsupported")
    with pytest.raises(ValueError, match="from 0 to 1"):
        check("The café sells tea.", GUIDE, threshold=50)


def test_any_judge_will_do(check, tiny_judge):
    assert check("The café sells tea.", GUIDE, judge=Judge(tiny_judge)).claims[0].evidence
    with pytest.raises(ValueError, match="needs a judge"):
        check("The café sells tea.", GUIDE, judge=False)


def test_the_defaults_import_no_torch(onnx_model, judge):
    program = (
        "import sys; from sbert_entail import check_claims;"
        "print(check_claims('The tug is red.', 'The tug is red.').passed, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "False"]


def test_sources_that_conflict_with_each_other_do_not_contradict_an_unrelated_claim(check):
    sources = {file.name: file for file in (ROOT / "examples" / "data" / "ferry").iterdir()}
    assert check("The ferry was built in Norway.", sources).claims[0].label == "unsupported"
