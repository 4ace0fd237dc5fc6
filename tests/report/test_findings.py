"""What the terminal and the page say of a run, in the cases that can mislead."""

import html
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from inside_ray.cli.main import main
from tests.stored import answered_run, tagged_run
from tests.tiny import DIALOGUES, PLUGINS


def noisy(wrong, seed=0, **strengths):
    random = np.random.default_rng(seed)
    return {name: wrong * strength + random.normal(size=len(wrong)) for name, strength in strengths.items()}


@pytest.fixture
def told(tmp_path, capsys):
    """The page's findings, which the terminal must have word for word; then the terminal, and the page."""

    def report(*runs):
        paths = [str(run.folder.path) for run in runs]
        assert main(["report", *paths, "--out", str(tmp_path / "page.html")]) == 0
        shown, page = capsys.readouterr().out, html.unescape((tmp_path / "page.html").read_text())
        findings = re.findall('<p class="finding">(.*?)</p>', page)
        assert findings
        assert all(finding in shown.splitlines() for finding in findings)
        return " ".join(findings), shown, page

    return report


def test_one_right_answer_in_40_gives_no_interval_and_no_ranking(tmp_path, told):
    wrong = np.arange(40) > 0
    finding, shown, page = told(answered_run(tmp_path / "run", noisy(wrong, energy=-9, eigenscore=9), wrong))
    assert "(1 right and 39 wrong answers" in finding
    assert "too few rows" in finding
    assert "about 400 rows" in finding
    assert not re.search(r"\[\d\.\d+, ", shown + page)
    assert "<img" not in page
    assert shown.index("energy") < shown.index("eigenscore")
    assert "1 / 39" in shown


def test_a_lead_within_noise_is_not_named_the_best(tmp_path, told):
    wrong = np.arange(120) % 2 == 0
    finding, _, _ = told(answered_run(tmp_path / "run", noisy(wrong, energy=1.5, eigenscore=1.3, perplexity=0), wrong))
    assert re.search(r"\), e\w+ and e\w+ can't be told apart", finding)
    assert "Each beats chance" in finding
    assert "leads" not in finding
    assert re.search(r"about [\d,]+ rows would show a leader", finding)


def test_nothing_is_crowned_where_nothing_beats_chance(tmp_path, told):
    wrong = np.arange(80) % 2 == 0
    run = answered_run(tmp_path / "run", noisy(wrong, energy=0, answer_length=0.4), wrong)
    finding, _, _ = told(run)
    assert run.summary["findings"][0]["standings"][0]["method"] == "answer_length"
    assert "nothing beats chance" in finding
    assert "answer_length" not in finding


def test_a_clear_lead_is_named_beside_baselines_that_were_not_asked_for(tmp_path, told):
    wrong = np.arange(200) % 4 == 0
    finding, shown, page = told(answered_run(tmp_path / "run", noisy(wrong, energy=0.3, eigenscore=2.5), wrong))
    assert "eigenscore leads" in finding
    assert "clearly above chance, the trivial baselines and energy" in finding
    assert "distinct_answers" in shown
    assert "AUROC minus answer_length" in page
    assert "quiz: more measures" in page
    assert "<td>chance</td><td>0.250</td>" in page
    assert "Answers of run, by eigenscore" in page


def test_a_detector_that_is_no_better_than_the_answers_length_is_said_to_be_so(tmp_path, told):
    wrong = np.arange(200) % 2 == 0
    words = (noisy(wrong, length=1.5)["length"] * 3 + 12).round()
    run = answered_run(tmp_path / "run", {"sequence_nll": words}, wrong, answers=["word " * int(n) for n in words])
    assert "The highest is not clearly above the trivial answer_length" in told(run)[0]


def test_the_page_opens_with_the_model_and_settings_and_says_which_differ(tmp_path, told):
    wrong = np.arange(60) % 2 == 0
    one, other = (
        answered_run(tmp_path / name, noisy(wrong, k, energy=1), wrong, model__name="acme/tiny", sampling__k=k, seed=7)
        for name, k in (("one", 10), ("other", 5))
    )
    opening = told(one)[2].partition("<h2>Findings")[0]
    assert all(fact in opening for fact in ("acme/tiny", "K = 10 samples at temperature 0.5", "<dt>Seed</dt><dd>7"))
    finding, shown, page = told(one, other)
    assert "other and one can't be told apart" in finding
    assert re.search(r"sampling\.k +10 +5", shown)
    differing = page.partition("Settings that differ")[2].partition("</table>")[0]
    assert re.findall("<tr><td>(.*?)<", differing) == ["sampling.k"]


def test_the_page_explains_its_words(tmp_path, told):
    wrong = np.arange(60) % 2 == 0
    _, _, page = told(answered_run(tmp_path / "run", noisy(wrong, eigenscore=2), wrong))
    explained = re.findall("<dt>(.*?)</dt>", page.partition('id="terms"')[2].partition("<h2>")[0])
    assert {"AUROC", "AUPRC", "rejection gain", "exact", "eigenscore", "answer_length"} <= set(explained)
    assert not re.search("less best|under exact|PRR|s a question", re.sub('src="[^"]*"', "", page))


def test_two_runs_with_one_right_answer_have_no_clear_difference_in_auroc(tmp_path, told):
    wrong = np.arange(40) > 0
    runs = [answered_run(tmp_path / f"run{sign}", noisy(wrong, energy=sign * 9), wrong) for sign in (-1, 1)]
    finding, shown, _ = told(*runs)
    assert "clearly differs" not in finding
    assert re.search(r"energy AUROC, exact +0.000 +1.000 +\+1.000 +1 / 39", shown)


def test_a_tagger_is_ranked_beside_trivial_baselines_and_few_texts_give_no_interval(tmp_path, told):
    finding, shown, _ = told(tagged_run(tmp_path / "all", DIALOGUES, "every_word"))
    faulty = sum(row.faulty for row in DIALOGUES)
    assert f"({30 - faulty} faithful and {faulty} faulty summaries), nothing beats chance" in finding
    assert "text_length" in shown
    assert re.search(rf"response_f1 +\S+ \[.*\] +{30 - faulty} / {faulty}", shown)
    assert re.search(r"faithful_flagged +1.000 \[0.758, 1.000\]", shown)
    few = tagged_run(tmp_path / "few", DIALOGUES[:12], "not_in_source")
    assert "too few rows, so the taggers cannot be ranked" in told(few)[0]
    assert {entry["low"] for entry in few.summary["metrics"] if entry["wrong"] is not None} == {None}


def test_a_tagger_that_finds_the_errors_leads(tmp_path, told):
    rows = [replace(row, text="Unquestionably" if row.faulty else "Zip", spans=None) for row in DIALOGUES]
    run = tagged_run(tmp_path / "run", rows, "long_words", plugins=[str(PLUGINS / "long_words.py")])
    assert "long_words leads: AUROC 1.000 [0.8" in told(run)[0]


def test_a_released_run_is_measured_again_and_its_summary_is_left_as_it_is(tmp_path, capsys):
    run = shutil.copytree(Path(__file__).parents[1] / "formats" / "1" / "scored", tmp_path / "scored")
    before = (run / "summary.json").read_text()
    assert main(["report", str(run)]) == 0
    assert "(12 right and 12 wrong answers" in capsys.readouterr().out
    assert (run / "summary.json").read_text() == before
    assert "findings" not in json.loads(before)
