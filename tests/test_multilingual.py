"""Other languages from end to end: the multilingual models read them, and the English ones say that they cannot."""

from pathlib import Path

import pytest

from sbert_entail import FactStore, Judge, check_claims
from sbert_entail.core.texts import UnreadableTextWarning

pytestmark = [pytest.mark.usefixtures("onnx_model", "judge"), pytest.mark.filterwarnings("ignore::UserWarning")]

NAME = "ready-made-multilingual"
GUIDES = {
    "en": "The first ferry leaves at 7 am. An adult ticket costs 1,250 crowns. Bicycles travel free.",
    "de": "Die erste Fähre geht um 7 Uhr. Eine Fahrkarte für Erwachsene kostet 1.250 Kronen. Räder fahren gratis mit.",
    "zh": "第一班渡轮早上7点出发。成人票价为1250克朗。自行车可以免费上船。",
}
PRICES = {"de": "Gerne! Erwachsene zahlen {} Kronen für die Fahrkarte.", "zh": "您好！成人票要{}克朗。"}
OPENS = ["Der Hofladen öffnet samstags um 8 Uhr.", "Der Hofladen öffnet samstags um 11 Uhr.", "Der Kiosk verkauft Eis."]


@pytest.mark.parametrize("text", ["Züchtet Bienen", "Cría abejas en el jardín", "養蜂をしている"])
def test_the_english_models_are_unsure_of_a_memory_and_name_the_remedy(text):
    outcome = FactStore().remember(text)
    assert (outcome.action, outcome.retired) == ("unsure", [])
    assert NAME in outcome.message


@pytest.mark.parametrize(
    "text",
    [
        "Shell: zsh",
        "Use pnpm",
        "Brews kombucha",
        "Married Ngozi Okonjo-Iweala",
        "Run `kubectl get pods -n prod`",
        "Is vegan",
    ],
)
def test_terse_english_names_and_code_are_read(text):
    assert FactStore().remember(text).action == "added"


@pytest.mark.parametrize(
    ("answer", "source"),
    [
        (PRICES["de"].format("1.250"), GUIDES["de"]),
        (PRICES["zh"].format("99"), GUIDES["en"]),
        ("Bicycles travel free.", GUIDES["de"]),
        ("Das steht leider nicht in den Unterlagen.", GUIDES["en"]),
    ],
)
def test_the_english_models_leave_an_answer_unchecked(answer, source):
    report = check_claims(answer, source)
    assert report.verdict == "unchecked"
    assert all(NAME in gap.reason for gap in report.unchecked)


def test_an_english_scan_is_incomplete_and_a_multilingual_one_finds_the_conflict(cli, multilingual):
    Path("laden.txt").write_text("\n".join(OPENS[::2]), encoding="utf-8")
    for flags in ([], ["--model", multilingual, "--judge-model", "ready-made"]):
        english = cli("conflicts", "laden.txt", "--fail", *flags)
        assert english.status == 4 and NAME in english.out
    assert cli("conflicts", "laden.txt", "--fail", "--model", multilingual).status == 0
    Path("laden.txt").write_text("\n".join(OPENS), encoding="utf-8")
    [found] = cli("conflicts", "laden.txt", "--model", multilingual, "--json").json["conflicts"]
    assert (found["first"]["line"], found["second"]["line"], found["judge"]) == (1, 2, multilingual)


def test_english_rules_for_numbers_leave_other_languages_alone(judge, multilingual, monkeypatch):
    pair = ("Das Päckchen wiegt ungefähr 1 kg.", "Das Päckchen wiegt ungefähr 1,000 g.")
    with pytest.warns(UnreadableTextWarning, match=NAME):
        judge.predict(pair)
    for reader in (Judge(), Judge(multilingual)):
        read, run = [], reader._backend.run
        monkeypatch.setattr(
            reader._backend, "run", lambda pairs, *rest, read=read, run=run: run(read.extend(pairs) or pairs)
        )
        reader.predict(pair)
        assert read == [pair]


@pytest.mark.parametrize(
    ("home", "hobbies", "moved"),
    [
        ("Wohnt in Rostock", ["Sammelt Briefmarken", "Sammelt Münzen"], "Ist nach Passau gezogen"),
        ("住在成都", ["收集邮票", "收集硬币"], "搬到了厦门"),
    ],
)
def test_a_memory_keeps_itself_current_and_its_store_keeps_its_model(home, hobbies, moved, multilingual):
    with FactStore("memory.db", model=multilingual) as store:
        assert [store.remember(text).action for text in (home, *hobbies)] == ["added"] * 3
    with FactStore("memory.db") as store:
        assert store.remember(moved).action == "replaced"
        assert [fact.text for fact in store] == [*hobbies, moved]


def test_half_a_line_is_not_lost(multilingual):
    store = FactStore(model=multilingual)
    store.remember("Wohnt in Rostock und sammelt Briefmarken")
    assert store.remember("Wohnt in Passau").retired == []


@pytest.mark.parametrize("source", GUIDES)
@pytest.mark.parametrize(("language", "right", "wrong"), [("de", "1.250", "1.520"), ("zh", "1250", "125")])
def test_an_answer_is_checked_against_a_source_in_any_language(language, right, wrong, source, multilingual):
    reports = [
        check_claims(PRICES[language].format(price), GUIDES[source], model=multilingual) for price in (right, wrong)
    ]
    assert [report.verdict for report in reports] == ["faithful", "unfaithful"]
    assert [claim.judge for claim in reports[0].claims] == [multilingual]


def test_a_translated_claim_is_found_in_a_long_source(multilingual):
    source = "\n\n".join([*(f"Berth {number} is for yachts." for number in range(110)), GUIDES["en"]])
    [claim] = check_claims("自行车可以免费上船。", source, model=multilingual).claims
    assert (claim.label, claim.evidence[0].text) == ("supported", "Bicycles travel free.")


def test_a_flag_is_looked_up_where_it_touches_other_words(multilingual):
    source = "使用--dry-run选项可以预览更改。"
    missing = [
        check_claims(f"用{flag}选项可预览更改。", source, model=multilingual).claims[0].missing
        for flag in ("--dry-run", "--dryrun")
    ]
    assert missing == [[], ["--dryrun"]]
