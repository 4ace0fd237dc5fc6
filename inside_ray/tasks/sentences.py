"""What is measured and shown of long answers' sentences, which the rows of `answers/` hold."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.components import Signal
from inside_ray.detectors.sentences.registry import find_sentence_detector
from inside_ray.detectors.sentences.support import BLAMED_FROM, SUPPORT
from inside_ray.metrics.answers import answer_measures, named, numbers, passage_groups, questions_and_passages
from inside_ray.metrics.bootstrap import Metric, Resampling
from inside_ray.metrics.finding import ScoreTable
from inside_ray.metrics.measure import Measure
from inside_ray.metrics.sample_counts import Option, SampleCounts, sample_counts
from inside_ray.metrics.score_tables import score_metrics
from inside_ray.records import Tag
from inside_ray.report import plots
from inside_ray.report.about import judge_of
from inside_ray.report.glossary import SENTENCE_TERMS, answer_terms
from inside_ray.report.grid import SHOWN_CHARACTERS, SHOWN_ROWS, Marks, Segments
from inside_ray.report.listing import Item, Listing, disagreements, highest, negated, riskiest, segments, shortened
from inside_ray.report.plots import Plot
from inside_ray.report.summary import SAMPLE_COUNTS, main_findings, sample_counts_of
from inside_ray.report.view import Outcome, Pairing
from inside_ray.runs.folder import ANSWERS
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.costs import SENTENCE_SECONDS
from inside_ray.tasks.answers.sentence_rows import NOUNS, RULE, SUFFIX, sentence_rows, sentence_scores
from inside_ray.tasks.base import Groups, Measured, Task

_LABELS = {True: "accurate", False: "made up", None: None}
_OF_ANSWERS = ["id", "position", "question", "passage", "answer", "unscored"]


def _sentences(answers: pa.Table) -> pa.Table:
    return pa.Table.from_struct_array(answers["sentences"].combine_chunks().flatten())


def _measures(answers: pa.Table) -> dict[str, Measure]:
    """A sentence is drawn as often as its answer is."""
    owners = pc.list_parent_indices(answers["sentences"].combine_chunks()).to_numpy()
    measures = answer_measures(_sentences(answers))
    return {name: measure.on_rows(owners) for name, measure in measures.items()}


class Sentences(Task):
    table = ANSWERS
    # Two runs' long answers meet as answers, whose sentences may differ. Those are measured.
    pairing = Pairing(questions_and_passages, _measures, passage_groups, lambda rows: len(_sentences(rows)))

    def is_in(self, run: StoredRun) -> bool:
        return run.config.sentences and super().is_in(run)

    def rows(self, run: StoredRun) -> pa.Table:
        """Each answer has its `sentence_rows` in the column `sentences`."""
        answers = run.folder.read(ANSWERS, [*_OF_ANSWERS, "sentences"])
        counts = pc.list_value_length(answers["sentences"]).fill_null(0).to_numpy()
        offsets = pa.array(np.concatenate([[0], counts.cumsum()]), pa.int32())
        sentences = sentence_rows(run)
        structs = pa.array(sentences.to_pylist(), pa.struct(sentences.schema))
        datasets = pa.array([name + SUFFIX for name in answers["dataset"].to_pylist()], pa.string())
        table = answers.select(_OF_ANSWERS).append_column("dataset", datasets)
        return table.append_column("sentences", pa.ListArray.from_arrays(offsets, structs))

    def outcomes(self, run: StoredRun, table: pa.Table) -> list[Outcome]:
        """An answer is as risky as its riskiest sentence."""
        if "sentences" not in table.column_names:
            return []
        sentences = _sentences(table)
        owners = pc.list_parent_indices(table["sentences"].combine_chunks()).to_numpy()
        judge = judge_of(run, ("model.name", "tagger.", "sampling.k", "sampling.temperature"), ("tagger", "plugin"))
        outcomes = []
        for method in sorted(named(sentences.column_names, "score_"), key=lambda name: name != SUPPORT):
            highest_scores = np.full(len(table), np.nan)
            np.fmax.at(highest_scores, owners, numbers(sentences, f"score_{method}"))
            outcomes.append(Outcome(method, np.nan_to_num(highest_scores, nan=np.inf), judge, is_score=True))
        return outcomes

    def score_tables(self, run: StoredRun, groups: Groups, by: str | None) -> Iterator[ScoreTable]:
        return (sentence_scores(name, rows)[0] for name, rows in groups(sentence_rows(run, by)))

    def measure(self, run: StoredRun, groups: Groups, resampling: Resampling, by: str | None) -> Measured:
        """The run's rows are its answers, which count them."""
        metrics: list[Metric] = []
        fewer = {}
        for name, rows in groups(sentence_rows(run, by)):
            score_table, used = sentence_scores(name, rows)
            metrics += score_metrics(score_table, resampling) if len(used) else ()
            if by is None and score_table.labels.are_enough and SUPPORT in score_table.scores:
                fewer[name] = asdict(_with_fewer_samples(score_table, rows.take(used), _seconds(run)))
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
                "disagreements": disagreements(_is_flagged(row), negated(correct)),
                "findings": [said] if row["evidence"] else [],
                "heading": shortened(row["question"]),
                "details": {},
            }

        listing = riskiest(f"Sentences of {run.name}", rows, _risk(rows), item, shared_by)
        return replace(listing, notes=["The marked words are those that the samples support least."], text="sentence")

    def plots(self, run: StoredRun) -> Iterator[Plot]:
        table = sentence_rows(run)
        for finding in main_findings(run.summary):
            rows = table.filter(pc.field("dataset") == finding.dataset)
            if finding.nouns != NOUNS or finding.kind == "too_few" or not len(rows):
                continue
            score_table, _ = sentence_scores(finding.dataset, rows)
            seconds = dict.fromkeys(score_table.scores, 0.0) | _seconds(run)
            yield plots.roc(finding, score_table)
            yield plots.quality_against_cost(finding, seconds, sample_counts_of(run.summary, finding))

    def highlights(self, run: StoredRun) -> Iterator[Marks]:
        rows = sentence_rows(run)
        lines: list[Segments] = []
        risk = _risk(rows)
        for row in highest(rows.filter(pc.field(risk).is_valid()), risk, SHOWN_ROWS):
            figure = f"{risk.removeprefix('score_')} {row[risk]:.2f}"
            if risk == "probability":
                figure = f"{row[risk]:.0%} likely made up"
            lines += [[(f"{row['id']} ({figure})", None)], [("  ", None), *_marked(row)]]
            lines += [[(f"    {_evidence(row, SHOWN_CHARACTERS)}", None)]] if row["evidence"] else []
        if lines:
            yield Marks("The riskiest sentences", lines, has_tags=False)

    def notes(self, run: StoredRun) -> Iterator[str]:
        sentences = pc.list_flatten(run.folder.read(ANSWERS, ["sentences"])["sentences"]).to_pylist()
        reasons = Counter(why for sentence in sentences for why in sentence.get("reasons") or ())
        return (f"{count} sentences have no score from {why}." for why, count in reasons.items())


def _seconds(run: StoredRun) -> dict[str, float]:
    """By sentence detector, for each answer, once the language model has done its part."""
    manifest = run.folder.manifest()
    answers = len(run.folder.done(ANSWERS))
    cost = manifest.cost if manifest else {}
    return {name: cost[SENTENCE_SECONDS + name] / answers for name in named(list(cost), SENTENCE_SECONDS)}


def _with_fewer_samples(score_table: ScoreTable, rows: pa.Table, seconds: dict[str, float]) -> SampleCounts:
    by_sample = rows["by_sample"].to_pylist()
    most = max(map(len, by_sample))
    cost = seconds.get(SUPPORT, 0)
    options = [
        Option(SUPPORT, k, cost * k / most, np.array([np.mean(scores[:k]) for scores in by_sample]))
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


def _marked(row: Item) -> Segments:
    text = shortened(row["text"])
    spans = [span | {"tag": str(Tag.N)} for span in row["blamed"] if span["end"] <= len(text)]
    return segments(text, spans)


def _evidence(row: Item, most_characters: int = 3 * SHOWN_CHARACTERS) -> str:
    place = row["evidence"]
    return f"sample {place['sample'] + 1}: {shortened(place['text'], most_characters)}" if place else ""
