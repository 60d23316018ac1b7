import pytest

from sbert_entail import __version__
from sbert_entail.cli.main import program


def parsed(name, *words):
    return program.get_command(None, name).make_context(name, list(words)).params


def test_a_flag_takes_several_values_up_to_the_next_flag():
    found = parsed("check", "answer.md", "--sources", "a", "b", "--fail", "--sources=c", "--sources", "d")
    assert (found["answer"], found["sources"], found["fail"]) == ("answer.md", ("a", "b", "c", "d"), True)
    found = parsed("train", "--train", "a", "b", "--shares", "5", "1", "--output", "out", "--no-dropout")
    assert (found["train"], found["shares"], found["dropout"], found["epochs"]) == (("a", "b"), (5, 1), False, None)


def test_a_text_may_start_with_a_dash():
    assert parsed("predict", "-5 degrees is cold.", "--json", "--dry-run prints only.")["texts"] == (
        "-5 degrees is cold.",
        "--dry-run prints only.",
    )
    assert parsed("predict", "--", "-q", "--json")["texts"] == ("-q", "--json")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["search", "a.txt", "A text.", "--html", "--fail"], "--html needs a value"),
        (["search", "a.txt", "A text.", "--model"], "--model needs a value"),
        (["search", "a.txt", "A text.", "--fial"], "--fail"),
        (["search", "a.txt", "A text.", "--cross-encoder", "x"], "No such option"),
        (["search", "a.txt", "A text.", "--top-k", "0"], "above 0"),
        (["search", "a.txt", "A text.", "--threshold", "nan"], "from 0 to 1"),
        (["search", "a.txt", "A text.", "--where", "user"], "key=value"),
        (["download", "\x1b[2J"], "\\x1b[2J"),
        (["serch"], "No such command"),
        ([], "Commands:"),
    ],
)
def test_wrong_usage_has_status_2(cli, words, message):
    outcome = cli(*words)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert "\x1b" not in outcome.err


def test_help_and_the_version_go_to_standard_output(cli):
    assert cli("--version").out == f"{__version__}\n"
    for name in program.list_commands(None):
        assert f"  {name} " in cli("-h").out
        outcome = cli(name, "--help")
        assert (outcome.status, outcome.err) == (0, "")
        assert outcome.out.startswith(f"Usage: sbert-entail {name} ")
