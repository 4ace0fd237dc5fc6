"""A table for a paper: methods by data sets or runs, with the best marked only where the rows show that it is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.finding import Finding, Nouns, ScoreTable
from inside_ray.report.ranking import Entry

AUROC = "auroc"


@dataclass(frozen=True)
class Column:
    """One data set of one run."""

    run: str
    dataset: str
    rule: str | None
    figures: Mapping[str, Estimate]  # by method
    wrong: int | None = None
    right: int | None = None
    finding: Finding | None = None  # only AUROCs are ranked
    settings: Mapping[str, str] = field(default_factory=dict)  # those in which the runs differ

    @property
    def best(self) -> str | None:
        return self.finding.leader if self.finding else None


@dataclass(frozen=True)
class Table:
    metric: str
    columns: Sequence[Column]

    @property
    def methods(self) -> list[str]:
        """Highest first, by their mean where they were ranked; what was not ranked keeps its order."""
        names = list(dict.fromkeys(method for column in self.columns for method in column.figures))
        ranked = [column for column in self.columns if column.finding and column.finding.kind != "too_few"]

        def mean(method: str) -> float:
            values = [column.figures[method].value or 0.0 for column in ranked if method in column.figures]
            return float(np.mean(values)) if values else -1.0

        return sorted(names, key=mean, reverse=True)

    @property
    def titles(self) -> list[str]:
        """The data set, the run or both: whichever tells the columns apart."""
        for names in ([one.dataset for one in self.columns], [one.run for one in self.columns]):
            if len(set(names)) == len(names):
                return names
        return [f"{one.run}: {one.dataset}" for one in self.columns]

    @property
    def nouns(self) -> Nouns:
        """Those of its task, or the answers' where it mixes tasks."""
        nouns = {column.finding.nouns for column in self.columns if column.finding}
        return nouns.pop() if len(nouns) == 1 else Nouns(methods="methods", rows="rows")


def ranked_column(run: str, finding: Finding) -> Column:
    figures = {one.method: one.auroc for one in finding.standings}
    return Column(run, finding.dataset, finding.rule, figures, finding.wrong, finding.right, finding)


def measured_column(run: str, entries: Sequence[Entry]) -> Column:
    """From one data set's entries of one measure."""
    first = entries[0]
    figures = {entry["method"]: Estimate(entry["value"], entry["low"], entry["high"]) for entry in entries}
    return Column(run, first["dataset"], first["rule"], figures, first.get("wrong"), first.get("right"))


def joined(score_tables: Sequence[ScoreTable]) -> ScoreTable | None:
    """Joins those that each have their own methods on the same labelled rows, as runs of taggers have."""
    first = score_tables[0]
    methods = Counter(name for one in score_tables for name in one.scores if name not in one.baselines)
    if max(methods.values(), default=2) > 1 or not all(_have_the_same_rows(first, one) for one in score_tables):
        return None
    return replace(first, scores={name: scores for one in score_tables for name, scores in one.scores.items()})


def _have_the_same_rows(one: ScoreTable, other: ScoreTable) -> bool:
    """The baselines are counted from the texts, so they tell two sets of texts on the same sources apart."""
    baselines = [name for name in one.baselines if name in one.scores and name in other.scores]
    are_alike = all(np.array_equal(one.scores[name], other.scores[name]) for name in baselines)
    are_grouped_alike = np.array_equal(one.labels.group_of, other.labels.group_of)
    return are_grouped_alike and np.array_equal(one.wrong, other.wrong) and are_alike
