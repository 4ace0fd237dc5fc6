"""`plan`: memory and placement, with no weights loaded."""

import re
from argparse import Namespace

from inside_ray.backends.local import LocalPart
from inside_ray.cli.show import show_grid
from inside_ray.config.paths import model_path
from inside_ray.config.presets import PRESETS
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError, unknown
from inside_ray.models.hub import describe_model
from inside_ray.models.memory import MemoryPlan, needs_on, needs_on_gpus, shape_of
from inside_ray.report.grid import Grid

# What a program can use, in GB of 10^9 bytes.
GPUS = {"t4": 15.6, "v100": 16.9, "l4": 23.6, "a10g": 23.7, "rtx4090": 25.2, "v100-32gb": 34.0, "a100-40gb": 42.3}
GPUS |= {"l40s": 47.6, "a6000": 51.0, "a100-80gb": 85.0, "h100": 85.0, "h200": 150.0}
_OTHER_SPELLINGS = {"a10": "a10g", "h10080gb": "h100", "v10016gb": "v100"}


def gpu_memory(name: str) -> float:
    key = re.sub(r"nvidia|[\s_-]", "", name.lower())
    if size := re.fullmatch(r"(\d+(?:\.\d+)?)gb", key):
        return float(size[1])
    if key == "a100":
        raise InsideRayError("there are two sizes of A100. Say --gpu A100-40GB or --gpu A100-80GB")
    known = {known.replace("-", ""): gigabytes for known, gigabytes in GPUS.items()}
    if (key := _OTHER_SPELLINGS.get(key, key)) not in known:
        raise unknown("GPU", name.lower(), [*GPUS, "cpu", "24GB"])
    return known[key]


def plan(arguments: Namespace, config: Config) -> None:
    model, cache_gb = config.model.replace(name=model_path(config.model.name)), config.sampling.cache_gb
    name, on_cpu = model.name, arguments.gpu.lower() == "cpu"
    memory = None if on_cpu else gpu_memory(arguments.gpu)
    preset = next((preset for preset in PRESETS.values() if preset.name == name), None)
    shape = shape_of(preset.shape if preset else describe_model(model).config)
    if memory is None:
        needs = needs_on("cpu", shape, model, cache_gb)
    else:
        needs = needs_on_gpus(
            shape, model, memory, cache_gb=cache_gb, batch_rows=config.batch_size or LocalPart.batch_rows
        )
    each = ", on each GPU" * (needs.gpus > 1)
    sizes = {"weights": needs.weights, "cache": needs.cache, f"activations{each}": needs.activations}
    sizes |= {f"runtime{each}": needs.runtime, "total for one actor": needs.total}
    rows = [["parameters", f"{shape.parameters:,}"], *([part, f"{size:.2f} GB"] for part, size in sizes.items())]
    rows += [] if on_cpu else _placement(needs, arguments.gpus)
    notes = [f"{needs.offloaded:.1f} GB of the weights stay in main memory, which is slow."] * bool(needs.offloaded)
    show_grid(Grid(f"{name} on {arguments.gpu}", ["part", "size"], rows, notes))


def _placement(needs: MemoryPlan, gpus: int | None) -> list[list[str]]:
    if gpus is not None and gpus < needs.gpus:
        raise InsideRayError(
            f"one actor needs {needs.gpus} of these GPUs, not {gpus}. Try model.quantization=nf4, "
            "or set model.gpus to offload the rest"
        )
    return [["GPUs for one actor", str(needs.gpus)], ["replicas", str((gpus or needs.gpus) // needs.gpus)]]
