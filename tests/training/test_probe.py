import numpy as np
from sklearn.metrics import roc_auc_score

from inside_ray.training.probe import folds_of, held_out_odds


def test_nothing_is_learned_from_noise_even_where_each_passage_gives_its_label_away():
    random = np.random.default_rng(0)
    passages = np.arange(400).repeat(3)
    states, scores, wrong = (
        values[passages]
        for values in (random.normal(size=(400, 400)), random.normal(size=(400, 2)), random.random(400) < 0.5)
    )
    for odds in held_out_odds(states, scores, wrong, folds_of(passages.tolist(), 0)).T:
        assert roc_auc_score(wrong, odds) < 0.6
    assert roc_auc_score(wrong, held_out_odds(states, scores, wrong, folds_of(range(1200), 0))[:, 0]) > 0.9


def test_the_combination_beats_its_parts_where_they_know_different_things():
    random = np.random.default_rng(0)
    states, scores = random.normal(size=(600, 8)), random.normal(size=(600, 2)) * [1000, 1]
    wrong = states[:, 0] - scores[:, 0] / 1000 > 0
    probe, combination = (
        roc_auc_score(wrong, odds) for odds in held_out_odds(states, scores, wrong, folds_of(range(600), 0)).T
    )
    assert 0.75 < probe < 0.9
    assert combination > 0.97
