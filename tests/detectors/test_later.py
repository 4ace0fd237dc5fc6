"""The detectors that came after INSIDE, on values worked out by hand."""

from math import e, exp, log, sqrt
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from inside_ray import InsideRayError, detector
from inside_ray.detectors.registry import DETECTORS
from inside_ray.metrics.rules import RULES, contains
from inside_ray.models.helpers import Helpers
from inside_ray.planning.parts import answering, scorer_part
from inside_ray.plugins import load_plugins
from inside_ray.records import Completion, Generation, QARow
from tests.tiny import settings


def completion(text, logprobs, embedding):
    steps, ends = np.array(logprobs, float), (1, len(text))[-len(logprobs) :]
    return Completion(
        text, tuple(text.encode()), len(steps), steps, -2 * steps, steps, {"last:1": np.array(embedding)}, ends
    )


# Two meanings, told by the last letter: a, a, b.
SAMPLES = (completion("xa", [-5, -1], [3, 0]), completion("a", [-1], [4, 0]), completion("b", [-2], [0, 15]))
HELPERS = SimpleNamespace(
    loading_seconds=0,
    entailment=SimpleNamespace(chances=lambda pairs: np.eye(3)[[0 if a[-1] == b[-1] else 2 for a, b in pairs]]),
    embedder=SimpleNamespace(cosines=lambda text, others: [float(text[-1] == other[-1]) for other in others]),
)


def entropy(*weights):
    return -sum(w / sum(weights) * log(w / sum(weights)) for w in weights)


LINKED = (1 - exp(-1.2)) / (1 + exp(-1.2))  # the heat kernel between two nodes, on an edge of weight 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("token_entropy", 6),
        ("semantic_entropy", entropy(e**-3 + e**-1, e**-2)),
        ("discrete_semantic_entropy", entropy(2, 1)),
        ("p_true", 0.75),
        ("selfcheck_nli", 1 / 3),
        ("sar", (2 * (1 - log(1001)) + 2) / 3),  # only the last token is relevant
        ("eigv", 2),
        ("deg", 4 / 9),
        ("ecc", sqrt(2 - 1)),  # two unit vectors, less their one constant direction
        ("kernel_language_entropy", entropy(1 + LINKED, 1 - LINKED, 1)),
        ("cocoa", 6 / 3),
        ("effective_rank", exp(entropy(5, 15))),
        ("answer_overlap", 2 / 3),
    ],
)
def test_each_gives_its_definition(name, expected):
    scorer = scorer_part(settings(detectors=name, embedding__layer=1)).load(helpers=HELPERS)
    found = scorer(QARow(question="Who?"), Generation(SAMPLES[0], SAMPLES, p_true=0.25))
    assert found.scores[name] == pytest.approx(expected, abs=1e-6)


@torch.no_grad()
def test_the_real_nli_model_reads_each_distinct_pair_once_and_as_it_would_alone():
    config = settings()
    nli, rows = Helpers(config.scoring).entailment, []
    nli.classifier.model.register_forward_hook(lambda _, args, output: rows.append(len(output.logits)))
    pairs = [
        ("It is in Paris.", "It is in France."),
        ("It is in Rome, they all say.", "It is not in Rome."),
        ("a", "a"),
    ]
    found = nli.chances(pairs * 3)
    assert found[:3].argmax(1).tolist() == [0, 2, 0]
    assert np.isnan(nli.chances([*pairs, ("a " * 600, "b")])[-1]).all()
    assert rows == [2]
    model, words = (
        auto.from_pretrained(config.scoring.nli_model) for auto in (AutoModelForSequenceClassification, AutoTokenizer)
    )
    alone = model(**words(*pairs[0], return_tensors="pt")).logits[0].softmax(0)
    assert found[0, 0] == pytest.approx(float(alone[model.config.label2id["entailment"]]), abs=1e-4)


def test_the_default_judge_accepts_an_answer_in_other_words_and_no_wrong_one():
    helpers = Helpers(settings().scoring)
    row = QARow(question="How often are the Summer Olympics held?", references=("every four years",))
    reworded = "They take place once in four years."
    assert RULES["contains"].match(row, reworded, helpers) == 0
    assert RULES["judge"].match(row, reworded, helpers) > 0.5
    assert RULES["judge"].match(row, "They take place once in two years.", helpers) < 0.5
    assert RULES["judge"].match(row, "Every four years.", helpers) == 1


def test_a_language_model_as_judge_tells_a_right_answer_from_a_wrong_one():
    judge = Helpers(settings(scoring__judge_model="google/flan-t5-base").scoring).judge
    right, wrong = (
        judge.chance_right("What is the capital of France?", ["Paris"], f"It is {city}.") for city in ("Paris", "Rome")
    )
    assert wrong < 0.5 < right


@pytest.mark.parametrize(
    ("answer", "reference", "right"),
    [
        ("It was Wilhelm Rontgen's.", "the Wilhelm Röntgen", True),
        ("About 1,200 people", "1200", True),
        ("首都は東京です", "東京", True),
        ("In 1984", "8", False),
        ("I do not know", "no", False),
        ("", "A", False),
    ],
)
def test_contains_takes_whole_words(answer, reference, right):
    assert contains(answer, reference) is right


def test_an_endpoint_gets_the_default_detectors_that_it_can_serve_and_refuses_others():
    hosted = {"api__base_url": "http://127.0.0.1:1/v1"}
    found = answering(settings(**hosted), given_answers=True)[0].detectors
    assert set(found) == {
        "risk",
        "answer_overlap",
        "ln_entropy",
        "lexical_similarity",
        "answer_length",
        "distinct_answers",
    }
    with pytest.raises(InsideRayError, match="eigenscore needs a local model"):
        answering(settings(detectors="eigenscore", **hosted), given_answers=False)


def test_a_plugin_comes_from_an_entry_point_and_cannot_replace_ours(tmp_path, monkeypatch):
    (tmp_path / "shouts.py").write_text("from inside_ray import detector\ndetector('shouts')(lambda evidence: 7)")
    (info := tmp_path / "shouts-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shouts\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[inside_ray.detectors]\nshouts = shouts\n")
    monkeypatch.syspath_prepend(tmp_path)
    load_plugins([])
    assert scorer_part(settings(detectors="shouts")).load()(
        QARow(question="?"), Generation(SAMPLES[0], SAMPLES)
    ).scores == {"shouts": 7}
    del DETECTORS["shouts"]
    with pytest.raises(InsideRayError, match="defined already"):
        detector("eigenscore")(lambda evidence: 0)
