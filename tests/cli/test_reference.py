from sbert_entail.cli.reference import reference
from tests import parts


def test_the_reference_is_current():
    page = (parts.ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert page == reference(), "Run: python -m sbert_entail.cli.reference > docs/commands.md"
    assert "\n### facts add\n" in page
