"""Times QLoRA's steps beside transformers' Trainer.

    python benchmarks/training_speed.py TAGGED_FILE

All train the same 4-bit model and adapters on the same sequences, in one process, and take turns at each step.
Trainer runs twice: with each step's sequences padded into one batch, and with one at a time. The first step of each is
left out. The figures are of CPU time, or on a GPU of the clock's.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

from inside_ray.config.load import build_config
from inside_ray.data.sources import Reading, read_rows
from inside_ray.data.splits import training_parts
from inside_ray.training.completions import MASKED
from inside_ray.training.examples import cases_of
from inside_ray.training.kinds import build_training, with_defaults
from inside_ray.training.settings import TrainingSettings


def now() -> float:
    if not torch.cuda.is_available():
        return time.process_time()
    torch.cuda.synchronize()
    return time.perf_counter()


class Turns(transformers.TrainerCallback):
    """Times each of Trainer's steps, and lets another contender take its step before the next."""

    def __init__(self, other: Callable[[], None]) -> None:
        self.seconds: list[float] = []
        self.other_seconds: list[float] = []
        self._other, self._started = other, now()

    def on_step_end(self, *_: object, **__: object) -> None:
        ended = now()
        self._other()
        self.seconds.append(ended - self._started)
        self._started = now()
        self.other_seconds.append(self._started - ended)


def compare(build: Callable[[], Any], settings: TrainingSettings, at_once: int) -> str:
    ours, theirs, rows = build(), build(), []
    for _ in range(ours.loop.steps):
        rows += [
            {"input_ids": [*one.prompt, *one.completion], "labels": [MASKED] * len(one.prompt) + one.labels}
            for one in theirs.next_batch()
        ]
        theirs.loop.history.append({})
    tokenizer, batch = transformers.AutoTokenizer.from_pretrained(settings.train.model), settings.train.batch_size or 1
    tokenizer.pad_token = tokenizer.eos_token
    with tempfile.TemporaryDirectory() as scratch:
        options = transformers.TrainingArguments(
            scratch,
            per_device_train_batch_size=at_once,
            gradient_accumulation_steps=batch // at_once,
            learning_rate=settings.train.learning_rate,
            max_steps=ours.loop.steps,
            train_sampling_strategy="sequential",
            use_cpu=not torch.cuda.is_available(),
            bf16=torch.cuda.is_available(),
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        turns, padding = Turns(lambda: ours.loop.advance(ours.backward)), transformers.DataCollatorForSeq2Seq(tokenizer)
        transformers.Trainer(theirs.model, options, padding, train_dataset=rows, callbacks=[turns]).train()
    tokens = sum(len(row["input_ids"]) for row in rows[batch:])
    own, other = turns.other_seconds[1:], turns.seconds[1:]
    ratios = [slow / fast for fast, slow in zip(own, other, strict=True)]
    speeds = f"{tokens / sum(own):.0f} | {tokens / sum(other):.0f}"
    return f"| {at_once} | {speeds} | {sum(other) / sum(own):.2f} [{min(ratios):.2f}, {max(ratios):.2f}] |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--steps", type=int, default=7)
    arguments = parser.parse_args()
    config = build_config({"data.sources": [arguments.data], "train.steps": arguments.steps})
    settings = TrainingSettings(with_defaults("qlora", config.train), config.model, config.prompt, config.seed)
    parts = [cases_of(part) for part in training_parts(list(read_rows(config.data, Reading.SUMMARIES, 200)), 1)]
    lines = [
        compare(lambda: build_training("qlora", settings, *parts), settings, at_once)
        for at_once in (1, settings.train.batch_size or 1)
    ]
    print("| Trainer's sequences at once | our tokens a second | Trainer's | ratio [of single steps] |")
    print("|---|---|---|---|", *lines, sep="\n")


if __name__ == "__main__":
    main()
