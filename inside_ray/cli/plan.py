"""`plan`: memory and placement, with no weights loaded."""

import re
from argparse import Namespace
from dataclasses import replace

from inside_ray.backends.local import LocalPart
from inside_ray.cli.show import show_grid
from inside_ray.config.paths import model_path
from inside_ray.config.presets import PRESETS
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError, unknown
from inside_ray.models.hub import ModelInfo, describe_model
from inside_ray.models.memory import Load, MemoryPlan, needs_on_cpu, needs_on_gpus, second_models_gb
from inside_ray.models.shape import shape_of
from inside_ray.plugins import load_plugins
from inside_ray.report.grid import Grid
from inside_ray.taggers.registry import TAGGERS
from inside_ray.tasks.answers.build import scorer_part
from inside_ray.tasks.tagging.build import build_tagger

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
    model, on_cpu = config.model.replace(name=model_path(config.model.name)), arguments.gpu.lower() == "cpu"
    memory = None if on_cpu else gpu_memory(arguments.gpu)
    preset = next((preset for preset in PRESETS.values() if preset.name == model.name), None)
    info = ModelInfo("", preset.shape) if preset else describe_model(model)
    shape, load = shape_of(info.config), planned_load(config, info)
    if memory is None:
        needs = needs_on_cpu(shape, model, load)
    else:
        load = replace(load, beside_gb=_second_models_gb(config))
        needs = needs_on_gpus(shape, model, memory, load)
        if arguments.gpus and arguments.gpus < needs.shards and not model.shards:  # as a run would, on such a node
            needs = needs_on_gpus(shape, model.replace(shards=1), memory, load)
    each = f", on each {'shard' if on_cpu else 'GPU'}" * (needs.parts > 1)
    sizes = {"weights": needs.weights, "cache": needs.cache, f"activations{each}": needs.activations}
    sizes |= {f"runtime{each}": needs.runtime} | ({f"second models{each}": needs.beside} if needs.beside else {})
    sizes |= {"total for one replica": needs.total}
    rows = [["parameters", f"{shape.parameters:,}"], *([part, f"{size:.2f} GB"] for part, size in sizes.items())]
    rows += [["shards", str(needs.shards)]] * (needs.shards > 1)
    rows += [] if on_cpu else _placement(needs, arguments.gpus)
    notes = [needs.warning] if needs.warning else []
    notes += ["The second models find no room on these GPUs, and run on CPUs."] * (needs.beside < load.beside_gb)
    show_grid(Grid(f"{model.name} on {arguments.gpu}", ["part", "size"], rows, notes))


def planned_load(config: Config, info: ModelInfo) -> Load:
    rows = config.batch_size or LocalPart.batch_rows
    return Load(config.sampling.cache_gb, rows, config.clipping.source != "off", adapter=bool(info.base))


def _second_models_gb(config: Config) -> float:
    """The tagger's if the settings name one, or else those of the detectors and rules."""
    load_plugins(config.plugins)
    if "name" not in config.tagger.model_fields_set:
        scorer = scorer_part(config)
        return scorer.needs.memory_gb + second_models_gb(scorer.model_names)
    if (kind := TAGGERS.get(config.tagger.name)) and kind.asks_language_model:
        return 0  # it shares the model that writes
    return build_tagger(config).needs.memory_gb


def _placement(needs: MemoryPlan, gpus: int | None) -> list[list[str]]:
    if gpus is not None and gpus < needs.gpus:
        raise InsideRayError(
            f"one replica needs {needs.gpus} of these GPUs, not {gpus}. Try model.quantization=nf4, "
            "or set model.gpus to offload the rest"
        )
    return [["GPUs for one replica", str(needs.gpus)], ["replicas", str((gpus or needs.gpus) // needs.gpus)]]
