"""Each format gives its visible sentences, with their place and their context."""

import json
import zipfile
from pathlib import Path

import pytest

from sbert_entail.data.documents import read_documents


def read(name, content, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (document,) = read_documents(name)
    sentences = document.sentences(**options)
    assert all(one.text == document.text[one.start : one.end] for one in sentences)
    return [(one.line, one.context, one.plain) for one in sentences if one.kind != "heading"]


MARKDOWN = """\
# Kiln { #kiln }
## Firing

These settings apply:

- `--heat`: How hot it gets. The default is 900.
    - Never over 1300.

It cools overnight.

`peak`
:   The highest heat.

!!! warning "Gloves"
    Wear them.

    ```
    kiln fire --slow
    ```

=== "Gas"

    Open the valve.

=== "Electric"

    ??? note
        Flip the switch.

:::tip Glaze
Dry it first.
:::

> [!NOTE]
> It is <del>not</del> heavy.

```{note}
Keep pets away.
```

## Sizes

<table>
  <tr><th>Model</th><th>Litres</th></tr>
  <tr><td>Mini</td><td>40</td></tr>
</table>

<!-- Old. -->
<div hidden>Gone.</div>
"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_markdown_and_its_dialects(ending):
    assert read("a.md", MARKDOWN.replace("\n", ending), code=True) == [
        (4, "Kiln > Firing", "These settings apply:"),
        (6, "Kiln > Firing > These settings apply", "--heat: How hot it gets."),
        (6, "Kiln > Firing > These settings apply > --heat", "The default is 900."),
        (7, "Kiln > Firing > These settings apply > --heat", "Never over 1300."),
        (9, "Kiln > Firing", "It cools overnight."),
        (12, "Kiln > Firing > peak", "The highest heat."),
        (15, "Kiln > Firing > Gloves", "Wear them."),
        (18, "Kiln > Firing > Gloves", "kiln fire --slow"),
        (23, "Kiln > Firing > Gas", "Open the valve."),
        (28, "Kiln > Firing > Electric", "Flip the switch."),
        (31, "Kiln > Firing > Glaze", "Dry it first."),
        (35, "Kiln > Firing", "It is heavy."),
        (38, "Kiln > Firing", "Keep pets away."),
        (45, "Kiln > Sizes", "Model: Mini; Litres: 40"),
    ]


MDX = """\
---
title: Kiln
---
import Tabs from '@theme/Tabs';

<Tabs>
    <TabItem value="gas"
        label="Gas">
        Open the valve.
        ```sh
        kiln light
        ```
    </TabItem>
    <TabItem label="Electric">
        - Flip the <Key>red</Key> switch.
    </TabItem>
</Tabs>

{/* Not shown. */}
<Note>It is hot.</Note>
"""


@pytest.mark.parametrize("name", ["a.mdx", "a.md"])
def test_prose_inside_components(name):
    assert read(name, MDX) == [
        (9, "Kiln > Gas", "Open the valve."),
        (15, "Kiln > Electric", "Flip the red switch."),
        (20, "Kiln", "It is hot."),
    ]


RST = """\
Kiln
====

.. |most| replace:: 1300 degrees
.. A comment.

Call :func:`~kiln.fire` to reach |most|.
See :ref:`the guide <guide>`.

.. note:: It is hot.

.. option:: --slow
   :noindex:

   Fire for longer.

   .. versionchanged:: 2.0 It is the default.

.. code-block:: sh
   :caption: Example

   kiln fire

.. include:: secret.txt

.. csv-table::
   :file: secret.txt

Terms
-----

peak
   The highest heat.

-q  Print less.

===== ======
Model Litres
===== ======
Mini  40
===== ======
"""


def test_restructured_text(capfd):
    Path("secret.txt").write_text("Never read.")
    assert read("a.rst", RST) == [
        (7, "Kiln", "Call kiln.fire to reach 1300 degrees."),
        (8, "Kiln", "See the guide."),
        (10, "Kiln", "It is hot."),
        (15, "Kiln > --slow", "Fire for longer."),
        (17, "Kiln > --slow > versionchanged 2.0", "It is the default."),
        (33, "Kiln > Terms > peak", "The highest heat."),
        (35, "Kiln > Terms > -q", "Print less."),
        (40, "Kiln > Terms", "Model: Mini; Litres: 40"),
    ]
    assert capfd.readouterr() == ("", "")


MAN_PAGE = """\
KILN(1)             User Commands             KILN(1)

N\bNA\bAM\bME\bE
       kiln - fire pots

OPTIONS
       -q     print less while the kiln is warm\u2010
              ing up

       --heat=DEGREES
              Stop  at this well-known heat.  The de-
              fault is 900.
       --slow
              Take the default time twice.

       Pots must be dry.
"""


def test_a_man_page():
    assert read("kiln.txt", MAN_PAGE) == [
        (4, "KILN(1) > NAME", "kiln - fire pots"),
        (7, "KILN(1) > OPTIONS > -q", "print less while the kiln is warming up"),
        (11, "KILN(1) > OPTIONS > --heat=DEGREES", "Stop at this well-known heat."),
        (11, "KILN(1) > OPTIONS > --heat=DEGREES", "The default is 900."),
        (14, "KILN(1) > OPTIONS > --slow", "Take the default time twice."),
        (16, "KILN(1) > OPTIONS", "Pots must be dry."),
    ]


def test_a_short_term_on_the_line_of_its_text_is_context_and_a_justified_word_is_not():
    page = """\
EXIT STATUS
       The kiln ends with one of these:
       0      The pots are fired.
       12     The door was open while the kiln was heating, so it
              stopped. Nothing is lost.

       cone   The heat is measured by a cone that bends when it is
              hot enough.

       In   Winter  the  kiln  takes  longer  to  reach  its  heat.
       Allow an hour more.
"""
    assert read("kiln.txt", page) == [
        (2, "EXIT STATUS", "The kiln ends with one of these:"),
        (3, "EXIT STATUS > 0", "The pots are fired."),
        (4, "EXIT STATUS > 12", "The door was open while the kiln was heating, so it stopped."),
        (5, "EXIT STATUS > 12", "Nothing is lost."),
        (7, "EXIT STATUS > cone", "The heat is measured by a cone that bends when it is hot enough."),
        (10, "EXIT STATUS", "In Winter the kiln takes longer to reach its heat."),
        (11, "EXIT STATUS", "Allow an hour more."),
    ]


def test_two_spellings_a_comment_and_another_page_leave_the_context_right():
    page = """\
OPTIONS
       -g glaze
       --glaze=glaze
           Choose the glaze that the pots are dipped in before they are
           fired. It is clear by default.

               # Fire the blue ones.

       --cool
           Wait for the pots to cool.

       kiln-clean(1)
           Sweep the kiln.
"""
    assert read("kiln.txt", page) == [
        (4, "OPTIONS > --glaze=glaze", "Choose the glaze that the pots are dipped in before they are fired."),
        (5, "OPTIONS > --glaze=glaze", "It is clear by default."),
        (7, "OPTIONS > --glaze=glaze", "# Fire the blue ones."),
        (10, "OPTIONS > --cool", "Wait for the pots to cool."),
        (13, "OPTIONS > kiln-clean(1)", "Sweep the kiln."),
    ]


HTML = """\
<!DOCTYPE html><html><head><title>Tab</title>
<style>.old { display: none } @media print { .wide { display: none } }</style></head>
<body><nav>Home</nav><h1>Kiln<a class="headerlink">#</a></h1>
<!-- It holds
     9 pots. -->
<p class="wide">It holds <del>5</del> <b>6</b> pots &amp; a lid.
   Call <code>Kiln. Go</code> first.
<p hidden>Gone.<p style="display:none">Gone.<p class="old">Gone.</p><script>gone()</script>
<p>Bring:<ul><li>Gloves<li><p>Tongs</ul>
<dl><dt>peak<dd>The highest heat.</dl>
<table><caption>Sizes</caption>
<tr><th>Fuel<th>Model<th>Litres
<tr><td rowspan=2>Gas<td>Mini<td>40
<tr><td>Maxi<td>90</table>
</body></html><table><tr><th>Colour<td>red</table>
"""


@pytest.mark.parametrize("name", ["a.html", "page"])
def test_only_what_a_browser_shows(name):
    assert read(name, HTML) == [
        (6, "Kiln", "It holds 6 pots & a lid."),
        (7, "Kiln", "Call Kiln. Go first."),
        (9, "Kiln", "Bring:"),
        (9, "Kiln > Bring", "Gloves"),
        (9, "Kiln > Bring", "Tongs"),
        (10, "Kiln > peak", "The highest heat."),
        (13, "Kiln > Sizes", "Fuel: Gas; Model: Mini; Litres: 40"),
        (14, "Kiln > Sizes", "Fuel: Gas; Model: Maxi; Litres: 90"),
        (15, "Kiln", "Colour: red"),
    ]


def test_a_notebook():
    cells = [("markdown", ["# Kiln\n", "It is *hot*."]), ("code", "fire()"), ("markdown", "It cools.")]
    notebook = json.dumps({"cells": [{"cell_type": kind, "source": source} for kind, source in cells]})
    assert read("a.ipynb", notebook) == [(1, "Kiln", "It is hot."), (3, "Kiln", "It cools.")]
    assert read("a.ipynb", notebook, code=True)[1] == (2, "Kiln", "fire()")


def word_file(path, body):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr(
            "word/document.xml", f'<document xmlns="{namespace}" xmlns:w="{namespace}"><body>{body}</body></document>'
        )
    return Path(path).read_bytes()


def test_a_word_file_with_tracked_changes():
    def run(text, style=""):
        return f"<r><rPr>{style}</rPr><t>{text}</t></r>"

    rows = [(run("Model", "<b/>"), run("Litres", "<b/>")), (run("Mini"), run("40"))]
    table = "".join(f"<tr><tc><p>{first}</p></tc><tc><p>{second}</p></tc></tr>" for first, second in rows)
    body = (
        f'<p><pPr><pStyle w:val="Heading1"/></pPr>{run("Kiln")}</p>'
        f"<p>{run('It holds ')}<del><r><delText>5</delText></r></del><ins>{run('6')}</ins>{run(' pots.')}</p>"
        f"<p>{run('It is hidden.', '<w:vanish/>')}</p><tbl>{table}</tbl>"
    )
    assert read("a.docx", word_file("a.docx", body)) == [
        (2, "Kiln", "It holds 6 pots."),
        (3, "Kiln", "Model: Mini; Litres: 40"),
    ]


def pdf_file(*pages):
    """Each page is a list of PDF's drawing instructions."""
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for content in map("\n".join, pages):
        font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{font}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(content)}>>stream\n{content}\nendstream")
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, start=1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


