"""The true rate of a run, from the data's labels or a review's."""

import numpy as np
import pytest

from inside_ray.cli.main import main
from inside_ray.records import TextRow
from inside_ray.report.sections import statements
from inside_ray.tasks.tagging.labels import Label, Review
from inside_ray.tasks.tagging.rate import true_rate_statements, with_reviews
from tests.stored import tagged_run

ROWS = 600
FLAGGED = np.arange(ROWS) % 2 == 0
WRONG = np.isin(np.arange(ROWS) % 20, [0, 2, 4, 1])  # most flags are false alarms, and some errors are missed


def run_of(path, labelled=()):
    rows = [
        TextRow(
            dataset="log",
            id=str(at),
            source=f"Shop {at} sells bread.",
            text=f"Shop {at} sells {'kites' if FLAGGED[at] else 'bread'}.",
            faulty=bool(WRONG[at]) if at in labelled else None,
        )
        for at in range(ROWS)
    ]
    return tagged_run(path, rows, "not_in_source")


def rate_of(run):
    return with_reviews(run).summary["true_rate"]["log"]


def test_some_labels_in_the_data_give_a_true_rate_and_what_it_assumes(tmp_path):
    run = run_of(tmp_path, range(100))
    (metric,) = (entry for entry in run.summary["metrics"] if entry["metric"] == "true_rate")
    assert metric["value"] == pytest.approx(WRONG.mean())
    assert metric["high"] < FLAGGED.mean()
    assert "where 50.0% are flagged; 100 of the 600 scored" in statements(run.summary)[0]
    assert "picked at random" in statements(run.summary)[0]


@pytest.mark.parametrize("labelled", [(), range(ROWS)])
def test_there_is_none_with_no_labels_or_with_all(tmp_path, labelled):
    assert not true_rate_statements(run_of(tmp_path, labelled))


def test_labels_on_flagged_rows_alone_give_no_estimate(tmp_path):
    rate = rate_of(run_of(tmp_path, range(0, 200, 2)))
    assert rate["estimate"]["value"] is None
    assert "the labels follow the flags" in rate["reason"]


def test_labels_mostly_on_flagged_rows_are_weighted(tmp_path):
    rate = rate_of(run_of(tmp_path, [*range(0, 400, 2), *range(1, 40, 2)]))
    assert rate["estimate"]["value"] == pytest.approx(WRONG.mean())


def test_a_reviews_labels_reach_the_report_but_for_those_out_of_its_order(tmp_path, capsys):
    run = run_of(tmp_path / "run")
    review = Review(run)
    labels = {at: Label(not WRONG[at]) for at in review.order[:150]} | {review.order[3]: Label(None)}
    review.save(labels)
    in_order = rate_of(run)
    review.save(labels | {at: Label(False) for at in review.order[200:] if WRONG[at]})
    assert rate_of(run)["estimate"] == in_order["estimate"]
    assert in_order["estimate"]["low"] < WRONG.mean() < in_order["estimate"]["high"]
    assert main(["report", str(tmp_path / "run")]) == 0
    for shown in (capsys.readouterr().out, (tmp_path / "run" / "report.html").read_text()):
        assert "149 of the 600 scored" in shown
        assert "are no sample, and are left out" in shown
