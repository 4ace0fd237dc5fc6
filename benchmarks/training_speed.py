"""Times `train qlora` on one Ray worker beside transformers' Trainer.

    python benchmarks/training_speed.py TAGGED_FILE

Both train the same 4-bit model and adapters on the same sequences in the same order, with the same threads.
Each is timed from the end of a step to the end of the next, without its first two steps and its last.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import torch
import transformers

from inside_ray.config.load import build_config, read_settings
from inside_ray.data.sources import Reading, read_rows
from inside_ray.data.splits import training_parts
from inside_ray.training.completions import MASKED
from inside_ray.training.examples import cases_of
from inside_ray.training.kinds import build_training
from inside_ray.training.settings import TrainingSettings


class Clock(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: object, **__: object) -> None:
        self.times.append(time.perf_counter())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=12)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = [f"train.steps={arguments.steps}", "train.held_out=1", f"tracking.uri=sqlite:///{scratch}/mlflow.db"]
        command = ["train", "qlora", "--data", arguments.data, "--limit", "200", "--out", f"{scratch}/run", *settings]
        subprocess.run([sys.executable, "-m", "inside_ray", *command], check=True, stdout=subprocess.DEVNULL)
        history = json.loads(Path(scratch, "run", "summary.json").read_text())["history"]
        config = build_config(read_settings(Path(scratch, "run", "config.yaml")))

        parts = training_parts(list(read_rows(config.data, Reading.SUMMARIES, config.limit)), config.train.held_out)
        settings = TrainingSettings(config.train, config.model, config.prompt, config.seed)
        training, batches = build_training("qlora", settings, *map(cases_of, parts)), []
        for point in history:
            batches.append(training.next_batch())
            training.loop.history.append(point)
        rows = [
            {"input_ids": [*one.prompt, *one.completion], "labels": [MASKED] * len(one.prompt) + one.labels}
            for batch in batches
            for one in batch
        ]
        options = transformers.TrainingArguments(
            scratch,
            per_device_train_batch_size=1,  # no padding, as with us
            gradient_accumulation_steps=config.train.batch_size,
            learning_rate=config.train.learning_rate,
            max_steps=arguments.steps,
            train_sampling_strategy="sequential",
            use_cpu=not torch.cuda.is_available(),
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        clock = Clock()
        transformers.Trainer(training.model, options, train_dataset=rows, callbacks=[clock]).train()

    tokens = sum(len(one.prompt) + len(one.completion) for batch in batches[2:-1] for one in batch)
    ours = tokens / sum(point["seconds"] for point in history[2:-1])
    theirs = tokens / sum(end - start for start, end in pairwise(clock.times[1:-1]))
    print(f"tokens a second: inside-ray {ours:.0f}, Trainer {theirs:.0f}; ratio {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
