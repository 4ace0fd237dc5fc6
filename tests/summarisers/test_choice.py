"""Writing several summaries and keeping one, and a run's tags as labels."""

from dataclasses import replace

import numpy as np
import pytest

from inside_ray.config.schema import Data
from inside_ray.data.sources import Reading, read_rows
from inside_ray.records import Unscored, Written
from inside_ray.report.compare import compare
from inside_ray.runs.stored import StoredRun
from inside_ray.summarisers.choice import best_candidate
from inside_ray.taggers.judgement import Judgement
from inside_ray.tasks.registry import TASKS


def judged(risk, missing=None):
    return replace(Judgement.untyped(np.array([risk])), missing=missing)


def measured(home, run):
    return {entry["metric"] for entry in home.summary(run)["metrics"] if entry["value"] is not None}


def test_a_safer_candidate_is_kept_only_if_it_is_whole_and_leaves_out_no_more():
    written = [
        Written(text, text, text == "Al came and") for text in ("Al came home", "Al", "Al came and", "Al got in")
    ]
    assert best_candidate(written, [judged(0.9, 0.3), judged(0.1, 0.4), judged(0.1, 0.2), judged(0.5, 0.3)]) == 3
    assert best_candidate(written, [judged(0.9), judged(0.1), judged(0.1), judged(0.5)]) == 3
    assert best_candidate(written, [judged(0.9), judged(0.1), judged(0.1), Unscored("why")]) == 0
    assert best_candidate(written, [judged(0.5)] * 4) == 0


def test_an_empty_summary_gives_way_to_one_that_can_be_judged():
    written, empty = [Written(text, text, False) for text in ("", "Al came")], Unscored("the text is empty")
    assert best_candidate(written, [empty, judged(0.9)]) == 1
    assert best_candidate(written, [empty, empty]) == 0


@pytest.mark.parametrize("model", ["llama_folder", "bart_folder"])
def test_choosing_never_raises_the_risk(home, request, model):
    command = ["summarize", "demo-dialogues", "--limit", 6, "--model", request.getfixturevalue(model)]
    command += ["--tagger", "long_words", f"plugins={request.config.rootpath / 'tests/plugins/long_words.py'}"]
    command += ["sampling.max_new_tokens=12", "prompt.stop=[e]", "sampling.temperature=2", "tracking.uri=none://"]
    assert home.run(*command, "--out", f"one-{model}") == 0
    assert home.run(*command, "summarize.candidates=4", "--out", f"four-{model}") == 0
    one, four = (home.table(f"{name}-{model}", "summaries") for name in ("one", "four"))
    assert (four.risk <= one.risk)[one.risk.notna()].all()
    assert ((four.candidate == 0) == (four.summary == one.summary)).all()
    assert "candidate" not in one
    assert four.rouge1.notna().all()


def test_a_chooser_keeps_what_it_would_as_the_tagger_and_the_tagger_judges_that(home, request, llama_folder):
    command = ["summarize", "demo-dialogues", "--limit", 6, "--model", llama_folder, "summarize.candidates=4"]
    command += [f"plugins={request.config.rootpath / 'tests/plugins/long_words.py'}", "tracking.uri=none://"]
    command += ["sampling.max_new_tokens=12", "prompt.stop=[e]", "sampling.temperature=2"]
    assert home.run(*command, "--tagger", "long_words", "--out", "alone") == 0
    assert home.run(*command, "--tagger", "every_word", "summarize.chooser=long_words", "--out", "judged") == 0
    alone, judged = (home.table(name, "summaries") for name in ("alone", "judged"))
    assert list(judged.summary) == list(alone.summary)
    assert judged.candidate.any()
    assert {tag for tags in judged.tags.dropna() for tag in tags[:-1]} == {"N"}
    assert "O" in {tag for tags in alone.tags.dropna() for tag in tags[:-1]}
    assert home.run(*command, "summarize.chooser=prompted", "--out", "refused") == 2
    shares = {"flagged_summaries", "flagged_words", "mean_risk"}
    assert shares <= measured(home, "judged")
    assert shares.isdisjoint(measured(home, "alone"))
    assert "rougeL" in measured(home, "alone")
    assert "verdicts" not in home.summary("alone")
    assert "No share of flags is given" in (home.path / "alone" / "report.html").read_text()
    (found,) = compare(*(StoredRun.open(home.path / name) for name in ("alone", "judged")), TASKS)
    assert shares.isdisjoint(difference.measure for difference in found.differences)
    assert home.run(*command, "--tagger", "long_words", "--fail-above", 1, "--out", "gated") == 2


def test_a_runs_tags_are_labels_to_learn_from_and_are_said_to_be_a_models(home):
    (home.path / "rows.csv").write_text("dialogue,summary\nAl came.,Al left.\nBo came.,Bo came.\n,Cy came.\n")
    assert home.run("tag", "rows.csv", "--tagger", "not_in_source", "tracking.uri=none://", "--out", "teacher") == 0
    readouts = []
    rows = list(read_rows(Data(sources=[str(home.path / "teacher" / "summaries")]), Reading.SUMMARIES, None, readouts))
    assert [(row.faulty, row.missing) for row in rows] == [(True, False), (False, False)]
    assert all(row.model_labelled for row in rows)
    assert (rows[0].spans[0].start, rows[0].spans[0].end) == (3, 7)
    assert [word in " ".join(readouts[0].warnings()) for word in ("model-labelled", "has no tags")] == [True, True]
