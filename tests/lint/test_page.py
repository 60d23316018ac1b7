"""The page of findings, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from sbert_entail.data.folders import SkippedFile
from sbert_entail.data.statements import read_sources
from sbert_entail.lint.findings import Places
from sbert_entail.lint.page import write_page
from sbert_entail.search.results import Pair, Results, Statement

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
MARKUP = "<img src=x onerror=\"document.title='run'\">"


@pytest.fixture(scope="module")
def tab():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield browser.new_page()
        browser.close()


def show(tab, findings, skipped=()):
    write_page(Path("page.html"), "Conflicts", "docs", 4, findings, skipped, is_bad=True)
    tab.goto(Path("page.html").resolve().as_uri())


def test_each_statement_is_shown_in_its_context(tab):
    Path("a.md").write_text(f"# Server\n## Ports\nIt speaks HTTP. It listens on port 80. Never send `{MARKUP}`.\n")
    Path("b.md").write_text(f"# Setup\nIt listens on port 90 of {'host' * 40}.\n")
    origins = dict(enumerate(read_sources(["a.md", "b.md"])))
    pair = Pair(Statement(1, ""), Statement(3, ""), 0.97, "ready-made-large")
    show(tab, Results([Places(origins).finding(pair)], more=2))

    first, second = tab.locator(".side").all()
    lines = ["a.md:3", "Server > Ports", "It speaks HTTP.", "It listens on port 80.", f"Never send {MARKUP}."]
    assert first.inner_text().split("\n\n") == lines
    assert first.locator("mark").all_inner_texts() == ["80"]
    assert second.locator(".quiet").all_inner_texts() == ["", ""]
    assert "2 more are not shown" in tab.inner_text("body")
    assert (tab.title(), tab.locator("img").count()) == ("Conflicts", 0)
    assert first.bounding_box()["y"] == second.bounding_box()["y"]

    tab.set_viewport_size({"width": 360, "height": 700})
    assert first.bounding_box()["y"] < second.bounding_box()["y"]
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360


def test_only_a_complete_scan_looks_clean(tab):
    show(tab, Results())
    assert tab.locator(".good").inner_text() == "Nothing was found."
    show(tab, Results(unjudged=7), [SkippedFile("scan.pdf", "has no text.")])
    assert tab.locator(".good").count() == 0
    assert "7 pairs unread" in tab.inner_text(".gaps")
    assert "scan.pdf was skipped" in tab.inner_text(".gaps")


def test_right_to_left_text_starts_at_the_right(tab):
    pair = Pair(Statement(1, "المتجر مفتوح."), Statement(2, "The shop is shut."), 0.9)
    tab.set_viewport_size({"width": 1000, "height": 700})
    show(tab, Results([Places({}).finding(pair)]))
    gaps = tab.locator(".statement").evaluate_all("""statements => statements.map(one => {
        const text = document.createRange();
        text.selectNodeContents(one);
        const [inner, outer] = [text, one].map(part => part.getBoundingClientRect());
        return inner.left - outer.left > outer.right - inner.right;
    })""")
    assert gaps == [True, False]
