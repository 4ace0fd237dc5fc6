"""Numbers, measures, times and dates by their value."""

import pytest

from inside_ray.text.language import language_of
from inside_ray.text.values import values_in, ways_to, written_as_in


@pytest.mark.parametrize(
    ("claimed", "given"),
    [
        ("$3.1 million", "$3,100,000"),
        ("$3.1M", "$3,120,000"),
        ("twenty-one", "21"),
        ("5 km", "5,000 metres"),
        ("half an hour", "30 minutes"),
        ("2 pm", "14:00"),
        ("noon", "12:00"),
        ("7%", "7 per cent"),
        ("31.3", "31.27"),
    ],
)
def test_the_same_value_takes_the_claims_spelling(claimed, given):
    assert written_as_in(f"It is {claimed} now", f"We know {given} here") == f"We know {claimed} here"


@pytest.mark.parametrize(
    ("claimed", "given"),
    [
        ("$31 million", "$3,100,000"),
        ("3 million", "3,400,000"),
        ("5 km", "5 miles"),
        ("2 am", "14:00"),
        ("1930", "1931"),
        ("4", "4.4"),
        ("120", "123.5"),
    ],
)
def test_another_value_stays_as_it_is(claimed, given):
    assert written_as_in(claimed, given) == given


def test_an_iso_date_is_written_out():
    assert written_as_in("", "2019-03-07").strip() == "March 7, 2019"


@pytest.mark.parametrize(
    ("value", "ways"), [("42", ["30 and 12 make 42 in total."]), ("18", ["30 is 18 more than 12."]), ("40", [])]
)
def test_sums_and_differences_are_found(value, ways):
    assert list(ways_to(values_in(value)[0], values_in("30 sheep and twelve cows"))) == ways


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("La tienda abre los martes.", "es"),
        ("Das kostet 8 Euro.", "de"),
        ("这座桥建于1931年。", "zh"),
        ("Daily backups", "en"),
        ("São Paulo", "en"),
        ("42", "en"),
    ],
)
def test_a_language_is_told_from_a_few_words_and_names_are_in_none(text, language):
    assert language_of(text) == language
