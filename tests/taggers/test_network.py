"""The default tagger's network beside transformers' own DeBERTa."""

from copy import deepcopy
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from inside_ray.config.schema import Model
from inside_ray.records import TextRow
from inside_ray.taggers.grounded import batch, embedder
from inside_ray.taggers.grounded.batch import Tokens
from inside_ray.taggers.grounded.checker import Checker
from inside_ray.taggers.grounded.network import Network
from inside_ray.taggers.grounded.pairs import CLAIM_TOKENS, PairMaker
from inside_ray.taggers.grounded.pruning import CUTS
from inside_ray.taggers.grounded.retrieval import Source
from inside_ray.taggers.grounded.tagger import GroundedTagger
from inside_ray.taggers.grounded.weights import Calibration
from inside_ray.text.context import claims_in

SOURCE = "The mill was built in 1872. It ground corn for the valley."


def pairs_of(folder, text, question=None, source=SOURCE):
    maker = PairMaker(AutoTokenizer.from_pretrained(folder), Source([source], lambda texts: np.ones((len(texts), 1))))
    return [pair for claim in claims_in(text, question) for pair in maker.pairs(claim)]


@pytest.fixture
def model(nli_folder):
    return AutoModelForSequenceClassification.from_pretrained(nli_folder).eval()


def test_an_untrained_network_is_its_nli_model_whatever_shares_the_pass(model, nli_folder):
    pairs = pairs_of(nli_folder, "No. The mill is much older than the church of the town.", "Is it new?")
    order = [1, 0, 2]  # entailment, contradiction, neutral
    expected = [deepcopy(model)(torch.tensor([pair.tokens])).logits[0, order] for pair in pairs]
    torch.testing.assert_close(Network(model)(pairs).sentence[:, :3], torch.stack(expected), atol=1e-4, rtol=1e-4)


def trained(model):
    network = Network(model)
    torch.manual_seed(0)
    network.take({name: torch.randn_like(weight) / 20 for name, weight in network.own_weights().items()})
    return network


def test_merging_the_adapters_changes_no_logit(model, nli_folder):
    pairs = pairs_of(nli_folder, "The mill is old.")
    network = trained(model)
    before = network(pairs)
    network.merge()
    torch.testing.assert_close(network(pairs), before, atol=1e-4, rtol=1e-4)


def test_in_16_bits_the_logits_stay_close(model, nli_folder, monkeypatch):
    pairs = pairs_of(nli_folder, "The mill is old.")
    network = trained(model)
    before = network(pairs)
    monkeypatch.setattr("inside_ray.taggers.grounded.network.has_bfloat16", lambda _device: True)
    network.compress()
    assert torch.bfloat16 in {weight.dtype for weight in network.parameters()}
    torch.testing.assert_close(network(pairs), before, atol=0.05, rtol=0.05)


@pytest.fixture
def cut(model, monkeypatch):
    monkeypatch.setitem(CUTS, (model.config.num_hidden_layers, model.config.vocab_size), {1: 2})


def test_dropping_evidence_is_as_masking_it_from_that_layer_on(model, nli_folder, cut):
    (pair,) = pairs_of(nli_folder, "It is old.")
    reference = deepcopy(model)
    with patch.object(Tokens, "at", autospec=True, side_effect=Tokens.at) as narrowed:
        found = Network(model)([pair])
    tokens, chosen = narrowed.call_args.args
    stayed = torch.isin(torch.arange(len(pair.tokens)), tokens.at(chosen).places)
    assert (~stayed).sum() == pair.evidence_tokens - 2 - pair.claim_tokens > 0

    def masked(_layer, given):
        return given[0], stayed.expand(1, 1, len(stayed), -1), *given[2:]

    for layer in reference.deberta.encoder.layer[1:]:
        layer.register_forward_pre_hook(masked)
    expected = reference(torch.tensor([pair.tokens])).logits[0, [1, 0, 2]]
    torch.testing.assert_close(found.sentence[0, :3], expected, atol=1e-4, rtol=1e-4)


def test_what_is_dropped_does_not_depend_on_the_other_pairs(model, nli_folder, cut):
    pairs = pairs_of(nli_folder, "No. It is older than the church.", "Is it new?")
    pairs += pairs_of(nli_folder, "It is new.", source="A mill.")
    network = trained(model)
    together = network(pairs)
    for at, pair in enumerate(pairs):
        for alone, shared in zip(network([pair]), together, strict=True):
            torch.testing.assert_close(alone[0], shared[at, : alone.shape[1]], atol=1e-4, rtol=1e-4)


class Calls(TorchFunctionMode):
    count = 0

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        self.count += 1
        return function(*args, **kwargs or {})


def test_as_on_a_gpu_64_rows_take_no_more_calls_than_4_and_get_the_same_risks(model, nli_folder, cut, monkeypatch):
    embed = embedder.Embedder(Model(name=str(nli_folder), device="cpu"))
    checker = Checker(trained(model), AutoTokenizer.from_pretrained(nli_folder), embed, Calibration())
    rows = [
        TextRow(
            source=f"The mill was built in {1800 + n}. It ground corn.", text="The mill is old. " + "It is. " * (n % 3)
        )
        for n in range(64)
    ]

    def judged(rows):
        with Calls() as calls:
            return [found.risk for found in GroundedTagger(lambda _kind: checker).judge(rows)], calls.count

    one_by_one, _ = judged(rows[:4])
    for by_device in (batch.LIMITS, embedder.BATCH):
        monkeypatch.setitem(by_device, "cpu", by_device["cuda"])
    _, for_few = judged(rows[:4])
    risks, for_many = judged(rows)
    assert for_many <= for_few
    assert risks[:4] == pytest.approx(one_by_one, abs=1e-4)


def test_the_question_is_not_in_the_evidence(nli_folder):
    (asked,) = pairs_of(nli_folder, "Yes.", "Was it built by Romans?")
    (alone,) = pairs_of(nli_folder, "Yes.")
    assert asked.tokens[: alone.claim.start] == alone.tokens[: alone.claim.start]
    assert asked.cues[alone.claim.start : asked.claim.start, 0].all()


def test_every_word_of_a_long_sentence_is_read(nli_folder):
    pairs = pairs_of(nli_folder, "the mill " * CLAIM_TOKENS)
    assert {word for pair in pairs for word in pair.words} == set(range(2 * CLAIM_TOKENS))
