"""Second models read the inputs of many rows together, and each distinct one once."""

import json
from contextlib import contextmanager
from functools import partial

import pytest
import torch
import transformers

from inside_ray import Detector
from inside_ray.models.batches import LIMITS, Limits, batches
from inside_ray.models.helpers import Helpers
from inside_ray.models.remembered import Remembered, read_ahead
from inside_ray.progress import listening
from tests import tiny

ANSWERS = ["Paris", "It is Rome, they all say.", "Paris", "I do not know the name of that city", "?"]


def test_a_batch_keeps_within_each_of_its_limits():
    lengths = [3, 50, 3, 3, 20, 3, 19, 18, 9]
    assert batches(lengths, int, Limits(tokens=40, rows=3, padding=5)) == [[50], [20, 19], [18], [9], [3, 3, 3], [3]]


def test_what_was_asked_longest_ago_is_forgotten_first():
    asked = []
    model = Remembered(lambda texts: asked.extend(texts) or map(str.upper, texts), most_characters=2)
    found = [model(list(letters)) for letters in ("aba", "a", "c", "ab", "defg")]
    assert list(map("".join, found)) == ["ABA", "A", "C", "AB", "DEFG"]
    assert "".join(asked) == "abcbdefg"


def test_no_more_is_read_ahead_than_will_be_kept():
    asked = []
    model = Remembered(lambda texts: asked.append(texts) or texts, most_characters=8)
    read_ahead(partial(model, [letter]) for letter in "abcdefghijk")
    assert asked == [["a", "b"]]


@pytest.fixture(scope="module")
def t5_folder(tmp_path_factory):
    shape = {"d_model": 16, "d_kv": 4, "d_ff": 16, "num_layers": 1, "num_heads": 2, "decoder_start_token_id": 0}
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=len(tiny.tokenizer()), **shape))
    return tiny.saved(model, tmp_path_factory.mktemp("t5"))


@contextmanager
def modules_run():
    names = []
    with torch.nn.modules.module.register_module_forward_hook(lambda module, *_: names.append(type(module).__name__)):
        yield names


def judged(helpers, answer):
    return helpers.judge.chance_right("Which city?", ["Paris"], answer)


def compared(helpers, answer):
    return helpers.embedder.cosines(answer, ["Lyon"])[0]


def bertscored(helpers, answer):
    return helpers.bertscorer.bertscores(answer, ["Lyon " * 200])[0]


@pytest.mark.parametrize(
    ("ask", "folder"),
    [
        (judged, "nli_folder"),
        (judged, "llama_folder"),
        (judged, "t5_folder"),
        (compared, "encoder_folder"),
        (bertscored, "encoder_folder"),
    ],
)
def test_rows_that_are_read_ahead_take_one_pass_and_get_what_they_get_alone(ask, folder, request, monkeypatch):
    monkeypatch.setitem(LIMITS, "cpu", LIMITS["cuda"])
    names = {f"scoring.{kind}_model": request.getfixturevalue(folder) for kind in ("judge", "similarity", "bertscore")}
    scoring = tiny.settings(**names, scoring__bertscore_layer=1).scoring
    alone = list(map(partial(ask, Helpers(scoring)), ANSWERS))
    calls = [partial(ask, helpers, answer) for helpers in [Helpers(scoring)] for answer in ANSWERS]
    passes = []
    with listening(passes.append):
        read_ahead(calls)
        together = [call() for call in calls]
    assert len(passes) == 1
    assert together == pytest.approx(alone, abs=1e-5)
    assert len(set(together)) == len(set(ANSWERS))


@pytest.mark.parametrize(
    ("values", "contexts"),
    [
        ({"detectors": "selfcheck_nli"}, None),
        ({"detectors": "selfcheckgpt"}, None),
        ({"detectors": "risk"}, "They met in Paris."),
    ],
)
def test_a_detectors_rows_share_a_pass_and_get_their_own_scores(values, contexts, nli_folder, monkeypatch):
    monkeypatch.setitem(LIMITS, "cpu", LIMITS["cuda"])
    models = dict.fromkeys(("scoring.nli_model", "scoring.bertscore_model", "tagger.name"), nli_folder)
    detector, other = (Detector(None, settings=values | models | {"scoring.bertscore_layer": 1}) for _ in range(2))
    samples = ["Lyon", "Nice"]
    alone = [other.check("Where?", answer, contexts, samples=samples)[0].scores for answer in ANSWERS[:4]]
    with modules_run() as passes:
        together = detector.check(["Where?"] * 4, ANSWERS[:4], contexts, samples=[samples] * 4)
    assert passes.count("DebertaV2Model") == 1
    assert [check.scores for check in together] == [pytest.approx(scores, abs=1e-5) for scores in alone]


def test_a_runs_rows_share_the_judges_pass(home, nli_folder):
    rows = [{"question": "Where?", "reference": "Oslo", "answer": city, "samples": ["a", "b"]} for city in "XYZ"]
    (home.path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    values = ("rules=judge", f"scoring.judge_model={nli_folder}", "scoring.resamples=20", "tracking.uri=none://")
    with modules_run() as passes:
        assert home.run("score", "rows.jsonl", "--model", "none", "--out", "run", *values) == 0
    assert passes.count("DebertaV2Model") == 1
    assert home.table("run").match_judge.nunique() == len(rows)
