"""Whatever way a file was saved, it gives the same pairs or an error that names the place."""

import bz2
import csv
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from sbert_entail import LABELS, load_pairs
from sbert_entail.core.errors import DataError
from sbert_entail.data import streams
from sbert_entail.data.formats import read_records
from sbert_entail.data.pairs import read_labelled
from sbert_entail.data.sources import Request

HEADER = ["premise", "hypothesis", "label"]
ROWS = [
    ["The café is open, and busy.", "The café is open.", "entailment"],
    ['"Stop" is on the sign; it is red.', "The sign is new.", "neutral"],
    ["It's 5 o'clock here.", "It is not five.", "contradiction"],
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def read(source, **options):
    pairs = load_pairs(source, **options)
    return [[row["premise"], row["hypothesis"], pairs.features["label"].int2str(row["label"])] for row in pairs]


def delimited(rows=(HEADER, *ROWS), **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def json_lines(records=RECORDS):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(content, name="pairs.csv", **others):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for member, data in {name: content, "__MACOSX/._pairs.csv": b"\0", **others}.items():
            archive.writestr(member, data)
    return buffer.getvalue()


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def as_r_writes(separator):
    rows = [HEADER, *([str(number), *row] for number, row in enumerate(ROWS, start=1))]
    return delimited(rows, delimiter=separator, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\")


SAVED = {
    "r.txt": as_r_writes(" "),
    "r.csv": as_r_writes(","),
    "r.tsv": as_r_writes("\t"),
    "r-unquoted.tsv": "\t".join(HEADER) + "".join(f"\n{n}\t" + "\t".join(row) for n, row in enumerate(ROWS, 1)),
    "unpacked.csv.gz": delimited(),
    "packed.csv": gzip.compress(delimited().encode()),
    "records.txt": json_lines(),
    "comma.csv": delimited(),
    "semicolon.csv": delimited(delimiter=";"),
    "pipe.txt": delimited(delimiter="|"),
    "quoted.tsv": delimited(delimiter="\t"),
    "bare-quotes.tsv": "\n".join("\t".join(row) for row in (HEADER, *ROWS)),
    "old-mac.csv": delimited(lineterminator="\r"),
    "bom.csv": delimited().encode("utf-8-sig"),
    "utf-16.txt": delimited(delimiter="\t").encode("utf-16"),
    "utf-16-no-mark.csv": delimited().encode("utf-16-le"),
    "windows.csv": delimited().encode("cp1252"),
    "declared.csv": "sep=;\r\n" + delimited(delimiter=";"),
    "title.csv": "Our pairs,,\n,,\n" + delimited(),
    "gaps.csv": delimited([HEADER, [], ROWS[0], ["", "", ""], *ROWS[1:], []]),
    "joined.csv": delimited([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "trailing-separator.csv": delimited([[*row, ""] for row in (HEADER, *ROWS)]),
    "names.csv": delimited([[" Sentence A", "SENTENCE_B ", "Gold label"], *ROWS]),
    "reordered.csv": delimited([["idx", "hypothesis", "premise", "label"], *([7, h, p, y] for p, h, y in ROWS)]),
    "no-header.csv": delimited(ROWS),
    "no-header-label-first.tsv": delimited([[row[2], *row[:2]] for row in ROWS], delimiter="\t"),
    "lines.jsonl": json_lines(),
    "lines-called.json": json_lines().encode("utf-8-sig"),
    "nested.jsonl": json_lines({"example": {"premise": p, "hypothesis": h}, "label": label} for p, h, label in ROWS),
    "list.json": json.dumps(RECORDS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "columns.json": json.dumps(pd.DataFrame(RECORDS).to_dict("list")),
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "pandas-split.json": pd.DataFrame(RECORDS).to_json(orient="split"),
    "table.parquet": pd.DataFrame(RECORDS).to_parquet(),
    "book.xlsx": workbook(notes=[["Read me"]], pairs=[["Our pairs"], [], HEADER, *ROWS]),
}  # fmt: skip


@pytest.mark.parametrize("name", SAVED)
def test_as_people_save_it(name):
    assert read(write(name, SAVED[name])) == ROWS


@pytest.mark.parametrize("name", ["comma.csv", "lines.jsonl", "list.json", "table.parquet", "book.xlsx"])
@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)]
)
def test_compressed(name, suffix, pack):
    content = Path(write(name, SAVED[name])).read_bytes()
    assert read(write(f"{name}.{suffix}", pack(content))) == ROWS


SENTENCES = st.text(st.sampled_from("ab ,;|\t\n\"'\\#=é水\u2028"), max_size=12).map(lambda text: f"A b {text} c.")
QUOTED = st.one_of(SENTENCES, SENTENCES.map('"{}"'.format), SENTENCES.map('"{}'.format))
WRITERS = {
    "a.csv": lambda rows: delimited([HEADER, *rows]),
    "b.csv": lambda rows: delimited([HEADER, *rows], delimiter=";", quoting=csv.QUOTE_ALL),
    "c.tsv": lambda rows: delimited([HEADER, *rows], delimiter="\t"),
    "d.jsonl": lambda rows: json_lines(dict(zip(HEADER, row, strict=True)) for row in rows),
}


@pytest.mark.parametrize("name", WRITERS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=80)
@given(rows=st.lists(st.tuples(QUOTED, QUOTED, st.sampled_from(LABELS)), min_size=1, max_size=5))
def test_what_was_written_is_what_is_read(name, rows):
    # Such a cell cannot be told from a whole row between two stray quotes, and is refused.
    assume(name != "c.tsv" or not any("\n" in cell and cell.count("\t") > 1 for row in rows for cell in row))
    pairs = read_labelled(write(name, WRITERS[name](rows)), Request({}))
    assert list(zip(pairs.premises, pairs.hypotheses, (LABELS[label] for label in pairs.labels), strict=True)) == rows


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=250)
@given(
    name=st.sampled_from(sorted(SAVED)), place=st.floats(0, 1), length=st.integers(0, 400), junk=st.binary(max_size=4)
)
def test_damage_gives_pairs_or_an_error_that_names_the_file(name, place, length, junk):
    content = Path(write(name, SAVED[name])).read_bytes()
    start = int(place * len(content))
    try:
        outcome = read_labelled(write(name, content[:start] + junk + content[start + length :]), Request({}))
    except DataError as error:
        assert name in str(error)
    else:
        assert len(outcome.premises) == len(outcome.hypotheses) == len(outcome.labels) > 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.csv", "\n\n", "is empty"),
        ("empty.jsonl", "", "is empty"),
        ("header.csv", delimited([HEADER]), "has no rows"),
        ("comma.csv", delimited() + "Yes, it is.,It is.,entailment\n", "line 5: found 4 cells"),
        ("open.csv", delimited([HEADER]) + '"It is.,It is.,entailment\n' + delimited(ROWS), "line 2: a quotation"),
        ("blank.csv", delimited([HEADER, ROWS[0], ["It is.", " ", "neutral"]]), "line 3: the hypothesis is empty"),
        ("missing.csv", delimited([["premise", "claim", "label"], *ROWS]), "no hypothesis column.*'claim'.*--columns"),
        ("twice.csv", delimited([[*row, row[2]] for row in (HEADER, *ROWS)]), "2 columns that could be the label"),
        (
            "russian.csv",
            delimited([HEADER, ["Собака бежит.", "Она спит.", "C"]]).encode("cp1251"),
            "line 2: not .* text",
        ),
        ("cut.jsonl", json_lines()[:-10], "line 3, column .* not valid JSON"),
        ("deep.json", "[" * 100_000, "too deep"),
        ("cut.csv.gz", gzip.compress(delimited().encode())[:-12], "not a whole compressed file"),
        ("two.zip", zipped(delimited(), other=delimited()), "Unpack the one to read"),
        ("cut.parquet", SAVED["table.parquet"][:-20], "not a whole Parquet"),
        ("old.xls", b"\xd0\xcf\x11\xe0" + bytes(99), "Save it as .xlsx"),
        ("own.xlsx", workbook(about=[["Ours"]], data=[["a", "b", "c"], *ROWS]), "None has a premise.*--columns"),
        ("sheets.xlsx", workbook(train=[HEADER, *ROWS], test=[HEADER, *ROWS]), "'train', 'test'. Choose one"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 14 else "",
)
def test_faults_are_named(name, content, message):
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        load_pairs(write(name, content))


def huge_cell():
    with zipfile.ZipFile(io.BytesIO(workbook(pairs=[HEADER, ["HUGE", "It is.", "E"]]))) as small:
        parts = {name: small.read(name).replace(b"HUGE", b"a" * (33 << 20)) for name in small.namelist()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as book:
        for name, content in parts.items():
            book.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("line.csv", lambda: delimited() + "a" * (streams.MAX_ROW + 1), "line 5: longer than 16,777,216"),
        ("row.csv", lambda: delimited() + f'"{"a" * 5000}\n",' * 3400, "line 5: a row of over 16,777,216"),
        ("wide.csv", lambda: delimited() + "a," * 20_000, "line 5: over 16,384 columns"),
        ("blank.csv.gz", lambda: gzip.compress(b"\n" * (33 << 20)), "unpacks to over 32 MB"),
        ("blank.csv", lambda: "\n" * (3 << 20), "over 2,097,152 blank lines"),
        ("cell.xlsx", huge_cell, "unpacks to over 32 MB"),
        ("deep.jsonl", lambda: json_lines() + '{"a": ' + "[" * 600 + "]" * 600 + "}", "line 4: the JSON is too deep"),
    ],
)
def test_what_is_past_a_limit_is_refused(name, make, message):
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        load_pairs(write(name, make()))


def test_the_user_names_an_encoding_or_a_separator():
    rows = [["Собака бежит.", "Она спит.", "contradiction"]]
    write("a.csv", delimited([HEADER, *rows], delimiter="^").encode("cp1251"))
    assert read("a.csv", encoding="cp1251", separator="^") == rows
    with pytest.raises(DataError, match="Unknown encoding 'hex'"):
        load_pairs("a.csv", encoding="hex")
    with pytest.raises(DataError, match="cannot be the separator"):
        load_pairs("a.csv", encoding="cp1251", separator="::")


@given(st.text("é’€°✅😀水─≥ a,", min_size=1))
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert list(streams.open_file(write("a.txt", text)).lines()) == [text]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("start", [(1 << 20) - 1, 1 << 21])
def test_the_first_accent_may_come_late(encoding, start):
    text = "a" * start + "é is here.\n"
    assert list(streams.open_file(write("a.txt", text.encode(encoding))).lines()) == [text]


def test_reading_text_imports_nothing_heavy():
    files = [write(name, SAVED[name]) for name in ("windows.csv", "list.json")]
    program = f"""
import subprocess
import sys
import sbert_entail.annotation, sbert_entail.cli.printing
from sbert_entail.data import documents, pairs, statements
for name in {files}:
    pairs.read_labelled(name, pairs.Request({{}}))
statements.read_sources({write("a.md", "- It is *open*.")!r}), documents.read_documents("a.md")[0].sentences()
print(*sys.modules)"""
    imported = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert not set(imported.split()) & {"datasets", "numpy", "pandas", "pyarrow", "rich", "scipy", "torch"}


@pytest.mark.parametrize(
    ("package", "source"), [("openpyxl", "book.xlsx"), ("pyarrow.parquet", "table.parquet"), ("datasets", "comma.csv")]
)
def test_a_missing_package_is_named(monkeypatch, package, source):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises((DataError, ImportError), match=f"(pip install|needs) {package.partition('.')[0]}"):
        load_pairs(write(source, SAVED[source]))


def test_a_sentence_that_a_spreadsheet_lost_is_kept_and_pointed_out(caplog):
    rows = [*ROWS, ["#NAME?", "It is.", "neutral"]]
    assert read(write("pairs.csv", delimited([HEADER, *rows]))) == rows
    assert "pairs.csv, line 5: a spreadsheet's error code" in caplog.text


@pytest.mark.parametrize("total", [["Total", "", "3"], ["Grand total:", "", ""], ["COUNT", "3", "100%"]])
def test_a_total_is_no_pair(total, caplog):
    rows = [*ROWS, ["Total", "The sum is known.", "neutral"]]
    assert read(write("pairs.csv", delimited([HEADER, *rows, total]))) == rows
    assert "(line 6): a comment, a total" in caplog.text


def test_rows_that_are_passed_over_are_reported(caplog):
    read(write("pairs.csv", "Our pairs\n" + delimited([HEADER, *ROWS, ["# checked"], [*ROWS[0][:2], "-"]])))
    assert caplog.messages == [
        "pairs.csv: skipped 1 row (line 1): above the table.",
        "pairs.csv: skipped 1 row (line 6): a comment, a total or a repeat of the header.",
        "pairs.csv: skipped 1 row (line 7): unlabelled.",
    ]


@pytest.mark.parametrize(
    "columns",
    [
        {"premise": "fact", "hypothesis": "claim"},
        {"fact": "premise", "claim": "hypothesis"},
        {"premise": 2, "hypothesis": 1},
    ],
)
def test_a_mapping_names_other_columns(columns):
    rows = [["claim", "fact", "label"], *([h, p, label] for p, h, label in ROWS)]
    assert read(write("pairs.csv", delimited(rows)), columns=columns) == ROWS


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.jsonl", '{"a": \n{"a": "1", "b": "2"}\n'), ("a.csv", "a,b\n1,2,3\n1,2\n")],
)
def test_records_go_on_after_a_bad_one(name, content):
    (place, fault), (_, record) = read_records(streams.open_file(write(name, content)))
    assert isinstance(fault, DataError)
    assert f"{name}, {place}" in str(fault)
    assert record == {"a": "1", "b": "2"}


