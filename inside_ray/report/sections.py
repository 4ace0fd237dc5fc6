"""What is said and tabled of one run, for the page and for the terminal alike."""

from collections.abc import Iterator, Sequence

from inside_ray.metrics.bootstrap import Metric
from inside_ray.metrics.finding import Finding, Standing
from inside_ray.metrics.score_tables import MODEL
from inside_ray.report.grid import Grid
from inside_ray.report.summary import (
    Summary,
    findings_by_rule,
    grouped,
    main_findings,
    metrics_of,
    sample_counts_of,
    texts_of,
    true_rates_of,
)
from inside_ray.report.wording import (
    IN_SHORT,
    NO_INTERVAL,
    cheapest_sentence,
    counts,
    figure,
    listed,
    right_and_wrong,
    rows_in_words,
    sentence,
)

# The measures that belong to no rule, and are put into words.
_HEADLINES = {
    "response_f1": "F1 of the flag",
    "balanced_accuracy": "balanced accuracy",
    "mean_task_balanced_accuracy": "its mean over the tasks",
    "faithful_flagged": "share of faithful {} flagged",
    "f1_without_m": "word F1",
    "rougeL": "ROUGE-L",
    "flagged_summaries": "share of {} flagged",
    "loss": "loss",
    "word_f1": "word F1",
    "auroc": "AUROC of the risk",
}
Measures = dict[tuple[str, str], Metric]  # by method and measure


def statements(summary: Summary) -> list[str]:
    """What a run found, in a sentence or two for each data set."""
    findings = main_findings(summary)
    said = list(map(sentence, findings))
    for finding in findings:
        fewer = sample_counts_of(summary, finding)
        if finding.front and fewer and fewer.cheapest:
            said.append(cheapest_sentence(finding.dataset, fewer.best, fewer.cheapest, fewer.gap))
    for dataset, metrics in _without_rule(summary).items():
        figures = {metric.metric: figure(metric) for metric in metrics}
        if any(finding.dataset == dataset for finding in findings):
            figures.pop("auroc", None)
        if named := [
            f"{words.format(texts_of(summary))} {figures[name]}"
            for name, words in _HEADLINES.items()
            if name in figures
        ]:
            rows = max(metric.rows or 0 for metric in metrics)
            where = f"{dataset} ({rows_in_words(rows)})" if rows else dataset
            said.append(f"On {where}: {'; '.join(named)}.")
    return [*true_rate_sentences(summary), *said] or ["Nothing could be measured."]


def true_rate_sentences(summary: Summary) -> Iterator[str]:
    texts = texts_of(summary)
    for dataset, rate in true_rates_of(summary).items():
        share = rate.estimate
        labels = f"{rate.given + rate.reviewed:,} of the {rate.rows:,} scored {texts} have labels"
        if share.value is None:
            said = f"On {dataset}, {labels}, which gives no true rate: {rate.reason}."
        else:
            said = (
                f"On {dataset}, the true rate of wrong {texts} is about {share.value:.1%} "
                f"[{share.low:.1%}, {share.high:.1%}], where {rate.flagged / rate.rows:.1%} are flagged; {labels}."
            )
            if rate.given:
                said += f" That holds if the {rate.given:,} with labels in the data were picked at random."
        if rate.left_out:
            said += f" Labels made out of the review's order are no sample, and are left out: {rate.left_out:,}."
        yield said


def flagged_in_words(summary: Summary) -> str | None:
    """With which a report opens."""
    if not (verdicts := summary.get("verdicts")):
        return None
    texts = texts_of(summary) if "confusion" in summary else "answers"
    said = f"{verdicts['flagged']:,} of {sum(verdicts.values()):,} {texts} flagged"
    return said + (f", and {verdicts['unscored']:,} unscored" if verdicts["unscored"] else "")


def main_grids(summary: Summary) -> Iterator[Grid]:
    for findings in findings_by_rule(summary):
        if findings[0].rows:
            yield _ranking_grid(summary, findings)
    for dataset, metrics in _without_rule(summary).items():
        yield _measures_grid(dataset, metrics, texts_of(summary))


def detail_grids(summary: Summary) -> Iterator[Grid]:
    """Under the first rule of each data set. Only the page has them."""
    for finding, *other_rules in findings_by_rule(summary):
        measures = _measures(summary, finding)
        is_measured = all((standing.method, "auprc") in measures for standing in finding.standings)
        if is_measured and finding.kind != "too_few":
            yield _gaps_grid(finding, other_rules, measures)
            yield _more_measures_grid(summary, finding, measures)


def _without_rule(summary: Summary) -> dict[str, list[Metric]]:
    metrics = [metric for metric in metrics_of(summary) if not metric.rule and metric.value is not None]
    return grouped(metrics, lambda metric: metric.dataset)


def _measures(summary: Summary, finding: Finding) -> Measures:
    return {
        (metric.method, metric.metric): metric
        for metric in metrics_of(summary)
        if (metric.dataset, metric.rule) == (finding.dataset, finding.rule)
    }


