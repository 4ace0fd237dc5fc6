"""Which rows each of a tagger's measures rests on, and the tagger as a score table with trivial baselines."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from inside_ray.data.ragtruth import TASK
from inside_ray.metrics.answers import numbers
from inside_ray.metrics.auroc import Auroc
from inside_ray.metrics.finding import Nouns, ScoreTable
from inside_ray.metrics.labels import Basis, are_many, basis_of, known_labels
from inside_ray.records import ERROR_TAGS, Floats
from inside_ray.text.words import WORD, word_key

BASELINES = ("text_length", "words_not_in_source")
_OF_OMISSIONS = ("f1_M", "missing_auroc", "missing_auroc_of_length", "missing_auroc_of_compression")
_OF_BOTH_CLASSES = ("auroc", "mean_task_auroc", "balanced_accuracy", "response_f1", *_OF_OMISSIONS)
# Right words abound even where every text is faulty, so these need only texts with an error.
_OF_WRONG_WORDS = (
    *("f1_without_m", "f1_binary", "character_f1", "average_precision", "accuracy", "faulty_flagged"),
    *("span_precision", "span_recall", "span_f1", "wrong_words", "right_kind"),
)
_RISKS = {"auroc": "risk", "missing_auroc": "missing_risk"}


class TagLabels:
    """Counts are of texts: those with an error of the kind that a measure looks for, and those without."""

    def __init__(self, table: pa.Table, groups: Sequence[Hashable]) -> None:
        self._table, self._groups = table, groups
        self._scored = table["unscored"].is_null().to_numpy()

    def basis(self, measure: str) -> Basis:
        name, wrong = measure.partition(", ")[0], self._wrong(measure)
        if wrong is None:
            return Basis(are_many(np.ones(len(self._table), bool), self._groups))
        both = basis_of(wrong, self._groups)
        if name == "mean_task_auroc":
            tasks = set(filter(None, self._table[TASK].to_pylist()))
            return replace(both, is_enough=all(self.basis(f"auroc, {task}").is_enough for task in tasks))
        if name in _OF_BOTH_CLASSES:
            return both
        return Basis(are_many(wrong == (name != "faithful_flagged"), self._groups), both.wrong, both.right)

    def auroc(self, measure: str) -> Auroc | None:
        """Where the measure is one."""
        risk, wrong = _RISKS.get(measure.partition(", ")[0]), self._wrong(measure)
        if risk is None or wrong is None:
            return None
        return Auroc(numbers(self._table, risk)[np.isfinite(wrong)], known_labels(wrong, self._groups))

    def _wrong(self, measure: str) -> Floats | None:
        """1, 0, or NaN for a row that the measure leaves out. None for a measure that reads no labels."""
        name, _, task = measure.partition(", ")
        if name in _OF_OMISSIONS:
            wrong = numbers(self._table, "gold_missing")
        elif (tag := name.rpartition("_")[2]) in ERROR_TAGS:
            gold = self._table["gold_kinds" if name.startswith("summary_") else "gold_tags"].to_pylist()
            wrong = np.array([None if own is None else tag in own for own in gold], float)
        elif name in (*_OF_BOTH_CLASSES, *_OF_WRONG_WORDS, "faithful_flagged"):
            wrong = numbers(self._table, "gold_faulty")
        else:
            return None
        used = self._scored
        if name in _RISKS:
            used = used & np.isfinite(numbers(self._table, _RISKS[name]))
        if task:
            used = used & [own == task for own in self._table[TASK].to_pylist()]
        return np.where(used, wrong, np.nan)


def tag_scores(dataset: str, table: pa.Table, tagger: str, groups: Sequence[Hashable], texts: str) -> ScoreTable:
    """Of the rows' risks, against whether any word is wrong. The baselines are counted from the stored texts."""
    risk, faulty = numbers(table, "risk"), numbers(table, "gold_faulty")
    words = table["words"].to_pylist()
    novel = map(_share_not_in_source, words, table["dialogue"].to_pylist())
    baselines = np.array(list(map(len, words)), float), np.fromiter(novel, float)
    scores = {tagger: risk, **{name: own for name, own in zip(BASELINES, baselines, strict=True) if name != tagger}}
    nouns = Nouns("taggers", texts, "faulty", "faithful", "sources")
    score_table = ScoreTable(dataset, None, scores, faulty == 1, groups, scores.keys() - {tagger}, nouns)
    return score_table.on(np.flatnonzero(np.isfinite(risk + faulty)))


def _share_not_in_source(words: Sequence[str], source: str) -> float:
    known = set(map(word_key, WORD.findall(source)))
    return sum(word_key(word) not in known for word in words) / max(len(words), 1)
