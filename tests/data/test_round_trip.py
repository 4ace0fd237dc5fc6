"""Random tables, saved by pandas in every format: each comes back equal, or is refused with its cause."""

import re
from random import Random

import numpy as np
import pandas as pd
import pytest

from inside_ray.errors import InsideRayError
from tests.reading import hints, rows, said

BITS = ["a", "B c", ",", ";", "|", "\t", '"', "'", "\n", "\\", "é", "東", "[", "]", "{", "#", "0"]
WHOLE = ["question", "answer", "id", "context", "references", "source", "NA", "null", "007", "1.10", "=1+1", "```"]
WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "index.csv": lambda frame, path: frame.to_csv(path, sep=";"),
    "a.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
}
CAUSES = "looks like a second header|are text row if quotes enclose a cell|only repeats its header"


def text(random):
    if random.random() < 0.35:
        return random.choice(WHOLE)
    drawn = "".join(random.choices(BITS, k=random.randint(1, 6))).strip()
    return f"{drawn}x" if not drawn or drawn.endswith("]") else drawn  # or it might be a list, by the rule


def table(random):
    """By column. Lists come as Python's, or as the arrays that pandas has after reading Parquet."""
    count, as_list = random.randint(1, 6), random.choice([list, lambda items: np.array(items, dtype=object)])
    references = random.choice(
        [
            lambda: text(random),
            lambda: random.choice([random.randint(-99, 99), 0.25, 1969.5]),
            lambda: as_list([text(random) for _ in range(random.randint(0, 3))]),
        ]
    )
    cells = {"answer": references, "context": lambda: text(random), "note": lambda: text(random)}
    columns = {"question": [text(random) for _ in range(count)]}
    for name in random.sample(list(cells), random.randint(0, 3)):
        columns[name] = [None if random.random() < 0.2 else cells[name]() for _ in range(count)]
    return dict(random.sample(list(columns.items()), len(columns)))


def expected(question, answer=None, context=None, note=None):
    items = [] if answer is None else answer if isinstance(answer, list | np.ndarray) else [answer]
    return question, list(items), context, note or ""


def found(row, numbers):
    references = [float(text) if numbers else text for text in row.references]
    return row.question, references, row.context, dict(row.extra).get("note", "")


def outcome(seed, path):
    columns = table(Random(seed))
    WRITERS[path.name](pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()}), path)
    wanted = [expected(**dict(zip(columns, cells, strict=True))) for cells in zip(*columns.values(), strict=True)]
    numbers = any(isinstance(cell, int | float) for cell in columns.get("answer", ()))
    try:
        warnings = said(path)
    except InsideRayError as error:
        assert re.search(CAUSES, str(error)), (seed, columns)
        return "refused"
    settings = [hint for hint in hints(warnings) if "header_line" in hint]  # for a row that repeats the header
    assert [found(row, numbers) for row in rows(path, *settings)] == wanted, (seed, columns)
    return "equal"


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_comes_back_equal_or_is_refused_with_its_cause(tmp_path, name):
    outcomes = [outcome(seed, tmp_path / name) for seed in range(40)]
    assert outcomes.count("equal") >= 36