def test_zstandard():
    zstd = pytest.importorskip("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    assert read(write("a.csv.zst", zstd.compress(delimited().encode()))) == ROWS


def test_objects():
    dataset = datasets.Dataset.from_list(RECORDS)
    for source in (RECORDS, ROWS, pd.DataFrame(RECORDS), dataset, dataset.to_dict(), dataset.to_iterable_dataset()):
        assert read(source) == ROWS
    with pytest.raises(DataError, match="unequal lengths"):
        load_pairs(dataset.to_dict() | {"label": [0]})


def test_a_transform_is_applied():
    dataset = datasets.Dataset.from_list([{"both": f"{p}|{h}", "label": label} for p, h, label in ROWS])
    dataset.set_transform(
        lambda batch: (
            dict(zip(HEADER, zip(*(text.split("|") for text in batch["both"]), strict=True), strict=False))
            | {"label": batch["label"]}
        )
    )
    assert read(dataset) == read(datasets.DatasetDict(train=dataset)) == ROWS


@pytest.mark.parametrize(("value", "problem"), [(pd.NA, "empty"), (pd.NaT, "empty"), (Path("a"), ".*Path, not text")])
def test_no_object_becomes_text(value, problem):
    with pytest.raises(DataError, match=f"row 1: the premise is {problem}"):
        load_pairs([RECORDS[0], RECORDS[1] | {"premise": value}])


def test_splits():
    both = datasets.DatasetDict(
        train=datasets.Dataset.from_list(RECORDS[:2]), validation=datasets.Dataset.from_list(RECORDS[2:])
    )
    both.save_to_disk("saved")
    Path("folder").mkdir()
    write("folder/pairs_train.jsonl", json_lines(RECORDS[:2]))
    write("folder/pairs_dev.csv", delimited([HEADER, ROWS[2]]))
    write("book.xlsx", workbook(train=[HEADER, *ROWS[:2]], Dev=[HEADER, ROWS[2]]))
    write(
        "column.jsonl",
        json_lines(row | {"split": split} for row, split in zip(RECORDS, ("train", "train", "dev"), strict=True)),
    )
    for source in (both, "saved", "folder", "book.xlsx", "column.jsonl"):
        assert (read(source, split="train"), read(source, split="dev")) == (ROWS[:2], ROWS[2:])
        with pytest.raises(DataError, match="Choose one"):
            load_pairs(source, "test")


def test_a_missing_file_is_not_looked_for_on_the_hub(hub):
    with pytest.raises(FileNotFoundError, match=r"data/pairs\.csv does not exist"):
        load_pairs("data/pairs.csv")
    assert not hub.requests
