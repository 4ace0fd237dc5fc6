import base64
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from inside_ray.cli.main import main
from inside_ray.report import plots
from inside_ray.report.compare import compare
from inside_ray.report.page import render_page
from inside_ray.tasks.registry import TASKS
from tests.stored import answered_run, tagged_run
from tests.tiny import DIALOGUES


def value(run, metric):
    return next(entry["value"] for entry in run.summary["metrics"] if entry["metric"] == metric)


def test_runs_are_paired_by_their_rows_whatever_the_order_or_the_files_name(tmp_path):
    base = tagged_run(tmp_path / "a", DIALOGUES, "every_word")
    other = tagged_run(tmp_path / "b", [replace(row, dataset="other") for row in DIALOGUES[::-1]], "not_in_source")
    (found,) = compare(base, other, TASKS)
    f1 = next(one for one in found.differences if one.measure == "f1_without_m")
    assert found.rows == 30
    assert f1.change.value == pytest.approx(value(other, f1.measure) - value(base, f1.measure))
    assert f1.change.low < f1.change.value < f1.change.high
    (same,) = compare(other, tagged_run(tmp_path / "c", DIALOGUES[:20], "not_in_source"), TASKS)
    assert same.rows == 20
    assert {(one.change.low, one.change.high, one.clear) for one in same.differences} == {
        (0, 0, False),
        (None, None, False),  # where too few texts have the error that is measured
    }


def test_answers_are_paired_too(tmp_path):
    random = np.random.default_rng(0)
    wrong = random.random(300) < 0.4
    weak, strong = (wrong * size + random.normal(size=300) for size in (0.2, 2))
    (found,) = compare(
        *(answered_run(tmp_path / n, {"energy": own}, wrong) for n, own in (("a", weak), ("b", strong))), TASKS
    )
    auroc = found.differences[-1]
    assert auroc.clear
    assert auroc.change.value == pytest.approx(roc_auc_score(wrong, strong) - roc_auc_score(wrong, weak))


def test_the_command_writes_a_page_with_its_plots_and_overwrites_no_other_file(tmp_path, capsys):
    for name in ("every_word", "not_in_source"):
        tagged_run(tmp_path / name, DIALOGUES, name)
    command = ["report", str(tmp_path / "every_word"), str(tmp_path / "not_in_source"), "--out"]
    assert main([*command, str(tmp_path / "both.html")]) == 0
    assert "On 30 rows, not_in_source clearly differs" in capsys.readouterr().out
    page = (tmp_path / "both.html").read_text()
    images = [base64.b64decode(data).decode() for data in re.findall('svg\\+xml;base64,([^"]+)', page)]
    assert len(images) == 3
    assert "% of words" in images[0]
    assert "predicted" in images[1]
    assert "://" not in page
    (tmp_path / "mine.html").write_text("mine")
    assert main([*command, str(tmp_path / "mine.html")]) == 2
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_users_text_stays_text_in_the_page_and_its_plots(tmp_path):
    markup = "<script>alert(1)</script> $x^$"
    rows = [replace(row, id=markup, dataset=markup, text=markup, source=markup, spans=()) for row in DIALOGUES[:2]]
    page = render_page(
        [
            tagged_run(tmp_path / "a", rows, "every_word"),
            answered_run(tmp_path / "b", {"energy": [1, 2]}, [0, 1], markup),
        ],
        TASKS,
    )
    assert page.count("<script") == 1
    assert "&lt;script&gt;alert(1)" in page
    svg = plots.loss_curves(
        {"_<b>$x^$": [{"step": 1, "loss": 2.0, "held_out_loss_before": 3.0, "held_out_loss": 1.0}]}
    ).svg
    assert b"&lt;b&gt;$x^$, held out" in svg


def test_a_page_of_50000_rows_is_small_and_says_what_it_left_out(tmp_path):
    random = np.random.default_rng(0)
    page = render_page(
        [answered_run(tmp_path, {"energy": random.random(50_000)}, random.random(50_000) < 0.5, "&" * 500)], TASKS
    )
    assert len(page.encode()) < 15e6
    assert re.search(r"riskiest \d+ of 50000 rows", page)


@pytest.mark.parametrize(("scores", "wrong"), [([2, 1], [0, 1]), ([1, 1], [0, 1]), ([1, 2], [1, 1]), ([1], [0])])
def test_a_run_with_little_to_measure_still_has_a_page(tmp_path, scores, wrong):
    nothing = tagged_run(tmp_path / "tags", [replace(DIALOGUES[0], source="")], "all_o")
    page = render_page([answered_run(tmp_path / "quiz", {"energy": scores}, wrong), nothing], TASKS)
    assert "the source is empty" in page
    assert "too few rows, so the detectors cannot be ranked" in page


def test_a_run_with_no_labels_says_so_in_place_of_an_empty_table(tmp_path):
    page = render_page([answered_run(tmp_path, {"energy": [1, 2]}, [None, None])], TASKS)
    assert "the detectors are not ranked" in page
    assert "AUROC, exact" not in page
    assert "Who? 1" in page
