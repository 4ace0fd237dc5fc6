"""Which sentence of a long answer is made up?"""

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification

from inside_ray import Detector, InsideRayError
from tests.tiny import causal_model, tokenizer

BY_WORDS = {"sentences": True, "tagger.name": "not_in_source"}
ANSWER = "Ada Quill is a Welsh painter. She was born in 1931 in Bangor. She studied art in London."
SAMPLES = [
    "Ada Quill is a painter from Wales. She went to art school in London. She was born in 1958 in Bangor.",
    "The Welsh painter Ada Quill studied art in London, and is known for her landscapes.",
    "Ada Quill is a Welsh painter who trained in London. She was born in 1947 in Bangor.",
]


def test_the_default_finds_the_sentence_the_word_and_a_sample_that_says_otherwise():
    (found,) = Detector(None, settings={"sentences": True}).check("Who is Ada Quill?", ANSWER, samples=SAMPLES)
    first, second, third = found.sentences
    assert second.probability > 0.5 > max(first.probability, third.probability)
    assert any("1931" in one.text and one.text == ANSWER[one.start : one.end] for one in second.blamed)
    evidence = second.evidence
    assert evidence.text == SAMPLES[evidence.sample][evidence.start : evidence.end]
    assert evidence.text.startswith("She was born in 19")
    assert (first.blamed, first.evidence) == ((), None)
    assert "a sample says" in found._repr_html_()


def test_the_probability_is_the_mean_over_the_samples_repeats_included():
    samples = ["Ann came. Bob left.", "Ann came.", "Ann came.", "Cy sang."]
    (found,) = Detector(None, settings=BY_WORDS).check("Who?", "Ann came. Bob left.", samples=samples)
    assert [one.by_sample for one in found.sentences] == [(0, 0, 0, 1), (0, 1, 1, 1)]
    assert found.sentences[1].scores == {"support": 0.75, "disagreement": 0.75, "sentence_length": 2, "position": 1}
    assert [one.text for one in found.sentences[1].blamed] == ["Bob left"]


@torch.no_grad()
def test_pairwise_nli_is_the_mean_of_plain_passes(nli_folder):
    own = {"sentences": True, "sentence_detectors": "selfcheck_nli", "scoring.nli_model": str(nli_folder)}
    samples = ["Ann came to the house.", "A dog ran."]
    (found,) = Detector(None, settings=own).check("Who?", "Ann came. Bob left.", samples=samples)
    model = AutoModelForSequenceClassification.from_pretrained(nli_folder)
    for sentence in found.sentences:
        logits = [model(**tokenizer()(sample, sentence.text, return_tensors="pt")).logits[0] for sample in samples]
        expected = np.mean([one[:2].softmax(0)[0] for one in logits])  # contradiction, then entailment
        assert sentence.scores["selfcheck_nli"] == pytest.approx(expected, abs=1e-5)
        assert sentence.probability is None


def test_the_sentences_share_out_the_answers_tokens(nli_folder):
    own = {"sentences": True, "sentence_detectors": "ccp,rauq,token_entropy", "scoring.nli_model": str(nli_folder)}
    detector = Detector(causal_model(), tokenizer(), detectors=["ccp", "rauq", "token_entropy"], settings=own)
    two, one = detector.check(["Who?"] * 2, ["Ann came to the house. The cat left.", "Ann came."], samples=[["A"]] * 2)
    assert sum(sentence.scores["ccp"] for sentence in two.sentences) == pytest.approx(two.scores["ccp"])
    assert {name: one.sentences[0].scores[name] for name in one.scores} == pytest.approx(one.scores)


def test_a_sentence_detector_that_cannot_run_is_refused():
    with pytest.raises(InsideRayError, match="surprise needs a local model"):
        Detector(None, settings={"sentences": True, "sentence_detectors": "surprise"})
    with pytest.raises(InsideRayError, match="unknown sentence detector.*support"):
        Detector(None, settings={"sentences": True, "sentence_detectors": "suport"})
