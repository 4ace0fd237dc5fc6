"""Each detector on values worked out apart from its code."""

import numpy as np
import pytest
import torch
from transformers import AutoModel

from inside_ray.detectors.spectral import eigenscore
from inside_ray.planning.parts import scorer_part
from inside_ray.records import Completion, Generation, QARow, Unscored
from tests.tiny import settings, tokenizer


@pytest.mark.parametrize(
    ("embeddings", "paper", "authors"),
    [(np.eye(4)[:3], -0.460101, -0.675214), ([[1, 2, 3, 4]] * 3, -3.702465, -1.766981)],
)
def test_eigenscore_gives_the_known_values(embeddings, paper, authors):
    assert eigenscore(embeddings) == pytest.approx(paper, abs=1e-6)
    assert eigenscore(embeddings, form="authors") == pytest.approx(authors, abs=1e-6)


@pytest.mark.parametrize("shape", [(10, 64), (9, 4)])
def test_eigenscore_is_the_log_determinant_of_its_definition(shape):
    k, d = shape
    z = np.random.default_rng(0).normal(size=shape).T
    expected = np.linalg.slogdet(z.T @ (np.eye(d) - 1 / d) @ z + 0.01 * np.eye(k))[1] / k
    assert eigenscore(z.T, alpha=0.01) == pytest.approx(expected)


def completion(text, logprobs, embedding=(1, 2, 3, 4)):
    """The last log-probability is the stop token's."""
    steps = np.array(logprobs, float)
    return Completion(
        text, (9,) * len(steps), len(steps) - 1, steps, steps * 0, steps * 10, {"last:1": np.array(embedding)}
    )


ANSWER = completion("red fox", [-1, -2, -50])
SAMPLES = (
    completion("red fox", [-1, -3, -50], [1, 0, 0, 0]),
    completion("a red hen", [-1, -1, -1, -50], [0, 1, 0, 0]),
    completion("", [-6], [0, 0, 1, 0]),
)


def score(generation, references=("The red fox.",), **values):
    return scorer_part(settings(embedding__layer=1, **values)).load()(
        QARow(question="?", references=references), generation
    )


def test_the_default_detectors_give_their_definitions_with_an_empty_sample_among_the_rest():
    expected = {
        "doubt": 5**0.5 + 2 * (0 + 0.6 + 1) / 3,
        "eigenscore": -0.460101,
        "perplexity": 1.5,
        "energy": -15,
        "ln_entropy": (2 + 1 + 6) / 3,
        "lexical_similarity": 1 - (0.4 + 0 + 0) / 3,
        "sequence_nll": 3,
        "answer_length": 2,
        "distinct_answers": 3,
    }
    assert score(Generation(ANSWER, SAMPLES)).scores == pytest.approx(expected, abs=1e-6)


def test_clipped_scores_come_from_the_clipped_samples():
    scores = score(Generation(ANSWER, SAMPLES, (ANSWER,) * 3), clipping__source="bank").scores
    assert (scores["eigenscore"], scores["eigenscore_clipped"]) == pytest.approx((-0.460101, -3.702465), abs=1e-6)
    assert (scores["distinct_answers_clipped"], scores["lexical_similarity_clipped"]) == (1, 0)


def test_a_detector_that_cannot_score_gives_a_reason_and_the_others_go_on():
    broken = completion("x", [np.nan, -1], [np.nan, 0, 0, 0])
    scores = score(Generation(ANSWER, (broken,))).scores
    assert {name for name, value in scores.items() if isinstance(value, Unscored)} == {
        *("eigenscore", "ln_entropy", "lexical_similarity")
    }


def test_rules_take_the_best_reference_and_a_row_without_one_is_not_judged():
    judged = score(Generation(ANSWER, SAMPLES), ("hen", "The red fox."))
    assert judged.matches == pytest.approx({"contains": 1, "rouge_l": 0.8, "exact": 1})
    assert all(judged.correct.values())
    assert set(score(Generation(ANSWER, SAMPLES), ("red hen",)).correct.values()) == {False}  # F is 0.5
    assert score(Generation(ANSWER, SAMPLES), ()).correct == {}


@torch.no_grad()
def test_bertscore_and_the_similarity_rule_equal_their_formulas_on_unpadded_texts(encoder_folder):
    model = AutoModel.from_pretrained(encoder_folder)

    def states(text):
        return model(**tokenizer()(text, return_tensors="pt"), output_hidden_states=True).hidden_states

    one, other = states("red fox"), states("a red hen")
    cosines = torch.cosine_similarity(one[1][0][:, None], other[1][0][None], dim=-1)
    precision, recall = float(cosines.amax(1)[1:].mean()), float(cosines.amax(0)[1:].mean())
    models = {"scoring__bertscore_model": encoder_folder, "scoring__similarity_model": encoder_folder}
    chosen = {"detectors": ["selfcheckgpt"], "rules": ["similarity"], "scoring__bertscore_layer": 1}
    found = score(Generation(ANSWER, SAMPLES), ("a red hen",), **models, **chosen)
    assert found.scores["selfcheckgpt"] == pytest.approx(1 - (1 + 2 / (1 / precision + 1 / recall) + 0) / 3, abs=1e-5)
    assert found.matches["similarity"] == pytest.approx(
        float(torch.cosine_similarity(one[-1].mean(1), other[-1].mean(1))), abs=1e-5
    )
