"""What is said of how many samples are enough."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter

from inside_ray.metrics.bootstrap import Estimate
from inside_ray.metrics.sample_counts import Point, SampleCounts
from inside_ray.report.ranking import by_rule, findings_of
from inside_ray.report.wording import figure

SAMPLE_COUNTS = "sample_counts"  # in summary.json, by data set


def counts_of(summary: Mapping[str, Any]) -> dict[str, SampleCounts]:
    """A detector is the cheapest choice only if it beats chance in the finding, which has seen all the rows."""
    counts = TypeAdapter(dict[str, SampleCounts]).validate_python(summary.get(SAMPLE_COUNTS, {}))
    above_chance = {
        (finding.dataset, standing.method)
        for finding, *_ in by_rule(findings_of(summary))
        for standing in finding.standings
        if standing.beats_chance
    }
    for dataset, own in counts.items():
        if own.cheapest and (dataset, own.cheapest.method) not in above_chance:
            counts[dataset] = replace(own, cheapest=None, gap=Estimate())
    return counts


def named(point: Point) -> str:
    return f"{point.method} with {point.k or 'no'} sample{'s' * (point.k != 1)}"


def cheapest_statements(summary: Mapping[str, Any], dataset: str) -> Iterator[str]:
    found = counts_of(summary).get(dataset)
    if not found or not found.cheapest:
        return
    cheapest, best = (
        f"{named(one)} (AUROC {one.auroc:.3f}, {one.seconds:.2g} seconds per row)"
        for one in (found.cheapest, found.best)
    )
    if found.cheapest == found.best:
        yield f"On {dataset}, every cheaper choice is clearly worse than {best}, or not clearly above chance."
    else:
        gap = figure(asdict(found.gap), signed=True)
        yield f"On {dataset}, the cheapest choice that is not clearly worse than {best} is {cheapest}: {gap}."
