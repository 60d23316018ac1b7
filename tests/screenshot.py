"""Writes the README's picture of a report. `make docs` runs this file."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from sbert_entail import check_claims
from tests.lint.test_page import QUIET

ROOT = Path(__file__).resolve().parent.parent

if __name__ == "__main__":
    data = ROOT / "examples" / "data"
    sources = {file.name: file.read_text(encoding="utf-8") for file in sorted((data / "ferry").iterdir())}
    report = check_claims((data / "answer.md").read_text(encoding="utf-8"), sources)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        tab = browser.new_page(viewport={"width": 900, "height": 300})
        tab.set_content(report.to_html())
        tab.screenshot(path=ROOT / "docs" / "claims-report.png", full_page=True)
