"""What is measured and shown of the sentences of long answers. They are stored inside the rows of `answers/`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.components import Signal
from inside_ray.detectors.sentences.registry import find_sentence_detector
from inside_ray.detectors.sentences.support import BLAMED_FROM, SUPPORT
from inside_ray.metrics.answers import named
from inside_ray.metrics.bootstrap import Metric, Resampling
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.ranking import Ranking
from inside_ray.metrics.sample_counts import Option, SampleCounts, sample_counts
from inside_ray.metrics.score_tables import score_metrics
from inside_ray.records import Tag
from inside_ray.report import plots
from inside_ray.report.glossary import SENTENCE_TERMS, answer_terms
from inside_ray.report.grid import SHOWN_CHARACTERS, SHOWN_ROWS, Marks
from inside_ray.report.listing import Item, Listing, disagreements, riskiest, segments, shortened
from inside_ray.report.plots import Plot
from inside_ray.report.ranking import findings_of
from inside_ray.report.sample_counts import SAMPLE_COUNTS, counts_of
from inside_ray.runs.folder import ANSWERS
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.costs import SENTENCE_SECONDS
from inside_ray.tasks.answers.sentence_rows import NOUNS, RULE, sentence_rows, sentence_scores
from inside_ray.tasks.base import Groups, Measured, Task
from inside_ray.tasks.sentence_pairing import SENTENCE_PAIRING, answers_with_sentences

_LABELS = {True: "accurate", False: "made up", None: None}


class Sentences(Task):
    table = ANSWERS
    pairing = SENTENCE_PAIRING

    def is_in(self, run: StoredRun) -> bool:
        return run.config.sentences and super().is_in(run)

    def rows(self, run: StoredRun) -> pa.Table | None:
        return answers_with_sentences(run) if self.is_in(run) else None

    def score_tables(self, run: StoredRun, groups: Groups, by: str | None) -> Iterator[ScoreTable]:
        return (sentence_scores(name, own)[0] for name, own in groups(sentence_rows(run, by)))

    def measure(self, run: StoredRun, groups: Groups, resampling: Resampling, by: str | None) -> Measured:
        """The run's rows are its answers, which count them."""
        metrics: list[Metric] = []
        fewer = {}
        for name, own in groups(sentence_rows(run, by)):
            score_table, used = sentence_scores(name, own)
            metrics += score_metrics(score_table, resampling) if len(used) else ()
            if by is None and score_table.labels.are_enough and SUPPORT in score_table.scores:
                fewer[name] = asdict(_with_fewer_samples(score_table, own.take(used), _seconds(run)))
        costs = {name: {"reads_answer": True, "seconds": seconds} for name, seconds in _seconds(run).items()}
        return Measured(metrics, [], more={SAMPLE_COUNTS: fewer, "sentence_detectors": costs})

    def facts(self, run: StoredRun) -> dict[str, str]:
        return {"Tagger": run.config.tagger.name} if SUPPORT in _seconds(run) else {}

    def terms(self, run: StoredRun) -> dict[str, str]:
        return answer_terms(run.config.sentence_detectors, []) | SENTENCE_TERMS

    def listing(self, run: StoredRun, shared_by: int) -> Listing:
        rows = sentence_rows(run)

        def item(row: Item) -> Item:
            correct = row[f"correct_{RULE}"]
            said = {"verdict": "against it", "segments": [], "evidence": _evidence(row)}
            return {
                "segments": _marked(row),
                "verdict": _LABELS[correct],
                "disagreements": disagreements(_is_flagged(row), None if correct is None else not correct),
                "findings": [said] if row["evidence"] else [],
                "details": {"question": shortened(row["question"])},
            }

        listing = riskiest(f"Sentences of {run.name}", rows, _risk(rows), item, shared_by)
        return replace(listing, notes=["The marked words are those that the samples support least."], has_tags=False)

    def plots(self, run: StoredRun) -> Iterator[Plot]:
        rows, seconds = sentence_rows(run), _seconds(run)
        for finding in findings_of(run.summary):
            dataset, own = finding.dataset, rows.filter(pc.field("dataset") == finding.dataset)
            if finding.nouns != NOUNS or finding.kind == "too_few" or not len(own):
                continue
            score_table, _ = sentence_scores(dataset, own)
            roc = {
                one.method: Ranking(score_table.scores[one.method], score_table.wrong).roc_curve()
                for one in finding.standings[:5]
            }
            roc["chance"] = np.array([0.0, 1.0]), np.array([0.0, 1.0])
            axes = "share of accurate sentences flagged", "share of made-up sentences flagged"
            yield plots.lines(f"Errors caught against false alarms (ROC), {dataset}", roc, *axes)
            points = {one.method: (seconds.get(one.method, 0), one.auroc) for one in finding.standings}
            yield plots.quality_against_cost(
                f"Quality against cost, {dataset}", points, counts_of(run.summary).get(dataset)
            )

    def highlights(self, run: StoredRun) -> Iterator[Marks]:
        rows = sentence_rows(run)
        lines: list[list[tuple[str, str | None]]] = []
        risk = _risk(rows)
        for row in rows.filter(pc.field(risk).is_valid()).sort_by([(risk, "descending")])[:SHOWN_ROWS].to_pylist():
            figure = f"{row[risk]:.0%} likely made up" if risk == "probability" else f"{risk[6:]} {row[risk]:.2f}"
            lines += [[(f"{row['id']} ({figure})", None)], [("  ", None), *_marked(row)]]
            lines += [[(f"    {_evidence(row, SHOWN_CHARACTERS)}", None)]] if row["evidence"] else []
        if lines:
            yield Marks("The riskiest sentences", lines, has_tags=False)

    def notes(self, run: StoredRun) -> Iterator[str]:
        answers = run.folder.read(ANSWERS, ["sentences"])["sentences"].to_pylist()
        reasons = Counter(why for own in answers for one in own or () for why in one.get("reasons") or ())
        return (f"{count} sentences have no score from {why}." for why, count in reasons.items())


