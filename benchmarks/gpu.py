"""All that needs a GPU: the tests in tests/gpu, then the sampler's speed and the default tagger's, on random models.

    python benchmarks/gpu.py

It downloads nothing, and starts no Ray. The tests need pytest and hypothesis.

The sampler writes eleven answers a question, beside batched `generate` and, if it is installed, vLLM.
A random model's samples part early and run to their limit, so the tree shares less than on a trained
one. Only `--device cpu --sizes tiny` has been run, which leaves out vLLM and the busy share.
"""

import argparse
import gc
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import torch
from peers.generate import Generate
from random_models import SHAPES, questions, random_model, random_tokenizer
from random_taggers import fresh_rows, random_tagger
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from inside_ray import Tagger
from inside_ray.config.schema import Sampling
from inside_ray.models.loading import choose_dtype
from inside_ray.sampling.request import Request
from inside_ray.sampling.sampler import Sampler
from inside_ray.sampling.settings import SamplerSettings

GENERATE_SIZES = (8, 16, 32, 64)  # questions at once; the fastest that fits counts
PARTS = ("tests", "sampler", "tagger")
Work = Callable[[list[Any]], object]


def seconds(work: Work, batch: list[Any]) -> float:
    """Every contender returns its answers on the host, so the GPU has finished."""
    started = time.perf_counter()
    work(batch)
    return time.perf_counter() - started


def kernel_seconds(work: Work, batch: list[Any]) -> float:
    """How long the GPU had a kernel or a copy running."""
    with profile(activities=[ProfilerActivity.CUDA]) as seen:
        work(batch)
    spans = sorted((e.time_range.start, e.time_range.end) for e in seen.events() if e.device_type == DeviceType.CUDA)
    busy, reached = 0.0, float("-inf")
    for start, end in spans:
        busy, reached = busy + max(0, end - max(start, reached)), max(reached, end)
    return busy / 1e6


def measure(name: str, work: Work, batches: list[list[Any]], *, profiled: bool, ours: float | None = None) -> float:
    """The first batch warms up. The last is profiled, which slows the host: its kernels are set against plain time."""
    _, *timed = (seconds(work, batch) for batch in batches[:-1])
    busy = f"{kernel_seconds(work, batches[-1]) / median(timed):.0%}" if profiled else ""
    spread = f"{median(timed):.3g} [{min(timed):.3g}, {max(timed):.3g}]"
    print(f"| {name} | {spread} | {median(timed) / (ours or median(timed)):.2f} | {busy} |", flush=True)
    return median(timed)


def fastest_size(work: Callable[..., object], requests: list[Request]) -> int:
    times = {}
    for size in sorted({min(size, len(requests)) for size in GENERATE_SIZES}):
        try:
            times[size] = min(seconds(partial(work, size=size), requests[:size]) for _ in range(2)) / size
        except torch.OutOfMemoryError:
            break
    return min(times, key=times.__getitem__)


