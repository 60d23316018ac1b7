"""Any mix of files and folders gives its statements, and names what was not read."""

import sys
from pathlib import Path

import pandas as pd
import pytest

from sbert_entail.core.errors import DataError
from sbert_entail.data.documents import read_documents
from sbert_entail.data.statements import Statement, read_sources
from tests.data.test_markup import SCAN, pdf_file, written

FACT = "The kiln is hot."


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def names(reading):
    return [Path(name).as_posix() for name in reading.files]


def reasons(reading):
    return {Path(one.name).as_posix(): one.reason for one in reading.skipped}


def test_each_file_gives_what_it_gives_alone():
    files = {
        "d/a.csv": f"id,statement\nR1,{FACT}\n",
        "d/b.md": "# Rules\n| ID | Statement | By |\n|-|-|-|\n| R2 | Wear gloves. Always. | Ann |",
        "d/c.txt": "# Ann\nlikes tea\nLikes:\n- long walks in\n  the rain\n",
        "d/d.txt": "The kiln is fired on Monday and it takes\ntwo days to cool. Do not open it.\n",
    }
    write(files)
    alone = [statement for name in files for statement in read_sources(name)]
    assert read_sources("d") == read_sources(files) == alone
    assert alone == [
        Statement(FACT, "", "d/a.csv", 2, "line", "R1"),
        Statement("Wear gloves. Always.", "Rules", "d/b.md", 4, "line", "R2"),
        Statement("likes tea", "Ann", "d/c.txt", 2, "line"),
        Statement("Likes:", "Ann", "d/c.txt", 3, "line"),
        Statement("long walks in the rain", "Ann > Likes", "d/c.txt", 4, "line"),
        Statement("The kiln is fired on Monday and it takes two days to cool.", "", "d/d.txt", 1, "line"),
        Statement("Do not open it.", "", "d/d.txt", 2, "line"),
    ]


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize("mark", ["● ", "◦\t", "•", "▪ ", "‣ ", "➢ ", "– ", "\uf0b7 ", "☐ ", "a) ", "3. "])
def test_a_list_mark_is_no_part_of_a_statement(name, mark):
    write({name: f"{mark}{FACT}\n{mark}it holds six pots\n"})
    assert [one.text for one in read_sources(name)] == [FACT, "it holds six pots"]


def test_terse_notes_are_not_taken_for_wrapped_prose():
    notes = ["uses the small kiln for all of the glazed cups", "prefers the gas kiln at night too", "fires v2.1 glaze"]
    write({"a.txt": "\n".join(notes)})
    assert [one.text for one in read_sources("a.txt")] == notes


def test_a_list_item_can_be_kept_whole():
    write({"a.md": f"- {FACT}\n  It cools.\n"})
    assert [one.text for one in read_sources("a.md", whole_items=True)] == [f"{FACT} It cools."]


def test_the_sentences_of_a_line():
    write({"a.txt": f"{FACT} It cools."})
    assert [(one.number, one.text) for one in read_sources("a.txt")] == [(1, FACT), (1, "It cools.")]
    assert [one.text for one in read_sources("a.txt", format="txt")] == [f"{FACT} It cools."]


def test_a_long_row_is_split_and_keeps_its_subject():
    long = "It waits until the kiln has cooled" + " and cooled" * 20 + "."
    write({"a.md": f"| Option | Effect |\n|-|-|\n| `-w` | {long} It is off by default. |"})
    assert [(one.context, one.text) for one in read_sources("a.md")] == [
        ("", f"Option: -w; Effect: {long}"),
        ("Option: -w", "It is off by default."),
    ]


def test_what_could_hold_prose_and_is_not_read_is_named(monkeypatch):
    unread = {"d/a.yaml": "a: b", "d/b.json": "{}", "d/c.adoc": FACT, "d/README": FACT, "d/e.md": b"\0\1"}
    unread |= {"d/f.csv": "x,y\n1,2\n", "d/g.pdf": pdf_file([SCAN]), "d/h.docx": b"PK"}
    report = '<meta name="generator" content="sbert_entail"><p>Old findings.'
    write(unread | {"d/ok.md": FACT, "d/i.png": b"\x89PNG", "d/j.py": "x = 1", "d/report.html": report})
    Path("d/gone.md").symlink_to("nowhere.md")
    monkeypatch.setitem(sys.modules, "mammoth", None)
    monkeypatch.delitem(sys.modules, "sbert_entail.data.markup.docx", raising=False)
    found = read_sources("d")
    assert [one.text for one in found] == [FACT]
    assert set(reasons(found)) == {*unread, "d/gone.md"}
    assert "OCR" in reasons(found)["d/g.pdf"]
    assert "pip install mammoth" in reasons(found)["d/h.docx"]
    with pytest.raises(DataError, match="g.pdf has no text"):
        read_sources(["d", "d/g.pdf"])


def test_gitignore_and_exclude():
    pages = ["a.md", "draft.md", "sub/draft.md", "sub/b.md", "sub/c.md", "build/d.md", "old/e.md"]
    write({f"docs/{page}": FACT for page in pages} | {".git/HEAD": "", "docs/f.yml": "a: b"})
    write({".gitignore": "draft.md\nbuild/\n", "docs/sub/.gitignore": "/b.md\n!draft.md\n"})
    found = read_sources("docs", exclude=["docs/old", "*.yml"])
    assert (names(found), found.skipped) == (["docs/a.md", "docs/sub/c.md", "docs/sub/draft.md"], [])
    assert names(read_sources(["docs/build", "docs/draft.md"])) == ["docs/build/d.md", "docs/draft.md"]
    assert names(read_sources(["docs/a.md", "docs/old/e.md"], exclude=["old/"])) == ["docs/a.md"]


def test_linked_folders_are_followed_once():
    write({"docs/a.md": FACT, "other/b.md": FACT})
    for link, target in {"docs/more": "../other", "docs/same": "../other", "other/back": "../docs"}.items():
        Path(link).symlink_to(target, target_is_directory=True)
    assert names(read_sources("docs")) == ["docs/a.md", "docs/more/b.md"]


def test_a_page_or_a_workbook_as_a_source():
    write({"a.pdf": pdf_file([written(f"{FACT} It cools.", 50, 600)])})
    assert [one.text for one in read_sources("a.pdf", whole_items=True)] == [FACT, "It cools."]
    pd.DataFrame({"Model": ["Mini"], "Litres": [40]}).to_excel("a.xlsx", sheet_name="Sizes", index=False)
    row = read_documents("a.xlsx")[0].sentences()[-1]
    assert (row.line, row.context, row.plain) == (2, "Sizes", "Model: Mini; Litres: 40")
