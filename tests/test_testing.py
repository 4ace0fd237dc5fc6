import pytest

from inside_ray import Tagger
from inside_ray.testing import assert_faithful

PASSAGES = ["The shop opens at nine.", "It sells bread."]


@pytest.fixture(scope="module")
def quick():
    return Tagger("not_in_source")


def test_a_failure_shows_each_flagged_sentence_beside_its_evidence(quick):
    assert_faithful(PASSAGES, "It sells bread.", "What does it sell?", tagger=quick)
    with pytest.raises(AssertionError) as failure:
        assert_faithful(PASSAGES, "It sells bread. The shop opens at ten. Dogs bark.", tagger=quick)
    assert [line.strip() for line in str(failure.value).splitlines()[1:]] == [
        "unsupported: The shop opens at ten.",
        "source: The shop opens at nine.",
        "unsupported: Dogs bark.",
        "source: nothing on it",
    ]


@pytest.mark.parametrize(("source", "text"), [(None, "It sells bread."), ("", "It sells bread."), (PASSAGES, "")])
def test_an_unscored_row_fails(quick, source, text):
    with pytest.raises(AssertionError, match="not checked"):
        assert_faithful(source, text, tagger=quick)
