import gzip
import itertools
import textwrap
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sbert_entail.core.errors import DataError
from sbert_entail.data.documents import MAX_DOCUMENT, read_documents
from sbert_entail.data.sentences import split_sentences

PROSE = [
    "Dr. Lee paid $3.50 on Jan. 5, e.g. for tea at the café in Paris.",
    "The app is at version 1.2.3, and costs 4.5 euros at www.example.com today.",
    'She said "Stop. Now."',
    "Is the build ✅ in the U.S. office?",
    "It is.",
]
PAGE = """\
---
title: Our shop
---
# Plans *and* prices

**Read this. It matters.** See [the guide](https://example.com/a_(b).md). Set `it. Go`
to 5 \\* 2 &amp; stop. [Links](x.md) work.

> Quoted text
> wraps. So does
> this.
> It ends.

1. [x] The limit is ~~5~~ 6,
   at most. ![A badge.](b.svg)
   - Use List<String> here.

```python
print("Not a sentence.")
```

<!-- Not a sentence. -->

| Plan | Seats |
|---|--:|
| *Team* | 10 |
"""


@pytest.mark.parametrize("markdown", [False, True])
@pytest.mark.parametrize("width", [24, 40, 72, 1000])
def test_prose_at_any_width(markdown, width):
    text = textwrap.fill(" ".join(PROSE), width)
    assert [sentence.plain for sentence in split_sentences(text, markdown=markdown)] == PROSE


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_markdown(ending):
    found = split_sentences(PAGE.replace("\n", ending), markdown=True)
    assert [(one.line, one.kind, one.plain, one.text.replace(ending, "\n")) for one in found] == [
        (2, "heading", "Our shop", "Our shop"),
        (4, "heading", "Plans and prices", "Plans *and* prices"),
        (6, "paragraph", "Read this.", "**Read this."),
        (6, "paragraph", "It matters.", "It matters.**"),
        (6, "paragraph", "See the guide.", "See [the guide](https://example.com/a_(b).md)."),
        (6, "paragraph", "Set it. Go to 5 * 2 & stop.", "Set `it. Go`\nto 5 \\* 2 &amp; stop."),
        (7, "paragraph", "Links work.", "[Links](x.md) work."),
        (9, "paragraph", "Quoted text wraps.", "Quoted text\n> wraps."),
        (10, "paragraph", "So does this.", "So does\n> this."),
        (12, "paragraph", "It ends.", "It ends."),
        (14, "list item", "The limit is 6, at most.", "The limit is ~~5~~ 6,\n   at most. ![A badge.](b.svg)"),
        (16, "list item", "Use List<String> here.", "Use List<String> here."),
        (26, "table row", "Plan: Team; Seats: 10", "| *Team* | 10 |"),
    ]


@pytest.mark.parametrize("end", ["The answer is no.", "It is 5 m.", "It ends in Dec.", "He is ill.", "It takes 5 min."])
def test_a_last_word_that_looks_like_an_abbreviation(end):
    following = "Guests pay on Dec. 5 for room No. 7, e.g. Ann vs. Bo, through os.Exit too."
    assert [sentence.plain for sentence in split_sentences(f"{end} {following}")] == [end, following]


def test_a_long_context_keeps_what_is_nearest():
    text = "".join(f"{'#' * level} {word * 50}\n" for level, word in enumerate("abc", start=1)) + "It is."
    assert split_sentences(text)[-1].context == f"{'b' * 50} > {'c' * 50}"


def test_plain_text():
    text = (
        "# Shop\nOpening hours\nIt opens at\n9. It shuts.\n- No dogs\n  inside\n2) No *cats*\nLikes tea\nLives in Paris"
    )
    assert [(one.line, one.kind, one.plain) for one in split_sentences(text)] == [
        (1, "heading", "Shop"),
        (2, "paragraph", "Opening hours"),
        (3, "paragraph", "It opens at 9."),
        (4, "paragraph", "It shuts."),
        (5, "list item", "No dogs inside"),
        (7, "list item", "No *cats*"),
        (8, "paragraph", "Likes tea"),
        (9, "paragraph", "Lives in Paris"),
    ]


def test_a_long_paragraph_is_split_as_a_short_one():
    sentences = [f"Dr. Lee has {number} cats." for number in range(2000)]
    assert [sentence.text for sentence in split_sentences(" ".join(sentences))] == sentences


PIECES = [
    "It is. ",
    "Go",
    "é水😀",
    "。",
    "\n",
    "\r\n",
    "\r",
    "\n\n",
    " ",
    "\t",
    "\xa0",
    "- ",
    "1. ",
    "> ",
    "# ",
    "**",
    "`",
]
PIECES += ["[", "](a.md)", "![", "|", "\n|-|\n", "&amp;", "&nbsp;", "\\", "<b>", "<div>", "~~", '"', "---", "\0", "\f"]
PIECES += [
    "!!! note\n",
    "\n    ",
    ":::",
    "\n: ",
    "</Tab>\n",
    "<Tab>\n",
    "<table>",
    "</table>",
    "<del>",
    "```",
    "-q  ",
    "●",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), st.booleans())
def test_offsets_slice_the_text_in_order_and_lose_no_word(text, markdown):
    found = split_sentences(text, markdown=markdown)
    for sentence in found:
        assert sentence.text == text[sentence.start : sentence.end] != ""
        assert sentence.line == text[: sentence.start].replace("\r\n", "\n").replace("\r", "\n").count("\n") + 1
    assert all(first.end <= second.start for first, second in itertools.pairwise(found))
    assert markdown or sum(sentence.plain.count("Go") for sentence in found) == text.count("Go")


def test_a_folder_gives_its_documents_by_name():
    for name in ("docs/b.txt", "docs/a/c.MD", "docs/.git/d.md", "docs/node_modules/e.md", "docs/f.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("The *café* is open.", encoding="cp1252")
    Path("notes.md.gz").write_bytes(gzip.compress(b"It is *shut*."))
    documents = read_documents(["docs", "notes.md.gz", Path("docs/b.txt")])
    assert [(Path(one.name).as_posix(), one.sentences()[0].plain) for one in documents] == [
        ("docs/a/c.MD", "The café is open."),
        ("docs/b.txt", "The *café* is open."),
        ("notes.md.gz", "It is shut."),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary file"),
        (b"%PDF-1.4\n1 0 obj\n", "not a whole PDF"),
        (b"It is here.\0", "binary file"),
        (b"a" * (MAX_DOCUMENT + 1), "over 10 MB"),
    ],
)
def test_what_is_no_document_is_refused(content, message):
    Path("a.txt").write_bytes(content)
    with pytest.raises(DataError, match=f"a.txt.*{message}"):
        read_documents("a.txt")


def test_nothing_to_read():
    with pytest.raises(DataError, match="holds no document"):
        read_documents(".")
    with pytest.raises(FileNotFoundError, match="a.md does not exist"):
        read_documents("a.md")
