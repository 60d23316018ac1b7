import pytest
from hypothesis import given
from hypothesis import strategies as st

from sbert_entail.runtime.quantities import in_same_units, mistakes_a_unit


@pytest.mark.parametrize(
    ("premise", "hypothesis", "expected"),
    [
        ("1.5 l", "1500ml", "1.5 l"),
        ("90 minutes", "an hour and a half", "90 minutes"),
        ("30 min", "half an hour", "30 min"),
        ("a fortnight", "fourteen days", "a fortnight"),
        ("two and a half years", "30 months", "two and a half years"),
        ("2 GB", "2,048 MB", "2 GB"),
        ("2000 MB", "2 GB", "2000 MB"),
        ("10 km", "6.2 miles", "10 km"),
        ("-40 °C", "-40 degrees Fahrenheit", "-40 °C"),
        ("37 °C", "99°F", "37 °C"),
        ("100 km/h", "62 miles per hour", "100 km/h"),
        ("one year", "365 days", "one year"),
        ("20 years", "two decades", "20 years"),
        ("2 GiB", "2048 MiB", "2 GiB"),
        ("80 Mbit/s", "10 MB/s", "80 Mbit/s"),
        ("3 megabytes", "24 Mb", "3 megabytes"),
        ("2 hours 15 minutes", "135 minutes", "2 hours 15 minutes"),
        ("5,400 seconds", "1 hour and 30 minutes", "5,400 seconds"),
        ("178 cm", "5 ft 10 in", "178 cm"),
        ("60 days", "two months", "60 days"),
        ("up by 5 °C", "9 °F warmer", "5 °C warmer"),
        ("up to 5 °C", "41 °F", "5 °C"),
        ("minus 5 °C", "23 °F", "minus 5 °C"),
        ("4 million", "4m", "4 million"),
        ("3 m by 40 cm", "3000 mm by 400 mm", "3 m by 40 cm"),
    ],
)
def test_a_quantity_is_restated(premise, hypothesis, expected):
    assert in_same_units(f"It is {premise} now.", f"It was {hypothesis}, they say.") == f"It was {expected}, they say."


@pytest.mark.parametrize(
    ("premise", "hypothesis"),
    [
        ("It weighs 2 kg.", "It weighs 3 kilograms."),
        ("It weighs 2 kg.", "It is 2,000 m long."),
        ("The course lasts 3 weeks.", "Take it twice a day."),
        ("The contract runs 2 years.", "It costs $5 a month."),
        ("It took 5 minutes.", "She made a second copy in the 1990s."),
        ("The track is 400 m.", "The club paid $3m."),
        ("The walk is 900 m.", "The walk is 5 to 10 km."),
        ("It weighs 2 kg.", "It weighs 200 g."),
        ("It takes 1 hour.", "It takes 59 minutes."),
        ("The hall is 2 km away.", "The app has 30m readers."),
        ("He left 3 weeks ago.", "He is 52 years old."),
        ("The sack holds 5 kg.", "The sack costs 9 pounds."),
        ("The oven cooled by 20 °C.", "The oven cooled by 68 °F."),
        ("A 5 °C increase is expected.", "A 41 °F increase is expected."),
        ("It is 5 °C outside.", "It is 9 °F outside."),
        ("The disk holds 2 TiB.", "The disk holds 2,000 GiB."),
        ("He is 152 cm tall.", "He is 5 ft 11."),
        ("It takes 2 days.", "It starts at 10:30 h."),
    ],
)
def test_what_equals_no_quantity_of_the_premise_is_left_alone(premise, hypothesis):
    assert in_same_units(premise, hypothesis) == hypothesis


@given(st.integers(1, 9999), st.integers(-3, 3), st.sampled_from([("kg", "g", 1000), ("hours", "minutes", 60)]))
def test_only_equal_quantities_get_the_same_wording(value, difference, units):
    large, small, factor = units
    premise, hypothesis = f"It is {value} {large}.", f"It is {value * factor + difference:,} {small}."
    assert (in_same_units(premise, hypothesis) == premise) == (difference == 0)
    assert (in_same_units(hypothesis, premise) == hypothesis) == (difference == 0)


@pytest.mark.parametrize(
    ("premise", "hypothesis", "expected"),
    [
        ("It sends 40 Gbps.", "The speed is 40 GB/s.", True),
        ("It holds 8 GiB.", "It holds 8000 MiB.", True),
        ("It holds 8 MB.", "It holds 8 Mb.", True),
        ("It lasts 2 years 3 months.", "It lasts 2 years.", True),
        ("It lasts an hour and a half.", "It lasts an hour.", True),
        ("It lasts 2 hours.", "It lasts 2 hours 10 minutes.", True),
        ("It is up to 5 km.", "It is up to 5 miles.", True),
        ("It lasts 2 years 3 months.", "It lasts over 2 years.", False),
        ("It holds 8 GiB.", "It holds more than 8000 MiB.", False),
        ("It holds 8 GiB.", "It holds 8192 MiB.", False),
        ("Ivo, 52, left 3 weeks ago.", "Ivo is 52 years old.", False),
        ("Wait 5 days, or 3 to 5 weeks by sea.", "By sea it can take 5 weeks.", False),
        ("The 4 km path has 4 million walkers.", "It has 4m walkers.", False),
    ],
)
def test_a_quantity_that_only_looks_like_the_premises_is_noticed(premise, hypothesis, expected):
    assert mistakes_a_unit(premise, hypothesis) == expected


WORDS = "0 1 25 1,000 - . a half and by kg g °C °F GB MiB Mbps days hour s m ft".split()  # noqa: SIM905


@given(st.lists(st.sampled_from([*WORDS, " "]), max_size=9))
def test_a_text_agrees_with_itself_and_none_is_refused(words):
    text = " ".join(words)
    assert in_same_units(text, text) == text
    assert not mistakes_a_unit(text, text)
    assert isinstance(in_same_units("0 kg, 0 °C, 0 GB, 0 hours, 0 km", text), str)
