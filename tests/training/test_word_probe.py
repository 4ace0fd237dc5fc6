import json
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from inside_ray.errors import InsideRayError
from inside_ray.records import Span, Tag, TextRow
from inside_ray.taggers.calibration import StoredCalibration, probe_digest
from inside_ray.taggers.readers.base import error_odds
from inside_ray.taggers.word_probe import PROBE_FILE, FeatureReader, ProbedReader, WordProbe, word_features
from inside_ray.text.words import find_words, gold_tags
from inside_ray.training.examples import cases_of
from inside_ray.training.word_probe import fit_word_probe
from tests.tiny import settings, summariser_of, tagger_of, tokenizer

THINGS = "cat dog pen cup hat map key box car bus egg jam tea pie bag bed".split()
BRIEF = {"train__steps": 1, "train__synthetic": 0}


def rows_of(count, seed):
    """Four of a summary's eight things are not in its dialogue."""
    random, rows = Random(seed), []
    for _ in range(count):
        things = random.sample(THINGS, 8)
        summary = " ".join(random.sample(things, 8))
        spans = tuple(Span(one.start, one.end, Tag.OB) for one in find_words(summary) if one.text in things[4:])
        said = " ".join(things[:4])
        rows.append(TextRow(source=f"Ann: {said}", text=summary, reference=said, spans=spans, faulty=True))
    return rows


ROWS, UNSEEN = rows_of(60, 0), rows_of(10, 1)


def logits_of(reader, source, text):
    return next(reader.logits([(source, [text])]))[0]


def word_auroc(folder):
    wrong = [tag is not Tag.O for row in UNSEEN for tag in gold_tags(row)[:-1]]
    return roc_auc_score(wrong, np.concatenate([one.wrong for one in tagger_of(folder).judge(UNSEEN)]))


def replace_probe(folder, probe):
    stored = StoredCalibration.read(folder)
    (folder / PROBE_FILE).unlink(missing_ok=True)
    if probe:
        probe.save(folder)
    replace(stored, word_probe=probe_digest(folder)).save(folder)


def test_it_finds_in_unseen_summaries_what_the_tag_head_has_not_learned(training, tmp_path):
    run = training("joint", cases_of(ROWS), finished=True, **BRIEF)
    run.save(tmp_path)
    assert run.notes == ["The word probe was fitted on 480 of the 480 labelled words."]
    assert word_auroc(tmp_path) > 0.95
    replace_probe(tmp_path, None)
    assert word_auroc(tmp_path) < 0.7


def test_thresholds_serve_only_the_probe_that_they_were_chosen_for(training, tmp_path):
    training("joint", cases_of(ROWS), finished=True, **BRIEF).save(tmp_path)
    replace(WordProbe.read(tmp_path), bias=1.0).save(tmp_path)
    with pytest.raises(InsideRayError, match="Copy the whole folder"):
        tagger_of(tmp_path)
    (tmp_path / PROBE_FILE).unlink()
    with pytest.raises(InsideRayError, match="Copy the whole folder"):
        summariser_of(settings(model__name=str(tmp_path)))


def test_the_model_tags_what_it_writes_by_the_probe(training, tmp_path):
    learn = {"train__steps": 60, "train__learning_rate": 4e-3, "train__synthetic": 0, "train__validate_steps": 99}
    rows = [TextRow(source="Ann: I have a cat", text="Ann has a cat.")]
    run = training("joint", cases_of(rows), finished=True, **learn)
    run.save(tmp_path)
    read = logits_of(FeatureReader(run.model.requires_grad_(False), tokenizer()), rows[0].source, rows[0].text)
    features = word_features(rows[0].source, rows[0].text, read)
    for at in range(4):  # a probe that marks this word alone
        weights = np.linalg.pinv(features) @ np.where(np.arange(4) == at, 50, -50)
        replace_probe(tmp_path, WordProbe(tuple(weights.tolist()), 0))
        ((written,),) = summariser_of(settings(model__name=str(tmp_path))).write([rows[0].source])
        assert [tag is not Tag.O for tag in written.own_tags[:-1]] == [one == at for one in range(4)]


@pytest.mark.parametrize(("count", "position"), [(40, "reading"), (60, "emitting")])
def test_with_few_labels_or_the_papers_position_the_tag_head_tags_alone(training, tmp_path, count, position):
    training("joint", cases_of(ROWS[:count]), finished=True, train__tag_position=position, **BRIEF).save(tmp_path)
    assert (tmp_path / "thresholds.json").exists()
    assert not (tmp_path / PROBE_FILE).exists()


def test_past_its_limit_of_words_it_says_how_many_it_used(training, monkeypatch):
    monkeypatch.setattr("inside_ray.training.word_probe.MOST_WORDS", 444)
    reader = FeatureReader(training("joint", cases_of(ROWS)).model, tokenizer())
    probe, note = fit_word_probe(reader, cases_of(ROWS))
    assert probe
    assert note == "The word probe was fitted on 444 of the 480 labelled words."


@pytest.mark.parametrize("summary", ["Ann has a cat. Bob\nhas none!", "...", "é́ 猫 🙂 a", "cat dog. " * 90])
@pytest.mark.parametrize("source", ["Ann: I have a cat", "Ann: I have a cat\nBob: oh\n" * 150, "?"])
@torch.no_grad()
def test_it_sets_the_odds_of_each_word_and_leaves_kinds_and_m_alone(training, source, summary):
    model = training("joint", cases_of(ROWS[:2])).model.eval()
    plain = FeatureReader(model, tokenizer())
    size = word_features("a", "a", logits_of(plain, "a", "a")).shape[1]
    probe = WordProbe(tuple(np.random.default_rng(0).normal(size=size) / 10), -1)
    rows = logits_of(plain, source, summary)
    logits = logits_of(ProbedReader(model, tokenizer(), probe), source, summary)
    assert logits.shape == (len(find_words(summary)) + 1, 6)
    assert logits[:, 1:].equal(rows[:, 1:6])
    assert logits[-1].equal(rows[-1, :6])
    if find_words(summary):
        wanted = word_features(source, summary, rows) @ probe.weights - 1
        np.testing.assert_allclose(error_odds(logits)[:-1], wanted, atol=1e-4)


@torch.no_grad()
def test_following_a_summary_gives_the_plain_models_figures(training):
    model, source, target = training("joint", cases_of(ROWS[:2])).model.eval(), [0, 20, 21, 2], [0, 10, 11, 2]
    followed, _ = model.follow([source, [0, 2]], [target, [0, 5, 6, 7, 8, 9, 2]])
    plain = model(input_ids=torch.tensor([source]), labels=torch.tensor([target]))
    torch.testing.assert_close(followed[:, :6], model.tag_logits(model.decode([source], [target])[0]))
    torch.testing.assert_close(-followed[:, 6].mean(), plain.loss)
    torch.testing.assert_close(followed[:, 10], torch.distributions.Categorical(logits=plain.logits[0]).entropy())


@pytest.mark.parametrize(
    ("text", "message"), [(json.dumps({"format_version": 2}), "version"), ("{", "cannot read"), ("[]", "cannot read")]
)
def test_a_newer_or_broken_probe_is_refused(tmp_path, text, message):
    (tmp_path / PROBE_FILE).write_text(text)
    with pytest.raises(InsideRayError, match=message):
        WordProbe.read(tmp_path)
