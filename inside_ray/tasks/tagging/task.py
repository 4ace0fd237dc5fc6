"""What is measured and shown of a run's tagged texts."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

import numpy as np
import pyarrow as pa

from inside_ray.metrics.answers import cells, numbers
from inside_ray.metrics.bootstrap import Metric, Resampling
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.groups import source_groups, source_keys
from inside_ray.metrics.tags import confusion_matrix, tag_measures, tag_metrics, tag_scores, words_in
from inside_ray.report import plots
from inside_ray.report.about import judge_of, model_of
from inside_ray.report.glossary import TAGGING_TERMS
from inside_ray.report.grid import SHOWN_CHARACTERS, SHOWN_ROWS, Marks, Segments
from inside_ray.report.listing import (
    MOST_CHARACTERS,
    Item,
    Listing,
    disagreements,
    highest,
    riskiest,
    row_name,
    segments,
    shortened,
)
from inside_ray.report.plots import Plot
from inside_ray.report.view import Outcome, Pairing
from inside_ray.runs.folder import SUMMARIES
from inside_ray.runs.stored import StoredRun
from inside_ray.taggers.part import THRESHOLD_DIGEST
from inside_ray.tasks.base import Groups, Measured, Task
from inside_ray.tasks.tagging import rate, unfair
from inside_ray.tasks.tagging.flagged import flagged_sentences, numbered_source, omissions_of, wording_of
from inside_ray.tasks.tagging.labels import reviewed

MOST_SUMMARISERS = 20
MOST_SENTENCES = 30  # that are listed of one text
_LABELS = {False: "labelled faithful", True: "labelled faulty", None: None}


def _questions_and_sources(table: pa.Table) -> list[tuple[Hashable, ...]]:
    questions = [question or None for question in cells(table, "question")]
    return list(zip(questions, source_keys(table), strict=True))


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
        rates = rate.true_rates(run, table, groups)
        metrics += rate.rate_metrics(rates)
        return Measured(metrics, cells(table, "unscored"), flags, more | rate.summary_entries(run, table, rates))

    def outcomes(self, run: StoredRun, table: pa.Table) -> list[Outcome]:
        if unfair.tagger_chose(run) or "flagged" not in table.column_names:
            return []
        model = ("model.name", "model.revision") if run.config.tagger.name == "prompted" else ()
        judge = judge_of(run, ("tagger.", "thresholds", *model), ("tagger", "plugin", THRESHOLD_DIGEST))
        flags = np.nan_to_num(numbers(table, "flagged"), nan=np.inf)
        return [Outcome("flagged", flags, judge, covers=("flagged_summaries", "valid"))]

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
        if run.config.thresholds:
            threshold = f"the threshold of {Path(run.config.thresholds).name}"
        return facts | {"Tagger": f"{tagger.name}, with {threshold}"}

    def terms(self, run: StoredRun) -> dict[str, str]:
        return TAGGING_TERMS

    def listing(self, run: StoredRun, shared_by: int) -> Listing:
        table = run.folder.read(SUMMARIES)
        names = wording_of(run, table)
        labels = {key: wrong for key, wrong in reviewed(run).items() if wrong is not None}

        def item(row: Item) -> Item:
            wrong = labels.get((row["dataset"], row["position"]), row["gold_faulty"])
            spans = [span for span in row["spans"] or () if span["end"] <= MOST_CHARACTERS]
            return {
                "segments": segments(shortened(row["summary"]), spans),
                "heading": shortened(row.get("question")),
                "verdict": _LABELS[wrong],
                "disagreements": disagreements(row["flagged"], wrong),
                "reference": shortened(row["reference_summary"]),
                "findings": flagged_sentences(row, names)[:MOST_SENTENCES],
                "details": {
                    "left out": shortened("\n".join(omissions_of(row))),
                    names.source: shortened(numbered_source(row)),
                },
            }

        listing = riskiest(
            f"{names.texts.capitalize()} of {run.name}", table, "risk", item, shared_by, table["flagged"]
        )
        return replace(listing, has_tags=True, text="answer" if names.texts == "answers" else "summary")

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
                lines.append([(f"{row_name(row)} (risk {row['risk']:.2f})", None)])
            for sentence in sentences[:SHOWN_ROWS]:
                lines.append([(f"  {sentence['verdict']}: ", None), *sentence["segments"]])
                lines.append([(f"    {sentence['evidence']}", None)])
            if len(sentences) > SHOWN_ROWS:
                lines.append([(f"  and {len(sentences) - SHOWN_ROWS} more sentences", None)])
        if lines:
            legend = "W person, OB object, C time, place or number, N other"
            yield Marks(f"The riskiest {names.texts} ({legend})", lines)
