from typing import Any

from sbert_entail.core import page


def render_page(report: dict[str, Any], title: str) -> str:
    return page.render_page("annotation/page.html.jinja", sources=title, **report)
