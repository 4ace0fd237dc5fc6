"""`train tagger train.recipe=head`, on a small random backbone."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from inside_ray import Tagger
from inside_ray.records import QARow, Span, SummaryRow, Tag
from inside_ray.taggers.grounded.head import probe
from inside_ray.text.words import WORD
from inside_ray.training.head.corpus import Example
from inside_ray.training.head.passages import passage_rows
from inside_ray.training.head.probes import VIEWS, adapt_probes, fit_probes
from inside_ray.training.head.records import record_rows
from inside_ray.training.head.sentences import LabelledSentence, with_spans


def test_a_head_learns_from_no_test_row_and_its_folder_is_a_tagger(home, nli_folder):
    rows = [
        {"source": f"Shop {n} sells bread.", "summary": f"Shop {n} sells {ware}.", "tags": f"O O O {tag}"}
        | {"split": "test" if n < 5 else "train"}
        for n in range(45)
        for ware, tag in (("bread", "O"), ("kites", "OB"))
    ]
    (home.path / "shops.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = (
        "train.recipe=head",
        "train.start=scratch",
        "train.planted=1",
        "train.epochs=30",
        "scoring.resamples=20",
        "tracking.uri=none://",
    )
    assert home.run("train", "tagger", "--model", nli_folder, "--data", "shops.jsonl", *settings, "--out", "head") == 0
    held_out = home.table("head", "summaries")
    assert held_out.position.tolist() == list(range(10, 90)) and held_out.flagged[held_out.gold_faulty].all()
    assert held_out.flagged[~held_out.gold_faulty].mean() <= 0.2 and not (home.path / "head" / "checkpoints").exists()
    right, wrong = Tagger(home.path / "head").tag("Shop 1 sells bread.", ["Shop 1 sells bread.", "Shop 1 sells kites."])
    assert right.risk < 0.5 < wrong.risk and wrong.text[wrong.spans[0].start :] == "kites."


def test_a_probe_is_scikit_learns_ridge_on_the_other_folds():
    random = np.random.default_rng(0)
    states, wrong = random.normal(3, 2, size=(200, 5, 1, 6)).astype(np.float32), random.random((200, 5)) < 0.2
    sentences = [LabelledSentence("", tuple(Tag.N if one else Tag.O for one in own), None, False) for own in wrong]
    _, outputs = fit_probes([Example(one, states[at], None, at % 4, "prose") for at, one in enumerate(sentences)])
    words, seen = states.reshape(-1, 6), np.repeat(np.arange(200) % 4 != 0, 5)
    words = (words - words.mean(0)) / words.std(0)
    expected = Ridge(VIEWS[0][2]).fit(words[seen], wrong.ravel()[seen]).predict(words[~seen])
    assert np.corrcoef(np.concatenate(outputs[::4])[:, 0], expected)[0, 1] == pytest.approx(1, abs=1e-3)


def test_adapting_learns_what_the_start_lacks_and_keeps_what_it_knows():
    random = np.random.default_rng(0)

    def examples(count, feature):
        states = random.normal(3, 2, size=(count, 40, 1, 6)).astype(np.float32)
        wrong = states[:, :, 0, feature].max(-1) > 6
        sentences = [LabelledSentence("", tuple(Tag.N if one else Tag.O for one in own), None, False) for own in wrong]
        return [Example(one, states[at], None, at % 4, "prose") for at, one in enumerate(sentences)]

    def auroc(probes, own):
        scores = np.concatenate([probe(probes, one.states)[:, 0] for one in own])
        return roc_auc_score([tag is Tag.N for one in own for tag in one.labelled.tags], scores)

    start, _ = fit_probes(examples(400, [0]))
    adapted, _ = adapt_probes(start, examples(800, [0, 1]))
    new, old = examples(50, [0, 1]), examples(50, [0])
    assert auroc(adapted, new) > auroc(start, new) + 0.05 and auroc(adapted, old) > 0.95


def test_a_faulty_summary_with_no_spans_is_wrong_where_it_differs_from_its_correction():
    row = SummaryRow(dialogue="d", summary="Ann sold two cars.", faulty=True)
    assert with_spans(row) is None
    assert with_spans(replace(row, corrected="Ann bought two cars.")).spans == (Span(4, 8, Tag.N),)


def test_planted_errors_are_repeatable_and_what_is_left_unmarked_stands_in_the_source():
    text = "The mill at {0} was built in 1872 by Ada Quill, who lived there for many years. "
    text += "It ground corn for the whole valley until 1931."
    asked = [
        QARow(question=question, references=(answer,), context=text.format(town))
        for town in ("Leeds", "Derby")
        for question, answer in (("When?", "1872"), ("Who?", "Ada Quill"))
    ]
    rows = list(passage_rows(asked, 2, 0))
    assert rows == list(passage_rows(asked, 2, 0)) and {row.faulty for row in rows} == {True, False}
    assert all(set(WORD.findall(row.summary)) <= set(WORD.findall(row.dialogue)) for row in rows if not row.spans)


def test_a_made_up_rating_is_marked_if_and_only_if_it_is_not_the_records():
    rated = [row for row in record_rows(20, 0) if "stars" in row.summary]
    wrong = [
        float(re.search(r"([\d.]+) (stars|out of)", row.summary)[1]) != json.loads(row.dialogue)["rating"]
        for row in rated
    ]
    assert wrong == [row.faulty for row in rated] and set(wrong) == {True, False}
