"""What every kind of training must do."""

import pytest
import torch

from inside_ray.errors import InsideRayError
from inside_ray.training.examples import Case, Example, cases_of
from tests.tiny import DIALOGUES

CASES = cases_of(DIALOGUES[:3])
pytestmark = pytest.mark.parametrize("kind", ["tagger", "joint", "qlora"])


def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(training, kind, tmp_path):
    whole = training(kind, CASES, train__steps=4, finished=True)
    first, second = (training(kind, CASES, train__steps=4) for _ in range(2))
    for _ in range(2):
        first.advance()
    first.loop.save(tmp_path)
    second.loop.restore(tmp_path)
    for _ in range(2):
        second.advance()
    assert second.loop.history == whole.loop.history
    torch.testing.assert_close(second.model.state_dict(), whole.model.state_dict(), atol=0, rtol=0)


def test_a_loss_that_is_no_number_stops_the_run(training, kind):
    with pytest.raises(InsideRayError, match="not a number at step"):
        training(kind, CASES, train__steps=5, train__learning_rate=1e30, finished=True)


def test_rows_that_teach_nothing_stop_the_run(training, kind):
    faulty_somewhere = Case("Ann: hi", None, (Example("Bob left.", None, faulty=True),), (), may_corrupt=True)
    with pytest.raises(InsideRayError, match="no usable rows"):
        training(kind, [faulty_somewhere], train__recipe="proxy")
