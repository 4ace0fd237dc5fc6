"""What is measured and shown of a run's tagged texts."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pyarrow as pa

from inside_ray.metrics.answers import cells
from inside_ray.metrics.bootstrap import Metric, Resampling
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.tags import confusion_matrix, source_groups, tag_measures, tag_metrics, tag_scores, words_in
from inside_ray.report import plots
from inside_ray.report.about import model_of
from inside_ray.report.glossary import TAGGING_TERMS
from inside_ray.report.grid import SHOWN_CHARACTERS, SHOWN_ROWS, Marks, Segments
from inside_ray.report.listing import (
    MOST_CHARACTERS,
    Item,
    Listing,
    disagreements,
    highest,
    riskiest,
    segments,
    shortened,
)
from inside_ray.report.plots import Plot
from inside_ray.report.view import Pairing
from inside_ray.runs.folder import SUMMARIES
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.base import Groups, Measured, Task
from inside_ray.tasks.tagging import unfair
from inside_ray.tasks.tagging.flagged import flagged_sentences, numbered_source, omissions_of, wording_of

MOST_SUMMARISERS = 20
MOST_SENTENCES = 30  # that are listed of one text
_LABELS = {False: "labelled faithful", True: "labelled faulty", None: None}


def _questions_and_sources(table: pa.Table) -> list[tuple[Hashable, ...]]:
    questions = [question or None for question in cells(table, "question")]
    return list(zip(questions, source_groups(table), strict=True))


class Tagging(Task):
    table = SUMMARIES
    pairing = Pairing(_questions_and_sources, tag_measures, source_groups, words_in, text="summary")

    def rows(self, run: StoredRun) -> pa.Table:
        return unfair.fair_rows(run)

    def measure(self, run: StoredRun, groups: Groups, resampling: Resampling, by: str | None) -> Measured:
        table = self.rows(run)
        metrics: list[Metric] = []
        confusion = {}
        for name, rows in groups(table):
            metrics += tag_metrics(name, rows, Path(run.config.tagger.name).name, resampling)
            confusion[name] = confusion_matrix(rows)
        flags = cells(table, "flagged")
        if unfair.tagger_chose(run):
            metrics = list(map(unfair.with_reason, metrics))
            flags = []
        more = {"confusion": confusion, unfair.TRAINED_ON: unfair.rows_trained_on(run)}
        return Measured(metrics, cells(table, "unscored"), flags, more)

    def score_tables(self, run: StoredRun, groups: Groups, by: str | None) -> Iterator[ScoreTable]:
        table = self.rows(run)
        tagger = Path(run.config.tagger.name).name
        for name, rows in groups(table):
            if rows["gold_faulty"].null_count < len(rows):
                yield tag_scores(name, rows, tagger, wording_of(run, table).texts)

    def facts(self, run: StoredRun) -> dict[str, str]:
        tagger = run.config.tagger
        wrote = run.summary["command"] != "tag"
        facts = {"Model": model_of(run)} if wrote or tagger.name == "prompted" else {}
        if wrote:
            facts["Summaries"] = f"written in the mode {run.config.summarize.mode}"
        threshold = "its own threshold" if tagger.threshold is None else f"the threshold {tagger.threshold:g}"
        return facts | {"Tagger": f"{tagger.name}, with {threshold}"}

    def terms(self, run: StoredRun) -> dict[str, str]:
        return TAGGING_TERMS

    def listing(self, run: StoredRun, shared_by: int) -> Listing:
        table = run.folder.read(SUMMARIES)
        names = wording_of(run, table)

        def item(row: Item) -> Item:
            spans = [span for span in row["spans"] or () if span["end"] <= MOST_CHARACTERS]
            return {
                "segments": segments(shortened(row["summary"]), spans),
                "verdict": _LABELS[row["gold_faulty"]],
                "disagreements": disagreements(row["flagged"], row["gold_faulty"]),
                "reference": shortened(row["reference_summary"]),
                "findings": flagged_sentences(row, names)[:MOST_SENTENCES],
                "details": {
                    "left out": shortened("\n".join(omissions_of(row))),
                    "question": shortened(row.get("question")),
                    names.source: shortened(numbered_source(row)),
                },
            }

        return riskiest(f"{names.texts.capitalize()} of {run.name}", table, "risk", item, shared_by)

    def plots(self, run: StoredRun) -> Iterator[Plot]:
        for dataset, matrix in run.summary.get("confusion", {}).items():
            if np.any(matrix["gold_by_predicted"]):
                yield plots.confusion(f"Confusion of tags, {dataset}", matrix["tags"], matrix["gold_by_predicted"])

    def shared_plots(self, runs: Sequence[StoredRun]) -> Iterator[Plot]:
        counts: dict[str, Counter[str]] = {}
        for run in filterfalse(unfair.tagger_chose, runs):
            table = run.folder.read(SUMMARIES)
            for summariser, tags in zip(cells(table, "summariser"), cells(table, "tags"), strict=True):
                name = f"{run.name}: {summariser}" if summariser and len(runs) > 1 else summariser
                counts.setdefault(name or run.name, Counter()).update((tags or ())[:-1])
        if 0 < len(counts) <= MOST_SUMMARISERS:
            yield plots.tags_per_summariser(counts)

    def notes(self, run: StoredRun) -> Iterator[str]:
        return unfair.notes(run)

    def highlights(self, run: StoredRun) -> Iterator[Marks]:
        table = run.folder.read(SUMMARIES)
        names = wording_of(run, table)
        lines: list[Segments] = []
        for row in highest(table, "risk", SHOWN_ROWS):
            if sentences := flagged_sentences(row, names, SHOWN_CHARACTERS):
                lines.append([(f"{row['id']} (risk {row['risk']:.2f})", None)])
            for sentence in sentences[:SHOWN_ROWS]:
                lines.append([(f"  {sentence['verdict']}: ", None), *sentence["segments"]])
                lines.append([(f"    {sentence['evidence']}", None)])
            if len(sentences) > SHOWN_ROWS:
                lines.append([(f"  and {len(sentences) - SHOWN_ROWS} more sentences", None)])
        if lines:
            legend = "W person, OB object, C circumstance, N other"
            yield Marks(f"The riskiest {names.texts} ({legend})", lines)
