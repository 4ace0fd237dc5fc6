import numpy as np
import pytest
import torch

from inside_ray.backends import choose_backend
from inside_ray.backends.registry import sampler_settings
from inside_ray.errors import InsideRayError
from inside_ray.models.loading import choose_dtype
from inside_ray.records import QARow, Unscored
from inside_ray.sampling.clipping import MemoryBank, percentile_bounds, read_bounds, save_bounds
from inside_ray.sampling.sampler import Sampler
from tests.tiny import causal_model, settings, tokenizer


def sampler(**values):
    return Sampler(sampler_settings(settings(sampling__max_new_tokens=5, **values)), causal_model(), tokenizer())


def test_an_empty_or_overlong_row_is_unscored_and_its_neighbours_live():
    results = sampler().answer([QARow(question=text) for text in ("Who?", " ", "word " * 3000, "Why?")])
    assert [isinstance(result, Unscored) for result in results] == [False, True, True, False]
    assert "empty" in results[1].reason
    assert "window of 2048" in results[2].reason


def test_current_thresholds_are_the_percentiles_of_the_questions_own_samples():
    rows = [QARow(question="Who?"), QARow(question="Why?")]
    for row, found in zip(rows, sampler(clipping__source="current", clipping__percentile=20).answer(rows), strict=True):
        (unclipped,) = sampler().answer([row], activations=True)
        (expected,) = sampler(clipping__source="bank").answer([row], percentile_bounds(unclipped.activations, 20))
        assert [c.token_ids for c in found.generation.clipped] == [c.token_ids for c in expected.generation.clipped]
        assert [c.token_ids for c in found.generation.clipped] != [c.token_ids for c in found.generation.samples]
        assert found.generation.answer.token_ids == unclipped.generation.answer.token_ids


def test_a_cpu_gets_float32_whatever_the_checkpoint_holds():
    assert choose_dtype("auto", torch.device("cpu")) == torch.float32


PUSHES = [{("d", n): np.random.default_rng(n).normal(size=(7, 3))} for n in range(20)]


def test_a_rolling_bank_holds_the_last_activations_and_clips_nothing_until_full():
    bank = MemoryBank(30, 5, rolling=True)
    for count, push in enumerate(PUSHES, 1):
        bank.push(push)
        bank.push(PUSHES[0])  # a replay
        assert (bank.bounds() is None) == (count * 7 < 30)
    last = np.concatenate([rows for push in PUSHES for rows in push.values()])[-30:]
    np.testing.assert_allclose([bank.bounds().low, bank.bounds().high], np.percentile(last, [5, 95], axis=0), rtol=1e-6)


def test_a_frozen_bank_ends_the_same_in_any_order():
    banks = [MemoryBank(30, 5, rolling=False) for _ in range(2)]
    for bank, pushes in zip(banks, (PUSHES, PUSHES[::-1]), strict=True):
        for push in pushes:
            bank.push(push)
    np.testing.assert_array_equal(banks[0].bounds().low, banks[1].bounds().low)


def made_for(**values):
    return choose_backend(settings(**values)).bounds_fingerprint


def test_stored_bounds_open_only_for_what_they_were_made_for(tmp_path):
    bounds, path = percentile_bounds(PUSHES[0]["d", 0], 0.2), tmp_path / "t.safetensors"
    save_bounds(bounds, made_for(), path)
    np.testing.assert_array_equal(read_bounds(path, made_for()).high, bounds.high)
    with pytest.raises(InsideRayError, match="clipping.block='None', not '3'"):
        read_bounds(path, made_for(clipping__block=3))
