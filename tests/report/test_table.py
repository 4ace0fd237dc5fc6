import io
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from inside_ray.cli.main import main
from tests.stored import answered_run, tagged_run
from tests.tiny import DIALOGUES

AWKWARD = "[a]_50% & b#$^~\\{c}|<d>*"
WRONG = np.arange(200) % 4 == 0
NOISE = np.random.default_rng(0).normal(size=(2, 200))
SCORES = {
    "clear": {"energy": NOISE[0] + WRONG, "ln_entropy": NOISE[1] + 3 * WRONG},
    "=close": {"energy": NOISE[0] + 2 * WRONG, "ln_entropy": NOISE[1] + 2 * WRONG},
    AWKWARD: {"energy": NOISE[0][:12], "ln_entropy": 9.0 * WRONG[:12]},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    home = tmp_path_factory.mktemp("runs")
    for k, (name, scores) in enumerate(SCORES.items(), 1):
        answered_run(home / name, scores, WRONG[: len(scores["energy"])], sampling__k=k)
    return [str(home / name) for name in SCORES]


@pytest.fixture
def table(capsys):
    def printed(*words):
        assert main(["table", *map(str, words)]) == 0
        return capsys.readouterr().out

    return printed


def cells(markdown):
    lines = (re.split(r"(?<!\\)\|", line)[1:-1] for line in markdown.splitlines() if line.startswith("|"))
    return {name.strip(): [cell.strip() for cell in rest] for name, *rest in lines}


def test_only_a_clear_best_is_marked_and_the_counts_and_settings_stand_below(runs, table):
    shown = table(*runs)
    rows = cells(shown)
    assert re.findall(r"\*\*(.*?)\*\*", shown) == [rows["ln_entropy"][0].strip("*")]
    assert rows["ln_entropy"][2] == "1.000"
    assert re.fullmatch(r"0\.\d+ \[0\.\d+, 0\.\d+\]", rows["energy"][1])
    assert rows["right / wrong"] == ["150 / 50", "150 / 50", "9 / 3"]
    assert rows["sampling.k"] == ["1", "2", "3"]
    assert rows["finding"] == ["one leads", "no clear best", "too few rows"]
    assert rows["detector"][2] == r"[a]\_50% \& b#\$^\~\\{c}\|\<d\>\*"
    assert cells(table(*runs, "--transpose"))["clear"] == [row[0] for row in list(rows.values())[2:]]


def test_csv_has_numbers_and_no_formula(runs, table):
    found = pd.read_csv(io.StringIO(table(*runs, "--format", "csv")), index_col="method")
    assert found["clear auroc"]["energy"] == pytest.approx(roc_auc_score(WRONG, SCORES["clear"]["energy"]))
    assert found["clear best"].tolist() == [True, False, False, False]
    assert not found["'=close best"].any()
    long = pd.read_csv(io.StringIO(table(runs[0], "--format", "csv", "--metric", "auprc", "--transpose")))
    energy = long.set_index("method").loc["energy"]
    assert (energy.auprc, energy.chance) == pytest.approx(
        (average_precision_score(WRONG, SCORES["clear"]["energy"]), 0.25)
    )


def test_latex_escapes_names(runs, table):
    shown = table(*runs, "--format", "latex")
    assert r"{[}a]\_50\% \& b\#\$" in shown
    assert r"ln\_entropy & \textbf{0.9" in shown
    assert r"95\% intervals" in shown


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
def test_the_latex_compiles_with_no_package(runs, table, tmp_path):
    tables = table(*runs, "--format", "latex") + table(*runs[::-1], "--format", "latex", "--transpose")
    (tmp_path / "paper.tex").write_text(f"\\documentclass{{article}}\n\\begin{{document}}\n{tables}\\end{{document}}\n")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_runs_of_taggers_on_the_same_rows_are_ranked_in_one_column(tmp_path, table):
    for name, rows in (("every_word", DIALOGUES), ("not_in_source", DIALOGUES), ("all_o", DIALOGUES[:25])):
        tagged_run(tmp_path / name, rows, name)
    together = cells(table(tmp_path / "every_word", tmp_path / "not_in_source"))
    assert together["tagger"] == ["demo-dialogues"]
    assert {"every_word", "not_in_source", "text_length"} < together.keys()
    apart = cells(table(tmp_path / "every_word", tmp_path / "all_o"))
    assert apart["tagger"] == ["every_word", "all_o"]
    assert apart["all_o"][0] == "-"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--rule", "contains"], "Choose from: exact"),
        (["--metric", "auprk"], "Did you mean auprc?"),
        (["gone"], "gone is no run"),
        (["--against", "enrgy"], "Did you mean energy?"),
    ],
)
def test_a_mistake_is_named_and_no_store_is_made(runs, words, said, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["table", runs[0], *words]) == 2
    assert said in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_run_with_no_labels_is_left_out_with_a_warning(runs, tmp_path, capsys):
    answered_run(tmp_path / "bare", {"energy": [1, 2]}, [None, None])
    assert main(["table", runs[0], str(tmp_path / "bare")]) == 0
    shown, warned = capsys.readouterr()
    assert cells(shown)["detector"] == ["quiz"]
    assert "bare has no auroc, and is left out" in warned
    assert main(["table", str(tmp_path / "bare")]) == 2


def test_several_metrics_each_have_their_paired_difference_from_a_method(runs, table):
    words = (runs[0], "--metric", "auroc,auprc", "--against", "energy")
    found = pd.read_csv(io.StringIO(table(*words, "--format", "csv", "--transpose"))).set_index(["metric", "method"])
    for metric, score in (("auroc", roc_auc_score), ("auprc", average_precision_score)):
        gap = found.loc[f"{metric} minus energy", "ln_entropy"]
        scores = SCORES["clear"]
        assert gap.value == pytest.approx(score(WRONG, scores["ln_entropy"]) - score(WRONG, scores["energy"]))
        assert 0 < gap.low < gap.value < gap.high
    rows = cells(table(*words))
    assert rows["detector"] == ["quiz auroc", "quiz auroc minus energy", "quiz auprc", "quiz auprc minus energy"]
    assert rows["energy"][1] == "-"
    assert rows["ln_entropy"][1].startswith("+0.")


def test_a_difference_from_a_run_is_paired(runs, table):
    found = pd.read_csv(io.StringIO(table(*runs[:2], "--against", "clear", "--format", "csv")), index_col="method")
    energy = found.loc["energy"]
    gap = "'=close auroc minus clear"
    assert energy[f"{gap} value"] == pytest.approx(energy["'=close auroc value"] - energy["clear auroc value"])
    assert 0 < energy[f"{gap} low"] < energy[f"{gap} value"]


def test_taggers_share_a_column_for_each_metric_and_its_difference(tmp_path, table):
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder, tagger in zip(folders, ("all_o", "not_in_source"), strict=True):
        tagged_run(folder, DIALOGUES, tagger)
    rows = cells(table(*folders, "--metric", "auroc", "--metric", "response_f1", "--against", "all_o"))
    assert len(rows["tagger"]) == 4
    assert rows["all_o"][2].startswith("0.000")
    assert rows["not_in_source"][3].startswith("+" + rows["not_in_source"][2][:5])
    assert rows["text_length"][1:] == ["-"] * 3


def test_a_difference_that_cannot_be_paired_is_named(runs, capsys):
    assert main(["table", runs[0], "--metric", "ece", "--against", "energy"]) == 0
    assert "no paired difference from energy in ece on quiz" in capsys.readouterr().err