def vllm_work(folder: str, sampling: Sampling) -> Work:
    """With its prefix cache. It gives no hidden states."""
    from vllm import LLM, SamplingParams

    server = LLM(folder, enable_prefix_caching=True, gpu_memory_utilization=0.8)
    drawn = {"n": sampling.k, "temperature": sampling.temperature, "top_k": sampling.top_k, "top_p": sampling.top_p}

    def work(requests: list[Request]) -> object:
        asked = [
            (one, SamplingParams(max_tokens=one.max_new_tokens, stop=list(one.stop), **options))
            for one in requests
            for options in ({"temperature": 0}, drawn)
        ]
        prompts = [{"prompt_token_ids": list(one.prompt)} for one, _ in asked]
        return server.generate(prompts, [options for _, options in asked], use_tqdm=False)

    return work


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def compare(size: str, arguments: argparse.Namespace) -> None:
    device, count = torch.device(arguments.device), arguments.questions
    on_gpu = device.type == "cuda"
    model, tokenizer = random_model(size, arguments.device, choose_dtype("auto", device)), random_tokenizer(size)
    sampling = Sampling(engine="tree", cache_gb=0.6 * torch.cuda.mem_get_info()[0] / 1e9 if on_gpu else None)
    sampler = Sampler(SamplerSettings(sampling=sampling), model, tokenizer)
    rows = questions(count * (arguments.repeats + 2))
    batches = [rows[at : at + count] for at in range(0, len(rows), count)]
    requests = [list(map(sampler.request, batch)) for batch in batches]

    print(f"\n{size}, {model.dtype}, {torch.cuda.get_device_name() if on_gpu else 'CPU'}, torch {torch.__version__}")
    print(f"\n| | seconds for {count} questions | times ours | GPU busy |\n|---|---|---|---|")
    ours = measure("ours", sampler.answer, batches, profiled=on_gpu)
    tokens = sampler.engine.tokens_forwarded / (count * (len(batches) - (not on_gpu)))
    greedy = [one.generation.answer.token_ids for one in sampler.answer(batches[0][:8])]
    del sampler
    free_memory()

    generate = Generate(model, tokenizer)
    theirs = [generate.batched([request], 1)[0] for request in requests[0][:8]]
    work = partial(generate.with_samples, sampling=sampling)
    best = fastest_size(work, requests[0])
    measure(f"batched `generate` ({best} at once)", partial(work, size=best), requests, profiled=on_gpu, ours=ours)
    if on_gpu and importlib.util.find_spec("vllm"):
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
            del model, generate, work
            free_memory()
            measure("vLLM", vllm_work(folder, sampling), requests, profiled=False, ours=ours)  # in its own process
    equal = sum(list(own[: len(other)]) == other for own, other in zip(greedy, theirs, strict=True))
    print(f"\ntokens a question: {tokens:.0f}; equal greedy answers: {equal} of {len(greedy)}")


def time_tagger(arguments: argparse.Namespace, folder: Path) -> None:
    """A `Tagger` remembers its last sources and their claims, so no row is used twice."""
    size = "tiny" if arguments.sizes == ["tiny"] else "large"
    on_gpu = arguments.device == "cuda"
    count = arguments.questions
    random = Random(0)
    tagger = Tagger(random_tagger(size, folder), settings={"model.device": arguments.device})

    def together(rows: list[tuple[str, str]]) -> None:
        results = tagger.tag([source for source, _ in rows], [text for _, text in rows])
        assert not any(result.unscored for result in results)

    def singly(rows: list[tuple[str, str]]) -> None:
        for row in rows:
            together([row])

    print(f"\nthe {size} tagger, {torch.cuda.get_device_name() if on_gpu else 'CPU'}, torch {torch.__version__}")
    print(f"\n| | seconds for {count} rows | times ours | GPU busy |\n|---|---|---|---|")
    batches = [[fresh_rows(count, random) for _ in range(arguments.repeats + 2)] for _ in range(2)]
    ours = measure("ours, in one call", together, batches[0], profiled=on_gpu)
    measure("a call for each row", singly, batches[1], profiled=on_gpu, ours=ours)


def run_tests(device: str) -> int:
    """Gives pytest's status."""
    command = [sys.executable, "-m", "pytest", "-rs", "--confcutdir", "tests/gpu", "tests/gpu"]
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "INSIDE_RAY_TEST_DEVICE": device}
    return subprocess.call(command, cwd=Path(__file__).parents[1], env=environment)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=SHAPES, default=["1b", "7b"])
    parser.add_argument("--questions", type=int, default=256, help="or rows to tag, in each repeat")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--parts", nargs="+", choices=PARTS, help="unset: all, but on a CPU no tests")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU here. To try the benchmark out: --device cpu --sizes tiny")
    parts = arguments.parts or (PARTS if arguments.device == "cuda" else PARTS[1:])
    status = run_tests(arguments.device) if "tests" in parts else 0
    for size in arguments.sizes if "sampler" in parts else ():
        compare(size, arguments)
        free_memory()
    if "tagger" in parts:
        with tempfile.TemporaryDirectory() as folder:
            time_tagger(arguments, Path(folder))
    if status:
        sys.exit("Not all tests passed: see above.")


if __name__ == "__main__":
    main()
