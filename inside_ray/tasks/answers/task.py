"""What is measured and shown of a run's answers."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.detectors.scorer import methods_of
from inside_ray.metrics.answers import answer_metrics, headline_statistics, numbers, passage_groups
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.ranking import Ranking
from inside_ray.report import plots
from inside_ray.report.grid import SHOWN_CHARACTERS, SHOWN_ROWS, Grid
from inside_ray.report.listing import Item, Listing, riskiest, shortened
from inside_ray.report.plots import Plot
from inside_ray.report.sections import by_dataset, detail_grids, ranked, rules_of
from inside_ray.report.view import Pairing
from inside_ray.runs.folder import ANSWERS, read_parquet
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.costs import detector_costs
from inside_ray.tasks.base import Groups, Measured, Task

MOST_CURVES = 5


class Answers(Task):
    table = ANSWERS
    pairing = Pairing(
        ("question", "passage"), lambda row: (row["question"], row["passage"]), headline_statistics, passage_groups
    )

    def measure(self, run: StoredRun, groups: Groups, resampling: Resampling, by: str | None) -> Measured:
        columns = read_parquet(next(iter(run.folder.parts(ANSWERS).values()))).column_names
        kinds, others = ("score_", "match_", "correct_"), ("unscored", "passage", "accepted", by)
        rows = run.folder.read(ANSWERS, [name for name in columns if name.startswith(kinds) or name in others])
        methods = [name.removeprefix("score_") for name in columns if name.startswith("score_")]
        metrics = [
            metric
            for name, own in groups(rows)
            for metric in answer_metrics(name, own, methods, run.config.rules, resampling)
        ]
        accepted = rows["accepted"].to_pylist() if "accepted" in columns else []
        flags = [None if one is None else not one for one in accepted]
        more = {}
        if by is None and (manifest := run.folder.manifest()):
            used = methods_of(run.config.detectors, clipped=run.config.clipping.source != "off")
            more["detectors"] = detector_costs(used, manifest.cost, len(rows))
        return Measured(metrics, rows["unscored"].to_pylist(), flags, more)

    def listing(self, run: StoredRun, shared_by: int) -> Listing:
        detector, rule = run.config.detectors[0], run.config.rules[0]

        def item(row: Item) -> Item:
            samples = row["samples"] or []
            return {
                "heading": shortened(row["question"]),
                "segments": [(shortened(row["answer"]), None)],
                "verdict": {True: "right", False: "wrong", None: None}[row[f"correct_{rule}"]],
                "details": {
                    "references": shortened("; ".join(row["references"][:10])),
                    "samples": shortened(
                        "; ".join(f"{samples.count(text)}× {text}" for text in dict.fromkeys(samples))
                    ),
                    "context": shortened(row["context"]),
                },
            }

        return riskiest(f"Answers of {run.name}", run.folder.read(ANSWERS), f"score_{detector}", item, shared_by)

    def plots(self, run: StoredRun) -> Iterator[Plot]:
        table = run.folder.read(ANSWERS)
        for dataset, entries in by_dataset(run.summary):
            if not (rules := rules_of(entries)):
                continue
            best = [entry["method"] for entry in ranked(entries, rules[0]) if entry["value"] is not None][:MOST_CURVES]
            rows = table.filter(pc.field("dataset") == dataset)
            if len(rows) and (rankings := {method: _ranking(rows, method, rules[0]) for method in best}):
                roc = {method: ranking.roc_curve() for method, ranking in rankings.items()}
                roc["chance"] = np.array([0.0, 1.0]), np.array([0.0, 1.0])
                yield plots.lines(
                    f"ROC of the best detectors, {dataset}", roc, "right answers flagged", "wrong answers flagged"
                )
                rejection = {method: ranking.rejection_curve() for method, ranking in rankings.items()}
                yield plots.lines(f"Rejection curves, {dataset}", rejection, "share rejected", "accuracy of the rest")
                if costs := run.summary.get("detectors"):
                    points = {
                        e["method"]: (costs[e["method"]]["seconds"], e["value"])
                        for e in ranked(entries, rules[0])
                        if e["value"] is not None
                    }
                    yield plots.quality_against_cost(f"Quality against cost, {dataset}", points)

    def details(self, run: StoredRun) -> Iterator[Grid]:
        for dataset, entries in by_dataset(run.summary):
            if rules_of(entries):
                yield from detail_grids(dataset, entries, run.summary.get("detectors", {}))

    def highlights(self, run: StoredRun) -> Iterator[Grid]:
        if run.summary["command"] != "score":
            return
        detector = run.config.detectors[0]
        score = f"score_{detector}"
        table = (
            run.folder.read(ANSWERS, ["id", score, "question", "answer"]).drop_null().sort_by([(score, "descending")])
        )
        rows = [
            [
                row["id"],
                f"{row[score]:.2f}",
                *(shortened(row[name], SHOWN_CHARACTERS) for name in ("question", "answer")),
            ]
            for row in table.slice(0, SHOWN_ROWS).to_pylist()
        ]
        if rows:
            yield Grid("The riskiest answers", ["id", detector, "question", "answer"], rows)

    def notes(self, run: StoredRun) -> Iterator[str]:
        blind = [name for name, about in run.summary["detectors"].items() if not about["reads_answer"]]
        if blind and run.summary["command"] == "score":
            yield f"{', '.join(blind)} look only at the question."


def _ranking(rows: pa.Table, method: str, rule: str) -> Ranking:
    scores, correct = numbers(rows, f"score_{method}"), numbers(rows, f"correct_{rule}")
    known = np.isfinite(scores + correct)
    return Ranking(scores[known], correct[known] == 0)
