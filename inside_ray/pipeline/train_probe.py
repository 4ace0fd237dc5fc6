"""`train probe`: from stored runs to a fitted probe, and a run of its held-out predictions. It needs no Ray."""

import hashlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy.special import expit

from inside_ray.config.load import changed
from inside_ray.config.schema import Config
from inside_ray.detectors.choice import LEARNED
from inside_ray.detectors.risk import RISK
from inside_ray.errors import InsideRayError
from inside_ray.metrics.answers import numbers
from inside_ray.models.linear_probe import PROBE_FILE, Probe, question_digest
from inside_ray.pipeline.open_run import Destination, Outcome, open_run
from inside_ray.planning.parts import scorer_part
from inside_ray.plugins import load_plugins
from inside_ray.records import Floats, Generation, embedding_name
from inside_ray.runs.damage import check_signals
from inside_ray.runs.folder import ANSWERS, SIGNALS, new_manifest, read_parquet
from inside_ray.runs.stored import StoredRun
from inside_ray.tasks.answers.fingerprint import scores_fingerprint
from inside_ray.tasks.answers.signals import generations_of
from inside_ray.tasks.answers.table import answers_schema
from inside_ray.tasks.registry import measure
from inside_ray.training.probe import FOLDS, LEAST_OF_EACH, fit_both, folds_of, held_out_odds


def train_probe(config: Config, destination: Destination) -> Outcome:
    runs = [StoredRun.open(name) for name in config.data.sources]
    first = runs[0].config
    holds_for = scores_fingerprint(runs[0]).without("probe")  # it reads none that its runs were scored with
    states = [state for run in runs for state in _states(run)]
    for stored in runs:
        holds_for.check(str(runs[0].folder.path), scores_fingerprint(stored))
    shared = [name for name in first.detectors if all(name in run.config.detectors for run in runs)]
    detectors = [name for name in shared if name not in (*LEARNED, RISK)]
    rule = config.train.rule or first.rules[0]
    rules = [name for name in dict.fromkeys((rule, *first.rules)) if all(name in run.config.rules for run in runs)]
    if rule not in rules:
        raise InsideRayError(f"not every run was judged by the rule {rule}. Choose another with train.rule")
    config = changed(config, dict(holds_for.settings)).replace(
        detectors=[*LEARNED[::-1], *detectors], rules=rules, clipping=config.clipping.replace(source="off")
    )
    load_plugins(config.plugins or first.plugins)
    schema = answers_schema(scorer_part(config))
    schema = schema.remove(schema.get_field_index("cut_off"))  # no such answer has a label to learn from
    rows = _answers(runs, schema)
    read = len(rows)

    scores = np.column_stack([np.zeros((len(rows), 0)), *(numbers(rows, f"score_{name}") for name in detectors)])
    correct = numbers(rows, f"correct_{rule}")
    has_state = np.array([state is not None and np.isfinite(state).all() for state in states])
    used = np.flatnonzero(np.isfinite(scores).all(1) & np.isfinite(correct) & has_state)[: config.limit]
    rows = rows.take(used)
    wrong = correct[used] == 0
    digests = list(map(question_digest, rows["question"].to_pylist(), rows["context"].to_pylist()))
    groups = [passage or digest for passage, digest in zip(rows["passage"].to_pylist(), digests, strict=True)]
    if min(wrong.sum(), (~wrong).sum()) < LEAST_OF_EACH or len(set(groups)) < FOLDS:
        raise InsideRayError(
            f"no usable rows: a probe needs {LEAST_OF_EACH} right and {LEAST_OF_EACH} wrong answers, on {FOLDS} "
            f"passages or questions. Under {rule} there are {(~wrong).sum()} and {wrong.sum()}, on {len(set(groups))}"
        )
    data = np.array([states[at] for at in used], float), scores[used], wrong, folds_of(groups, config.seed)
    digest = hashlib.sha256(b"".join(array.tobytes() for array in data)).hexdigest()

    manifest = new_manifest("train probe", config, {**holds_for.digests, "data": digest})
    with open_run(manifest, destination, config.tracking) as run:
        if not run.is_finished:
            for name, odds in zip(LEARNED, held_out_odds(*data).T, strict=True):
                rows = rows.append_column(f"score_{name}", pa.array(expit(odds)))
            probe = Probe(*fit_both(*data), tuple(detectors), holds_for, frozenset(digests))
            run.folder.write(PROBE_FILE, probe.save)
            run.folder.write_batch(ANSWERS, "held-out", rows.select(schema.names))
            method = f"in {FOLDS} folds, under {rule}"
            run.note(f"Each row's probe and combination were fitted without it or its passage, {method}.")
            if left_out := read - len(used):
                run.note(f"{left_out} rows were left out: they have no score or no label, or are past --limit.")
            # What the detectors cost is in the runs that they come from.
            run.finish(measure(StoredRun.unfinished(run.folder, run.manifest)) | {"detectors": {}})
        return run.track()


def _answers(runs: Sequence[StoredRun], schema: pa.Schema) -> pa.Table:
    """The runs' rows, without the scores that are to be learned."""
    learned = [f"score_{name}" for name in LEARNED]
    columns = [name for name in schema.names if name not in learned]
    rows = pa.concat_tables(run.folder.read(ANSWERS).select(columns) for run in runs)
    if rows.group_by(["dataset", "position"]).aggregate([]).num_rows < len(rows):
        raise InsideRayError("two of the runs hold the same rows of one data set. Give each set once")
    return rows


def _states(run: StoredRun) -> list[Floats | None]:
    """Each answer's embedding, in the order of the run's answers."""
    name = embedding_name(run.config.embedding.pooling, run.config.embedding.layer or 0)
    states = {}
    check_signals(run.folder)
    for path in run.folder.batch_files(SIGNALS).values():
        batch = read_parquet(path)
        keys = zip(batch["dataset"].to_pylist(), batch["position"].to_pylist(), strict=True)
        for key, answered in zip(keys, generations_of(batch), strict=True):
            states[key] = answered.answer.embeddings.get(name) if isinstance(answered, Generation) else None
    if all(state is None for state in states.values()):
        raise InsideRayError(f"{run.folder.path} holds no hidden states: train a probe on runs of `eval` or `score`")
    return [states[key] for key in sorted(states)]
