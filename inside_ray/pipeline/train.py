"""`train tagger`, `train joint` and `train qlora` on Ray Train."""

import json
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ray
import ray.train
from pyarrow.fs import FSSpecHandler, PyFileSystem
from ray.util.queue import Empty, Queue
from upath import UPath

from inside_ray.actors.driver_files import DriverFiles
from inside_ray.components import MODEL_REVISION
from inside_ray.config.schema import Config
from inside_ray.data.readout import lines_of
from inside_ray.data.scan import scan_rows
from inside_ray.data.sources import Reading
from inside_ray.errors import InsideRayError
from inside_ray.metrics.bootstrap import Metric
from inside_ray.models.hub import describe_model
from inside_ray.pipeline.open_run import Destination, Outcome, open_run
from inside_ray.pipeline.resources import Scale, pool_for, reserved_cpus
from inside_ray.pipeline.session import ray_session
from inside_ray.planning.hardware import check_unsplit
from inside_ray.records import TextRow
from inside_ray.runs.folder import CHECKPOINTS, new_manifest
from inside_ray.runs.run import Run
from inside_ray.stores import Location, remove_folder
from inside_ray.taggers.calibration import CALIBRATION_FILE
from inside_ray.taggers.trained_on import TRAINED_ON_FILE, TrainedOn
from inside_ray.training.examples import Case, cases_of, has_peoples_labels, taught_and_held_out
from inside_ray.training.kinds import build_training, check_start, with_defaults
from inside_ray.training.settings import TrainingSettings

# In the last checkpoint:
_MODEL = "model"
_RECORD = "record.json"
RETRIES = 3  # from the last checkpoint: to Ray, a spot node that is taken back has simply failed


@dataclass(frozen=True)
class _Job:
    kind: str
    settings: TrainingSettings
    train: list[Case]
    held_out: list[Case]

    @property
    def learns_tags(self) -> bool:
        return self.kind == "tagger" or (self.kind == "joint" and bool(self.settings.train.tag_weight))


def train(kind: str, config: Config, destination: Destination) -> Outcome:
    if config.executor == "local":
        raise InsideRayError(f"`train {kind}` runs on Ray Train: leave executor unset")
    if config.model.gpu_gb or config.model.cpu_gb:
        raise InsideRayError("training cannot offload weights: leave model.gpu_gb and model.cpu_gb unset")
    check_unsplit(config.model)
    config = config.replace(train=with_defaults(kind, config.train), workers=config.workers or 1)
    start = describe_model(config.model.replace(name=config.train.model))
    check_start(kind, str(config.train.model), start)
    scan = scan_rows(config.data, Reading.SUMMARIES, config.limit, config.draw)
    rows = [row for row in scan.summaries.without(set()) if isinstance(row, TextRow)]
    # Such a row's source lacks what could not be read, so its label would teach the wrong thing.
    unreadable = Counter(row.unreadable for row in rows if row.unreadable)
    taught, held_out = taught_and_held_out([row for row in rows if not row.unreadable], config.train.held_out)
    settings = TrainingSettings(config.train, config.model, config.prompt, config.seed)
    job = _Job(kind, settings, cases_of(taught), cases_of(held_out))
    if not job.train or not job.held_out:
        raise InsideRayError(
            f"no usable rows in {', '.join(config.data.sources)}: training needs a source with a text to "
            "learn from and another to hold out, and takes none from a test part, nor any that cannot be read"
        )
    destination.say(lines_of(scan.readouts))
    inputs = {
        "data": scan.digest,
        MODEL_REVISION: start.revision,
        "number of workers": str(config.workers),  # it sets the size of a step
    }
    trained_on = TrainedOn.of(
        weights=[case.source for case in job.train],
        thresholds=[case.source for case in job.held_out if job.learns_tags],
    ).after(TrainedOn.read(Path(str(config.train.model))))
    used = sum(bool(row.source.strip() and row.text.strip()) for row in taught + held_out)

    with open_run(new_manifest(f"train {kind}", config, inputs), destination, config.tracking) as run:
        if not run.is_finished:
            run.folder.write(TRAINED_ON_FILE, trained_on.save)
            with ray_session():
                record = _fit(job, Scale(config.workers), run)
            for note in _notes(job, left_out=len(rows) - used - unreadable.total()) + record["notes"]:
                run.note(note)
            counts = {"read": len(rows), "scored": used, "unscored": len(rows) - used}
            results = {"metrics": _metrics(kind, record["history"]), "history": record["history"]}
            run.finish({"rows": counts, "unscored": dict(unreadable)} | results)
        outcome = run.track()
    remove_folder(destination.folder.path / CHECKPOINTS)  # several times the finished model's size
    return outcome


def _notes(job: _Job, left_out: int) -> list[str]:
    notes = [f"{len(job.train)} sources were for training, and {len(job.held_out)} were held out."]
    if job.learns_tags and not has_peoples_labels(job.held_out):
        notes.append(
            "No held-out row has people's labels, so the tags are not measured. The thresholds were chosen on "
            f"{'model-labelled rows' if any(case.labelled for case in job.held_out) else 'planted errors'}."
        )
    if left_out:
        notes.append(f"{left_out} rows were left out: they are empty, in a test part, or past train.held_out.")
    return notes


