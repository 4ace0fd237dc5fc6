"""`inside-ray compare`, on small versions of a shop's bot."""

import json
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from inside_ray.cli.main import main
from inside_ray.records import TextRow
from inside_ray.runs.store import open_client
from inside_ray.runs.tables import table_of
from inside_ray.taggers.judgement import judge_rows
from inside_ray.tasks.tagging.table import TAGGED, tagged_values
from tests.stored import answered_run, finish
from tests.tiny import settings, tagger_of


def shops(count, wrong=(), first=0, **same):
    """The bot makes up the wares of the shops in `wrong`."""
    for shop in range(first, first + count):
        text = f"Shop {shop} sells {'kites' if shop - first in wrong else 'bread'}."
        yield TextRow(
            **{"dataset": "log", "id": f"s{shop}", "source": f"Shop {shop} sells bread.", "text": text} | same
        )


@pytest.fixture
def compared(tmp_path, capsys):
    def stored(name, rows, **values):
        rows = [replace(row, position=at) for at, row in enumerate(rows)]
        judge = tagger_of("not_in_source")
        tagged = (tagged_values(*pair, judge.cutoffs) for pair in zip(rows, judge_rows(judge, rows), strict=True))
        table = table_of(tagged, TAGGED)
        table = table.append_column("question", pa.array([f"What is at {row.id}?" for row in rows]))
        objects = [json.dumps({"User": {"plan.name": f"p{row.position % 10}"}}) for row in rows]
        config = settings(tagger__name="not_in_source", scoring__resamples=20, **values)
        finish(tmp_path / name, "tag", config, "summaries", table.append_column("meta", pa.array(objects)))
        return str(tmp_path / name)

    def run(before, after, *options, **values):
        status = main(["compare", stored("a", before), stored("b", after, **values), "--fail-on-regression", *options])
        shown = capsys.readouterr()
        return status, " ".join((shown.out + shown.err).split())

    return run


def test_a_worse_version_fails_and_its_rows_are_listed(compared):
    status, shown = compared(shops(60, [0]), shops(60, range(13)))
    assert status == 1
    assert "b is clearly worse than a. 21.7% are flagged or unscored, against 1.7%" in shown
    assert "12 rows got worse" in shown
    assert "What is at s1? Shop 1 sells bread. Shop 1 sells kites. marked: kites" in shown


def test_a_better_version_passes(compared):
    status, shown = compared(shops(60, range(13)), shops(60))
    assert status == 0
    assert "clearly better" in shown


def test_few_rows_pass_and_say_how_many_it_would_take(compared):
    status, shown = compared(shops(8), shops(8, [1, 2]))
    assert status == 0
    assert "too few to show a change of 5 points: that would take about" in shown


def test_rows_that_lose_their_score_count_against_the_new_version(compared):
    unscored = [replace(row, source="") if at < 20 else row for at, row in enumerate(shops(40))]
    status, shown = compared(shops(40, range(10)), unscored)
    assert status == 1
    assert "unscored: the source is empty" in shown


def test_one_conversation_that_goes_wrong_is_one_piece_of_evidence(compared):
    def chats(wrong):
        return [replace(row, id=f"c{at // 10}", turn=at % 10 + 1) for at, row in enumerate(shops(200, wrong))]

    status, shown = compared(chats([]), chats(range(20))[::-1])
    assert status == 0
    assert "200 by id" in shown
    assert "c0, turn 10" in shown or "c1, turn 10" in shown


def test_a_bot_with_one_manual_can_still_fail(compared):
    manual = " ".join(row.source for row in shops(40))
    assert compared(shops(40, source=manual), shops(40, range(10), source=manual))[0] == 1


def test_a_group_inside_an_object_fails_though_the_whole_is_no_worse(compared):
    status, shown = compared(
        shops(200, range(1, 200, 10)), shops(200, range(3, 200, 10)), "--by", "meta.user.plan.name"
    )
    assert status == 1
    assert "Failed: b is clearly worse than a, on meta.user.plan.name=p3." in shown


@pytest.mark.parametrize("by", ["nothing", "meta.nothing"])
def test_a_column_that_is_not_there_is_refused(compared, by):
    assert compared(shops(3), shops(3), "--by", by)[0] == 2


def test_other_traffic_is_compared_unpaired(compared):
    status, shown = compared(shops(80, range(4)), shops(60, range(25), first=100), "--by", "meta.user.plan.name")
    assert status == 1
    assert "have 0 in common, so they are compared unpaired" in shown


def test_runs_with_different_thresholds_are_not_compared_as_versions(compared):
    status, shown = compared(shops(30), shops(30, range(20)), tagger__threshold=0.2)
    assert status == 2
    assert "tagger.threshold is unset in a, and 0.2 in b" in shown
    assert "clearly worse" not in shown


@pytest.mark.parametrize("change", ["more wrong answers", "a weaker detector", "higher scores with no labels"])
def test_runs_of_answers_fail_for(tmp_path, change):
    random = np.random.default_rng(0)
    wrong = random.random(200) < 0.3
    noise = random.normal(size=200)
    before, after = {
        "more wrong answers": [(noise, wrong), (noise, wrong | (noise > 0.5))],
        "a weaker detector": [(noise + 3 * wrong, wrong), (noise, wrong)],
        "higher scores with no labels": [(noise, [None] * 200), (noise + 1, [None] * 200)],
    }[change]
    for name, (scores, labels) in (("a", before), ("b", after)):
        answered_run(tmp_path / name, {"energy": scores}, labels)
    assert main(["compare", str(tmp_path / "a"), str(tmp_path / "b"), "--fail-on-regression"]) == 1
    assert main(["compare", str(tmp_path / "b"), str(tmp_path / "a"), "--fail-on-regression"]) == 0


def test_a_store_with_no_texts_serves_for_a_comparison_and_its_runs_share_their_metrics(home, capsys):
    store = f"tracking.uri=sqlite:///{home.path}/team.db"
    for name, wrong in (("monday", []), ("friday", range(20))):
        lines = (json.dumps({"id": row.id, "context": row.source, "answer": row.text}) for row in shops(40, wrong))
        (home.path / f"{name}.jsonl").write_text("\n".join(lines))
        assert home.run("tag", f"{name}.jsonl", "--tagger", "not_in_source", store, "--out", f"made/{name}") == 0
    capsys.readouterr()
    assert home.run("compare", "monday", "made/friday", store, "--fail-on-regression") == 1
    assert "no ids or texts of monday" in capsys.readouterr().out
    client = open_client(store.partition("=")[2])
    runs = client.search_runs([client.get_experiment_by_name("inside-ray").experiment_id])
    assert {run.data.metrics["data/flagged_summaries/tagger"] for run in runs} == {0, 0.5}
