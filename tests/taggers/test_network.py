"""The default tagger's network beside transformers' own DeBERTa."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from inside_ray.taggers.grounded.network import Network
from inside_ray.taggers.grounded.pairs import CLAIM_TOKENS, PairMaker
from inside_ray.taggers.grounded.retrieval import Source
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
    found = [logits.sentence[:3] for logits in Network(model)(pairs)]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_merging_the_adapters_changes_no_logit(model, nli_folder):
    pairs = pairs_of(nli_folder, "The mill is old.")
    network = Network(model)
    torch.manual_seed(0)
    network.take({name: torch.randn_like(weight) / 20 for name, weight in network.own_weights().items()})
    before = network(pairs)
    network.merge()
    torch.testing.assert_close(network(pairs), before, atol=1e-4, rtol=1e-4)


def test_the_question_is_not_in_the_evidence(nli_folder):
    (asked,) = pairs_of(nli_folder, "Yes.", "Was it built by Romans?")
    (alone,) = pairs_of(nli_folder, "Yes.")
    assert asked.tokens[: alone.claim.start] == alone.tokens[: alone.claim.start]
    assert asked.cues[alone.claim.start : asked.claim.start, 0].all()


def test_every_word_of_a_long_sentence_is_read(nli_folder):
    pairs = pairs_of(nli_folder, "the mill " * CLAIM_TOKENS)
    assert {word for pair in pairs for word in pair.words} == set(range(2 * CLAIM_TOKENS))
