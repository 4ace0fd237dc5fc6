import csv
import json
from dataclasses import replace

import openpyxl
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import cohen_kappa_score

from inside_ray.cli.main import main
from inside_ray.config.schema import Data
from inside_ray.data.sources import Reading, read_rows
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.tagging.labels import reviewed
from inside_ray.text.words import gold_tags
from tests.stored import tagged_run
from tests.tiny import DIALOGUES, read


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [replace(row, id="007", text="=SUM(A1) isn't it", source=f"+ it\x07 {row.source}") for row in DIALOGUES]
    tagged_run(tmp_path / "run", rows, "not_in_source")
    return tmp_path


def exported(name, *more):
    assert main(["review", "run", "--out", name, *more]) == 0
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def checked(lines, verdicts, column="GOLD", out=("--out", "gold.jsonl")):
    """Saved as a spreadsheet might: other separator, a title, other case."""
    with open("done.csv", "w", newline="") as file:
        rows = ([line["key"].upper(), verdict] for line, verdict in zip(lines, verdicts, strict=True))
        csv.writer(file, delimiter=";").writerows([["Checked in May"], [], [" Key", column], *rows])
    return main(["review", "run", "--sheet", "done.csv", *out])


def test_a_seeded_tenth_is_exported_and_no_cell_is_a_formula(here):
    one = exported("a.csv")
    assert len(one) == 3
    assert one == exported("b.csv")
    assert (one[0]["id"], one[0]["summary"], one[0]["dialogue"][:2]) == ("'007", "'=SUM(A1) isn't it", "'+")
    assert main(["review", "run", "--out", "a.xlsx"]) == 0
    cells = [cell for row in openpyxl.load_workbook("a.xlsx").active.iter_rows(min_row=2) for cell in row if cell.value]
    assert {cell.data_type for cell in cells} == {"s"}
    assert [cell.value for cell in cells[1:3]] == [
        "007",
        "=SUM(A1) isn't it",
    ]


def test_a_sheet_that_is_there_is_never_overwritten(here):
    (here / "a.csv").write_text("a week of work")
    assert main(["review", "run", "--out", "a.csv"]) == 2
    assert (here / "a.csv").read_text() == "a week of work"


def test_checked_rows_come_back_as_gold_tags_with_the_agreement(here, capsys):
    lines = exported("a.csv")
    assert checked(lines, ["OK ", "'=sum/w(A1/O) isn't/N it/O [EOS]/M", ""]) == 0
    gold = [gold_tags(row) for row in read(data__sources="gold.jsonl")]
    run = {row["dialogue"]: row["tags"] for row in pq.read_table(here / "run" / "summaries").to_pylist()}
    found = [run[line["dialogue"][1:]] for line in lines[:2]]
    assert gold == [found[0], [*"WONNOM"]]
    shown = capsys.readouterr().out
    assert "1 were left blank" in shown
    assert f"kappa: {cohen_kappa_score(sum(gold, []), sum(found, [])):.3f}" in shown


def test_plain_verdicts_become_the_runs_labels_and_the_next_sheet_goes_on_from_them(here):
    lines = exported("a.csv", "review.share=0.15")[:4]
    assert checked(lines, ["Right", "", "wrong ", ""], "Verdict", out=()) == 0
    assert sorted(reviewed(StoredRun.open("run")).values(), key=str) == [False, None, True]
    assert exported("b.csv")[0] == lines[3]
    rows = read_rows(Data(sources="run/labels.jsonl"), Reading.SUMMARIES)
    assert [(row.faulty, row.spans) for row in rows] == [(None, None), (False, ()), (True, None)]


def test_a_verdict_that_could_mean_either_is_refused(here, capsys):
    assert checked(exported("a.csv"), ["true", "", ""], "verdict") == 2
    assert "neither right nor wrong" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("change", "message"), [({"review_version": 2}, "format version 2"), ({"review_key": "0"}, "of another run")]
)
def test_labels_of_a_later_format_or_of_another_run_are_refused(here, capsys, change, message):
    assert checked(exported("a.csv")[:1], ["right"], "verdict", out=()) == 0
    path = here / "run" / "labels.jsonl"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert main(["review", "run", "--out", "b.csv"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("verdicts", "message"),
    [(["", "", ""], "no checked row"), (["ok", "Tom/W [EOS]/O", ""], "line 5: gold is neither")],
)
def test_a_bad_sheet_is_named_and_writes_nothing(here, capsys, verdicts, message):
    assert checked(exported("a.csv"), verdicts) == 2
    assert message in capsys.readouterr().err
    assert not (here / "gold.jsonl").exists()


def test_another_runs_sheet_is_refused(here, capsys):
    assert checked([{"key": "v1-0123"}], ["ok"]) == 2
    assert "is not one of run" in capsys.readouterr().err


def test_a_run_that_tagged_the_pieces_of_words_is_reviewed_by_word(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tagged_run(tmp_path / "run", [replace(DIALOGUES[0], text="re\u0301sume\u0301 sent")], "not_in_source")
    (part,) = tmp_path.glob("run/summaries/part-*")
    table = pq.read_table(part)
    pq.write_table(table.set_column(table.column_names.index("tags"), "tags", [[["O", "N", "O", "O"]]]), part)
    assert exported("a.csv")[0]["predicted"] == "re\u0301sume\u0301/N sent/O [EOS]/O"


def test_a_sheet_of_a_later_format_is_refused_as_such(here, capsys):
    assert checked([{"key": "v3-0123456789abcdef"}], ["ok"]) == 2
    assert "format version v3" in capsys.readouterr().err
