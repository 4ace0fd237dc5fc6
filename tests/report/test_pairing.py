"""Which rows of two runs are compared."""

import json

import numpy as np
import pyarrow as pa
import pytest

from inside_ray.metrics.answers import answer_measures
from inside_ray.report.compare import compare
from inside_ray.report.partners import find_partners, identities
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.task import Answers
from inside_ray.tasks.registry import TASKS

QUIET = ("tracking.uri=none://", "scoring.resamples=200")


def version(faulty_in_ten, ids=False):
    """Forty answers, of which none is the same in two versions."""
    rows = []
    for n in range(40):
        ware = "kites" if n % 10 < faulty_in_ten else "bread"
        row = {"question": f"What does shop {n} sell?", "context": f"Shop {n} sells bread."}
        row["answer"] = f"Shop {n} sells {ware}{'.' if faulty_in_ten < 5 else '!'}"
        if ids:  # this version's retriever also found something else
            row |= {"id": str(n), "context": f"{row['context']} It has {faulty_in_ten} doors."}
        rows.append(row)
    return rows


def finished(home, name, rows, *command):
    (home.path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert home.run(*command, f"{name}.jsonl", "tagger.name=not_in_source", *QUIET, "--out", name) == 0
    return StoredRun.open(home.path / name)


@pytest.mark.parametrize(("ids", "way"), [(True, "by id"), (False, "by question and source")])
def test_20_against_70_percent_flagged_is_a_clear_difference(home, capsys, ids, way):
    old, new = f"old-{ids}", f"new-{ids}"
    added = [{"question": "Who?", "context": "Al came.", "answer": "Al."} | ({"id": "41"} if ids else {})]
    finished(home, old, version(2, ids), "tag")
    finished(home, new, version(7, ids)[:9:-1] + added, "tag")
    capsys.readouterr()
    assert home.run("report", old, new, "--out", f"{ids}.html") == 0
    for shown in (capsys.readouterr().out, (home.path / f"{ids}.html").read_text()):
        assert f"{new} is clearly worse than {old}. 70.0% are flagged or unscored, against 20.0%" in shown
        assert f": 30 {way}. 10 rows of {old} and 1 of {new} found no partner" in shown


def test_long_answers_meet_though_none_of_their_sentences_is_the_same(home):
    def sampled(rows):
        bare = [{"question": row["question"], "answer": row["answer"], "samples": [row["context"]] * 2} for row in rows]
        return [*bare, {"question": "Who?", "answer": "", "samples": ["Al."]}]

    old = finished(home, "long-old", sampled(version(2)), "score", "sentences=true")
    longer = [row | {"answer": f"{row['answer']} {row['answer']}"} for row in version(7)]
    new = finished(home, "long-new", sampled(longer)[::-1], "score", "sentences=true")
    found = next(own for own in compare(old, new, TASKS) if own.dataset.endswith("sentences"))
    disagreement = next(own for own in found.differences if own.measure == "mean disagreement")
    assert found.rows == 41
    assert disagreement.other / disagreement.base == pytest.approx(70 / 20)
    assert disagreement.clear
    assert found.regressions == [f"all rows of {found.dataset}"]


def test_runs_with_no_row_in_common_say_so_on_the_page(home):
    finished(home, "shops", version(2)[:2], "tag")
    finished(home, "others", version(2)[2:5], "tag")
    assert home.run("report", "shops", "others", "--out", "none.html") == 0
    assert "shops (2 rows) and others (3) have 0 in common" in (home.path / "none.html").read_text()


def test_answers_are_compared_by_their_verdicts():
    rows = pa.table({"accepted": [False] * 4 + [True] * 16 + [None], "passage": list(map(str, range(21)))})
    flagged = answer_measures(rows)["share flagged"]
    assert flagged.statistic(np.ones((1, 21))) == [0.2]
    assert flagged.is_enough


def rows_of(text, roles):
    """Each row is written as id:question:answer, and perhaps :dataset. With no id, it has its position."""
    rows = []
    for at, row in enumerate(text.split()):
        label, question, answer, dataset = f"{row}:set".split(":")[:4]
        own = {"id": label or str(at), "question": question, "answer": answer, "dataset": dataset}
        rows.append(own | {"position": at, "passage": None})
    return identities(pa.Table.from_pylist(rows), Answers.pairing, roles)


@pytest.mark.parametrize(
    ("ours", "theirs", "roles", "pairs"),
    [
        pytest.param("a:p:x b:q:x", "b:r:y a:s:y", ["id"], [(0, 1), (1, 0)], id="ids before questions"),
        pytest.param("0:p:x 1:q:x", "0:r:y 1:s:y", ["id"], [(0, 0), (1, 1)], id="the user's numbers"),
        pytest.param(":p:x :q:x", ":q:y :r:y", [], [(1, 0)], id="positions are no ids"),
        pytest.param("1-right:p:x", "1-right:q:x", ["question"], [], id="nor is what is made of them"),
        pytest.param(":p:x a:q:x", ":r:y a:s:y", ["id"], [(1, 1)], id="nor a blank among names"),
        pytest.param("a:p:x b:q:x", "c:q:y d:p:y", ["id"], [(0, 1), (1, 0)], id="new ids in each run"),
        pytest.param("a:p:x a:q:x a:r:x", "a:q:y a:p:y a:s:y", ["id"], [(0, 1), (1, 0)], id="a repeated id"),
        pytest.param("a:p:x:m a:q:x:n", "a:r:y:n a:s:y:m", ["id"], [(0, 1), (1, 0)], id="an id in two sets"),
        pytest.param(":p:x :p:y", ":p:z :p:x", [], [(0, 1), (1, 0)], id="a repeated question"),
        pytest.param(":p:x :p:y", ":p:y", [], [(1, 0)], id="a part of its answers"),
        pytest.param(":p:x :p:y", ":p:z", [], [], id="no telling which"),
        pytest.param(":p:x :p:x :p:y", ":p:y", [], [], id="not only the unchanged draws"),
        pytest.param("::x ::y", "::z ::x", [], [(0, 1)], id="no question"),
    ],
)
def test_a_row_meets_only_its_own_partner(ours, theirs, roles, pairs):
    by_id, by_question = find_partners(rows_of(ours, roles), rows_of(theirs, roles))
    assert sorted(by_id + by_question) == pairs
