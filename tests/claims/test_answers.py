"""How an answer is split into parts, and what must be in the sources letter for letter. No model is needed."""

import pytest

from sbert_entail.claims.answers import MAX_ANSWER_LENGTH, MAX_CLAIM_LENGTH, as_parts
from sbert_entail.claims.exact import ExactText, exact_things, misspelt

MANUAL = """
Run stow pack to build a bundle. With --level N, or -l, it compresses harder; -q and -v set how much it prints.
--[no-]colour chooses the output. Settings are in /etc/stow/stow.toml, where max_parts is 1,500 and `jobs` is 4.
STOW_HOME moves the cache. Client.fetch_all() gives every bundle. See https://stow.example.org/guide/ for more.
The author wrote: "A bundle is never changed once written." It has forty-two tests, and version 2.10.1 is the latest.
"""


def missing(answer):
    source = ExactText([MANUAL])
    return [thing.text for part in as_parts(answer) for thing in exact_things(part) if not source.has(thing)]


@pytest.mark.parametrize(
    "answer",
    [
        "Use `--level` or -l, and `-qv`, with --no-colour.",
        "Edit `/etc/stow/stow.toml` and raise max_parts from 1500.",
        "Read [the guide](https://stow.example.org/guide), e.g. on well-known topics - it is short.",
        'He said that "a bundle is never changed" and wrote 42 tests for version 2.10.1.',
        "There are 3 steps, and/or a café.",
        "```sh\n$ cd work\n$ stow pack --level=4 notes.txt /path/to/out  # or --fast\n```",
        "```python\nbundles = Client().fetch_all()\nprint(bundles)\n```",
        "```toml\njobs = 4\n```",
    ],
)
def test_what_the_source_has_is_not_missing(answer):
    assert missing(answer) == []


@pytest.mark.parametrize(
    ("answer", "invented"),
    [
        ("Use --levels to compress.", "--levels"),
        ("Use `--lev`.", "--lev"),
        ("Use -Q for less.", "-Q"),
        ("Use `-qz`.", "-qz"),
        ("Edit /etc/stow/main.toml first.", "/etc/stow/main.toml"),
        ("Raise max_part a little.", "max_part"),
        ("Set `workers` higher.", "workers"),
        ("Set STOW_CACHE instead.", "STOW_CACHE"),
        ("Read [the guide](https://stow.example.org/guide/faq).", "https://stow.example.org/guide/faq"),
        ("Read https://stow.example.org/gui first.", "https://stow.example.org/gui"),
        ("Write to help@stow.example.org today.", "help@stow.example.org"),
        ('He said "a bundle is seldom changed".', "a bundle is seldom changed"),
        ("The limit is 150.", "150"),
        ("Version 2.10.2 is out.", "2.10.2"),
        ("```\nstow pack --fast\n```", "--fast"),
        ("```\nstow squash\n```", "squash"),
        ("```toml\nworkers = 4\n```", "workers"),
        ("```toml\njobs = 64\n```", "64"),
        ("```python\nClient().fetch_some()\n```", "fetch_some"),
    ],
)
def test_an_invented_thing_is_missing(answer, invented):
    assert missing(answer) == [invented]


def test_a_name_that_is_nearly_right_is_misspelt():
    assert misspelt(["Halvorson", "Fridays", "Korean", "Paris"], "Halvorsen left Korea on Friday.") == ["Halvorson"]


@pytest.mark.parametrize(
    ("claim", "plain", "citations"),
    [
        ("The tug is red [1][3].", "The tug is red.", (1, 3)),
        ("The tug [2] is red (Source 4).", "The tug is red.", (2, 4)),
        ("- The **tug** is red [1-3, 5]", "The tug is red", (1, 2, 3, 5)),
        ("Read `rows[2]` at index [0] (2).", "Read rows[2] at index [0] (2).", ()),
    ],
)
def test_citations_are_taken_out_of_a_claim(claim, plain, citations):
    [part] = as_parts([claim])
    assert (part.text, part.plain, part.citations) == (claim, plain, citations)


def test_a_part_is_read_with_what_it_leans_on():
    answer = "## Tug\n\nA ticket includes:\n- a seat\n\nDr. Ames steers. She is 40. Her son helps.\n\n```\nls\npwd\n```"
    parts = as_parts(answer, "What is\non board?")
    assert [part.hypothesis for part in parts[2:-1]] == [
        "[What is on board? > Tug > A ticket includes] a seat",
        "[What is on board? > Tug] Dr. Ames steers.",
        "[What is on board? > Tug > Dr. Ames steers.] She is 40.",
        "[What is on board? > Tug > Dr. Ames steers.] Her son helps.",
    ]
    assert (parts[0].kind, parts[-1].kind, parts[-1].text) == ("title", "code", "ls\npwd")
    assert all(answer[part.start :].startswith(part.text) for part in parts)


@pytest.mark.parametrize("answer", ["42.", "**Oslo**", "# Oslo"])
def test_a_bare_answer_is_a_sentence(answer):
    assert [part.kind for part in as_parts(answer)] == ["sentence"]


def test_a_list_is_not_split():
    assert [part.plain for part in as_parts(["The tug is red. It is old."])] == ["The tug is red. It is old."]


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        (" \n", "answer is empty"),
        ("---", "claims are empty"),
        ([], "claims are empty"),
        (["Fine.", ""], "Claim 1 is empty"),
        (["Fine.", None], "Claim 1 is NoneType"),
        (b"bytes", "claims are bytes"),
        (None, "claims are NoneType"),
        ("a\0b", "binary"),
        pytest.param(["a" * (MAX_CLAIM_LENGTH + 1)], "2,000 characters", id="long claim"),
        pytest.param("a" * (MAX_ANSWER_LENGTH + 1), "1,000,000 characters", id="long answer"),
    ],
)
def test_bad_claims_are_refused(claims, message):
    with pytest.raises(ValueError, match=message):
        as_parts(claims)
