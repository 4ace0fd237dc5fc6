"""The entries of a run's `summary.json`, read back as the types that wrote them."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import TypeAdapter

from inside_ray.metrics.bootstrap import Estimate, Metric
from inside_ray.metrics.finding import Finding
from inside_ray.metrics.sample_counts import SampleCounts
from inside_ray.metrics.true_rate import TrueRate

SAMPLE_COUNTS = "sample_counts"  # by data set
TRUE_RATE = "true_rate"  # likewise
WORDING = "wording"  # what the tagged texts and their sources are called
Summary = Mapping[str, Any]
Entry = TypeVar("Entry")
Key = TypeVar("Key", bound=Hashable)
_METRICS = TypeAdapter(list[Metric])
_FINDINGS = TypeAdapter(list[Finding])
_SAMPLE_COUNTS = TypeAdapter(dict[str, SampleCounts])
_TRUE_RATES = TypeAdapter(dict[str, TrueRate])


def metrics_of(summary: Summary) -> list[Metric]:
    return _METRICS.validate_python(summary["metrics"])


def true_rates_of(summary: Summary) -> dict[str, TrueRate]:
    return _TRUE_RATES.validate_python(summary.get(TRUE_RATE, {}))


def texts_of(summary: Summary) -> str:
    """What its tagged texts are called."""
    return summary.get(WORDING, {}).get("texts", "texts")


def findings_by_rule(summary: Summary) -> list[list[Finding]]:
    """For each data set and task, its findings under each rule."""
    findings = _FINDINGS.validate_python(summary.get("findings", []))
    return list(grouped(findings, lambda finding: (finding.dataset, finding.nouns)).values())


def main_findings(summary: Summary) -> list[Finding]:
    """Those under the first rule, which are put into words."""
    return [findings[0] for findings in findings_by_rule(summary)]


def sample_counts_of(summary: Summary, finding: Finding) -> SampleCounts | None:
    """The cheapest choice stands only if it beats chance in the finding, which saw all the rows."""
    counts = _SAMPLE_COUNTS.validate_python(summary.get(SAMPLE_COUNTS, {})).get(finding.dataset)
    above_chance = [standing.method for standing in finding.standings if standing.beats_chance]
    if counts and counts.cheapest and counts.cheapest.method not in above_chance:
        return replace(counts, cheapest=None, gap=Estimate())
    return counts


def grouped(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    groups: dict[Key, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(key(entry), []).append(entry)
    return groups
