"""Two runs' long answers meet as answers, whose sentences may differ. Their sentences are measured."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.metrics.answers import headline_bases, headline_statistics, passage_groups
from inside_ray.metrics.bootstrap import Statistic, on_rows
from inside_ray.metrics.labels import Basis
from inside_ray.report.view import Pairing
from inside_ray.runs.folder import ANSWERS
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.sentence_rows import SUFFIX, sentence_rows

_OF_ANSWERS = ["id", "position", "question", "passage", "answer", "unscored"]


def answers_with_sentences(run: StoredRun) -> pa.Table:
    """Each answer has its `sentence_rows` in the column `sentences`."""
    answers = run.folder.read(ANSWERS, [*_OF_ANSWERS, "sentences"])
    counts = pc.list_value_length(answers["sentences"]).fill_null(0).to_numpy()
    offsets = pa.array(np.concatenate([[0], counts.cumsum()]), pa.int32())
    sentences = sentence_rows(run)
    structs = pa.array(sentences.to_pylist(), pa.struct(sentences.schema))
    datasets = pa.array([name + SUFFIX for name in answers["dataset"].to_pylist()], pa.string())
    table = answers.select(_OF_ANSWERS).append_column("dataset", datasets)
    return table.append_column("sentences", pa.ListArray.from_arrays(offsets, structs))


def _sentences(answers: pa.Table) -> pa.Table:
    return pa.Table.from_struct_array(answers["sentences"].combine_chunks().flatten())


def _statistics(answers: pa.Table) -> dict[str, Statistic]:
    """A sentence is drawn as often as its answer is."""
    owners = pc.list_parent_indices(answers["sentences"].combine_chunks()).to_numpy()
    statistics = headline_statistics(_sentences(answers))
    return {name: on_rows(statistic, owners) for name, statistic in statistics.items()}


def _bases(answers: pa.Table) -> Callable[[str], Basis]:
    return headline_bases(_sentences(answers))


SENTENCE_PAIRING = Pairing(
    ("question", "passage"),
    lambda row: (row["question"], row["passage"]),
    _statistics,
    passage_groups,
    cells=lambda answers: len(_sentences(answers)),
    bases=_bases,
)
