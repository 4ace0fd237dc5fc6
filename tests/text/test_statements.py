import json

import pytest

from inside_ray.text.overlap import SourceIndex, content_stems
from inside_ray.text.statements import statements_of

REVIEW = (
    'The "soup" was cold.\nWe waited for an hour and a half before anyone came to our table, and then we left for good.'
)
RECORD = {"name": "Café Nord", "hours": {"Monday": "9:0-17:30"}, "freeParking": False, "wifi": None}
RECORD |= {"tags": ["cosy", "cheap"], "reviews": [{"stars": 2, "text": REVIEW}]}


@pytest.mark.parametrize("spelt", [json.dumps(RECORD), json.dumps(RECORD, indent=2), repr(RECORD)])
def test_a_record_is_written_out_as_sentences_that_point_back_into_it(spelt):
    found = statements_of(["Some prose.", spelt])[1:]
    assert [one.text for one in found[:-1]] == [
        *("Name: Café Nord.", "Hours, monday: 9:00 AM to 5:30 PM.", "Free parking: no.", "Wifi: unknown."),
        *("Tags: cosy.", "Tags: cheap.", "Reviews, stars: 2.", 'Text: The "soup" was cold.'),
    ]
    assert {one.passage for one in found} == {1}
    assert spelt[found[-1].start : found[-1].end] == REVIEW.split("\n")[1]
    assert spelt[found[2].start : found[2].end].lower().replace("'", '"') == '"freeparking": false'


def test_text_that_only_opens_like_a_record_is_prose():
    assert [one.text for one in statements_of(["[1] It rained. {Then} it snowed."])] == [
        "[1] It rained.",
        "{Then} it snowed.",
    ]


def test_the_nearest_statement_is_found_by_rare_words_and_by_its_speaker():
    index = SourceIndex(["Ann: I fly to Oslo. It leaves at five.\nBob: I fly to Rome. It leaves at six."])
    assert index.is_dialogue
    assert index.nearest(content_stems("Bob's flight is leaving at 9")) == 3
    assert index.nearest(content_stems("Cats purr")) is None


def test_space_before_a_passage_hides_no_sentence():
    assert [one.text for one in statements_of(["  It rained.\r\nIt snowed."])] == ["It rained.", "It snowed."]
