"""What a report says, before it is laid out: for the page and for the terminal alike."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from inside_ray.metrics.answers import BASELINES
from inside_ray.report.compare import Comparison
from inside_ray.report.grid import Grid

Entry = dict[str, Any]  # a metric of summary.json
_HEADLINES = (
    "response_f1",
    "faithful_flagged",
    "f1_without_m",
    "auroc",
    "rougeL",
    "flagged_summaries",
    "loss",
    "word_f1",
)
_PAIRED = {f"auroc_vs_{name}": f"less {name}" for name in ("best", *BASELINES)}
_MEANINGS = {
    "f1_without_m": "word F1",
    "response_f1": "F1 of the flag",
    "faithful_flagged": "share of faithful texts flagged",
    "auroc": "AUROC of the risk",
    "rougeL": "ROUGE-L",
    "flagged_summaries": "share of texts flagged",
    "word_f1": "word F1",
}


def figure(entry: Entry, signed: bool = False) -> str:
    if entry["value"] is None:
        return "-"
    form = "+.3f" if signed else ".3f"
    interval = "" if entry["low"] is None else f" [{entry['low']:{form}}, {entry['high']:{form}}]"
    return f"{entry['value']:{form}}{interval}"


def by_dataset(summary: dict[str, Any]) -> Iterator[tuple[str, list[Entry]]]:
    for dataset in dict.fromkeys(entry["dataset"] for entry in summary["metrics"]):
        yield dataset, [entry for entry in summary["metrics"] if entry["dataset"] == dataset]


def rules_of(entries: list[Entry]) -> list[str]:
    return list(dict.fromkeys(entry["rule"] for entry in entries if entry["rule"]))


def ranked(entries: list[Entry], rule: str) -> list[Entry]:
    """The detectors' AUROCs under a rule, best first."""
    own = (entry for entry in entries if (entry["rule"], entry["metric"]) == (rule, "auroc"))
    return sorted(own, key=lambda entry: -(entry["value"] or 0))


def main_grid(dataset: str, entries: list[Entry]) -> Grid:
    if not rules_of(entries):
        rows = [[entry["method"], entry["metric"], figure(entry)] for entry in entries if entry["value"] is not None]
        return Grid(dataset, ["method", "measure", "value [95% interval]"], rows)
    if not (rules := rules_of([entry for entry in entries if entry["rows"]])):
        return Grid(dataset, [], [], ["No scored row has a reference or a label, so the detectors are not ranked."])
    aurocs = {(entry["method"], rule): entry for rule in rules for entry in ranked(entries, rule)}
    rows = [
        [best["method"], *(figure(aurocs[best["method"], rule]) for rule in rules), str(best["rows"])]
        for best in ranked(entries, rules[0])
    ]
    accuracy = {entry["rule"]: figure(entry) for entry in entries if entry["method"] == "model"}
    rows.append(["(share of right answers)", *(accuracy[rule] for rule in rules), ""])
    reasons = dict.fromkeys(f"No AUROC where {entry['reason']}." for entry in aurocs.values() if entry["reason"])
    return Grid(dataset, ["detector", *(f"AUROC, {rule}" for rule in rules), "rows"], rows, list(reasons))


def detail_grids(dataset: str, entries: list[Entry], detectors: Mapping[str, Entry]) -> Iterator[Grid]:
    """Under the first rule."""
    rule, *others = rules_of(entries)
    found = {(entry["method"], entry["metric"]): entry for entry in entries if entry["rule"] == rule}
    methods = [entry["method"] for entry in ranked(entries, rule) if entry["value"] is not None]
    if not methods:
        return
    paired = {key: name for key, name in _PAIRED.items() if (methods[0], key) in found}
    rows = [[method, *(figure(found[method, key], signed=True) for key in paired)] for method in methods]
    changes = list(filter(None, (_rule_change(entries, rule, other) for other in others)))
    yield Grid(f"{dataset}: paired differences of AUROC, under {rule}", ["detector", *paired.values()], rows, changes)
    rows = [[method, *(figure(found[method, key]) for key in ("auprc", "prr", "ece"))] for method in methods]
    for row in rows if detectors else ():
        row += f"{detectors[row[0]]['seconds']:.3g}", "answer" if detectors[row[0]]["reads_answer"] else "question only"
    header = ["detector", "AUPRC", "PRR", "calibration error", *(["s a question", "looks at"] if detectors else [])]
    yield Grid(f"{dataset}: more measures, under {rule}", header, rows)


def _rule_change(entries: list[Entry], rule: str, other: str) -> str | None:
    from scipy.stats import kendalltau

    one, two = ({e["method"]: e["value"] for e in ranked(entries, r) if e["value"] is not None} for r in (rule, other))
    if one.keys() != two.keys() or min(len(set(own.values())) for own in (one, two)) < 2:
        return None
    tau = kendalltau(list(one.values()), [two[method] for method in one]).statistic
    return (
        f"Under {other} the best is {next(iter(two))}, and the ranking agrees with this one at Kendall's tau {tau:.2f}."
    )


def comparison_grid(comparison: Comparison) -> Grid:
    rows = [
        [
            d.measure,
            f"{d.base:.3f}",
            f"{d.other:.3f}",
            figure(asdict(d.change), signed=True) + (" *" if d.clear else ""),
        ]
        for d in comparison.differences
    ]
    title = f"{comparison.other} against {comparison.base}, on {comparison.rows} rows of {comparison.dataset}"
    header = ["measure", comparison.base, comparison.other, "difference [95% paired interval]"]
    return Grid(title, header, rows, ["* The interval leaves out zero."])


def finding(dataset: str, entries: list[Entry]) -> str:
    if rules := rules_of(entries):
        best = ranked(entries, rules[0])[0]
        if best["value"] is None:
            return f"On {dataset} the detectors cannot be ranked: {best['reason']}."
        own = (entry for entry in entries if (entry["method"], entry["rule"]) == (best["method"], rules[0]))
        paired = {entry["metric"].removeprefix("auroc_vs_"): entry["low"] for entry in own}
        near = [name for name in BASELINES if name in paired and name != best["method"] and (paired[name] or 0) <= 0]
        caveat = f", not clearly better than the trivial {' or '.join(near)}" if near else ""
        return (
            f"On {dataset}, {best['method']} finds wrong answers best: AUROC {figure(best)} under {rules[0]}{caveat}."
        )
    measured = {entry["metric"]: entry for entry in entries if entry["value"] is not None}
    said = [f"{_MEANINGS.get(name, name)} {figure(measured[name])}" for name in _HEADLINES if name in measured]
    return f"On {dataset}: {'; '.join(said) or 'nothing could be measured'}."


def comparison_finding(comparison: Comparison) -> str:
    clear = [f"{d.measure} {d.change.value:+.3f}" for d in comparison.differences if d.clear]
    where = f"On {comparison.dataset}, {comparison.other}"
    if not clear:
        return f"{where} does not clearly differ from {comparison.base}."
    return f"{where} clearly differs from {comparison.base}: {', '.join(clear[:4])}{' and more' * (len(clear) > 4)}."
