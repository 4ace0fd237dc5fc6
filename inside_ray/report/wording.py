"""A finding in words, the same for the terminal, the page and a table's notes."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from inside_ray.metrics.finding import Finding, Standing
from inside_ray.metrics.labels import LEAST_GROUPS, LEAST_OF_EACH

MOST_NAMED, MOST_ROWS_ASKED = 4, 100_000
IN_SHORT = {"tied": "no clear best", "chance": "nothing beats chance", "too_few": "too few rows"}


def figure(entry: dict[str, Any], signed: bool = False) -> str:
    if entry["value"] is None:
        return "-"
    form = "+.3f" if signed else ".3f"
    interval = "" if entry["low"] is None else f" [{entry['low']:{form}}, {entry['high']:{form}}]"
    return f"{entry['value']:{form}}{interval}"


def auroc_of(standing: Standing) -> str:
    return figure(asdict(standing.auroc))


def counts(finding: Finding) -> str:
    nouns = finding.nouns
    return f"{finding.right:,} {nouns.right} and {finding.wrong:,} {nouns.wrong} {nouns.rows}"


def judged(finding: Finding) -> str:
    """Where the labels come from, to follow `counts`."""
    return {None: "", "given": ", by the file's own labels"}.get(finding.rule, f', by the rule "{finding.rule}"')


def in_short(finding: Finding) -> str:
    return f"{finding.leader} leads" if finding.leader else IN_SHORT[finding.kind]


def sentence(finding: Finding) -> str:
    if not finding.wrong + finding.right:
        methods = finding.nouns.methods
        return f"On {finding.dataset}, no scored row has a reference or a label, so the {methods} are not ranked."
    says = {"leads": _leads, "tied": _tied, "chance": _chance, "too_few": _too_few}[finding.kind]
    return f"On {finding.dataset} ({counts(finding)}{judged(finding)}), {says(finding)}"


def _leads(finding: Finding) -> str:
    top, *others = finding.standings
    if not others:
        return f"{top.method} beats chance: AUROC {auroc_of(top)}."
    if top.trivial:
        return f"the trivial baseline {top.method} leads: AUROC {auroc_of(top)}. Everything else does clearly worse."
    rivals = [one.method for one in others if not one.trivial]
    beaten = ["chance", *(["the trivial baselines"] if len(rivals) < len(others) else [])]
    beaten += [rivals[0] if len(rivals) == 1 else f"the other {finding.nouns.methods}"] if rivals else []
    return f"{top.method} leads: AUROC {auroc_of(top)}, clearly above {listed(beaten)}."


def _tied(finding: Finding) -> str:
    front = finding.front
    low, high = (f"{one.auroc.value:.3f}" for one in (front[-1], front[0]))
    figures = f"AUROC {high}" if low == high else f"AUROC {low} to {high}"
    said = [f"{_named(front)} can't be told apart: {figures}."]
    above = [one for one in finding.standings if one.beats_chance]
    if all(one.beats_chance for one in front):
        said.append("Each beats chance.")
    else:
        said.append(f"Only {_named(above)} clearly {'beats' if len(above) == 1 else 'beat'} chance.")
    trivial = [one for one in front if one.trivial]
    if trivial and len(trivial) < len(front):
        said.append(f"The highest is not clearly above the trivial {_named(trivial)}.")
    elif trivial:
        said.append("They are trivial baselines, and everything else does clearly worse.")
    return " ".join([*said, *_more_rows(finding, "If the gaps are real, about {} rows would show a leader.")])


def _chance(finding: Finding) -> str:
    """The highest is not named: it would be read as the winner."""
    top, tried = finding.standings[0], len(finding.standings)
    highest = f"The highest of {tried} AUROCs is {auroc_of(top)}" if tried > 1 else f"The AUROC is {auroc_of(top)}"
    luck = ", which luck can give among so many" if (top.auroc.low or 0) > 0.5 else ", where chance is 0.5"
    more = _more_rows(finding, "If that figure is real, about {} rows would show it.")
    return " ".join([f"nothing beats chance. {highest}{luck}.", *more])


def _too_few(finding: Finding) -> str:
    nouns, scarcer = finding.nouns, min(finding.wrong, finding.right)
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


def _more_rows(finding: Finding, text: str) -> list[str]:
    needed = finding.rows_needed
    return [text.format(f"{needed:,}")] if needed and needed <= MOST_ROWS_ASKED else []


def _named(standings: Sequence[Standing]) -> str:
    names = [one.method for one in standings]
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} others"]
    return listed(names)


def listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
