import pytest

from sbert_entail.core.errors import DataError
from sbert_entail.core.versions import Format


def add_colour(saved):
    saved["colour"] = "red"


def shout_colour(saved):
    saved["colour"] = saved["colour"].upper()


FORMAT = Format("kite", "Fold it again.", (add_colour, shout_colour))


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (b'{"format_version": 1}', "RED"),
        ({"format_version": 2, "colour": "blue"}, "BLUE"),
        (FORMAT.to_bytes({"colour": "green"}), "green"),
    ],
)
def test_each_version_gets_the_steps_that_follow_it(content, colour):
    with FORMAT.reading(content, "here") as saved:
        assert saved == {"colour": colour}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"format_version": 4}', "kite in here is from a newer release.*Upgrade"),
        (b'{"format_version": "1"}', "damaged: it has no format version. Fold it again."),
        (b'{"format_version": 3', "damaged: it is not valid JSON"),
        (b"[1]", "damaged"),
        (b'{"format_version": 3}', "damaged: 'colour' is missing"),
    ],
)
def test_what_cannot_be_read_is_named(content, message):
    with pytest.raises(DataError, match=message), FORMAT.reading(content, "here") as saved:
        saved["colour"]
