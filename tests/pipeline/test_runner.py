"""Rows that do not fit in memory."""

from dataclasses import replace

import pytest
import torch

from inside_ray.actors.runner import MOST_GIVEN_UP, TOO_LARGE, StageRunner
from inside_ray.errors import InsideRayError
from inside_ray.planning.parts import answering
from inside_ray.records import QARow
from inside_ray.tasks.answers.stages import SamplingStage
from inside_ray.tasks.batches import batches_of
from tests.tiny import rows_of, settings


def test_out_of_memory_shrinks_the_batch_and_only_a_row_that_never_fits_is_unscored(llama_folder, monkeypatch):
    config = settings(model__name=llama_folder, data__sources=["demo-questions"], limit=12, prompt__examples=[])
    config = config.replace(sampling=config.sampling.replace(max_new_tokens=24))
    rows = rows_of(config)
    rows[5] = replace(rows[5], context="very long " * 150)
    (batch,) = batches_of(rows, len(rows), len(rows), 1)
    stage = SamplingStage(answering(config, given_answers=False)[1].backend)
    whole = StageRunner(stage)(batch)
    allocate = torch.Tensor.new_empty

    def scarce(like, *shape):
        """Room for the keys of 800 tokens; past it, PyTorch's own allocator fails."""
        return allocate(like, 2**60) if len(shape) == 3 and shape[0] > 800 else allocate(like, *shape)

    monkeypatch.setattr(torch.Tensor, "new_empty", scarce)
    shrunk = StageRunner(stage)(batch)
    assert shrunk["unscored"].to_pylist() == [None] * 5 + [TOO_LARGE] + [None] * 6
    texts = [[one and one["text"] for one in table["greedy"].to_pylist()] for table in (whole, shrunk)]
    assert texts[1] == [*texts[0][:5], None, *texts[0][6:]]


class NothingFits:
    def load(self, locate):
        return lambda batch: batch if batch["unscored"].null_count == 0 else bytearray(2**62)


def test_a_few_rows_of_each_batch_may_be_given_up_but_not_row_after_row():
    def batch(count):
        return next(batches_of([QARow(question="Who?", position=at) for at in range(count)], count, count, 1))

    runner = StageRunner(NothingFits())
    for _ in range(2):
        assert runner(batch(MOST_GIVEN_UP))["unscored"].to_pylist() == [TOO_LARGE] * MOST_GIVEN_UP
    with pytest.raises(InsideRayError, match="row after row is given up"):
        runner(batch(MOST_GIVEN_UP + 1))
