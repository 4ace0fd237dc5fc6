"""A run's detectors scored again on the first 1 to 10 of its stored samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, Method
from inside_ray.metrics.answers import BASELINES, numbers, passage_groups
from inside_ray.metrics.labels import Labels
from inside_ray.metrics.sample_counts import MOST_SAMPLES_TRIED, Option, SampleCounts, sample_counts
from inside_ray.models.helpers import Helpers
from inside_ray.records import Generation, Unscored
from inside_ray.runs.folder import SIGNALS, read_parquet
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.costs import detector_costs, sample_tokens
from inside_ray.tasks.answers.signals import generations_of

MOST_ROWS = 1000  # of a data set, from its start
# Those that need no second model. The others stand in the comparison with all their samples.
_QUICK = ("eigenscore", "effective_rank", "ln_entropy", "lexical_similarity", "answer_overlap", "distinct_answers")


def with_fewer_samples(
    run: StoredRun, rows: pa.Table, methods: Mapping[str, Method], cost: Mapping[str, float], all_rows: int
) -> SampleCounts | None:
    """Of one data set's `rows`, under the run's first rule. None where there are too few labels, or no signals."""
    stored = {name: numbers(rows, f"score_{name}") for name in methods}
    stored = {name: scores for name, scores in stored.items() if np.isfinite(scores).any()}
    correct = numbers(rows, f"correct_{run.config.rules[0]}")
    used = np.flatnonzero(np.isfinite([correct, *stored.values()]).all(axis=0))[:MOST_ROWS]
    rows = rows.take(used)
    labels = Labels(correct[used] == 0, passage_groups(rows))
    if not (labels.are_enough and stored.keys() & _QUICK and (generations := _generations(run, rows))):
        return None
    most, whole = run.config.sampling.k, detector_costs(methods, cost, all_rows)
    options = [
        Option(name, most * (Signal.SAMPLES in methods[name].needs), whole[name]["seconds"], scores[used])
        for name, scores in stored.items()
    ]
    helpers, tokens = Helpers(run.config.scoring), _tokens(generations, most)
    for k in range(1, min(most, MOST_SAMPLES_TRIED + 1)):
        spared = cost.get("sample_tokens", 0) * (1 - _tokens(generations, k) / max(tokens, 1))
        saving = cost["sampling_seconds"] * spared / max(cost["tokens_forwarded"], 1) / all_rows
        evidence = [Evidence("", None, one.answer, one.samples[:k], run.config, helpers) for one in generations]
        for name in (name for name in _QUICK if name in stored):
            scores = list(map(methods[name].score, evidence))
            if not any(isinstance(score, Unscored) for score in scores):
                options.append(Option(name, k, whole[name]["seconds"] - saving, np.array(scores, float)))
    options.sort(key=lambda option: (option.method in BASELINES, option.method, option.k))
    return sample_counts(options, labels)


def _generations(run: StoredRun, rows: pa.Table) -> list[Generation]:
    """Those of these rows, in their order; or none, if the run has not kept them all."""
    keys = _keys(rows)
    found: dict[tuple[str, int], Generation | Unscored] = {}
    wanted = set(keys)
    for path in run.folder.parts(SIGNALS).values():
        if any(own := [key in wanted for key in _keys(read_parquet(path, ["dataset", "position"]))]):
            part = read_parquet(path).filter(own)
            found |= dict(zip(_keys(part), generations_of(part), strict=True))
    generations = [one for key in keys if isinstance(one := found.get(key), Generation)]
    return generations if len(generations) == len(keys) else []


def _keys(rows: pa.Table) -> list[tuple[str, int]]:
    return list(zip(rows["dataset"].to_pylist(), rows["position"].to_pylist(), strict=True))


def _tokens(generations: Sequence[Generation], k: int) -> int:
    return sum(sample_tokens(replace(one, samples=one.samples[:k], clipped=one.clipped[:k])) for one in generations)
