"""The report as a reader sees it, in a real browser."""

import json
import os
import re
import shutil
import subprocess
from html import unescape

import pytest

from sbert_entail import check_claims

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += [
    "--disable-component-update",
    "--disable-sync",
    *["--no-sandbox"] * (getattr(os, "geteuid", None) is not None and os.geteuid() == 0),
]

HOSTILE = (
    "<script>document.title = 'ran'</script> <img src=x> ![a](x.png) [b](javascript:go) {{ 7 * 7 }} \x1b[31m \u202e"
)
ANSWER = f"""## Fares

- **Dogs** are allowed on the ferry.
- Owls hunt mice.

| Ticket | Price |
|---|---|
| Adult | 12 euros |

The sign says {HOSTILE} today.
"""
SOURCES = {
    "old": "Dogs are allowed on the ferry. An adult ticket costs 12 euros.",
    "<i>new": "Dogs are not allowed on the ferry.",
}

# The report allows no script, so a page around it measures it.
FRAME = """<iframe width="360" src="report.html"></iframe><pre></pre><script>onload = () => {
  const page = frames[0].document, texts = (query) => [...page.querySelectorAll(query)].map((one) => one.innerText);
  const links = [...page.querySelectorAll("a")];
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title, headline: texts(".entail > h1"), bold: texts(".answer li strong"), cells: texts(".answer td a"),
    answer: texts(".answer")[0], leads: [...page.querySelectorAll(".card")].map((card) => card.innerText),
    foreign: page.querySelectorAll("script, img, i").length,
    dangling: links.filter((link) => !page.querySelector(link.getAttribute("href"))).length,
    colours: new Set(links.map((link) => getComputedStyle(link).backgroundColor)).size,
    overflows: page.documentElement.scrollWidth > 360,
  });
}</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
@pytest.mark.filterwarnings("ignore::sbert_entail.core.texts.UnreadableTextWarning")
def test_the_page_in_a_browser(onnx_model, judge, tmp_path):
    report = check_claims(ANSWER, SOURCES, model=onnx_model)
    (tmp_path / "report.html").write_text(report.to_html(), encoding="utf-8")
    (tmp_path / "frame.html").write_text(FRAME)
    words = [f"--user-data-dir={tmp_path / 'profile'}", "--allow-file-access-from-files", "--dump-dom"]
    dump = subprocess.check_output(
        [CHROMIUM, *FLAGS, *words, (tmp_path / "frame.html").as_uri()], text=True, timeout=300
    )
    seen = json.loads(unescape(re.search("<pre>(.*?)</pre>", dump)[1]))

    assert seen["headline"] == [seen["title"]] == [report.summary]
    assert report.summary.startswith("Unfaithful: 1 of 4 claims supported")
    assert (seen["bold"], seen["cells"]) == (["Dogs"], ["Adult", "12 euros"])
    assert HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e") in seen["answer"]
    assert (seen["foreign"], seen["dangling"], seen["overflows"], seen["colours"] > 1) == (0, 0, False, True)
    dogs, owls, *_ = seen["leads"]
    assert all(words in dogs for words in ("disputed", "Supported by old", "Contradicted by <i>new"))
    assert "No support" in owls
    assert "Supported by" not in owls
    assert "<html" not in report._repr_html_()
