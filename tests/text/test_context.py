"""A text's sentences as a reader takes them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inside_ray.text.context import claims_in
from inside_ray.text.sentences import trimmed_sentences
from inside_ray.text.words import WORD


def read(text, question=None):
    return [(claim.context, claim.text) for claim in claims_in(text, question)]


def test_a_bare_answer_is_read_with_its_question():
    assert read("No.", "is it open") == [("is it open?", "No.")]


def test_a_pronoun_is_read_with_what_it_points_to_and_a_sentence_that_stands_alone_is_not():
    text = "The mill dates from 1872. It ground corn for the valley. The river freezes over in most winters."
    assert [context for context, _ in read(text)] == ["", "The mill dates from 1872.", ""]


def test_an_item_is_read_with_its_lead_in():
    assert read("The kit holds:\n\n1. A rope\n2. A lamp")[1:] == [
        ("The kit holds:", "A rope"),
        ("The kit holds:", "A lamp"),
    ]


def test_a_row_is_read_with_its_header_and_neither_header_nor_title_is_a_claim():
    text = "## Sizes\n\n| name | seats |\n|---|---|\n| Alto | 4 |"
    assert read(text) == [("", ""), ("", ""), ("Sizes", "name: Alto; seats: 4")]
    assert claims_in(text, None)[-1].origins == (None, 3, None, 4)


def test_a_heading_with_a_figure_is_a_claim():
    assert read("# Sales rose by 40%") == [("", "Sales rose by 40%")]


@pytest.mark.parametrize(
    "text",
    [
        "Water it weekly ([Plant Guide, 2020](https://example.org/a_(b))).",
        "Water it weekly [2].",
        "Water [it](https://example.org/fern) weekly.",
        "Water it weekly https://example.org/fern.",
    ],
)
def test_links_and_citations_are_not_read(text):
    assert read(text) == [("", "Water it weekly.")]


PIECES = [
    "It",
    "No",
    "a",
    "é",
    "東京",
    "7",
    ". ",
    ": ",
    " ",
    "\n",
    "\r\n",
    "\n\n",
    "- ",
    "1. ",
    "# ",
    "| ",
    "|---|---|\n",
]
PIECES += ["**", "[x](http://y)", "(", ")", "[1]", "```", "_", "\\|", "> "]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_each_word_that_is_read_points_to_its_place_in_the_text(text):
    claims = claims_in(text, "Why?")
    assert [(claim.start, claim.end) for claim in claims] == trimmed_sentences(text)
    words = WORD.findall(text)
    for claim in claims:
        for word, origin in zip(WORD.findall(claim.text), claim.origins, strict=True):
            assert origin is None or word in words[origin]
