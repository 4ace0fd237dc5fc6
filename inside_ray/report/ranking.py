"""The tables of methods that were ranked on labelled rows. They read a summary's findings, whatever the task."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter

from inside_ray.metrics.finding import Finding, Standing
from inside_ray.report.grid import Grid
from inside_ray.report.wording import auroc_of, counts, figure, in_short, judged, listed

Entry = dict[str, Any]  # a metric of summary.json
_FINDINGS = TypeAdapter(list[Finding])


def findings_of(summary: Mapping[str, Any]) -> list[Finding]:
    return _FINDINGS.validate_python(summary.get("findings", []))


def by_rule(findings: Sequence[Finding]) -> list[list[Finding]]:
    """For each data set and task, its findings under each rule. The first is the one that is put into words."""
    together: dict[object, list[Finding]] = {}
    for finding in findings:
        together.setdefault((finding.dataset, finding.nouns), []).append(finding)
    return list(together.values())


def ranking_grid(findings: Sequence[Finding], entries: Sequence[Entry]) -> Grid:
    """One data set's, with a column for each rule."""
    first = findings[0]
    nouns, columns = first.nouns, [{one.method: auroc_of(one) for one in own.standings} for own in findings]
    rows = [[one.method, *(column.get(one.method, "-") for column in columns)] for one in first.standings]
    foot = [
        [f"{nouns.right} / {nouns.wrong} {nouns.rows}", *(f"{own.right:,} / {own.wrong:,}" for own in findings)],
        ["finding", *map(in_short, findings)],
    ]
    if all(shares := [_measures(own, entries).get(("model", "accuracy")) for own in findings]):
        foot.insert(1, [f"share {nouns.right}", *(figure(share) for share in shares if share)])
    notes = [f"AUROC is 0.5 by chance and 1 at best. {_brackets(findings)}"]
    if trivial := [one.method for one in first.standings if one.trivial]:
        notes.append(f"Trivial, and here to be beaten: {listed(trivial)}.")
    ranked = {one.method for one in first.standings}
    own = (entry for (_, name), entry in _measures(first, entries).items() if name == "auroc")
    notes += [f"{entry['method']} scored no row." for entry in own if entry["method"] not in ranked]
    header = [nouns.methods.removesuffix("s"), *(f"AUROC, {own.rule}" if own.rule else "AUROC" for own in findings)]
    return Grid(first.dataset, header, rows, notes, foot)


def _brackets(findings: Sequence[Finding]) -> str:
    if findings[0].kind == "too_few":
        return "The lines are in no order: with so few rows, a figure without brackets is mostly luck."
    few = " A figure without them rests on too few rows." * any(own.kind == "too_few" for own in findings)
    return f"Brackets hold 95% intervals.{few}"


def detail_grids(findings: Sequence[Finding], entries: Sequence[Entry], costs: Mapping[str, Entry]) -> Iterator[Grid]:
    """Under the first rule. `costs` says what each method reads, and its seconds."""
    first = findings[0]
    found, method = _measures(first, entries), first.nouns.methods.removesuffix("s")
    if first.kind == "too_few" or not all((one.method, "auprc") in found for one in first.standings):
        return
    on = f"On {counts(first)}{judged(first)}."
    others = {"best": "the highest", **{one.method: one.method for one in first.standings if one.trivial}}

    def gap(method: str, key: str) -> str:
        is_itself = method == (first.standings[0].method if key == "best" else key)
        return "" if is_itself else figure(found[method, f"auroc_vs_{key}"], signed=True)

    rows = [[one.method, _place(first, one), *(gap(one.method, key) for key in others)] for one in first.standings]
    header = [method, "where it stands", *(f"AUROC minus {name}" for name in others.values())]
    strict = "The second column allows for the number of comparisons, so it is stricter than a 95% interval."
    yield Grid(f"{first.dataset}: differences in AUROC", header, rows, [f"{on} {strict}", *_rule_changes(findings)])
    rows = [
        [one.method, *(figure(found[one.method, key]) for key in ("auprc", "prr", "ece"))] for one in first.standings
    ]
    chance = ["chance", f"{first.wrong / (first.wrong + first.right):.3f}", "0.000", ""]
    header = [method, "AUPRC", "rejection gain", "calibration error"]
    if costs:
        header += ["seconds per question", "what it reads"]
        rows = [[*row, *_cost(costs.get(row[0]))] for row in rows]
        chance += ["", ""]
    yield Grid(f"{first.dataset}: more measures", header, rows, [on], [chance])


def _measures(finding: Finding, entries: Sequence[Entry]) -> dict[tuple[str, str], Entry]:
    own = (entry for entry in entries if (entry["dataset"], entry["rule"]) == (finding.dataset, finding.rule))
    return {(entry["method"], entry["metric"]): entry for entry in own}


def _place(finding: Finding, standing: Standing) -> str:
    if not standing.beats_chance:
        return "not clearly above chance"
    if standing.behind:
        return "behind"
    return "leads" if finding.leader else "among the best"


def _cost(cost: Entry | None) -> tuple[str, str]:
    if cost is None:
        return "-", "the stored text"
    return f"{cost['seconds']:.3g}", "the answer" if cost["reads_answer"] else "the question only"


def _rule_changes(findings: Sequence[Finding]) -> Iterator[str]:
    from scipy.stats import kendalltau

    first, *others = ({one.method: one.auroc.value for one in own.standings} for own in findings)
    for finding, other in zip(findings[1:], others, strict=True):
        if finding.kind == "too_few" or other.keys() != first.keys():
            continue
        if min(len(set(own.values())) for own in (first, other)) > 1:
            tau = kendalltau(list(first.values()), [other[method] for method in first]).statistic
            scale = "Kendall's tau, which is 1 for the same order"
            yield f'The order by the rule "{finding.rule}" agrees with this one at {tau:.2f} ({scale}).'
