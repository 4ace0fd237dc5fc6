"""Labelled sentences from a file to a finding, a report and a threshold; and how many samples are enough."""

import json
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sklearn.metrics import average_precision_score, roc_auc_score

from inside_ray import Detector, InsideRayError
from inside_ray.metrics.labels import Labels
from inside_ray.metrics.rouge import rouge_l
from inside_ray.metrics.sample_counts import Option, sample_counts

QUIET = ("tracking.uri=none://", "scoring.resamples=20")


def biographies(count):
    """A sample repeats an accurate year more often than a made-up one."""
    random = Random(0)
    for at in range(count):
        labels = [random.random() < 0.5 for _ in range(3)]
        facts = [f"She {deed} in 19{at:02d}{n}." for n, deed in enumerate(["wed", "sang", "<i>died</i>"])]

        def sample(facts=facts, labels=labels):
            kept = [random.random() < (0.25 if label else 0.8) for label in labels]
            return " ".join(one if own else f"{one[:-6]}2000." for one, own in zip(facts, kept, strict=True))

        yield {
            "id": f"b{at}",
            "sentences": facts,
            "sentence_labels": labels,
            "samples": [sample() for _ in range(6)],
        } | {"half": at % 2}


@pytest.fixture(scope="module")
def run(home):
    (home.path / "bios.jsonl").write_text("\n".join(map(json.dumps, biographies(40))))
    assert home.run("score", "bios.jsonl", "tagger.name=not_in_source", *QUIET, "--out", "bios") == 0
    return [one for own in home.table("bios").sentences for one in own]


def test_the_metrics_are_scikit_learns_and_the_finding_names_the_sentences(home, run):
    found = {one["metric"]: one for one in home.summary("bios")["metrics"] if one["method"] == "support"}
    labels = [sentence["made_up"] for sentence in run]
    scores = [sentence["by_sample"].mean() for sentence in run]
    assert found["auroc"]["value"] == pytest.approx(roc_auc_score(labels, scores))
    assert found["auprc"]["value"] == pytest.approx(average_precision_score(labels, scores))
    assert found["auroc"]["low"] > 0.5
    assert found["auroc"]["rows"] == 120
    assert home.summary("bios")["rows"]["read"] == 40
    points = home.summary("bios")["sample_counts"]["bios sentences"]["points"]
    assert points[1]["auroc"] == pytest.approx(roc_auc_score(labels, [one["by_sample"][:2].mean() for one in run]))
    page = (home.path / "bios" / "report.html").read_text()
    assert "made-up sentences" in page
    assert "&lt;i&gt;died" in page
    assert "<i>died" not in page


def test_the_terminal_marks_the_riskiest_and_reports_split_and_compare(home, run, capsys):
    assert home.run("eval", "--from", "bios", "sampling.k=1", *QUIET, "--out", "one") == 0
    printed = capsys.readouterr().out
    assert "The riskiest sentences" in printed
    assert " in [19" in printed
    assert "(support " in printed
    assert "likely made up" not in printed  # only the default tagger's scores are calibrated
    assert home.run("report", "one", "bios", "--out", "both.html") == 0
    assert "bios clearly differs from one" in capsys.readouterr().out
    assert home.run("report", "bios", "--by", "half", "--out", "halves.html") == 0
    assert "bios sentences, half=1" in capsys.readouterr().out


def test_thresholds_for_sentences_bring_their_settings_and_judge_the_answer(home, run):
    assert home.run("calibrate", "bios", "--f1", "--out", "limit.json") == 0
    detector = Detector(None, thresholds=home.path / "limit.json")
    sound, mixed = detector.check(["", ""], ["Al came.", "Al came. Bo left."], samples=[["Al came."] * 6] * 2)
    assert [one.accepted for one in mixed.sentences] == [True, False]
    assert (sound.accepted, mixed.accepted) == (
        True,
        False,
    )
    assert 0 < sound.probability < 0.5 < mixed.probability == mixed.sentences[1].probability < 1
    with pytest.raises(InsideRayError, match="holds for tagger.name"):
        Detector(None, thresholds=home.path / "limit.json", settings={"tagger.name": "all_o"})


def test_a_run_with_the_releases_sentences_opens_and_resumes(home, run):
    command = ["score", "bios.jsonl", "tagger.name=not_in_source", "batch_size=20", *QUIET, "--out", "old"]
    assert home.run(*command) == 0
    first, second = sorted((home.path / "old" / "answers").glob("part-*"))
    table, names = pq.read_table(first), ("text", "start", "end", "surprise", "disagreement")
    old = [[{name: one[name] for name in names} for one in own] for own in table["sentences"].to_pylist()]
    kind = pa.list_(pa.struct([table["sentences"].type.value_type.field(name) for name in names]))
    pq.write_table(table.set_column(table.column_names.index("sentences"), "sentences", pa.array(old, kind)), first)
    second.unlink()
    assert home.run(*command) == 0
    assert home.summary("old")["rows"]["scored"] == 40


def test_fewer_samples_score_as_a_run_with_that_many_does(home, llama_folder):
    random = Random(1)
    rows = []
    for at in range(60):
        right = at % 2 == 0
        samples = [
            f"the {'cat' if random.random() < (0.9 if right else 0.3) else random.choice('abcd')}" for _ in range(4)
        ]
        rows.append({"question": f"Who {at}?", "answer": "the cat", "correct": right, "samples": samples})
    (home.path / "cats.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert home.run("score", "cats.jsonl", "--model", llama_folder, *QUIET, "--out", "cats") == 0
    assert home.run("eval", "--from", "cats", "sampling.k=2", *QUIET, "--out", "two") == 0
    points = {(one["method"], one["k"]): one for one in home.summary("cats")["sample_counts"]["cats"]["points"]}
    two = {
        one["method"]: one["value"]
        for one in home.summary("two")["metrics"]
        if one["metric"] == "auroc" and one["rule"] == "given"
    }
    for name in ("eigenscore", "answer_overlap", "lexical_similarity"):
        assert points[name, 2]["auroc"] == pytest.approx(two[name])
        assert points[name, 2]["seconds"] < points[name, 4]["seconds"]
    assert ("lexical_similarity", 1) not in points
    assert ("perplexity", 0) in points


def test_the_cheapest_choice_is_one_that_is_not_clearly_worse():
    random = np.random.default_rng(0)
    wrong, noise = np.arange(400) % 2 == 0, random.normal(size=(2, 400))
    scores = [noise[0], wrong + 2 * noise[1], wrong + 0.5 * noise[0] + 0.02 * noise[1], wrong + 0.5 * noise[0]]
    found = sample_counts([Option("it", k, k, own) for k, own in enumerate(scores)], Labels(wrong, range(400)))
    assert found.cheapest.k == 2
    assert found.gap.low <= 0 <= found.gap.high
    assert sample_counts([Option("it", 1, 1, np.zeros(400))], Labels(wrong, range(400))).cheapest is None


@given(*[st.lists(st.sampled_from("abcd"), max_size=80).map(" ".join)] * 2)
def test_rouge_l_is_rouge_scores(text, reference):
    assert rouge_l(text, reference) == RougeScorer(["rougeL"]).score(reference, text)["rougeL"].fmeasure
