"""Fills the package's templates. HTML needs no other file and no network, and users' text stays text in it."""

from __future__ import annotations

import jinja2
from markupsafe import Markup

from sbert_entail.core.terminal import as_markdown, number, percent, printable


def render_page(template: str, /, *, fragment: bool = False, **values: object) -> str:
    """Fill a template of HTML or Markdown. Reports in HTML extend ``core/page.html.jinja``.

    In HTML every value is escaped, and its control characters are shown as escapes. In Markdown, users' text needs the
    filter ``markdown``.

    Args:
        template: the template's path inside the package, such as ``"claims/report.html.jinja"``.
        fragment: give only the report and its styles, for a notebook, and not a whole page.
    """
    is_html = template.endswith(".html.jinja")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sbert_entail", ""),
        autoescape=is_html,
        finalize=_visible if is_html else None,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"percent": percent, "number": number, "markdown": as_markdown}
    return environment.get_template(template).render(values, fragment=fragment)


def _visible(value: object) -> object:
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    return "\n".join(printable(line) for line in value.expandtabs(4).replace("\r\n", "\n").split("\n"))
