"""A comparison in tables and in words, the same for `compare`, `report` and the page."""

from collections.abc import Iterator, Sequence

from inside_ray.metrics.change import MATTERS, Change
from inside_ray.report.compare import Comparison
from inside_ray.report.grid import SHOWN_CHARACTERS, Grid
from inside_ray.report.listing import Item, row_name, shortened
from inside_ray.report.wording import MOST_NAMED, NO_INTERVAL, figure, listed, rows_in_words
from inside_ray.runs.stored import StoredRun


def comparison_grids(comparison: Comparison) -> Iterator[Grid]:
    if comparison.change:
        yield _failures_grid(comparison, comparison.change)
    if comparison.differences:
        yield _measures_grid(comparison)


def worsened_grid(comparison: Comparison, most: int) -> Grid | None:
    """The riskiest first, and unscored ones last."""
    if not comparison.worsened or not (count := len(comparison.worsened[0])):
        return None
    left, right = comparison.worsened
    if comparison.text == "summary":
        order = (-right["risk"].fill_null(-1).to_numpy()).argsort(kind="stable")
        left, right = left.take(order), right.take(order)
    pairs = zip(left.slice(0, most).to_pylist(), right.slice(0, most).to_pylist(), strict=True)
    text = comparison.text
    rows = [[row_name(new), new.get("question"), old[text], new[text], _why(new, text)] for old, new in pairs]
    header = ["id", "question", comparison.base, comparison.other, "why"]
    used = [at for at in range(len(header)) if any(row[at] for row in rows)]
    cells = [[shortened(row[at], SHOWN_CHARACTERS) for at in used] for row in rows]
    title = f"{rows_in_words(count)}{comparison.of_dataset} got worse"
    notes = [f"These are the first {most:,}."] if count > most else []
    return Grid(title, [header[at] for at in used], cells, notes)


def comparison_statements(runs: Sequence[StoredRun], comparisons: Sequence[Comparison]) -> list[str]:
    """Of each later run against the first."""
    base, *others = runs
    said = list(dict.fromkeys(filter(None, map(_judges_sentence, comparisons))))
    said += [sentence for comparison in comparisons for sentence in _sentences(comparison)]
    said += dict.fromkeys(comparison.pairing for comparison in comparisons)
    compared = {comparison.other for comparison in comparisons}
    for other in others:
        if other.name not in compared and "history" not in other.summary:  # training has no rows
            said.append(f"Nothing is compared: {base.name} and {other.name} hold no rows of the same kind.")
    return said


def _judges_sentence(comparison: Comparison) -> str | None:
    return comparison.judged_apart and (
        f"The runs were judged differently: {comparison.judged_apart}. Their differences may be the judges' alone, "
        "so they are not compared as versions. For that, judge both in the same way."
    )


def _sentences(comparison: Comparison) -> Iterator[str]:
    base, other = comparison.base, comparison.other
    change = comparison.change
    rows = comparison.rows if change is None or not comparison.is_paired else change.rows
    where = f"On {rows_in_words(rows) if comparison.is_paired else 'all their rows'}{comparison.of_dataset}"
    if change and (not comparison.judged_apart or change.is_clear(comparison.tests)):
        shares = f"{change.after:.1%} are {comparison.failure}, against {change.before:.1%}: {_points(change)} points."
        if change.is_clear(comparison.tests):
            yield f"{where}, {other} is clearly {_way(change)} than {base}. {shares}"
        elif change.rows_needed > change.rows:
            yield (
                f"{where}, {other} and {base} can't be told apart. {shares} The rows are too few to show a change "
                f"of {100 * MATTERS:.0f} points: that would take about {change.rows_needed:,} in each run."
            )
        else:
            yield f"{where}, {other} and {base} can't be told apart. {shares}"
    if worse := [name for name in comparison.regressions if name in comparison.splits]:
        yield f"{other} is clearly worse for {listed(worse)}."
    if clear := [f"{row.measure} {row.change.value:+.3f}" for row in comparison.differences if row.clear]:
        named = "; ".join(clear[:MOST_NAMED]) + (" and more" if len(clear) > MOST_NAMED else "")
        yield f"{where}, {other} clearly differs from {base}: {named}."
    elif not change or comparison.judged_apart:
        is_measured = any(row.change.low is not None for row in comparison.differences)
        found = "can't be told apart" if is_measured else "have no measure with enough rows in common"
        yield f"{where}, {other} and {base} {found}."


def _way(change: Change) -> str:
    return "worse" if change.value > 0 else "better"


def _points(change: Change) -> str:
    value, low, high = (100 * (number or 0) for number in vars(change.estimate).values())
    return f"{value:+.1f} [{low:+.1f}, {high:+.1f}]"


def _failures_grid(comparison: Comparison, overall: Change) -> Grid:
    def row(name: str, change: Change, tests: int) -> list[str]:
        finding = "no clear change" if change.rows >= change.rows_needed else "too few rows"
        finding = _way(change) if change.is_clear(tests) else finding
        return [name, f"{change.rows:,}", f"{change.before:.1%}", f"{change.after:.1%}", _points(change), finding]

    rows = [row("all", overall, comparison.tests)]
    rows += [row(name, change, comparison.split_tests) for name, change in comparison.splits.items()]
    counted = "rows" if comparison.is_paired else "rows of the smaller run"
    header = ["", counted, comparison.base, comparison.other, "change in points [95% interval]", "finding"]
    title = f"{comparison.other} against {comparison.base}: rows{comparison.of_dataset} that are {comparison.failure}"
    notes = ["A group's finding allows for the number of groups, so it is stricter than its interval."]
    notes += [] if comparison.is_paired else ["A value that only one run has counts under all, and gets no line."]
    return Grid(title, header, rows, notes if comparison.splits else [])


def _measures_grid(comparison: Comparison) -> Grid:
    header = ["measure", comparison.base, comparison.other, "difference [95% paired interval]", "right / wrong rows"]
    rows = []
    for row in comparison.differences:
        change = figure(row.change, "+.3f") + (" *" if row.clear else "")
        rows.append([row.measure, f"{row.base:.3f}", f"{row.other:.3f}", change, row.counts])
    width = len(header) if any(row.counts for row in comparison.differences) else -1
    notes = []
    if any(row.clear for row in comparison.differences):
        notes.append("* A clear difference: too large for luck, even among this many measures.")
    if any(row.change.low is None for row in comparison.differences):
        notes.append(NO_INTERVAL)
    title = f"{comparison.other} against {comparison.base}, on the rows{comparison.of_dataset} that both scored"
    return Grid(title, header[:width], [row[:width] for row in rows], notes)


def _why(row: Item, text: str) -> str:
    if row["unscored"]:
        return f"unscored: {row['unscored']}"
    spans = row["spans"] if text == "summary" else None
    return "marked: " + "; ".join(row[text][span["start"] : span["end"]] for span in spans) if spans else ""
