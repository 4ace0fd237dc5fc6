import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from inside_ray import Detector, InsideRayError, Tagger
from inside_ray.data.prompts import Prompter
from inside_ray.records import QARow, Sentence, SourceSpan, Tag, Verdict
from inside_ray.results import Tagged
from tests.tiny import causal_model, settings, tokenizer

SHORT = {"sampling.max_new_tokens": 4, "sampling.k": 3, "tagger.name": "not_in_source"}


def loaded(model=None, **options):
    return Detector(model or causal_model(), tokenizer(), **{"settings": SHORT, **options})


def test_importing_loads_neither_torch_nor_ray_and_checking_needs_no_ray(llama_folder):
    program = f"""
import sys
from inside_ray import Detector, Tagger, eigenscore
assert "torch" not in sys.modules
print(Detector(sys.argv[1], settings={SHORT}).check("Who?")[0].scores["eigenscore"])
assert "ray" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", program, llama_folder])
    assert float(printed) == pytest.approx(loaded().check("Who?")[0].scores["eigenscore"], abs=1e-4)


def test_the_users_model_is_left_as_it_was_found():
    model = copy.deepcopy(causal_model("opt")).train()
    model.model.decoder.layers[0].eval()

    def state():
        modules = [(m.training, len(m._forward_hooks), len(m._forward_pre_hooks)) for m in model.modules()]
        return modules, model.config.to_dict(), model.config._attn_implementation, torch.get_rng_state().tolist()

    expected, before = loaded(causal_model("opt")).check(["Who?", "Why?"]), state()
    assert loaded(model).check(["Who?", "Why?"]) == expected
    assert state() == before


@pytest.mark.parametrize("engine", ["tree", "plain"])
@pytest.mark.parametrize("style", ["chat", "completion"])
@torch.no_grad()
def test_a_given_answer_is_scored_whole_as_a_plain_forward_pass_scores_it(engine, style):
    answer = "Café </s> is\nmuch longer than four tokens"
    detector = loaded(settings=SHORT | {"sampling.engine": engine, "prompt.style": style})
    (found,), (own,) = detector.check("Who?", answer, "A story."), detector.check("Who?", contexts=[["A story."]])
    prompter = Prompter(settings(prompt__style=style).prompt, tokenizer())
    prompt, tokens = (
        prompter.question(QARow(question="Who?", context="A story.")),
        prompter.text(" " * (style != "chat") + answer),
    )
    logits = causal_model()(torch.tensor([[*prompt, *tokens]])).logits[0, len(prompt) - 1 : -1]
    losses = torch.nn.functional.cross_entropy(logits, torch.tensor(tokens), reduction="none")
    assert found.answer == answer
    assert found.scores["sequence_nll"] == pytest.approx(float(losses.sum()), rel=1e-4)
    assert found.words[-1].surprise == pytest.approx(float(losses[-len(prompter.text(" tokens")) :].sum()), rel=1e-4)
    assert [answer[word.start : word.end] for word in found.words] == [word.text for word in found.words]
    assert found.samples == own.samples
    assert "answer_overlap" in found.scores


@torch.no_grad()
def test_p_true_is_the_models_chance_of_true_against_false():
    (found,) = loaded(detectors=["p_true"]).check("Who?", "Ann")
    prompter = Prompter(settings().prompt, tokenizer())
    prompt = prompter.self_check(QARow(question="Who?"), "Ann", found.samples)

    def logprob(tokens):
        logits = causal_model()(torch.tensor([[*prompt, *tokens]])).logits[0, len(prompt) - 1 : -1]
        return logits.log_softmax(-1)[range(len(tokens)), tokens].sum()

    expected = (logprob(prompter.text("False")) - logprob(prompter.text("True"))).sigmoid()
    assert found.scores["p_true"] == pytest.approx(float(expected), rel=1e-3)


def test_each_sentence_of_a_long_answer_has_its_scores():
    (found,) = loaded(settings=SHORT | {"sentences": True, "tagger.name": "not_in_source"}).check(
        "Who?", "Ann came. Qqq zzz!"
    )
    assert [(one.text, one.start) for one in found.sentences] == [("Ann came.", 0), ("Qqq zzz!", 10)]
    assert found.sentences[1].surprise == pytest.approx(np.mean([word.surprise for word in found.words[2:]]))
    assert found.sentences[1].disagreement == 1


def test_empty_rows_are_unscored_and_markup_stays_text():
    results = loaded().check(["<b>Who?", " ", "Why?"], ["<i>x", "a", " "])
    assert [one.unscored for one in results] == [None, "the question is empty", "the answer is empty"]
    assert "&lt;b&gt;Who?" in results._repr_html_()
    assert "<i>" not in results._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a", "b"], ["c"]), "answers has 1 items, but 2"),
        ((["a", None],), r"questions\[1\]"),
        ((None,), "questions should"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InsideRayError, match=message):
        loaded().check(*arguments)


def test_a_text_is_tagged_against_its_passages_and_its_question_is_no_evidence():
    tagger, passages = Tagger("not_in_source"), ["Ann lives", "in Oslo"]
    asked, bare, empty = tagger.tag([passages, passages, ""], ["Ann lives in Rome now"] * 3, ["And now?", None, None])
    assert [(span.start, span.end) for span in asked.spans] == [(13, 21)]
    assert asked.spans == bare.spans
    assert tagger.tag(passages, "Ann lives in Rome now") == [bare]
    assert empty.unscored == "the source is empty"
    assert "Rome now</span><sup>N" in asked._repr_html_()


def test_a_retriever_that_found_nothing_supports_no_claim_and_a_missing_source_is_unscored():
    tagger = Tagger("not_in_source")
    nothing, missing = tagger.tag([[], None], ["Ann lives in Rome."] * 2)
    assert nothing.flagged is True
    assert tagger.tag([], "Ann lives in Rome.") == [nothing]
    assert missing.flagged is None
    assert missing.unscored


def test_evidence_holds_every_place_that_a_verdict_rests_on():
    sentence = Sentence(0, 4, "Yes.", Verdict.SUPPORTED, 0.1, SourceSpan(0, 0, 8), (SourceSpan(1, 0, 8),))
    found = Tagged("Yes.", ("Yes",), risk=0.1, sentences=(sentence,), passages=("Ann came", "Bob left"))
    assert found.evidence(sentence) == "Ann came … Bob left"


def test_a_notebook_speaks_of_an_omission_only_by_quoting_it():
    unplaced = Tagged("Ann came", ("Ann", "came"), (Tag.O, Tag.O, Tag.M), risk=0.1, passages=("Bob left",))
    assert "missing" not in unplaced._repr_html_()
    assert "left out: Bob left" in replace(unplaced, missing=(SourceSpan(0, 0, 8),))._repr_html_()


def test_threads_that_share_a_detector_or_a_model_get_one_threads_results():
    model = causal_model()
    detectors = [loaded(model), loaded(model)]
    questions = [f"Who was number {n}?" for n in range(8)]
    alone = [detectors[0].check(question)[0] for question in questions]
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda at: detectors[at // 6].check(questions[at])[0], range(8)))
    assert [(one.answer, one.samples) for one in shared] == [(one.answer, one.samples) for one in alone]
    assert [one.scores for one in shared] == [pytest.approx(one.scores, abs=1e-4) for one in alone]