def _metrics(kind: str, history: list[dict[str, float]]) -> list[dict[str, Any]]:
    before = {name: value for name, value in history[0].items() if name.endswith("_before")}
    return [
        asdict(Metric("held_out", kind, None, name.removeprefix("held_out_"), value))
        for name, value in (before | history[-1]).items()
        if name.startswith("held_out_")
    ]


def _fit(job: _Job, scale: Scale, run: Run) -> dict[str, Any]:
    from ray.train.torch import TorchTrainer

    pool = pool_for(scale, job.settings.model)
    # With the device named, a worker whose PyTorch finds no GPU fails, and does not train on its CPU.
    model = job.settings.model.replace(device="cuda" if pool.gpus else "cpu")
    job = replace(job, settings=replace(job.settings, model=model))
    files = DriverFiles([str(job.settings.train.model), job.settings.train.corruptor])
    checkpoints = run.folder.path.absolute() / CHECKPOINTS
    if not run.folder.has_results():  # Ray Train would take up the state of a failed attempt
        remove_folder(checkpoints)
    # For the progress bar. On the driver's node, it outlives any worker's.
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    steps = Queue(actor_options={"num_cpus": 0, "label_selector": here})
    trainer = TorchTrainer(
        _worker,
        train_loop_config={"job": ray.put(job), "files": files, "threads": pool.threads, "steps": steps},
        scaling_config=ray.train.ScalingConfig(
            num_workers=pool.workers, use_gpu=bool(pool.gpus), resources_per_worker={"CPU": reserved_cpus(pool)}
        ),
        # The name is the same each time, which is what makes Ray Train resume from this folder.
        run_config=ray.train.RunConfig(
            name=job.kind,
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=1),
            failure_config=ray.train.FailureConfig(max_failures=RETRIES),
            **_storage(checkpoints),
        ),
    )
    over = threading.Event()
    watcher = threading.Thread(target=_watch, args=(steps, run, over), daemon=True)
    watcher.start()
    try:
        result = trainer.fit()
    except SystemExit:  # how Ray Train ends on Ctrl-C, with a status of 0
        raise KeyboardInterrupt from None
    finally:
        over.set()
        watcher.join(timeout=5)
    with result.checkpoint.as_directory() as last:
        # The files that mark a folder as a finished model go in last.
        marks = ("config.json", CALIBRATION_FILE)
        for path in sorted(Path(last, _MODEL).iterdir(), key=lambda path: path.name.endswith(marks)):
            run.folder.write(path.name, partial(shutil.copyfile, path))
        return json.loads(Path(last, _RECORD).read_bytes())


def _storage(folder: Location) -> dict[str, Any]:
    if not isinstance(folder, UPath):
        return {"storage_path": str(folder)}
    return {"storage_path": folder.path, "storage_filesystem": PyFileSystem(FSSpecHandler(folder.fs))}


def _watch(steps: Queue, run: Run, over: threading.Event) -> None:
    while not over.is_set():
        with suppress(Empty):
            run.progress.update(*steps.get(timeout=0.5))
            run.spend()


def _worker(arguments: dict[str, Any]) -> None:
    import torch

    job: _Job = ray.get(arguments["job"])
    torch.set_num_threads(arguments["threads"])
    context = ray.train.get_context()
    rank = context.get_world_rank()
    first = rank == 0
    locate = arguments["files"].locate
    train = job.settings.train
    settings = replace(job.settings, train=train.replace(model=locate(train.model), corruptor=locate(train.corruptor)))
    training = build_training(job.kind, settings, job.train, job.held_out, rank, context.get_world_size())
    loop = training.loop
    if checkpoint := ray.train.get_checkpoint():
        with checkpoint.as_directory() as stored:
            loop.restore(Path(stored))
        training.notes.append(f"Training was resumed after step {loop.step}.")
    last_ended = time.perf_counter()
    while not loop.is_over:
        point = training.advance()
        ended = time.perf_counter()
        point["seconds"] = ended - last_ended
        last_ended = ended
        if first:
            activity = f"training, loss {point['loss']:.2f}"
            if loop.step == loop.steps - 1:  # on a CPU the bar now stands for minutes
                activity += "; next, the last step and the final measuring"
            arguments["steps"].put((activity, loop.step, loop.steps))
            sys.stdout.write(f"{point}\n")  # Ray Train's own `print` says everything twice
        if loop.step % train.checkpoint_steps == 0 or loop.is_over:
            loop.check_agreement()
            with tempfile.TemporaryDirectory() as draft:
                if first:
                    loop.save(Path(draft))
                if first and loop.is_over:
                    training.save(Path(draft, _MODEL))
                    Path(draft, _RECORD).write_text(json.dumps({"history": loop.history, "notes": training.notes}))
                ray.train.report(point, ray.train.Checkpoint.from_directory(draft) if first else None)
