import json
import subprocess
import sys

import pytest

import inside_ray
from inside_ray.cli.main import main
from tests.tiny import CASES


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ("eval --model HuggingFaceTB/no-such-model", "HuggingFaceTB/no-such-model"),
        ("eval --model ./nowhere", "./nowhere"),
        ("eval --model google/flan-t5-base", "not a causal language model"),
        ("eval --data coqaa", "'coqaa'. Did you mean coqa?"),
        ("eval --data missing.csv", "missing.csv"),
        ("eval --data empty.csv", "empty.csv has no rows"),
        ("eval --data odd.csv", "no question column (found: ask, gold)"),
        ("eval --data odd.csv data.columns.question=asked", "no column 'asked'"),
        ("eval sampling.top_kk=3", "Did you mean sampling.top_k?"),
        ("eval detectors=[eigenscor]", "Did you mean eigenscore?"),
        ("eval rules=[rouge]", "Did you mean rouge_l?"),
        ("eval --model {model} embedding.layer=99", "layer 99"),
        ("eval --model {model} clipping.source=precomputed", "clipping.path"),
        ("eval --limit ten", "limit='ten'"),
        ("eval odd.csv", "data files go after --data"),
        ("eval --from nowhere", "nowhere is no run folder"),
        ("eval --fast", "--fast"),
        ("tag odd.csv --tagger all_o", "no source column"),
        ("tag demo-dialogues --tagger gruonded", "Did you mean grounded?"),
        ("tag demo-dialogues --tagger prompted tagger.prompt=4", "tagger.prompt=4"),
        ("tag", "tag needs data"),
        ("train tagger --data demo-dialogues --limit 1", "no usable rows"),
        ("train tagger --data demo-dialogues --model {model}", "is a llama model, but `train tagger` needs"),
        ("train joint --data demo-dialogues --model {model}", "needs one of: bart"),
        ("train qlora --data demo-dialogues --model facebook/bart-base", "needs a causal language model"),
        ("summarize demo-dialogues --mode long", "summarize.mode='long'"),
        ("summarize demo-dialogues --model facebook/bart-base --mode tags", "has no --mode tags"),
        ("summarize demo-dialogues --model FacebookAI/roberta-base", "writes no text"),
        ("score odd.csv data.columns.question=ask", "no answer column"),
        ("score odd.csv --fail-above 0.1", "needs thresholds=FILE"),
        ("eval detectors=probe", "scoring.probe"),
        ("eval plugins=gone.py", "gone.py"),
        ("report nowhere", "nowhere is no run folder"),
        ("train taggers", "'taggers'"),
        ("evaluate", "evaluate"),
    ],
)
def test_a_mistake_is_one_line_that_names_it_and_leaves_nothing_behind(
    arguments, culprit, tmp_path, monkeypatch, capfd, llama_folder
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.csv").touch()
    (tmp_path / "odd.csv").write_text("ask,gold\nWho?,Ann\n")
    capfd.readouterr()
    assert main(arguments.format(model=llama_folder).split()) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert culprit in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.csv", "odd.csv"]


def test_data_prints_rows_without_loading_ray_or_torch():
    program = (
        "import sys; from inside_ray.cli.main import main; main(sys.argv[1:]);"
        "assert not {'ray', 'torch'} & set(sys.modules)"
    )
    files = [CASES / "qa-clean.csv", CASES / "summaries-awkward.jsonl"]
    printed = subprocess.check_output([sys.executable, "-c", program, "data", *files, "--limit", "1"])
    question, summary = map(json.loads, printed.splitlines())
    assert question == {
        "id": "q1",
        "question": "Which agent number does James Bond have?",
        "references": ["007"],
        "context": None,
    }
    assert summary["tags"] == [*"OOOOOOWOOO", None]
    assert summary["id"] == "repeated-word"


def test_scoring_with_the_default_detectors_needs_no_torch():
    program = "import sys, inside_ray.actors.stage, inside_ray.tasks.answers.stages; assert 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_public_names():
    names = "Check Detector Evidence InsideRayError JointBart Signal Tagged Tagger Unscored".split()
    names += ["detector", "eigenscore", "rule", "tagger"]
    assert sorted(inside_ray.__all__) == [getattr(inside_ray, name).__name__ for name in names] == names
