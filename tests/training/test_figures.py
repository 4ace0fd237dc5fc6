"""What training says of its tags."""

from dataclasses import replace

import numpy as np
import pytest

from inside_ray.records import TextRow
from inside_ray.training.calibrating import Observation, calibrate, cross_fitted_word_f1
from inside_ray.training.examples import cases_of, taught_and_held_out
from tests.tiny import DIALOGUES

BY_A_TEACHER = [replace(row, model_labelled=True) for row in DIALOGUES]
UNLABELLED = [TextRow(source=row.source, text=row.reference) for row in DIALOGUES]


def test_no_word_is_measured_by_a_cutoff_that_was_chosen_on_it():
    """One cutoff suits both dialogues, but neither alone shows where it lies."""
    low = Observation(np.array([-9.0, 0.5]), [False, True], True)
    high = Observation(np.array([0.0, 9.0]), [False, True], True)
    both = calibrate([low, high], learned_missing=False)
    assert both.word(0.0) < both.cutoffs.word < both.word(0.5)
    assert cross_fitted_word_f1([[low], [high]]) == 0.5
    assert cross_fitted_word_f1([[low, high]]) is None


@pytest.mark.parametrize(
    ("rows", "figures"),
    [(DIALOGUES, {"held_out_word_f1", "held_out_auroc"}), (BY_A_TEACHER, set()), (UNLABELLED, set())],
)
def test_tags_are_measured_only_against_peoples_labels(training, tmp_path, rows, figures):
    run = training("tagger", cases_of(rows[::3]), finished=True, train__steps=1)
    assert {name for name in run.loop.history[-1] if name.startswith("held_out")} == figures
    run.save(tmp_path)
    assert (tmp_path / "thresholds.json").exists()


def test_a_teachers_rows_are_learned_from_and_peoples_are_held_out():
    others = [replace(row, source=f"{row.source} Bye.", split="train") for row in BY_A_TEACHER]
    taught, held_out = taught_and_held_out([*DIALOGUES, *BY_A_TEACHER, *others], 200)
    assert held_out == taught_and_held_out(DIALOGUES, 200)[1]
    assert {row.source for row in held_out}.isdisjoint(row.source for row in taught)
    assert taught[-len(others) :] == others
