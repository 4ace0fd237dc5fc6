"""A source as facts that stand by themselves."""

import json

from hypothesis import given
from hypothesis import strategies as st

from inside_ray.text.facts import facts_of


def read(passage):
    return [(fact.lead, fact.text) for fact in facts_of([passage])]


def test_a_tables_row_has_its_header():
    assert read("| size | price |\n|---|---|\n| small | $10 |") == [("", "size: small; price: $10.")]


def test_a_sentence_that_points_back_keeps_its_subject():
    assert read("The Alto is red. It has four seats.")[1] == ("The Alto is red.", "It has four seats.")


def test_a_turn_keeps_its_speaker():
    assert read("Ann: Hello there. I have the keys.")[1] == ("Ann:", "I have the keys.")


def test_a_small_object_is_one_fact_and_a_null_is_unknown():
    record = json.dumps({"hours": {"Monday": "9:0-17:30"}, "freeParking": None})
    assert read(record) == [("", "Hours: monday: 9:00 AM to 5:30 PM."), ("", "Free parking: unknown.")]


def test_a_field_of_a_large_object_in_a_list_says_whose_it_is():
    record = json.dumps({"cars": [{"model": "Alto", "review": "It is quiet. " * 20, "seats": 4}]})
    assert read(record)[-1] == ("cars, Alto:", "Seats: 4.")


def test_a_long_key_is_not_written_out_before_each_item():
    record = json.dumps({"key " * 5000: list(range(1500))})
    assert sum(len(lead + text) for lead, text in read(record)) < 5 * len(record)


def test_a_deep_record_is_read():
    assert "bottom" in read("[" * 900 + '"bottom"' + "]" * 900)[-1][1]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=5), inner, max_size=4),
)


@given(st.dictionaries(st.text(max_size=5), VALUES, max_size=4), st.sampled_from([json.dumps, repr]))
def test_a_fact_points_into_its_record(record, write):
    text = write(record)
    for fact in facts_of([text]):
        assert 0 <= fact.start < fact.end <= len(text)
