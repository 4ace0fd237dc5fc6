import pytest
from hypothesis import given
from hypothesis import strategies as st

from inside_ray.text.claims import claim_text, makes_no_claim, without_asides
from inside_ray.text.words import find_words


@pytest.mark.parametrize(
    "sentence",
    [
        *("Hello!", "I hope that helps!", "Let me know if you have any other questions.", "Good question.", "3."),
        *("I don't know.", "I’m sorry, but I cannot answer that.", "The passages do not mention who designed it."),
        *("Unable to answer based on given passages.", "Here is a summary of the article in 50 words:", "(passage 1)"),
    ],
)
def test_courtesies_and_refusals_make_no_claim(sentence):
    assert makes_no_claim(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        *("Yes.", "No.", "1931", "Hello, the bridge opened in 1975.", "Tom does not know Ann.", "It is free."),
        "I don't know the architect, but it opened in 1975.",
        "The passages do not say, so it must have been Eiffel.",
    ],
)
def test_a_claim_is_not_hidden_by_them(sentence):
    assert not makes_no_claim(sentence)


@pytest.mark.parametrize(
    ("sentence", "claim"),
    [
        ("Therefore, it opened in 1931 (passage 1).", "it opened in 1931."),
        ("2. **Steel** is used [1, 3].", "Steel is used."),
        ("According to passages 1 and 2, it is long.", "it is long."),
        ("Based on the provided context, it is long.", "it is long."),
        ("Passage 3 suggests that it is long.", "it is long."),
        ("-5 degrees is usual (in 1931).", "-5 degrees is usual (in 1931)."),
        ("According to the data of NASA, it is 2.5 km.", "According to the data of NASA, it is 2.5 km."),
    ],
)
def test_citations_and_list_markers_are_no_part_of_a_claim(sentence, claim):
    assert claim_text(sentence) == claim


BITS = ["passage 1", "(", ")", "[2]", "1.", "Therefore,", "**", " ", " ", "a", "_", "__", "`", "é", "step 3:", "-", ","]


@given(st.lists(st.sampled_from(BITS), max_size=10).map("".join))
def test_what_is_left_of_a_sentence_keeps_its_offsets_and_is_what_the_model_reads(sentence):
    words = find_words(without_asides(sentence))
    assert [sentence[word.start : word.end] for word in words] == [word.text for word in words]
    assert [word.text for word in find_words(claim_text(sentence))] == [word.text for word in words]


def test_a_run_of_citations_is_matched_a_few_at_a_time():
    """An unbounded repeat would be tried again from each of its items."""
    assert without_asides("[" + "1, " * 5 + "1]").strip() == ""
    assert without_asides("[" + "1, " * 50 + "1]").strip() != ""


@pytest.mark.parametrize(
    ("sentence", "is_claim"),
    [
        ("You're very welcome!", False),
        ("No problem, let me look that up for you.", False),
        ("One moment, please.", False),
        ("Let me check: it costs five euros.", True),
        ("There is no problem here.", True),
    ],
)
def test_what_a_bot_says_between_its_answers_makes_no_claim(sentence, is_claim):
    assert makes_no_claim(sentence) is not is_claim
