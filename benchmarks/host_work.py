"""Times the sampler on a tiny random model, where the host's work is most of the time, beside another checkout's.

    python benchmarks/host_work.py NQ-open.dev.jsonl --against OTHER_CHECKOUT

Each has a process of its own, with one thread. They take turns, on the same questions, and the time is CPU time.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median


def serve(data: str, count: int) -> None:
    """Answers the next batch for each line of input. It runs on earlier releases too."""
    import torch
    from random_models import random_model, random_tokenizer

    from inside_ray.config.load import build_config
    from inside_ray.records import QARow
    from inside_ray.sampling.sampler import Sampler

    class InsideTorch(torch.overrides.TorchFunctionMode):
        seconds = 0.0

        def __torch_function__(self, function, types, args=(), kwargs=None):
            started = time.process_time()
            found = function(*args, **kwargs or {})
            self.seconds += time.process_time() - started
            return found

    model, tokenizer = random_model("tiny"), random_tokenizer("tiny")
    settings = build_config({})
    with suppress(ImportError):  # release 0.1.0's sampler takes all the settings
        from inside_ray.tasks.settings import sampler_settings

        settings = sampler_settings(settings)
    sampler, watched = (Sampler(settings, model, tokenizer) for _ in range(2))
    lines = Path(data).read_text("utf-8").splitlines()
    rows = [QARow(question=json.loads(line)["question"], layout="nq") for line in lines]
    for at, _ in enumerate(sys.stdin):
        batch = rows[at * count : (at + 1) * count]
        gc.collect()
        started = time.process_time()
        answered = sampler.answer(batch)
        whole = time.process_time() - started
        with InsideTorch() as inside:  # in a second run, since watching takes time
            watched.answer(batch)
        seconds = {"in all": whole, "outside PyTorch's calls": whole - inside.seconds}
        answers = [own for one in answered for own in (one.generation.answer, *one.generation.samples)]
        print(json.dumps([seconds, [(own.text, own.token_ids, own.length, own.ends) for own in answers]]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="NQ's questions, as JSON lines")
    parser.add_argument("--against", metavar="CHECKOUT", help="without it, this is one of the two processes")
    parser.add_argument("--questions", type=int, default=256, help="in each repeat")
    parser.add_argument("--repeats", type=int, default=3, help="after one to warm up")
    arguments = parser.parse_args()
    if not arguments.against:
        return serve(arguments.data, arguments.questions)

    command = [sys.executable, __file__, arguments.data, f"--questions={arguments.questions}"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, env=environment | {"PYTHONPATH": str(Path(__file__).parents[1])}, **pipes) as ours,
        subprocess.Popen(command, env=environment | {"PYTHONPATH": arguments.against}, **pipes) as theirs,
    ):
        repeats = [(_turn(ours), _turn(theirs)) for _ in range(arguments.repeats + 1)][1:]
    for part in repeats[0][0][0]:
        times = [(own[0][part], other[0][part]) for own, other in repeats]
        ratios, seconds = [other / own for own, other in times], [median(side) for side in zip(*times, strict=True)]
        spread = f"{median(ratios):.2f} [{min(ratios):.2f}, {max(ratios):.2f}]"
        print(f"{part}: {seconds[0]:.2f} s a batch, beside {seconds[1]:.2f}; {spread} times faster")
    pairs = [pair for own, other in repeats for pair in zip(own[1], other[1], strict=True)]
    differing = [other for own, other in pairs if own != other]
    empty = sum(not text for text, *_ in differing)
    print(f"answers that differ: {len(differing)} of {len(pairs)}; {empty} of those are empty in the other checkout")
    return None


def _turn(process: subprocess.Popen) -> list:
    print(file=process.stdin, flush=True)
    return json.loads(process.stdout.readline())


if __name__ == "__main__":
    main()
