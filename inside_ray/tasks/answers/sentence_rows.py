"""The sentences of a run's answers, as a table with a row for each."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from inside_ray.detectors.choice import SENTENCE_BASELINES
from inside_ray.metrics.answers import labelled_scores, named
from inside_ray.metrics.finding import Nouns, ScoreTable
from inside_ray.report.split import column_of
from inside_ray.runs.folder import ANSWERS
from inside_ray.runs.stored import StoredRun
from inside_ray.runs.tables import FLAG, NUMBER, TEXT, Values

NOUNS = Nouns("sentence detectors", "sentences", "made-up", "accurate", "answers")
RULE = "given"
SUFFIX = " sentences"  # ends the name of their data set
_COLUMNS = [
    *[(name, TEXT) for name in ("id", "dataset", "question", "text", "passage", "unscored")],
    *[("probability", NUMBER), (f"correct_{RULE}", FLAG), ("by_sample", pa.list_(NUMBER)), ("accepted", FLAG)],
    ("blamed", pa.list_(pa.struct([("start", pa.int64()), ("end", pa.int64())]))),  # in the sentence
    ("evidence", pa.struct([("sample", pa.int64()), ("text", TEXT)])),
]


def sentence_rows(run: StoredRun, by: str | None = None) -> pa.Table:
    """Their columns are named as answers' are. Their answer is their `passage`, and gives `by`."""
    answers = run.folder.read(ANSWERS)
    column = by and column_of(answers.column_names, by)
    carried = [column] if column and column not in dict(_COLUMNS) else []
    rows = [
        _values(answer, number, sentence) | {name: answer[name] for name in carried}
        for answer in answers.select(["id", "dataset", "position", "question", "sentences", *carried]).to_pylist()
        for number, sentence in enumerate(answer["sentences"] or (), 1)
    ]
    scores = {name: NUMBER for row in rows for name in row if name.startswith("score_")}
    schema = pa.schema([*_COLUMNS, *scores.items(), *map(answers.schema.field, carried)])
    return pa.Table.from_pylist(rows, schema)


def _values(answer: Values, number: int, sentence: Values) -> Values:
    """The first release stored only a sentence's place, surprise and disagreement."""
    scores = dict(sentence.get("scores") or [(name, sentence[name]) for name in ("disagreement", "surprise")])
    made_up = sentence.get("made_up")
    blamed = sentence.get("blamed") or ()
    return sentence | {
        "id": f"{answer['id']}, sentence {number}",
        "dataset": answer["dataset"] + SUFFIX,
        "question": answer["question"],
        "passage": f"{answer['dataset']} {answer['position']}",
        f"correct_{RULE}": None if made_up is None else not made_up,
        "blamed": [{key: span[key] - sentence["start"] for key in ("start", "end")} for span in blamed],
        **{f"score_{name}": score for name, score in scores.items()},
    }


def sentence_scores(dataset: str, rows: pa.Table, only: str | None = None) -> tuple[ScoreTable, np.ndarray]:
    """On the labelled sentences that every detector scored, which it also gives."""
    methods = [only] if only else named(rows.column_names, "score_")
    score_table, used = labelled_scores(dataset, rows, methods, RULE)
    return replace(score_table, baselines=SENTENCE_BASELINES, nouns=NOUNS), used