def _seconds(run: StoredRun) -> dict[str, float]:
    """By sentence detector, for each answer, once the language model has done its part."""
    manifest, answers = run.folder.manifest(), len(run.folder.done(ANSWERS))
    cost = manifest.cost if manifest else {}
    return {name: cost[SENTENCE_SECONDS + name] / answers for name in named(list(cost), SENTENCE_SECONDS)}


def _with_fewer_samples(score_table: ScoreTable, rows: pa.Table, seconds: dict[str, float]) -> SampleCounts:
    by_sample = rows["by_sample"].to_pylist()
    most, cost = max(map(len, by_sample)), seconds.get(SUPPORT, 0)
    options = [
        Option(SUPPORT, k, cost * k / most, np.array([np.mean(own[:k]) for own in by_sample]))
        for k in range(1, most + 1)
    ]
    for name, scores in score_table.scores.items():
        if name != SUPPORT:
            k = most * (Signal.SAMPLES in find_sentence_detector(name).needs)
            options.append(Option(name, k, seconds.get(name, 0), scores))
    return sample_counts(options, score_table.labels)


def _risk(rows: pa.Table) -> str:
    """The column that sentences are sorted by."""
    columns = ["probability", *(name for name in rows.column_names if name.startswith("score_"))]
    if f"score_{SUPPORT}" in columns and rows["probability"].equals(rows[f"score_{SUPPORT}"]):
        columns.pop(0)  # earlier releases stored that score under this name, uncalibrated
    return next((name for name in columns if rows[name].null_count < len(rows)), columns[0])


def _is_flagged(row: Item) -> bool | None:
    if row["accepted"] is not None:
        return not row["accepted"]
    score = row.get(f"score_{SUPPORT}")
    return None if score is None else score >= BLAMED_FROM


def _marked(row: Item) -> list[tuple[str, str | None]]:
    text = shortened(row["text"])
    return list(segments(text, [one | {"tag": str(Tag.N)} for one in row["blamed"] if one["end"] <= len(text)]))


def _evidence(row: Item, most_characters: int = 3 * SHOWN_CHARACTERS) -> str:
    place = row["evidence"]
    return f"sample {place['sample'] + 1}: {shortened(place['text'], most_characters)}" if place else ""
