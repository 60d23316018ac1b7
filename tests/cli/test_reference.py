from tests import parts
from tests.cli.reference import reference


def test_the_reference_is_current():
    page = (parts.ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert page == reference(), "Run: python -m tests.cli.reference > docs/commands.md"
    assert "\n### facts add\n" in page
