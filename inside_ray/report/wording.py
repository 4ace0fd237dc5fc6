"""Figures and findings in words, the same for the terminal, the page and a table's notes."""

from collections.abc import Sequence

from inside_ray.metrics.bootstrap import Estimate, Metric
from inside_ray.metrics.finding import Finding, Standing
from inside_ray.metrics.labels import LEAST_GROUPS, LEAST_OF_EACH, Labels
from inside_ray.metrics.sample_counts import Point

MOST_NAMED = 4
MOST_ROWS_ASKED = 100_000
IN_SHORT = {"leads": "one leads", "tied": "no clear best", "chance": "nothing beats chance", "too_few": "too few rows"}
NO_INTERVAL = (
    f"A figure without brackets rests on too few rows for an interval, such as under {LEAST_OF_EACH} of a kind."
)


def figure(estimate: Estimate | Metric, form: str = ".3f") -> str:
    if estimate.value is None:
        return "-"
    interval = "" if estimate.low is None else f" [{estimate.low:{form}}, {estimate.high:{form}}]"
    return f"{estimate.value:{form}}{interval}"


def right_and_wrong(counted: Finding | Labels | Metric) -> str:
    return "" if counted.right is None else f"{counted.right:,} / {counted.wrong:,}"


def rows_in_words(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def counts(finding: Finding) -> str:
    """The rows of each class, and where their labels come from."""
    nouns = finding.nouns
    rows = f"{finding.right:,} {nouns.right} and {finding.wrong:,} {nouns.wrong} {nouns.rows}"
    if finding.rule == "given":
        return f"{rows}, by the file's own labels"
    return f'{rows}, by the rule "{finding.rule}"' if finding.rule else rows


def cheapest_sentence(dataset: str, best: Point, cheapest: Point, gap: Estimate) -> str:
    def named(point: Point) -> str:
        samples = "1 sample" if point.k == 1 else f"{point.k or 'no'} samples"
        figures = f"AUROC {point.auroc:.3f}, {point.seconds:.2g} seconds per row"
        return f"{point.method} with {samples} ({figures})"

    worse = f"clearly worse than {named(best)}"
    if cheapest == best:
        return f"On {dataset}, every cheaper choice is {worse}, or not clearly above chance."
    choice = f"{named(cheapest)}: {figure(gap, '+.3f')}"
    return f"On {dataset}, the cheapest choice that is not {worse} is {choice}."


def sentence(finding: Finding) -> str:
    if not finding.rows:
        unranked = f"so the {finding.nouns.methods} are not ranked"
        return f"On {finding.dataset}, no scored row has a reference or a label, {unranked}."
    says = {"leads": _leads, "tied": _tied, "chance": _chance, "too_few": _too_few}[finding.kind]
    return f"On {finding.dataset} ({counts(finding)}), {says(finding)}"


def _leads(finding: Finding) -> str:
    top, *others = finding.standings
    auroc = f"AUROC {figure(top.auroc)}"
    if not others:
        return f"{top.method} beats chance: {auroc}."
    if top.trivial:
        return f"the trivial baseline {top.method} leads: {auroc}. Everything else does clearly worse."
    rivals = [standing.method for standing in others if not standing.trivial]
    beaten = ["chance", "the trivial baselines"] if len(rivals) < len(others) else ["chance"]
    beaten += rivals if len(rivals) < 2 else [f"the other {finding.nouns.methods}"]
    return f"{top.method} leads: {auroc}, clearly above {listed(beaten)}."


def _tied(finding: Finding) -> str:
    front = finding.front
    low, high = (f"{standing.auroc.value:.3f}" for standing in (front[-1], front[0]))
    figures = f"AUROC {high}" if low == high else f"AUROC {low} to {high}"
    said = [f"{_named(front)} can't be told apart: {figures}."]
    above = [standing for standing in finding.standings if standing.beats_chance]
    if all(standing.beats_chance for standing in front):
        said.append("Each beats chance.")
    else:
        said.append(f"Only {_named(above)} clearly {'beats' if len(above) == 1 else 'beat'} chance.")
    trivial = [standing for standing in front if standing.trivial]
    if trivial and len(trivial) < len(front):
        said.append(f"The highest is not clearly above the trivial {_named(trivial)}.")
    elif trivial:
        said.append("They are trivial baselines, and everything else does clearly worse.")
    more = _more_rows(finding, "If the gaps are real, about {} rows would show a leader.")
    return " ".join(said) + more


def _chance(finding: Finding) -> str:
    """The highest is not named: it would be read as the winner."""
    top = finding.standings[0].auroc
    tried = len(finding.standings)
    highest = f"The highest of {tried} AUROCs" if tried > 1 else "The AUROC"
    luck = "which luck can give among so many" if (top.low or 0) > 0.5 else "where chance is 0.5"
    more = _more_rows(finding, "If that figure is real, about {} rows would show it.")
    return f"nothing beats chance. {highest} is {figure(top)}, {luck}.{more}"


def _too_few(finding: Finding) -> str:
    nouns = finding.nouns
    scarcer = min(finding.wrong, finding.right)
    if not finding.standings:
        return f"the {nouns.methods} cannot be ranked: none of them scored a row."
    needed = f"{LEAST_OF_EACH} {nouns.right} and {LEAST_OF_EACH} {nouns.wrong} {nouns.rows}"
    if scarcer >= LEAST_OF_EACH:
        needed = f"{nouns.right} and {nouns.wrong} {nouns.rows} on {LEAST_GROUPS} different {nouns.groups} each"
    rows = f"{'about' if scarcer else 'at least'} {finding.rows_needed:,} rows"
    return (
        f"there are too few rows, so the {nouns.methods} cannot be ranked and get no interval. "
        f"That takes {needed}: at this rate, {rows}."
    )


def _more_rows(finding: Finding, text: str) -> str:
    needed = finding.rows_needed
    return " " + text.format(f"{needed:,}") if needed and needed <= MOST_ROWS_ASKED else ""


def _named(standings: Sequence[Standing]) -> str:
    names = [standing.method for standing in standings]
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} others"]
    return listed(names)