def written(text, left, bottom, size=10):
    return f"BT /F {size} Tf {left} {bottom} Td ({text}) Tj ET"


SCAN = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q"


def test_a_pdf():
    first = [written("Kiln", 50, 650, 18), written("It is hot. It holds six pots and", 50, 600)]
    grid = [f"{left} {bottom} 100 20 re S" for left in (50, 150) for bottom in (500, 520)]
    cells = [written("Model", 55, 525), written("Litres", 155, 525), written("Mini", 55, 505), written("40", 155, 505)]
    second = [written("a lid. It cools overnight.", 50, 650), *grid, *cells]
    pages = [[*page, written(f"Page {number} of 3", 50, 20)] for number, page in enumerate((first, second, [SCAN]), 1)]
    assert read("a.pdf", pdf_file(*pages)) == [
        (1, "Kiln", "It is hot."),
        (1, "Kiln", "It holds six pots and a lid."),
        (2, "Kiln", "It cools overnight."),
        (2, "Kiln", "Model: Mini; Litres: 40"),
    ]
    more = [
        written(cell, left, bottom) for cell, left, bottom in [("Maxi", 55, 525), ("90", 155, 525), ("Midi", 55, 505)]
    ]
    assert read("b.pdf", pdf_file([*grid, *cells], [*grid, *more]))[1] == (2, "", "Model: Maxi; Litres: 90")
    (scanned,) = read_documents("a.pdf").skipped
    assert "no text: 3." in scanned.reason
