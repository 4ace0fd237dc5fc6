"""What is measured and shown of a run's tagged texts."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from inside_ray.data.splits import dialogue_key
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.tag_labels import tag_scores
from inside_ray.metrics.tags import confusion_matrix, dialogue_groups, tag_bases, tag_metrics, tag_statistics, words_in
from inside_ray.records import ERROR_TAGS
from inside_ray.report import plots
from inside_ray.report.about import model_of
from inside_ray.report.glossary import TAGGING_TERMS
from inside_ray.report.grid import SHOWN_CHARACTERS, SHOWN_ROWS, Marks
from inside_ray.report.listing import MOST_CHARACTERS, Item, Listing, disagreements, riskiest, segments, shortened
from inside_ray.report.plots import Plot
from inside_ray.report.view import Pairing
from inside_ray.runs.folder import SUMMARIES
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.base import Groups, Measured, Task
from inside_ray.tasks.tagging.flagged import flagged_sentences, numbered_source, omissions_of, wording_of
from inside_ray.tasks.tagging.unfair import (
    CHOSE_THEM,
    OF_THE_TAGGER,
    TRAINED_ON,
    fair_rows,
    rows_trained_on,
    tagger_chose,
    unfair_notes,
)

MOST_SUMMARISERS, MOST_FINDINGS = 20, 30


def _question_and_source(row: Item) -> tuple[Hashable, ...]:
    return row.get("question") or None, dialogue_key(row["dialogue"])


class Tagging(Task):
    table = SUMMARIES
    pairing = Pairing(
        ("question", "dialogue"),
        _question_and_source,
        tag_statistics,
        dialogue_groups,
        words_in,
        tag_bases,
        text="summary",
    )

    def rows(self, run: StoredRun) -> pa.Table | None:
        return fair_rows(run) if self.is_in(run) else None

    def measure(self, run: StoredRun, groups: Groups, resampling: Resampling, by: str | None) -> Measured:
        rows, tagger = fair_rows(run), Path(run.config.tagger.name).name
        metrics = [metric for name, own in groups(rows) for metric in tag_metrics(name, own, tagger, resampling)]
        flags = rows["flagged"].to_pylist()
        if tagger_chose(run):
            metrics = [replace(own, reason=CHOSE_THEM) if own.metric in OF_THE_TAGGER else own for own in metrics]
            flags = []
        more = {
            "confusion": {name: confusion_matrix(own) for name, own in groups(rows)},
            TRAINED_ON: rows_trained_on(run),
        }
        return Measured(metrics, rows["unscored"].to_pylist(), flags, more)

    def score_tables(self, run: StoredRun, groups: Groups, by: str | None) -> Iterator[ScoreTable]:
        rows, tagger = fair_rows(run), Path(run.config.tagger.name).name
        for name, own in groups(rows):
            if own["gold_faulty"].null_count < len(own):
                yield tag_scores(name, own, tagger, dialogue_groups(own), wording_of(run, rows).texts)

    def facts(self, run: StoredRun) -> dict[str, str]:
        tagger, wrote = run.config.tagger, run.summary["command"] != "tag"
        found = {"Model": model_of(run)} if wrote or tagger.name == "prompted" else {}
        found |= {"Summaries": f"written in the mode {run.config.summarize.mode}"} if wrote else {}
        threshold = "its own threshold" if tagger.threshold is None else f"the threshold {tagger.threshold:g}"
        return found | {"Tagger": f"{tagger.name}, with {threshold}"}

    def terms(self, run: StoredRun) -> dict[str, str]:
        return TAGGING_TERMS

    def listing(self, run: StoredRun, shared_by: int) -> Listing:
        table = run.folder.read(SUMMARIES)
        names = wording_of(run, table)

        def item(row: Item) -> Item:
            spans = [span for span in row["spans"] or () if span["end"] <= MOST_CHARACTERS]
            return {
                "segments": list(segments(shortened(row["summary"]), spans)),
                "verdict": {False: "labelled faithful", True: "labelled faulty", None: None}[row["gold_faulty"]],
                "disagreements": disagreements(row["flagged"], row["gold_faulty"]),
                "reference": shortened(row["reference_summary"]),
                "findings": list(map(vars, flagged_sentences(row, names)))[:MOST_FINDINGS],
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
        for run in (run for run in runs if not tagger_chose(run)):
            table = run.folder.read(SUMMARIES)
            for row in table.select(
                [name for name in ("tags", "summariser") if name in table.column_names]
            ).to_pylist():
                name = ": ".join(filter(None, [run.name if len(runs) > 1 else None, row.get("summariser")])) or run.name
                counts.setdefault(name, Counter()).update((row["tags"] or ())[:-1])
        if 0 < len(counts) <= MOST_SUMMARISERS:
            yield plots.tags_per_summariser(
                {name: {tag: own[tag] / max(own.total(), 1) for tag in ERROR_TAGS} for name, own in counts.items()}
            )

    def notes(self, run: StoredRun) -> Iterator[str]:
        return unfair_notes(run)

    def highlights(self, run: StoredRun) -> Iterator[Marks]:
        table = run.folder.read(SUMMARIES)
        lines: list[list[tuple[str, str | None]]] = []
        names = wording_of(run, table)
        for row in table.sort_by([("risk", "descending")]).slice(0, SHOWN_ROWS).to_pylist():
            if findings := flagged_sentences(row, names, SHOWN_CHARACTERS):
                lines.append([(f"{row['id']} (risk {row['risk']:.2f})", None)])
                for finding in findings[:SHOWN_ROWS]:
                    lines += [
                        [(f"  {finding.verdict}: ", None), *finding.segments],
                        [(f"    {finding.evidence}", None)],
                    ]
                if len(findings) > SHOWN_ROWS:
                    lines.append([(f"  and {len(findings) - SHOWN_ROWS} more sentences", None)])
        if lines:
            yield Marks(f"The riskiest {names.texts} (W person, OB object, C circumstance, N other)", lines)
