import json
import re
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sbert_entail.claims.sources import MAX_SOURCES_LENGTH, numbered_sources, source_spans
from sbert_entail.claims.spans import LONGEST_SPAN

seeded = settings(derandomize=True, max_examples=150, deadline=None)


def spans_of(text, name="source"):
    return source_spans(numbered_sources({name: text, "other": "Words."}).documents[0])


def named(sources):
    return {document.name: document.text for document in numbered_sources(sources).documents}


def test_each_form_of_source_gets_a_name(tmp_path):
    langchain = SimpleNamespace(page_content="One.", metadata={"source": "guide.pdf"})
    llama = SimpleNamespace(text="Two.", metadata={"file_name": "notes.txt"})
    (path := tmp_path / "rules.md").write_text("Three.")
    assert named("One.") == {"source 1": "One."}
    assert named(text for text in ["One.", "Two."]) == {"source 1": "One.", "source 2": "Two."}
    assert named({"text": "One.", 7: llama}) == {"text": "One.", "7": "Two."}
    assert named([{"price": 3}]) == {"source 1": '{"price": 3}'}
    assert named(langchain) == {"guide.pdf": "One."}
    assert named([llama, {"text": "Four.", "id": 0}, path]) == {"notes.txt": "Two.", "0": "Four.", str(path): "Three."}
    assert list(named([langchain, langchain])) == ["guide.pdf", "guide.pdf (2)"]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ("", "sources are empty"),
        ([" ", "---"], "sources are empty"),
        ({}, "sources are empty"),
        (None, "NoneType, not text"),
        (b"bytes", "bytes, not text"),
        (["Fine.", 3], "'source 2' is int"),
        ({"scan": "PK\0\0"}, "'scan' is binary"),
        (pd.DataFrame({"passage": ["One."]}), "DataFrame"),
    ],
)
def test_bad_sources_are_refused(sources, message):
    with pytest.raises(ValueError, match=message):
        numbered_sources(sources)


def test_the_limit_counts_all_sources_together():
    half = "a" * (MAX_SOURCES_LENGTH // 2)
    assert len(numbered_sources([half, half]).documents) == 2
    with pytest.raises(ValueError, match="10,000,000 characters"):
        numbered_sources([half, half, "a"])


def test_spans_keep_their_headings_lead_ins_and_nouns():
    text = "# Boats\n## Ferry\nDr. Ames owns it. She is 61.5 kg. Her son steers.\n\n"
    text += "On board are:\n- rafts\n- flares\n## Tug\nNo cars."
    spans = {span.plain: span for span in spans_of(text)}
    assert spans["Dr. Ames owns it."].needs == ()
    assert spans["She is 61.5 kg."].needs == (1,)
    assert spans["Her son steers."].needs == (1, 2)
    assert spans["flares"].context == "Boats > Ferry > On board are"
    assert spans["No cars."].context == "Boats > Tug"


def test_tables_and_code_blocks_of_markdown_are_searched():
    text = "```\nport = 8080\n```\n\n| Hall | Seats |\n|---|---|\n| East | 40 |\n\nEnd.\n\n    timeout = 5\n"
    assert [span.plain for span in spans_of(text)] == ["port = 8080", "Hall: East; Seats: 40", "End.", "timeout = 5"]


def test_a_run_on_text_is_read_whole_in_pieces():
    text = " ".join(f"word{number}" for number in range(3000)) + " " + "x" * 2000
    spans = spans_of(text)
    assert max(len(span.plain) for span in spans) <= LONGEST_SPAN
    assert "".join(text[span.start : span.end] for span in spans).replace(" ", "") == text.replace(" ", "")


@pytest.mark.parametrize("write", [json.dumps, repr, lambda record: json.dumps(record, indent="\t")])
def test_records_read_like_text(write):
    story = (
        'The owner said "welcome". ' + "The rooms were clean and quiet all week. " * 4 + "\nCafé tables stood outside."
    )
    text = write([{"name": "Oak Inn", "hasGarden": False, "pool": None, "bar": {"opens_at": 18}, "review": story}])
    fields, bar, first, *_, last = spans_of(text)
    assert fields.plain == "name: Oak Inn; has garden: no; pool: unknown"
    assert (bar.plain, bar.context) == ("bar: opens at: 18", "name: Oak Inn")
    assert re.fullmatch(r"""["']opens_at["']: 18""", text[bar.start : bar.end])
    assert (first.plain, last.plain) == ('The owner said "welcome".', "Café tables stood outside.")
    assert text[last.start : last.end].startswith("Caf")


@pytest.mark.parametrize("text", ["[1] Smith wrote it.", '{"cut": "short', "[" * 5000 + '"deep"' + "]" * 5000])
def test_what_is_no_record_is_read_as_prose(text):
    assert re.findall("[a-z]+", " ".join(span.plain for span in spans_of(text))) == re.findall("[a-z]+", text)


def test_a_row_of_a_csv_file_has_its_headers():
    text = 'hall,free_seats\r\n"East, upper",40\r\n\r\nWest,\r\n'
    found = [(span.plain, text[span.start : span.end]) for span in spans_of(text, "halls.CSV")]
    assert found == [("hall: East, upper; free seats: 40", '"East, upper",40'), ("hall: West", "West,")]


@pytest.mark.parametrize("name", ["chunk", "halls.csv"])
@pytest.mark.parametrize("between", ["\n\n", "\n", "\r\n\r\n"])
def test_a_loaders_values_stay_with_their_record(name, between):
    text = f"hall: East\nfree_seats: 40{between}hall: West\nfree_seats: 7\n\nBoth are upstairs."
    spans = spans_of(text, name)
    assert [span.plain for span in spans] == [
        "hall: East; free seats: 40",
        "hall: West; free seats: 7",
        "Both are upstairs.",
    ]
    assert text[spans[1].start : spans[1].end].strip() == "hall: West\nfree_seats: 7"


def test_a_page_is_its_visible_text(tmp_path):
    page = "<p>Entry costs <del>9</del> 5 euros.</p><!-- Dogs are welcome. --><script>free = true</script>"
    (path := tmp_path / "fees.html").write_text(page)
    for sources in (path, {"fees.html": page}, f"<!DOCTYPE html>{page}"):
        [document] = numbered_sources(sources).documents
        assert [span.plain for span in source_spans(document)] == ["Entry costs 5 euros."]


words = st.lists(
    st.sampled_from(["Ox", "it", "It", "ran.", "3.5", "é😀", '"', "\\", ":", "\n", "\n\n", "\r\n", "\n- ", "\n# "])
)
texts = words.map(" ".join)
records = st.recursive(
    st.none() | st.booleans() | st.integers() | texts | texts.map(lambda text: text * 20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@seeded
@given(texts | texts.map("**Ox**\n\n```\n{0}\n```\n{0}".format) | st.lists(records, max_size=3).map(json.dumps))
def test_spans_are_in_order_and_depend_only_on_earlier_ones(text):
    end = 0
    for row, span in enumerate(spans_of(text)):
        assert end <= span.start < span.end <= len(text)
        assert span.plain.strip()
        assert all(0 < distance <= row for distance in span.needs)
        end = span.end
