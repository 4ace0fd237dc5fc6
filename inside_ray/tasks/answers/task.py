"""What is measured and shown of a run's answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.config.schema import NO_MODEL
from inside_ray.detectors.risk import DOES_NOT_KNOW, RISK
from inside_ray.detectors.scorer import CUT_OFF, methods_of
from inside_ray.metrics.answers import (
    BASELINE_COLUMNS,
    answer_metrics,
    answer_scores,
    headline_bases,
    headline_statistics,
    named,
    passage_groups,
)
from inside_ray.metrics.bootstrap import Resampling
from inside_ray.metrics.finding import Finding, Nouns, ScoreTable
from inside_ray.metrics.ranking import Ranking
from inside_ray.report import plots
from inside_ray.report.about import model_of
from inside_ray.report.glossary import answer_terms
from inside_ray.report.grid import SHOWN_CHARACTERS, SHOWN_ROWS, Grid
from inside_ray.report.listing import Item, Listing, disagreements, riskiest, shortened
from inside_ray.report.plots import Plot
from inside_ray.report.ranking import by_rule, findings_of
from inside_ray.report.sample_counts import SAMPLE_COUNTS, counts_of
from inside_ray.report.view import Pairing
from inside_ray.runs.folder import ANSWERS, read_parquet
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.costs import detector_costs
from inside_ray.tasks.answers.fewer_samples import with_fewer_samples
from inside_ray.tasks.base import Groups, Measured, Task

MOST_CURVES = 5
_LABELS = {True: "right", False: "wrong", None: None}
_UNKNOWN = f"{RISK}: {DOES_NOT_KNOW.reason}"


class Answers(Task):
    table = ANSWERS
    pairing = Pairing(
        ("question", "passage"),
        lambda row: (row["question"], row["passage"]),
        headline_statistics,
        passage_groups,
        bases=headline_bases,
    )

    def measure(self, run: StoredRun, groups: Groups, resampling: Resampling, by: str | None) -> Measured:
        rows, methods = _scores(run, by)
        metrics = [
            metric
            for name, own in groups(rows)
            for metric in answer_metrics(name, own, methods, run.config.rules, resampling)
        ]
        accepted = rows["accepted"].to_pylist() if "accepted" in rows.column_names else []
        flags = [None if one is None else not one for one in accepted]
        more = {}
        if by is None and (manifest := run.folder.manifest()):
            used = methods_of(run.config.detectors, clipped=run.config.clipping.source != "off")
            more["detectors"] = detector_costs(used, manifest.cost, len(rows))
            fewer = {name: with_fewer_samples(run, own, used, manifest.cost, len(rows)) for name, own in groups(rows)}
            more[SAMPLE_COUNTS] = {name: asdict(one) for name, one in fewer.items() if one}
        return Measured(metrics, rows["unscored"].to_pylist(), flags, more)

    def score_tables(self, run: StoredRun, groups: Groups, by: str | None) -> Iterator[ScoreTable]:
        """Under each rule that judged a row. With no such rule, an empty one says so."""
        rows, methods = _scores(run, by)
        for name, own in groups(rows):
            each = [answer_scores(name, own, methods, rule) for rule in run.config.rules]
            yield from [score_table for score_table in each if len(score_table.wrong)] or (
                [] if run.config.sentences else each[:1]
            )

    def facts(self, run: StoredRun) -> dict[str, str]:
        config, sampling = run.config, run.config.sampling
        if config.model.name == NO_MODEL:
            return {"Model": "none: the answers and their samples were given", "Samples": f"up to {sampling.k} a row"}
        given = "; it read answers that were given to it" * (run.summary["command"] == "score")
        drawn = f"K = {sampling.k} samples at temperature {sampling.temperature:g}"
        found = {
            "Model": model_of(run) + given,
            "Sampling": f"{drawn}, top-k {sampling.top_k}, top-p {sampling.top_p:g}",
        }
        if config.clipping.source != "off":
            found["Clipping"] = f"at the percentile {config.clipping.percentile:g}, source {config.clipping.source}"
        return found | ({"Thresholds": config.thresholds} if config.thresholds else {})

    def terms(self, run: StoredRun) -> dict[str, str]:
        findings = [finding for own in _findings(run) for finding in own]
        methods = [one.method for finding in findings for one in finding.standings]
        return answer_terms(
            methods, [finding.rule for finding in findings if finding.rule and finding.wrong + finding.right]
        )

    def listing(self, run: StoredRun, shared_by: int) -> Listing:
        score = _leading(run)
        table = _ranked(run.folder.read(ANSWERS), score)
        rule = next((own[0].rule for own in _findings(run) if own[0].wrong + own[0].right), run.config.rules[0])
        label, rules = f"correct_{rule}", named(table.column_names, "correct_")
        cut, notes = _even_cut(table[score], table[label]), []
        if "accepted" in table.column_names:
            notes.append(
                "A false alarm is a right answer that was not accepted, and a missed error a wrong one that was."
            )
        elif cut is not None:
            notes.append(
                f"At a score of {cut:.3g} or more, about as many rows are flagged as are wrong. "
                "A false alarm is a right answer among them, and a missed error is a wrong one below."
            )

        def item(row: Item) -> Item:
            samples, correct = row["samples"] or [], row[label]
            if "accepted" in row:
                flagged = None if row["accepted"] is None else not row["accepted"]
            else:
                flagged = None if cut is None or row[score] is None else row[score] >= cut
            verdicts = {name: row[f"correct_{name}"] for name in rules if row[f"correct_{name}"] is not None}
            are_split = len(set(verdicts.values())) > 1
            judged = "; ".join(f"{name}: {_LABELS[own]}" for name, own in verdicts.items())
            return {
                "heading": shortened(row["question"]),
                "segments": [(shortened(row["answer"]), None)],
                "reference": shortened("; ".join(row["references"][:10]), SHOWN_CHARACTERS),
                "verdict": _LABELS[correct],
                "disagreements": disagreements(flagged, None if correct is None else not correct)
                + ["rules disagree"] * are_split,
                "details": {
                    "not judged": "; ".join(filter(_is_about_the_verdict, row["reasons"] or ())),
                    "samples": shortened("; ".join(f"{count}× {text}" for text, count in Counter(samples).items())),
                    "by each rule": judged if are_split else "",
                    "context": shortened(row["context"]),
                },
            }

        return replace(riskiest(f"Answers of {run.name}", table, score, item, shared_by), notes=notes)

    def plots(self, run: StoredRun) -> Iterator[Plot]:
        """There are none of too few rows: a curve would rank what the finding does not."""
        rows, methods = _scores(run)
        for finding, *_ in _findings(run):
            dataset, own = finding.dataset, rows.filter(pc.field("dataset") == finding.dataset)
            if finding.kind == "too_few" or not len(own):
                continue
            score_table = answer_scores(dataset, own, methods, str(finding.rule))
            highest = [one.method for one in finding.standings[:MOST_CURVES]]
            rankings = {method: Ranking(score_table.scores[method], score_table.wrong) for method in highest}
            roc = {method: ranking.roc_curve() for method, ranking in rankings.items()}
            roc["chance"] = np.array([0.0, 1.0]), np.array([0.0, 1.0])
            axes = "share of right answers flagged", "share of wrong answers flagged"
            yield plots.lines(f"Errors caught against false alarms (ROC), {dataset}", roc, *axes)
            rejection = {method: ranking.rejection_curve() for method, ranking in rankings.items()}
            axes = "share rejected, riskiest first", "share right among the rest"
            yield plots.lines(f"What rejecting answers gains, {dataset}", rejection, *axes)
            if costs := run.summary.get("detectors"):
                points = {
                    one.method: (costs[one.method]["seconds"], one.auroc)
                    for one in finding.standings
                    if one.method in costs
                }
                yield plots.quality_against_cost(
                    f"Quality against cost, {dataset}", points, counts_of(run.summary).get(dataset)
                )

    def highlights(self, run: StoredRun) -> Iterator[Grid]:
        if run.summary["command"] != "score" or run.config.sentences:
            return
        score = _leading(run)
        table = _ranked(run.folder.read(ANSWERS, ["id", score, "question", "answer", "reasons"]), score)
        table = table.drop_null().sort_by([(score, "descending")])
        rows = [
            [
                row["id"],
                f"{row[score]:.2f}",
                *(shortened(row[name], SHOWN_CHARACTERS) for name in ("question", "answer")),
            ]
            for row in table.slice(0, SHOWN_ROWS).to_pylist()
        ]
        if rows:
            yield Grid("The riskiest answers", ["id", score.removeprefix("score_"), "question", "answer"], rows)

    def notes(self, run: StoredRun) -> Iterator[str]:
        reasons = run.folder.read(ANSWERS, ["reasons"])["reasons"]
        counts = Counter(pc.list_flatten(reasons).to_pylist())
        if unknown := counts[_UNKNOWN]:
            yield (
                f"The model does not know the answer to {unknown:,} of the {len(reasons):,} questions: its own samples "
                f"disagree. Those have no {RISK}. Give them a context, or use a --model that knows the subject."
            )
        if cut := counts[f"verdict: {CUT_OFF.reason}"]:
            yield f"{cut:,} answers were cut off, so they are not judged. Raise sampling.max_new_tokens."
        blind = [name for name, about in run.summary["detectors"].items() if not about["reads_answer"]]
        if blind and run.summary["command"] == "score" and not run.config.sentences:
            yield f"These judge the question, and do not read the given answer: {', '.join(blind)}."


def _scores(run: StoredRun, by: str | None = None) -> tuple[pa.Table, list[str]]:
    """The columns that are measured, and the detectors among them."""
    columns = read_parquet(next(iter(run.folder.parts(ANSWERS).values()))).column_names
    methods = named(columns, "score_")
    others = ["unscored", "question", "passage", "accepted", by]
    others += [column for baseline, column in BASELINE_COLUMNS.items() if baseline not in methods]
    wanted = [name for name in columns if name.startswith(("score_", "match_", "correct_")) or name in others]
    return run.folder.read(ANSWERS, wanted), methods


def _is_about_the_verdict(reason: str) -> bool:
    return reason.startswith(("verdict: ", f"{RISK}: "))


def _ranked(table: pa.Table, score: str) -> pa.Table:
    """With no `score` where it says nothing: the model does not know the answer, or has not finished it."""
    if score == "probability":  # labels stand behind it
        return table
    unranked = {_UNKNOWN, f"verdict: {CUT_OFF.reason}"}
    left_out = [not unranked.isdisjoint(own or ()) for own in table["reasons"].to_pylist()]
    kept = pc.if_else(pa.array(left_out, pa.bool_()), pa.scalar(None, table[score].type), table[score])
    return table.set_column(table.column_names.index(score), score, kept)


def _findings(run: StoredRun) -> list[list[Finding]]:
    return [own for own in by_rule(findings_of(run.summary)) if own[0].nouns == Nouns()]


def _leading(run: StoredRun) -> str:
    """The column that rows are sorted by.

    It is the thresholds' probability. Else, of the detectors that beat chance and are not trivial, it is `risk`, by
    which an answer's form does not count, or the highest. Else it is the first.
    """
    if (
        run.config.thresholds
        and pc.count_distinct(run.folder.read(ANSWERS, ["probability"])["probability"]).as_py() > 1
    ):
        return "probability"
    standings = (one for finding, *_ in _findings(run) for one in finding.standings)
    useful = [one.method for one in standings if one.beats_chance and not one.trivial]
    return f"score_{RISK if RISK in useful else [*useful, *run.config.detectors][0]}"


def _even_cut(scores: pa.ChunkedArray, correct: pa.ChunkedArray) -> float | None:
    """The score from which on as many labelled rows are flagged as are wrong."""
    known = pa.table({"score": scores, "correct": correct}).drop_null().sort_by([("score", "descending")])
    wrong = known["correct"].to_pylist().count(False)
    return known["score"][wrong - 1].as_py() if 0 < wrong < len(known) else None
