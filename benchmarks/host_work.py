"""Times the sampler on a tiny random model, where the host's work is most of the time.

    python benchmarks/host_work.py NQ-open.dev.jsonl

It runs on one thread, and the time is CPU time. Versions that write the same answers print the same digest.
"""

import argparse
import gc
import hashlib
import json
import os
import time
from pathlib import Path
from statistics import median

import torch
from random_models import random_model, random_tokenizer

from inside_ray.records import QARow
from inside_ray.sampling.sampler import Sampler
from inside_ray.sampling.settings import SamplerSettings


class InsideTorch(torch.overrides.TorchFunctionMode):
    seconds = 0.0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        started = time.process_time()
        result = function(*args, **kwargs or {})
        self.seconds += time.process_time() - started
        return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="NQ's questions, as JSON lines")
    parser.add_argument("--questions", type=int, default=256, help="in each repeat")
    parser.add_argument("--repeats", type=int, default=3, help="after one to warm up")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    os.environ["RAYON_NUM_THREADS"] = "1"  # the tokenizer's

    model = random_model("tiny")
    tokenizer = random_tokenizer("tiny")
    sampler = Sampler(SamplerSettings(), model, tokenizer)
    watched = Sampler(SamplerSettings(), model, tokenizer)
    lines = arguments.data.read_text("utf-8").splitlines()
    rows = [QARow(question=json.loads(line)["question"], layout="nq") for line in lines]
    in_all = []
    outside_torch = []
    digest = hashlib.sha256()
    for repeat in range(arguments.repeats + 1):
        batch = rows[repeat * arguments.questions : (repeat + 1) * arguments.questions]
        gc.collect()
        started = time.process_time()
        answered = sampler.answer(batch)
        in_all.append(time.process_time() - started)
        with InsideTorch() as inside:  # in a second run, since watching takes time
            watched.answer(batch)
        outside_torch.append(in_all[-1] - inside.seconds)
        for result in answered:
            for answer in (result.generation.answer, *result.generation.samples):
                digest.update(repr((answer.text, answer.token_ids, answer.ends)).encode())
    print(f"in all: {median(in_all[1:]):.2f} s a batch")
    print(f"outside PyTorch's calls: {median(outside_torch[1:]):.2f} s")
    print(f"digest of the answers: {digest.hexdigest()[:16]}")


if __name__ == "__main__":
    main()
