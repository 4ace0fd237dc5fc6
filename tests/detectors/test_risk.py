"""`risk`, and the work that a row with very many samples takes."""

from itertools import combinations
from random import Random
from statistics import fmean
from unittest.mock import patch

import pytest

from inside_ray import Detector
from inside_ray.detectors import agreement
from inside_ray.detectors.risk import DOES_NOT_KNOW, consistency, gist_of
from inside_ray.metrics.rouge import rouge_l
from tests.tiny import PLUGINS, causal_model, tokenizer

CAPITAL = "What is the capital of France?"
CHOICES = "Which is a gas?\nA. Iron\nB. Neon"
SETTINGS = {"plugins": [str(PLUGINS / "capitals.py")], "sampling.engine": "capitals", "tagger.name": "not_in_source"}


@pytest.mark.parametrize(
    ("question", "sample", "answer", "risk"),
    [
        (CAPITAL, "Paris", "Paris", 0),
        (CAPITAL, "Paris", "The capital of France is Paris.", 0),
        (CAPITAL, "Paris", "That would be Paris, which lies on the Seine.", 0),
        (CAPITAL, "The capital of France is Paris.", "Paris", 0),
        (CAPITAL, "The capital of France is Paris.", "The capital of France is Lyon.", 1),
        (CAPITAL, "Paris", "The capital of France isn't Paris.", 1),
        (CAPITAL, "Paris", "<think>Paris?</think> Lyon", 1),
        (CAPITAL, "Paris", "The capital of France.", 1),
        ("How many legs has a spider?", "8", "A spider has eight legs.", 0),
        ("How long is it?", "2.5 km", "5.2 km", 0.5),
        ("In which month does it open?", "May", "It opens in May, usually.", 0),
        ("Is Lyon or Paris larger?", "Paris", "Paris is larger.", 0),
        ("Is Lyon or Paris larger?", "Paris", "Lyon", 1),
        ("Is Paris in Spain?", "No", "No, it is in France.", 0),
        ("Is Paris in Spain?", "No", "Yes", 1),
        (CHOICES, "B", "B. Neon", 0),
        (CHOICES, "B", "A", 1),
    ],
)
def test_an_answer_is_judged_by_what_it_says_and_not_by_its_form(question, sample, answer, risk):
    (found,) = Detector(None, detectors=["risk"]).check(question, answer, samples=[sample] * 3)
    assert found.scores["risk"] == risk


def test_samples_that_only_repeat_the_question_show_no_knowledge():
    assert consistency([gist_of("Boxer", "Who is Boxer's companion?")] * 4) == 0
    assert consistency([gist_of("Clover", "Who is Boxer's companion?")] * 4) == 1


def test_a_model_that_does_not_know_says_so_in_place_of_a_score():
    known, unknown = Detector("any", settings=SETTINGS).check([CAPITAL, "Who wrote it?"], ["Lyon", "Zoe"])
    assert next(iter(known.scores.items())) == ("risk", 1)
    assert known.no_verdict is None
    assert unknown.scores["risk"] is None
    assert unknown.no_verdict == DOES_NOT_KNOW.reason
    assert "no verdict: the model does not know" in unknown._repr_html_()


def test_samples_of_the_system_that_answered_count_against_it_where_they_disagree():
    (found,) = Detector(None).check("Who wrote it?", "Ann", samples=["Ann", "Bob", "Eve", "Joe"])
    assert found.scores["risk"] == 0.75


def test_with_a_context_the_tagger_decides_whatever_the_model_believes():
    detector = Detector("any", settings=SETTINGS)
    found = detector.check([CAPITAL] * 2, ["Vichy", "Paris"], "The government sat in Vichy.")
    assert [check.scores["risk"] for check in found] == [0, 1]


def test_an_empty_list_of_contexts_supports_no_answer_and_none_is_no_context():
    nothing, none = Detector("any", settings=SETTINGS).check([CAPITAL] * 2, ["Paris"] * 2, [[], None])
    assert nothing.scores["risk"] == 1
    assert none.scores["risk"] == 0


def many_samples(count):
    random = Random(0)
    return [" ".join(random.choices("abcdefghijklmnop", k=4)) for _ in range(count)]


def test_the_pairs_that_are_compared_grow_as_the_samples_do():
    detector = Detector(None, detectors=["lexical_similarity"])
    with patch.object(agreement, "rouge_l", side_effect=lambda *_: 0.0) as compare:
        detector.check("Who?", "a", samples=many_samples(1000))
    assert compare.call_count <= 1000 * agreement.PARTNERS


def test_those_pairs_give_the_mean_of_all_pairs_in_whatever_order_the_samples_come():
    samples = many_samples(150)
    detector = Detector(None, detectors=["lexical_similarity"])
    given, in_order = detector.check(["Who?"] * 2, ["a"] * 2, samples=[samples, sorted(samples)])
    expected = 1 - fmean(rouge_l(*pair) for pair in combinations(samples, 2))
    assert given.scores["lexical_similarity"] == pytest.approx(expected, abs=0.01)
    assert in_order.scores == given.scores


def test_a_second_model_is_not_asked_about_every_pair_of_very_many_samples(nli_folder, encoder_folder):
    settings = {"scoring.nli_model": nli_folder, "scoring.similarity_model": encoder_folder}
    detector = Detector(causal_model(), tokenizer(), detectors=["eigv", "sar"], settings=settings)
    (found,) = detector.check("Who?", "a", samples=["b"] * 101)
    assert found.scores == {"eigv": None, "sar": None}
    assert "takes 100 at most" in found.reasons["eigv"]
