"""Samples, sentences and labels that a user's file brings."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from inside_ray import Detector, InsideRayError, eigenscore
from inside_ray.config.schema import Data
from inside_ray.data.prompts import Prompter
from inside_ray.data.sources import Reading, read_rows
from inside_ray.records import QARow
from tests.tiny import causal_model, settings, tokenizer

CITIES = [f"City {letter}" for letter in "abcdefghijkl"]
ROWS = [
    {"id": "apart", "question": "Where?", "answer": "Paris", "samples": CITIES},
    {"id": "alike", "question": "Where?", "answer": "Paris", "samples": ["Paris"] * 3},
    {"id": "none", "question": "Where?", "answer": "Paris", "samples": []},
    {"id": "gap", "question": "Where?", "answer": "Paris", "samples": ["Paris", " "]},
]


def saved(folder, rows, name="rows.jsonl"):
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder / name


def read(path):
    return list(read_rows(Data(sources=(str(path),)), Reading.ANSWERS))


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_every_given_sample_counts_and_a_row_without_has_a_reason(home, kind):
    saved(home.path, ROWS)
    pd.DataFrame(ROWS).to_csv(home.path / "rows.csv", index=False)
    assert home.run("score", f"rows.{kind}", "--out", kind) == 0
    table = home.table(kind)
    assert table.score_distinct_answers[:2].tolist() == [12, 1] and table.score_answer_overlap[:2].tolist() == [1, 0]
    assert table.unscored[2:].tolist() == ["the row has no samples", "a sample is empty: number 2"]
    assert "name: none" in (home.path / kind / "config.yaml").read_text()
    assert home.run("eval", "--from", kind, "sampling.k=2", "--out", f"{kind}-2") == 0
    assert home.table(f"{kind}-2").score_distinct_answers[0] == 2


def test_with_no_model_not_even_torch_is_loaded():
    program = f"""
import sys
from inside_ray import Detector
assert Detector(None).check("Where?", "Paris", samples={CITIES})[0].scores["distinct_answers"] == 12
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_what_needs_a_model_is_refused_without_one():
    with pytest.raises(InsideRayError, match="eigenscore needs a local model"):
        Detector(None, detectors=["eigenscore"])
    with pytest.raises(InsideRayError, match="needs answers and samples"):
        Detector(None).check("Where?", "Paris")
    with pytest.raises(InsideRayError, match=r"samples\[0\] should be a list"):
        Detector(None).check(["Where?", "When?"], ["Paris", "Now"], samples=["Rome", "Then"])


@pytest.mark.parametrize("engine", ["tree", "plain"])
@pytest.mark.parametrize("clipping", ["off", "current"])
@torch.no_grad()
def test_a_model_reads_given_samples_as_plain_passes_do(engine, clipping):
    texts, model = ["The cat sat\non the mat", "The cat ran", "A dog"], causal_model()
    own = {"sampling.engine": engine, "clipping.source": clipping, "sampling.max_new_tokens": 2, "embedding.layer": 1}
    (found,) = Detector(model, tokenizer(), settings=own).check("Who?", "Ann", samples=texts)
    prompter, row, states, losses = Prompter(settings().prompt, tokenizer()), QARow(question="Who?"), [], []
    for text in texts:
        prompt, tokens = prompter.question(row), prompter.answer(row, text)
        output = model(torch.tensor([[*prompt, *tokens]]), output_hidden_states=True)
        states.append(output.hidden_states[1][0, -1].numpy())
        losses.append(torch.nn.functional.cross_entropy(output.logits[0, len(prompt) - 1 : -1], torch.tensor(tokens)))
    assert found.samples == tuple(texts)
    assert found.scores["eigenscore"] == pytest.approx(eigenscore(states), abs=1e-4)
    assert found.scores["ln_entropy"] == pytest.approx(np.mean(losses), rel=1e-4)
    assert clipping == "off" or found.scores["distinct_answers_clipped"] == 3


def test_given_sentences_are_used_as_they_are(tmp_path):
    row = {"answer": "Dr. Lee came.  She  left; he stayed.", "samples": ["x"]}
    given = {"sentences": ["Dr.", "Lee came. She left;", "he stayed."], "sentence_labels": ["Accurate", 1, None]}
    first, second, third = read(saved(tmp_path, [row | given, row | {"sentence_labels": [False, "yes"]}, row]))
    assert [first.answer[a:b] for a, b in first.sentences] == ["Dr.", "Lee came.  She  left;", "he stayed."]
    assert first.sentence_labels == (False, True, None) and second.sentence_labels == (False, True)
    assert third.sentences is None
    (joined,) = read(saved(tmp_path, [{"question": "Who?", "sentences": ["A b.", "C d."]}]))
    assert (joined.answer, joined.sentences) == ("A b. C d.", ((0, 4), (5, 9)))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"sentences": ["Ann came."], "sentence_labels": [0, 1]}, "2 sentence labels, but 1 sentences"),
        ({"sentence_labels": [0]}, "1 sentence labels, but 2 sentences. Give the sentences"),
        ({"sentences": ["Bob left.", "Ann came."]}, "sentence 2 is not in the answer"),
        ({"sentences": ["Ann came.", ""]}, "sentence 2 is empty"),
        ({"sentence_labels": [0, "maybe"]}, "not 'maybe'"),
        ({"samples": ["x"] * 1001}, "limit of 1,000 samples"),
    ],
)
def test_a_row_whose_lists_do_not_fit_is_named(tmp_path, more, message):
    with pytest.raises(InsideRayError, match=rf"\(id r7\).*{message}"):
        read(saved(tmp_path, [{"id": "r7", "question": "Who?", "answer": "Ann came. Bob left."} | more]))


def test_a_count_of_samples_is_only_carried(tmp_path):
    (row,) = read(saved(tmp_path, [{"question": "Who?", "answer": "Ann", "samples": 5}]))
    assert row.samples is None and row.extra == (("samples", "5"),)


def test_wikibio_is_read_whole(public_data):
    rows = read(public_data / "long" / "wikibio-half.jsonl")
    labels = [label for row in rows for label in row.sentence_labels]
    assert (len(rows), len(labels), {len(row.samples) for row in rows}) == (119, 968, {20})
    assert np.mean(labels) == pytest.approx(0.73, abs=0.01) and not any(row.context or row.references for row in rows)