def _measures_grid(dataset: str, metrics: list[Metric], texts: str) -> Grid:
    header = ["method", "measure", "value [95% interval]"]
    rows = [[metric.method, _shown(metric.metric, texts), figure(metric)] for metric in metrics]
    if any(metric.wrong is not None for metric in metrics):
        header.append(f"{texts} without / with such an error")
        for row, metric in zip(rows, metrics, strict=True):
            row.append(right_and_wrong(metric))
    few = any(metric.low is None and metric.rows for metric in metrics)
    return Grid(f"{dataset}: all measures", header, rows, [NO_INTERVAL] if few else [])


def _shown(measure: str, texts: str) -> str:
    return "answers flagged" if (measure, texts) == ("flagged_summaries", "answers") else measure


def _ranking_grid(summary: Summary, findings: Sequence[Finding]) -> Grid:
    """One data set's, with a column for each rule."""
    first = findings[0]
    nouns = first.nouns
    header = [nouns.method]
    rows = {standing.method: [standing.method] for standing in first.standings}
    sizes = [f"{nouns.right} / {nouns.wrong} {nouns.rows}"]
    shares = [f"share {nouns.right}"]
    verdicts = ["finding"]
    for finding in findings:
        header.append(f"AUROC, {finding.rule}" if finding.rule else "AUROC")
        aurocs = {standing.method: figure(standing.auroc) for standing in finding.standings}
        for method, row in rows.items():
            row.append(aurocs.get(method, "-"))
        sizes.append(right_and_wrong(finding))
        if accuracy := _measures(summary, finding).get((MODEL, "accuracy")):
            shares.append(figure(accuracy))
        verdicts.append(f"{finding.leader} leads" if finding.leader else IN_SHORT[finding.kind])
    foot = [row for row in (sizes, shares, verdicts) if len(row) == len(header)]

    notes = [f"AUROC is 0.5 by chance and 1 at best. {_brackets(findings)}"]
    if trivial := [standing.method for standing in first.standings if standing.trivial]:
        notes.append(f"Trivial, and here to be beaten: {listed(trivial)}.")
    asked_for = [method for method, name in _measures(summary, first) if name == "auroc"]
    notes += [f"{method} scored no row." for method in asked_for if method not in rows]
    return Grid(first.dataset, header, list(rows.values()), notes, foot)


def _brackets(findings: Sequence[Finding]) -> str:
    if findings[0].kind == "too_few":
        return "The lines are in no order: with so few rows, a figure without brackets is mostly luck."
    if any(finding.kind == "too_few" for finding in findings):
        return "Brackets hold 95% intervals. A figure without them rests on too few rows."
    return "Brackets hold 95% intervals."


def _gaps_grid(finding: Finding, other_rules: Sequence[Finding], measures: Measures) -> Grid:
    trivial = [standing.method for standing in finding.standings if standing.trivial]
    rivals = {"best": finding.standings[0].method} | {name: name for name in trivial}
    header = [finding.nouns.method, "where it stands"]
    header += [f"AUROC minus {name}" for name in ("the highest", *trivial)]
    rows = []
    for standing in finding.standings:
        method = standing.method
        gaps = [
            "" if rival == method else figure(measures[method, f"auroc_vs_{key}"], "+.3f")
            for key, rival in rivals.items()
        ]
        rows.append([method, _place(finding, standing), *gaps])
    note = (
        f"On {counts(finding)}. The second column allows for the number of comparisons, "
        "so it is stricter than a 95% interval."
    )
    notes = [note, *_agreements(finding, other_rules)]
    return Grid(f"{finding.dataset}: differences in AUROC", header, rows, notes)


def _place(finding: Finding, standing: Standing) -> str:
    if not standing.beats_chance:
        return "not clearly above chance"
    if standing.behind:
        return "behind"
    return "leads" if finding.leader else "among the best"


def _agreements(finding: Finding, other_rules: Sequence[Finding]) -> Iterator[str]:
    from scipy.stats import kendalltau  # it takes a second to import

    ours = {standing.method: standing.auroc.value for standing in finding.standings}
    for other in other_rules:
        theirs = {standing.method: standing.auroc.value for standing in other.standings}
        both_vary = len(set(ours.values())) > 1 and len(set(theirs.values())) > 1
        if other.kind != "too_few" and theirs.keys() == ours.keys() and both_vary:
            tau = kendalltau(list(ours.values()), [theirs[method] for method in ours]).statistic
            yield (
                f'The order by the rule "{other.rule}" agrees with this one at {tau:.2f} '
                "(Kendall's tau, which is 1 for the same order)."
            )


def _more_measures_grid(summary: Summary, finding: Finding, measures: Measures) -> Grid:
    header = [finding.nouns.method, "AUPRC", "rejection gain", "calibration error"]
    chance = ["chance", f"{finding.wrong / finding.rows:.3f}", "0.000", ""]
    rows = {
        method: [method, *(figure(measures[method, name]) for name in ("auprc", "prr", "ece"))]
        for method in (standing.method for standing in finding.standings)
    }
    if costs := summary.get(finding.nouns.methods.replace(" ", "_")):
        header += ["seconds per question", "what it reads"]
        chance += ["", ""]
        for method, row in rows.items():
            if cost := costs.get(method):
                reads = "the answer" if cost["reads_answer"] else "the question only"
                row += [f"{cost['seconds']:.3g}", reads]
            else:
                row += ["-", "the stored text"]
    title = f"{finding.dataset}: more measures"
    return Grid(title, header, list(rows.values()), [f"On {counts(finding)}."], [chance])
