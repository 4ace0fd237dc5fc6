"""`--sample`."""

from collections import Counter
from random import Random

from inside_ray.config.schema import Data, Draw
from inside_ray.data.draw import drawn_positions
from inside_ray.data.readout import Readout
from inside_ray.data.sources import read_rows
from inside_ray.records import TextRow
from tests.reading import TAG
from tests.tiny import PLUGINS

# As in RAGTruth: in the order of their task, and several on each source.
ROWS = [
    TextRow(source=f"{task} {at // 6}", extra=(("task_type", task),))
    for task, count in {"Summary": 60, "QA": 30}.items()
    for at in range(count)
]


def drawn(count, seed, rows=ROWS):
    return drawn_positions(enumerate(rows), Draw(count, seed), Readout())


def test_tasks_keep_their_shares_and_no_source_comes_twice():
    rows = Random(0).sample(ROWS, len(ROWS))
    for seed in range(20):
        chosen = [rows[at] for at in drawn(12, seed, rows)]
        assert Counter(row.extra[0][1] for row in chosen) == {"Summary": 8, "QA": 4}
        assert len({row.source for row in chosen}) == 12


def test_every_row_has_the_same_chance():
    rows = ROWS[:13] + ROWS[-1:]
    counts = Counter(at for seed in range(2000) for at in drawn(4, seed, rows))
    assert all(abs(counts[at] / 2000 - 4 / 14) < 0.04 for at in range(14))


def test_a_set_that_is_no_larger_is_taken_whole():
    assert drawn(1000, 0) == set(range(len(ROWS)))


def test_llm_aggrefacts_sets_get_equal_shares_as_far_as_they_have_rows(saved):
    names = ["RAGTruth"] * 90 + ["Wice"] * 10 + ["Lfqa"] * 2
    path = saved("a.jsonl", *({"dataset": name, "doc": "It rains.", "claim": "Rain.", "label": 1} for name in names))
    rows = read_rows(Data(sources=[str(path)]), TAG, draw=Draw(14, 0))
    assert Counter(dict(row.extra)["dataset"] for row in rows) == {"RAGTruth": 6, "Wice": 6, "Lfqa": 2}


def test_a_run_has_the_seeds_rows_under_their_own_ids_and_is_scored_again_on_those(home, capsys):
    quiet = ("tracking.uri=none://", "scoring.resamples=20")
    command = ("eval", f"plugins={PLUGINS / 'dice.py'}", "sampling.engine=dice", "--sample", 5, *quiet)
    assert home.run(*command, "--out", "a") == 0
    assert home.run(*command, "seed=1", "--out", "b") == 0
    assert home.run("eval", "--from", "a", "--limit", 3, *quiet, "--out", "c") == 0
    every = {row.id: row.question for row in read_rows(Data(sources=["demo-questions"]))}
    first = home.table("a")
    assert first.question.tolist() == [every[label] for label in first.id]
    assert len(first) == 5
    assert set(first.id) != set(home.table("b").id)
    assert home.table("c").id.tolist() == first.id.tolist()[:3]
    assert home.run("eval", "--from", "a", "--sample", 2, "--out", "d") == 2
    assert "made with sample=5" in capsys.readouterr().err
