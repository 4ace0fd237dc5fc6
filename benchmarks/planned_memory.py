"""`plan`'s total beside the memory of a process that loads the model and answers until its cache is full.

    python benchmarks/planned_memory.py HuggingFaceTB/SmolLM2-360M-Instruct HuggingFaceTB/SmolLM2-1.7B-Instruct:nf4

After the colon comes a quantisation, or a number of shards: the figures are then those of the largest shard.
It reads Linux's own record of the peak.
"""

import argparse
import multiprocessing
import os
import re
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from inside_ray.backends.registry import sampler_settings
from inside_ray.config.load import build_config
from inside_ray.data.sources import read_rows
from inside_ray.models.hub import describe_model
from inside_ray.models.memory import GB, Load, needs_on_cpu
from inside_ray.models.shape import shape_of, token_bytes
from inside_ray.models.shards import shard_environment
from inside_ray.sampling.sampler import Sampler


def take_peak() -> float:
    """In GB, since the last call."""
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / GB
    Path("/proc/self/clear_refs").write_text("5")
    return peak


def measure(settings: dict[str, Any], variables: dict[str, str]) -> tuple[float, float, float]:
    """One process's share of the plan, its peak at work, and its peak while loading."""
    os.environ.update(variables)
    config = build_config(settings | {"model.device": "cpu", "data.sources": ["demo-questions"]})
    sampler, loading = Sampler.load(sampler_settings(config)), take_peak()
    shape, cache_gb = shape_of(describe_model(config.model).config), settings["sampling.cache_gb"]
    rows: list[Any] = [row for row in read_rows(config.data) if getattr(row, "context", None)]
    rows += [row for row in read_rows(config.data) if row not in rows]
    while rows and sampler.engine.tokens_forwarded * token_bytes(shape.config, 4) < 1.5 * cache_gb * GB:
        answered, rows = sampler.answer(rows[:8]), rows[8:]
        assert all(hasattr(one, "generation") for one in answered)
    plan = needs_on_cpu(shape, config.model, Load(cache_gb))
    return plan.total / plan.shards, take_peak(), loading


def compare(model: str, cache_gb: float) -> str:
    name, _, option = model.partition(":")
    shards, bits = (int(option), "none") if option.isdigit() else (1, option or "none")
    settings = {"model.name": name, "model.quantization": bits, "model.shards": shards, "sampling.cache_gb": cache_gb}
    spawning = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(shards, spawning) as pool:
        group = [shard_environment(rank, shards, f"{scratch}/meeting") for rank in range(shards)]
        found = pool.map(measure, [settings] * shards, group if shards > 1 else [{}])
        planned, measured, loading = map(max, zip(*found, strict=True))
    return f"| {Path(model).name} | {planned:.2f} | {measured:.2f} | {planned / measured - 1:+.0%} | {loading:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", metavar="NAME[:nf4|:SHARDS]")
    parser.add_argument("--cache-gb", type=float, default=0.1)
    arguments = parser.parse_args()
    print("| model | planned, GB | peak at work, GB | error | peak while loading, GB |\n|---|---|---|---|---|")
    for model in arguments.models:
        print(compare(model, arguments.cache_gb), flush=True)


if __name__ == "__main__":
    main()
