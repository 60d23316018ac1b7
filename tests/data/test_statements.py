import csv
import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sbert_entail.core.errors import DataError
from sbert_entail.data.statements import read_sources

ONE, TWO = "The caf\xe9 opens at 9, not 10.", "Dogs may enter the shop."


def by_number(name, **options):
    return {one.number: one.text for one in read_sources(name, whole_items=True, **options)}


def read(content, name, **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return by_number(name, **options)


@pytest.mark.parametrize(
    ("name", "content", "numbers"),
    [
        ("a.txt", f"{ONE}\n\n \n{TWO}", (1, 4)),
        ("a.txt", f"{ONE}\r\n{TWO}\r\n".encode("utf-16"), (1, 2)),
        ("a.txt.gz", gzip.compress(f"{ONE}\n{TWO}".encode("cp1252")), (1, 2)),
        ("a.md", f"# Shop\n- {ONE}\n---\n  2.\t[x] {TWO}\n", (2, 4)),
        ("a.txt", f"id\tfact\n1\t{ONE}\n2\t{TWO}\n", (2, 3)),
        ("a", f'id,text\n1,"{ONE}"\n2,{TWO}\n', (2, 3)),
        ("a.csv", f"Statement\n{ONE}\n{TWO}\n", (2, 3)),
        ("a.csv", f'"{ONE}"\n{TWO}\n', (1, 2)),
        ("a.csv", f"Our facts\n\nid;Fact ;by\n1;{ONE};me\n2;;me\nid;Fact ;by\n3;{TWO};you\n", (4, 7)),
        ("a.csv", f'Facts\nid,rule\n1,"{ONE}"\n2,{TWO}\n', (3, 4)),
        ("a.tsv", f"note\t{ONE}\nfact\t{TWO}\n", (1, 2)),
        ("a.csv", f'id,description,note\n1,"{ONE}",ok\n2,{TWO},todo\n', (2, 3)),
        ("a.csv", f"{ONE}\n{TWO}\n", (1, 2)),
        ("a.csv", f"Shop rules\n{ONE}\n{TWO}\n", (2, 3)),
        ("a.csv", f"Our list of rules\nText\n{ONE}\n{TWO}\n", (3, 4)),
        ("a.csv", f'"text"\n"1" "{ONE}"\n"2" "{TWO}"\n', (2, 3)),
        ("a.md", f"---\ntitle: Shop\n---\n* {ONE.replace(', ', ',' + chr(10) + '  ')}\n```\nx = 1\n```\n{TWO}", (4, 9)),
        ("a.md", f"| Fact |\n|---|\n| **{ONE}** |\n| [{TWO}](shop.md) |", (3, 4)),
        ("a", json.dumps([ONE, TWO]), (1, 2)),
        ("a.json", json.dumps([ONE, TWO]), (1, 2)),
        ("a.json", json.dumps({"facts": [ONE, TWO]}), (1, 2)),
        ("a.jsonl", f"{json.dumps({'id': 1, 'memory': ONE})}\n\n{json.dumps({'memory': TWO})}\n", (1, 3)),
    ],
)
def test_files_as_people_save_them(name, content, numbers):
    assert read(content, name) == dict(zip(numbers, (ONE, TWO), strict=True))


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.md", "a"])
@pytest.mark.parametrize(
    "lines",
    [
        ["Notes, please read", "The shop is open, mostly."],
        ["Sadly, the shop is closed.", "Today, the lift is broken."],
        ["About 1,000 people came.", "Some 2,500 people left."],
        ["[draft] The shop is open.", "[1] The lift is broken."],
        ["[[Shop]] is open.", '["Lift"] is broken.'],
        ['"Stop" is on the sign.', "It is red."],
        ["Likes tea", "Lives in Paris"],
    ],
)
def test_no_part_of_a_line_is_lost(name, lines):
    assert list(read("\n".join(lines), name).values()) == lines


def test_the_column_that_was_chosen_is_named(caplog):
    read(f"id,description,note\n1,{TWO},ok\n", "a.csv")
    assert "read the column 'description'" in caplog.text
    read(f"Ann, {TWO}\nBo, {TWO}\n", "a.csv")
    assert "read whole lines" in caplog.text
    assert read(f"Ann, {TWO}\n", "a.csv", separator=",") == {1: TWO}
    assert read(f"| id | rule |\n|-|-|\n| 7 | {TWO} |", "a.md", column="rule") == {3: TWO}


def test_what_is_passed_over_is_reported(caplog):
    assert read(f"# Shop\n{ONE}\n{ONE}\n", "a.txt") == {2: ONE, 3: ONE}  # A repeat is kept, to be found as one.
    assert "(line 1): a heading" in caplog.text


def test_workbooks_and_parquet():
    table = pd.DataFrame({"question": ["When does it open?", "Are any pets welcome?"], "answer": [ONE, TWO]})
    table.to_parquet("a.parquet")
    with pd.ExcelWriter("a.xlsx") as book:
        table.to_excel(book, sheet_name="FAQ", startrow=2)
        table.to_excel(book, sheet_name="Old")
    assert by_number("a.parquet", column="Answer") == {1: ONE, 2: TWO}
    assert by_number("a.xlsx", column="3", sheet="faq") == {4: ONE, 5: TWO}
    with pytest.raises(DataError, match="'FAQ', 'Old'.*--sheet"):
        by_number("a.xlsx")
    with pytest.raises(DataError, match="'question', 'answer'.*--column"):
        by_number("a.parquet")


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (f"id,text\n1,{ONE}\n", {}, "line 2: found 3 cells"),
        (f"id,description,note\n1,{TWO},Ann checked it today\n", {}, "2 columns.*--column"),
        (f"id,text\n1,{TWO}\n", {"column": "body"}, "no column 'body'"),
        (f"text,text\n{TWO},{TWO}\n", {}, "2 columns"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", {"format": "txt"}, "not UTF-8 text"),
    ],
)
def test_what_is_ambiguous_is_refused(content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, "a.csv", **options)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a.json"])
def test_an_empty_file_has_no_statements(name):
    assert read("\n", name) == {}


@given(st.lists(st.text('ab,;|"\n\xe9', min_size=1).map(lambda text: f"It is {text}."), min_size=1, unique=True))
def test_any_column_that_csv_writes_is_read_back(texts):
    with open("a.csv", "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([["id", "text"], *enumerate(texts)])
    assert list(by_number("a.csv").values()) == texts
