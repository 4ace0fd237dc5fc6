"""A run's detectors scored again on the first 1 to 10 of its stored samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from inside_ray.components import Signal
from inside_ray.detectors.registry import Evidence, Method
from inside_ray.metrics.answers import BASELINES, labelled_scores
from inside_ray.metrics.sample_counts import Option, SampleCounts, sample_counts
from inside_ray.models.helpers import Helpers
from inside_ray.records import Generation, Unscored
from inside_ray.runs.folder import SIGNALS, read_parquet
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.costs import detector_costs, sample_tokens
from inside_ray.tasks.answers.signals import generations_of

MOST_SAMPLES_TRIED = 10
MOST_ROWS = 1000  # of a data set, from its start
# Those that need no second model. The others stand in the comparison with all their samples.
_QUICK = (
    *("doubt", "eigenscore", "effective_rank", "ln_entropy"),
    *("lexical_similarity", "answer_overlap", "distinct_answers"),
)


def with_fewer_samples(
    run: StoredRun, rows: pa.Table, methods: Mapping[str, Method], cost: Mapping[str, float], all_rows: int
) -> SampleCounts | None:
    """Of one data set's `rows`, under the first rule. None with too few labels, or no signals."""
    config = run.config
    if config.sampling.stop_early:  # each row has had as few as would do
        return None
    stored, used = labelled_scores("", rows, list(methods), config.rules[0])
    used = used[:MOST_ROWS]
    stored = stored.on(np.arange(len(used)))
    quick = [name for name in _QUICK if name in stored.scores]
    if not (stored.labels.are_enough and quick and (generations := _generations(run, rows.take(used)))):
        return None
    most = config.sampling.k
    costs = detector_costs(methods, cost, all_rows)
    options = [
        Option(name, most if Signal.SAMPLES in methods[name].needs else 0, costs[name]["seconds"], scores)
        for name, scores in stored.scores.items()
    ]
    helpers = Helpers(config.scoring)
    all_tokens = max(_tokens(generations, most), 1)
    for k in range(1, min(most, MOST_SAMPLES_TRIED + 1)):
        spared = cost.get("sample_tokens", 0) * (1 - _tokens(generations, k) / all_tokens)
        saving = cost["sampling_seconds"] * spared / max(cost["tokens_forwarded"], 1) / all_rows
        evidence = [
            Evidence("", None, row.answer, row.samples[:k], helpers, config.embedding, config.eigenscore)
            for row in generations
        ]
        for name in quick:
            method = methods[name]
            scores = [method.score(row.for_needs(method.needs)) for row in evidence]
            if not any(isinstance(score, Unscored) for score in scores):
                options.append(Option(name, k, costs[name]["seconds"] - saving, np.array(scores, float)))
    options.sort(key=lambda option: (option.method in BASELINES, option.method, option.k))
    return sample_counts(options, stored.labels)


def _generations(run: StoredRun, rows: pa.Table) -> list[Generation]:
    """Those of these rows, in their order; or none, if the run has not kept them all."""
    keys = _keys(rows)
    stored: dict[tuple[str, int], Generation | Unscored] = {}
    wanted = set(keys)
    for path in run.folder.batch_files(SIGNALS).values():
        if any(mask := [key in wanted for key in _keys(read_parquet(path, ["dataset", "position"]))]):
            signals = read_parquet(path).filter(mask)
            stored |= dict(zip(_keys(signals), generations_of(signals), strict=True))
    generations = [row for key in keys if isinstance(row := stored.get(key), Generation)]
    return generations if len(generations) == len(keys) else []


def _keys(rows: pa.Table) -> list[tuple[str, int]]:
    return list(zip(rows["dataset"].to_pylist(), rows["position"].to_pylist(), strict=True))


def _tokens(generations: Sequence[Generation], k: int) -> int:
    fewer = (replace(row, samples=row.samples[:k], clipped=row.clipped[:k]) for row in generations)
    return sum(map(sample_tokens, fewer))
