"""`doubt` beside EigenScore and `sequence_nll`, and what stopping early would cost it, on runs of `eval`.

    python benchmarks/doubt.py runs/squad runs/triviaqa

The runs must have all their samples, and no model is loaded. Differences are paired, by the rule `contains`.
"""

import argparse
from collections.abc import Sequence
from math import hypot
from statistics import fmean

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inside_ray.config.schema import Sampling
from inside_ray.detectors.doubt import doubt
from inside_ray.metrics.answers import labelled_scores
from inside_ray.metrics.auroc import TAIL, Auroc, Gap
from inside_ray.metrics.bootstrap import Estimate
from inside_ray.records import Generation, QARow
from inside_ray.report.wording import figure
from inside_ray.runs.folder import ANSWERS, SIGNALS, RunFolder
from inside_ray.runs.tables import rows_of
from inside_ray.sampling.rounds import Written, in_rounds
from inside_ray.sampling.settings import SamplerSettings
from inside_ray.tasks.answers.finals import has_enough_samples
from inside_ray.tasks.answers.signals import generations_of

GAPS = [("doubt", "eigenscore"), ("doubt", "sequence_nll"), ("stopping early", "doubt"), ("4 samples", "doubt")]


def stopped_early(rows: list[QARow], generations: list[Generation]) -> list[Generation]:
    """The sampler's own rounds, over the stored samples."""
    stored = dict(zip(rows, generations, strict=True))

    def write(asked: Sequence[QARow], part: slice) -> list[Written]:
        return [(stored[row].answer, *stored[row].samples)[part] for row in asked]

    settings = SamplerSettings(sampling=Sampling(k=len(generations[0].samples)), has_enough=has_enough_samples)
    return [result.generation for result in in_rounds(rows, settings, write)]


def measure(name: str, answers: pa.Table, signals: pa.Table) -> dict[str, Auroc]:
    table, used = labelled_scores(name, answers, ["eigenscore", "sequence_nll"], "contains")
    signals = signals.take(used)
    generations = generations_of(signals)
    fewer = stopped_early(rows_of(signals, QARow), generations)
    scores = {
        **table.scores,
        "doubt": [doubt(row.answer, row.samples) for row in generations],
        "stopping early": [doubt(row.answer, row.samples) for row in fewer],
        "4 samples": [doubt(row.answer, row.samples[:4]) for row in generations],
    }
    aurocs = {method: Auroc(np.array(values), table.labels) for method, values in scores.items()}
    print(f"{name}: {table.labels.right} right and {table.labels.wrong} wrong")
    for method, auroc in aurocs.items():
        print(f"  {method}: {figure(auroc.estimate())}")
    print(f"  samples a question, stopping early: {fmean(len(row.samples) for row in fewer):.2f}")
    return aurocs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=RunFolder)
    sets = []
    for run in parser.parse_args().runs:
        answers = run.read(ANSWERS)
        signals = run.read(SIGNALS)
        for name in answers["dataset"].unique().to_pylist():
            is_own = pc.field("dataset") == name
            sets.append(measure(name, answers.filter(is_own), signals.filter(is_own)))
    for first, second in GAPS:
        gaps = [Gap(aurocs[first], aurocs[second]) for aurocs in sets]
        mean = fmean(gap.value for gap in gaps)
        margin = hypot(*(gap.margin(TAIL) for gap in gaps)) / len(gaps)  # the sets are independent
        each = ", ".join(figure(gap.estimate(), "+.3f") for gap in gaps)
        print(f"{first} less {second}: {each}; mean {figure(Estimate(mean, mean - margin, mean + margin), '+.3f')}")


if __name__ == "__main__":
    main()
