"""RAUQ and CCP, and the signals that they read, against plain forward passes and their formulas."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from inside_ray import Detector, InsideRayError
from inside_ray.backends.registry import sampler_settings
from inside_ray.components import Signal
from inside_ray.detectors.tokenwise import ccp_confidences
from inside_ray.records import Alternative, Completion, QARow
from inside_ray.sampling.attention import attending_by
from inside_ray.sampling.details import middle_layers
from inside_ray.sampling.sampler import Sampler
from tests.tiny import causal_model, settings, tokenizer

ROWS = [QARow(question="Who came to the house, and why?"), QARow(question="Who?", answer="The cat sat on the mat")]


def plain_pass(model, prompt, tokens):
    with torch.no_grad(), attending_by(model, "eager"):
        output = model(torch.tensor([[*prompt, *tokens]]), output_attentions=True)
    own = [output.attentions[at][0].diagonal(dim1=1, dim2=2) for at in middle_layers(len(output.attentions))]
    return output.logits[0, len(prompt) - 1 : -1].log_softmax(-1), torch.stack(own)[..., len(prompt) : -1]


@pytest.mark.parametrize(
    ("kind", "engine"),
    [("llama", "tree"), ("llama", "blocks"), ("llama", "plain"), ("gemma2", "tree"), ("gpt_oss", "tree")],
)
def test_the_signals_are_those_of_a_plain_pass_and_change_no_answer(kind, engine):
    config = settings(sampling__engine=engine.replace("blocks", "tree"), sampling__max_new_tokens=6, sampling__k=2)
    own = sampler_settings(config)
    model = causal_model(kind)
    sampler = Sampler(replace(own, wanted=frozenset({Signal.ATTENTION, Signal.ALTERNATIVES})), model, tokenizer())
    sampler.engine.bucketed = engine == "blocks"
    for row, found, bare in zip(ROWS, sampler.answer(ROWS), Sampler(own, model, tokenizer()).answer(ROWS), strict=True):
        answer = found.generation.answer
        assert answer.token_ids == bare.generation.answer.token_ids
        assert bare.generation.answer.attention is None
        logprobs, weights = plain_pass(model, sampler.prompter.question(row), answer.token_ids[answer.scored])
        keenest = weights[torch.arange(len(weights)), weights.mean(-1).argmax(-1)]
        np.testing.assert_allclose(answer.attention, keenest, atol=1e-5)
        for step, token, expected in zip(answer.alternatives, answer.token_ids, logprobs, strict=False):
            assert step[0].text == tokenizer().decode([token])
            likeliest = sorted((one.logprob for one in step), reverse=True)[:10]
            np.testing.assert_allclose(
                [step[0].logprob, *likeliest], [expected[token], *expected.topk(10)[0]], atol=1e-4
            )


def test_rauq_follows_its_recurrence():
    model, row = causal_model(), ROWS[1]
    (found,) = Detector(model, tokenizer(), detectors=["rauq"], settings={"sampling.k": 1}).check(
        row.question, row.answer
    )
    prompter = Sampler(sampler_settings(settings()), model, tokenizer()).prompter
    tokens = prompter.answer(row, row.answer)
    logprobs, weights = plain_pass(model, prompter.question(row), tokens)
    chances, by_layer = logprobs[torch.arange(len(tokens)), list(tokens)].exp().tolist(), []
    for layer in weights:
        confidences = chances[:1]
        for chance, weight in zip(chances[1:], layer[layer.mean(-1).argmax()].tolist(), strict=True):
            confidences.append(0.2 * chance + 0.8 * weight * confidences[-1])
        by_layer.append(1 - np.log(confidences).mean())
    assert found.scores["rauq"] == pytest.approx(max(by_layer), abs=1e-4)


def test_ccp_counts_synonyms_for_a_token_and_rivals_against_it():
    chances = {" big": 0.4, " large": 0.2, " small": 0.1, " the": 0.2, " odd": 0.05}
    step = tuple(Alternative(text, np.log(chance)) for text, chance in chances.items())
    verdicts = {("big", "big"): 0, ("big", "large"): 0, ("small", "big"): 2, ("big", "odd"): 0, ("odd", "big"): 2}
    nli = SimpleNamespace(chances=lambda pairs: np.eye(3)[[verdicts.get(pair, 1) for pair in pairs]])
    answer = Completion("big", (1,), 1, *[np.zeros(1)] * 3, alternatives=(step,))
    found = ccp_confidences(SimpleNamespace(answer=answer, helpers=SimpleNamespace(entailment=nli)))
    assert np.exp(found) == pytest.approx([0.6 / 0.7])


def test_their_signals_are_stored_and_a_run_without_them_says_so(home, llama_folder, nli_folder, capsys):
    common = ["eval", "--model", llama_folder, "--limit", 3, "sampling.k=2", f"scoring.nli_model={nli_folder}"]
    assert home.run(*common, "detectors=[rauq,ccp]", "--out", "with") == 0
    assert home.run("eval", "--from", "with", "detectors=[ccp,rauq]", "--out", "again") == 0
    first, second = (home.table(name)[["score_rauq", "score_ccp"]] for name in ("with", "again"))
    assert first.notna().all().all()
    assert first.equals(second)
    assert home.run(*common, "--out", "without") == 0
    assert home.run("eval", "--from", "without", "detectors=[rauq]") != 0
    assert "lacks the signal attention" in capsys.readouterr().err
    with pytest.raises(InsideRayError, match="rauq needs a local model"):
        Detector(None, detectors=["rauq"])
