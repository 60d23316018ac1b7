"""Runs every example of the README and the docs, page by page, against the loopback Hub."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

from sbert_entail import LABELS
from sbert_entail.cli.main import program
from sbert_entail.training import changes
from tests import parts
from tests.loopback_hub import TOKEN, files_in

PAGES = [
    page for pattern in ("README.md", "examples/*.md", "docs/**/*.md") for page in sorted(parts.ROOT.glob(pattern))
]


def examples(page):
    return re.findall(r"^```(python|pycon|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.fixture
def world(ready, ready_judge, onnx_model, judge, hub, encoder, monkeypatch):
    """What the examples name, at a tiny size."""
    hub.publish("google-bert/bert-large-uncased", Path(encoder))
    teacher = Path(parts.make_teacher(encoder, list(LABELS), "contradiction"))
    hub.repos["models", "cross-encoder/nli-deberta-v3-xsmall"].commit(files_in(teacher))
    parts.publish_pairs(hub, "stanfordnlp/snli", {"train": 48, "validation": 24, "test": 24})
    parts.publish_pairs(hub, "nyu-mll/multi_nli", {"train": 48, "validation": 24})
    hub.publish("google/bert_uncased_L-2_H-128_A-2", Path(encoder))
    shutil.copytree(parts.ROOT / "examples" / "data", "examples/data")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setattr(changes, "MOST_COMPARED", 24)
    table = parts.dataset(48).to_pandas().assign(label=[LABELS[label] for label in parts.SEEN.labels[:48]])
    shutil.copy(parts.ROOT / "tests" / "fixtures" / "facts.txt", ".")
    hub.publish("cross-encoder/nli-MiniLM2-L6-H768", teacher)
    table.assign(label1=table.label, label2=table.label, label3="neutral").to_csv("votes.csv", index=False)
    table[["premise", "hypothesis"]].assign(loose="no").to_csv("phenomena.csv", index=False)
    for name in ("pairs.csv", "dev.csv"):
        table.to_csv(name, index=False)
    table.assign(label=["yes", "no"] * 24).set_axis(["fact", "claim", "follows"], axis=1).to_excel("claims.xlsx")


def parse(words):
    program.get_command(None, words[0]).make_context(words[0], words[1:])


def run_command(words, cli):
    if words[:2] == ["sbert-entail", "reproduce"] and "--train" not in words:  # These take hours.
        parse(words[1:])
    elif words[0] == "sbert-entail":
        outcome = cli(*words[1:])
        assert outcome.status == 0, outcome.err
    elif words[0] == "accelerate" and "sbert_entail" in words:  # Launching is tested with real processes elsewhere.
        assert (parts.ROOT / words[words.index("--config_file") + 1]).is_file()
        parse(words[words.index("sbert_entail") + 1 :])
    elif words[:2] == ["python", "-m"]:
        assert (parts.ROOT / words[2].replace(".", "/")).with_suffix(".py").is_file()
    elif words[0] == "make":
        assert f"\n{words[1]}:" in (parts.ROOT / "Makefile").read_text()
    else:
        files = [word for word in words if word.startswith(("benchmarks/", "examples/"))]
        assert files
        assert all((parts.ROOT / file).is_file() for file in files)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: str(page.relative_to(parts.ROOT)))
def test_examples_run(page, world, cli, hub, real_base, request):
    if page.name == "languages.md":
        request.getfixturevalue("multilingual")
    if page == parts.ROOT / "README.md":  # It shows what a trained model predicts, so it trains the real encoder.
        hub.repos["models", real_base["model"]].commit(files_in(real_base["folder"]))
    names = {}
    for kind, code in examples(page):
        if kind == "python":
            exec(code, names)
        elif kind == "pycon":
            session, report = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0), []
            outcome = doctest.DocTestRunner().run(session, out=report.append, clear_globs=False)
            assert not outcome.failed, "".join(report)
            names |= session.globs
        else:
            for line in code.replace("\\\n", "").splitlines():
                run_command(shlex.split(line, comments=True), cli)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(parts.ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
