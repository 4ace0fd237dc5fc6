"""What is measured and shown of a run's answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.config.schema import NO_MODEL
from inside_ray.detectors.risk import DOES_NOT_KNOW, RISK
from inside_ray.detectors.scorer import CUT_OFF, methods_of
from inside_ray.metrics import answers
from inside_ray.metrics.answers import abstentions, cells, named, numbers
from inside_ray.metrics.bootstrap import Metric, Resampling
from inside_ray.metrics.finding import Finding, Nouns, ScoreTable
from inside_ray.metrics.rules import FINAL_ANSWER, NO_FINAL
from inside_ray.report import plots
from inside_ray.report.about import judge_of, model_of
from inside_ray.report.glossary import answer_terms
from inside_ray.report.grid import SHOWN_CHARACTERS, SHOWN_ROWS, Grid
from inside_ray.report.listing import Item, Listing, disagreements, highest, negated, riskiest, shortened
from inside_ray.report.plots import Plot
from inside_ray.report.split import column_of
from inside_ray.report.summary import SAMPLE_COUNTS, findings_by_rule, main_findings, metrics_of, sample_counts_of
from inside_ray.report.view import Outcome, Pairing
from inside_ray.report.wording import figure
from inside_ray.runs.folder import ANSWERS, read_parquet
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.costs import detector_costs
from inside_ray.tasks.answers.fewer_samples import with_fewer_samples
from inside_ray.tasks.base import Groups, Measured, Task

_LABELS = {True: "right", False: "wrong", None: None}
_UNKNOWN = f"{RISK}: {DOES_NOT_KNOW.reason}"
_CUT_OFF = f"verdict: {CUT_OFF.reason}"
_NO_FINAL = f"rule {FINAL_ANSWER}: {NO_FINAL.reason}"
_FLAGGED = "is flagged"  # a column that only the listing has, named as none of the user's can be

_RULE_SETTINGS = {
    "rouge_l": ("scoring.rouge_threshold",),
    "similarity": ("scoring.similarity_",),
    "judge": ("scoring.judge_model",),
}
_SCORE_SETTINGS = (  # those under which one answer gets another score
    *("thresholds", "model.name", "model.revision", "model.quantization", "tagger.", "scoring."),
    *("sampling.k", "sampling.temperature", "sampling.top_", "embedding.", "eigenscore.", "clipping."),
    "sampling.stop_early",
)


class Answers(Task):
    table = ANSWERS
    pairing = Pairing(answers.questions_and_passages, answers.answer_measures, answers.passage_groups)

    def measure(self, run: StoredRun, groups: Groups, resampling: Resampling, by: str | None) -> Measured:
        config = run.config
        table, methods = _scores(run, by)
        metrics: list[Metric] = []
        for name, rows in groups(table):
            metrics += answers.answer_metrics(name, rows, methods, config.rules, resampling)
            metrics += answers.attempt_metrics(name, rows, config.rules[0], resampling)
        flags = list(map(negated, cells(table, "accepted"))) if "accepted" in table.column_names else []
        more: dict[str, dict] = {}
        if by is None and (manifest := run.folder.manifest()):
            used = methods_of(config.detectors, clipped=config.clipping.source != "off")
            more = {"detectors": detector_costs(used, manifest.cost, len(table)), SAMPLE_COUNTS: {}}
            for name, rows in groups(table):
                if counts := with_fewer_samples(run, rows, used, manifest.cost, len(table)):
                    more[SAMPLE_COUNTS][name] = asdict(counts)
        return Measured(metrics, cells(table, "unscored"), flags, more)

    def outcomes(self, run: StoredRun, table: pa.Table) -> list[Outcome]:
        """A reference says most, then a threshold, then a bare score."""
        columns = table.column_names
        if "cut_off" not in columns:  # the table of another task
            return []
        unjudged = table["unscored"].is_valid().to_numpy() | (numbers(table, "cut_off") == 1)
        unjudged |= abstentions(table) | [_NO_FINAL in (why or ()) for why in cells(table, "reasons")]
        outcomes = []
        for rule in named(columns, "correct_"):
            wrong = 1 - numbers(table, f"correct_{rule}")
            judge = judge_of(run, _RULE_SETTINGS.get(rule, ()), ())
            values = np.where(unjudged & np.isnan(wrong), np.inf, wrong)
            outcomes.append(Outcome(f'wrong by the rule "{rule}"', values, judge, covers=(f"accuracy, {rule}",)))
        judge = judge_of(run, _SCORE_SETTINGS, ("tagger", "plugin", "file of `thresholds`"))
        if "accepted" in columns:
            flags = np.nan_to_num(1 - numbers(table, "accepted"), nan=np.inf)
            outcomes.append(Outcome("flagged", flags, judge, covers=("share flagged",)))
        for method in sorted(named(columns, "score_"), key=lambda name: (name != RISK, name in answers.BASELINES)):
            scores = np.nan_to_num(numbers(table, f"score_{method}"), nan=np.inf)
            outcomes.append(Outcome(method, scores, judge, is_score=True))
        return outcomes

    def score_tables(self, run: StoredRun, groups: Groups, by: str | None) -> Iterator[ScoreTable]:
        """Under each rule that judged a row. With no such rule, an empty one says so."""
        table, methods = _scores(run, by)
        for name, rows in groups(table):
            each = [answers.answer_scores(name, rows, methods, rule)[0] for rule in run.config.rules]
            judged = [score_table for score_table in each if len(score_table.wrong)]
            yield from judged if judged or run.config.sentences else each[:1]

    def facts(self, run: StoredRun) -> dict[str, str]:
        config, sampling = run.config, run.config.sampling
        if config.model.name == NO_MODEL:
            return {"Model": "none: the answers and their samples were given", "Samples": f"up to {sampling.k} a row"}
        facts = {"Model": model_of(run)}
        if run.summary["command"] == "score":
            facts["Model"] += "; it read answers that were given to it"
        drawn = (
            f"{'Up to' if sampling.stop_early else 'K ='} {sampling.k} samples at temperature {sampling.temperature:g}"
        )
        facts["Sampling"] = f"{drawn}, top-k {sampling.top_k}, top-p {sampling.top_p:g}"
        if (clipping := config.clipping).source != "off":
            facts["Clipping"] = f"at the percentile {clipping.percentile:g}, source {clipping.source}"
        if config.thresholds:
            facts["Thresholds"] = config.thresholds
        return facts

    def terms(self, run: StoredRun) -> dict[str, str]:
        findings = [finding for finding in chain(*findings_by_rule(run.summary)) if finding.nouns == Nouns()]
        methods = [standing.method for finding in findings for standing in finding.standings]
        return answer_terms(methods, [str(finding.rule) for finding in findings if finding.rows])

    def listing(self, run: StoredRun, shared_by: int) -> Listing:
        score = _leading(run)
        table = _ranked(run.folder.read(ANSWERS), score)
        rule = next((finding.rule for finding in _findings(run) if finding.rows), run.config.rules[0])
        label = f"correct_{rule}"
        notes = []
        if "accepted" in table.column_names:
            flagged = pc.invert(table["accepted"])
            notes.append(
                "A false alarm is a right answer that was not accepted, and a missed error a wrong one that was."
            )
        elif (cut := _even_cut(table, score, label)) is not None:
            flagged = pc.greater_equal(table[score], cut)
            notes.append(
                f"At a score of {cut:.3g} or more, about as many rows are flagged as are wrong. "
                "A false alarm is a right answer among them, and a missed error is a wrong one below."
            )
        else:
            flagged = pa.nulls(len(table))
        verdicts = flagged if "accepted" in table.column_names else None
        table = table.append_column(_FLAGGED, flagged)
        listing = riskiest(f"Answers of {run.name}", table, score, partial(_item, label), shared_by, verdicts)
        return replace(listing, notes=notes)

    def plots(self, run: StoredRun) -> Iterator[Plot]:
        """There are none of too few rows: a curve would rank what the finding does not."""
        table, methods = _scores(run)
        seconds = {name: cost["seconds"] for name, cost in run.summary.get("detectors", {}).items()}
        for finding in _findings(run):
            rows = table.filter(pc.field("dataset") == finding.dataset)
            if finding.kind == "too_few" or not len(rows):
                continue
            score_table, _ = answers.answer_scores(finding.dataset, rows, methods, str(finding.rule))
            yield plots.roc(finding, score_table)
            yield plots.rejection(finding, score_table)
            if seconds:
                yield plots.quality_against_cost(finding, seconds, sample_counts_of(run.summary, finding))

    def highlights(self, run: StoredRun) -> Iterator[Grid]:
        if run.summary["command"] != "score" or run.config.sentences:
            return
        score = _leading(run)
        shown = ["id", score, "question", "answer"]
        table = _ranked(_read(run, [*shown, "reasons", "abstained"]), score).select(shown)
        rows = []
        for row in highest(table.drop_null(), score, SHOWN_ROWS):
            texts = [shortened(row[name], SHOWN_CHARACTERS) for name in ("question", "answer")]
            rows.append([row["id"], f"{row[score]:.2f}", *texts])
        if rows:
            header = ["id", score.removeprefix("score_"), "question", "answer"]
            yield Grid("The riskiest answers", header, rows)

    def notes(self, run: StoredRun) -> Iterator[str]:
        reasons = run.folder.read(ANSWERS, ["reasons"])["reasons"]
        counts = Counter(pc.list_flatten(reasons).to_pylist())
        if unknown := counts[_UNKNOWN]:
            yield (
                f"The model does not know the answer to {unknown:,} of the {len(reasons):,} questions: its own samples "
                f"disagree. Those have no {RISK}. Give them a context, or use a --model that knows the subject."
            )
        if cut := counts[_CUT_OFF]:
            yield f"{cut:,} answers were cut off, so they are not judged. Raise sampling.max_new_tokens."
        if without_final := counts[_NO_FINAL]:
            yield f"{without_final:,} answers settle on no choice or value, so {FINAL_ANSWER} does not judge them."
        yield from _abstention_notes(run)
        if run.config.sampling.stop_early:
            counts_drawn = pc.list_value_length(run.folder.read(ANSWERS, ["samples"])["samples"]).drop_null()
            if most := run.config.sampling.k * len(counts_drawn):
                drawn = pc.sum(counts_drawn).as_py()
                yield f"Stopping early drew {drawn:,} of {most:,} samples, and saved {1 - drawn / most:.0%} of them."
        blind = [name for name, about in run.summary["detectors"].items() if not about["reads_answer"]]
        if blind and run.summary["command"] == "score" and not run.config.sentences:
            yield f"These judge the question, and do not read the given answer: {', '.join(blind)}."


def _abstention_notes(run: StoredRun) -> Iterator[str]:
    if count := abstentions(_read(run, ["abstained"])).sum():
        yield f"{count:,} answers say that they do not know. They are neither right nor wrong, and are counted apart."
    figures = {(metric.dataset, metric.metric): metric for metric in metrics_of(run.summary)}
    for (dataset, name), abstained in figures.items():
        if name == "abstained" and abstained.value:
            right, f_score = (figure(figures[dataset, key]) for key in ("correct_of_all", "f_score"))
            yield (
                f"On {dataset}, the share that abstain is {figure(abstained)}. With them, "
                f"the share right is {right}, and SimpleQA's F-score {f_score}."
            )


def _columns(run: StoredRun) -> list[str]:
    return read_parquet(run.folder.files(ANSWERS)[0]).column_names


def _read(run: StoredRun, columns: list[str]) -> pa.Table:
    """Those of them that it has: an earlier release wrote fewer."""
    stored = _columns(run)
    return run.folder.read(ANSWERS, ["position", *(name for name in columns if name in stored)])


def _scores(run: StoredRun, by: str | None = None) -> tuple[pa.Table, list[str]]:
    """The columns that are measured, and the detectors among them."""
    columns = _columns(run)
    methods = named(columns, "score_")
    others = ["unscored", "question", "passage", "accepted", "abstained", by and column_of(columns, by)]
    others += [column for baseline, column in answers.BASELINES.items() if baseline not in methods]
    wanted = [name for name in columns if name.startswith(("score_", "match_", "correct_")) or name in others]
    return run.folder.read(ANSWERS, wanted), methods


def _item(label: str, row: Item) -> Item:
    verdicts = {rule: _LABELS[row[f"correct_{rule}"]] for rule in named(list(row), "correct_")}
    verdicts = {rule: verdict for rule, verdict in verdicts.items() if verdict}
    are_split = len(set(verdicts.values())) > 1
    judged = "; ".join(f"{rule}: {verdict}" for rule, verdict in verdicts.items())
    reasons = [why for why in row["reasons"] or () if why.startswith(("verdict: ", f"{RISK}: ", "rule "))]
    reasons += ["it abstains"] * (row.get("abstained") is True)
    samples = Counter(row["samples"] or ())
    return {
        "heading": shortened(row["question"]),
        "segments": [(shortened(row["answer"]), None)],
        "reference": shortened("; ".join(row["references"][:10]), SHOWN_CHARACTERS),
        "verdict": _LABELS[row[label]],
        "disagreements": disagreements(row[_FLAGGED], negated(row[label])) + ["rules disagree"] * are_split,
        "details": {
            "not judged": "; ".join(reasons),
            "final answer": row.get(FINAL_ANSWER) or "",
            "samples": shortened("; ".join(f"{count}× {text}" for text, count in samples.items())),
            "by each rule": judged if are_split else "",
            "context": shortened(row["context"]),
        },
    }


def _ranked(table: pa.Table, score: str) -> pa.Table:
    """With no `score` where it says nothing: the model doesn't know, or the answer abstains or didn't finish."""
    if score == "probability":  # labels stand behind it
        return table
    left_out = [bool({_UNKNOWN, _CUT_OFF} & set(why or ())) for why in cells(table, "reasons")]
    kept = pc.if_else(
        pa.array(abstentions(table) | left_out, pa.bool_()), pa.scalar(None, table[score].type), table[score]
    )
    return table.set_column(table.column_names.index(score), score, kept)


def _findings(run: StoredRun) -> list[Finding]:
    """Of answers, and not of their sentences."""
    return [finding for finding in main_findings(run.summary) if finding.nouns == Nouns()]


def _leading(run: StoredRun) -> str:
    """The column that rows are sorted by.

    It is the thresholds' probability. Else, of the detectors that beat chance and are not trivial,
    it is `risk`, by which an answer's form does not count, or the highest. Else it is the first.
    """
    if run.config.thresholds:
        probabilities = run.folder.read(ANSWERS, ["probability"])["probability"]
        if pc.count_distinct(probabilities).as_py() > 1:
            return "probability"
    standings = [standing for finding in _findings(run) for standing in finding.standings]
    useful = [standing.method for standing in standings if standing.beats_chance and not standing.trivial]
    return f"score_{RISK if RISK in useful else [*useful, *run.config.detectors][0]}"


def _even_cut(table: pa.Table, score: str, label: str) -> float | None:
    """The score from which on as many labelled rows are flagged as are wrong."""
    known = table.select([score, label]).drop_null().sort_by([(score, "descending")])
    wrong = cells(known, label).count(False)
    return known[score][wrong - 1].as_py() if 0 < wrong < len(known) else None
