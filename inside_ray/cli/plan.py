"""`plan`: what would run, and its memory and placement, with no weights loaded."""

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
from inside_ray.planning.make import draft_plan, make_plan
from inside_ray.planning.parts import scorer_part, tagger_part
from inside_ray.planning.plan import Plan
from inside_ray.report.grid import Grid
from inside_ray.taggers.registry import TAGGERS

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
    gpu_gb = None if arguments.gpu.lower() == "cpu" else gpu_memory(arguments.gpu)
    planned = make_plan("eval", config) if arguments.data else draft_plan(config)
    memory = _memory(planned, arguments, gpu_gb)
    show_grid(Grid("The plan", ["part", "what"], _parts(planned), list(planned.notes)))
    show_grid(memory)


def _parts(plan: Plan) -> list[list[str]]:
    config = plan.config
    rows = [["model", config.model.name]]
    if plan.scan:
        rows.append(["rows", f"{plan.scan.questions.count:,} questions, {plan.scan.summaries.count:,} to summarise"])
    rows.append(["samples", str(config.sampling.k)])
    rows.append(["detectors", ", ".join(config.detectors)])
    if config.sentences:
        rows.append(["sentence detectors", ", ".join(config.sentence_detectors)])
    rows.append(["rules", ", ".join(config.rules)])
    rows.append(["tagger", config.tagger.name])
    if plan.scan:
        rows += [[f"digest of the {name}", digest[:12]] for name, digest in plan.fingerprint.digests.items()]
    return rows


def _memory(plan: Plan, arguments: Namespace, gpu_gb: float | None) -> Grid:
    """By the sums that placement uses. A preset's shape is known with no access to its model."""
    config = plan.config
    model = config.model.replace(name=model_path(config.model.name))
    preset = next((preset for preset in PRESETS.values() if preset.name == model.name), None)
    info = ModelInfo("", preset.shape) if preset else describe_model(model)
    shape = shape_of(info.config)
    batch_rows = config.batch_size or LocalPart.batch_rows
    load = Load(config.sampling.cache_gb, batch_rows, config.clipping.source != "off", bool(info.base))
    if gpu_gb is None:
        needs = needs_on_cpu(shape, model, load)
    else:
        load = replace(load, beside_gb=_second_models_gb(config))
        needs = needs_on_gpus(shape, model, gpu_gb, load)
        if arguments.gpus and arguments.gpus < needs.shards and not model.shards:  # as a run would
            needs = needs_on_gpus(shape, model.replace(shards=1), gpu_gb, load)
    each = f", on each {'GPU' if gpu_gb else 'shard'}" if needs.parts > 1 else ""
    sizes = {
        "weights": needs.weights,
        "cache": needs.cache,
        f"activations{each}": needs.activations,
        f"runtime{each}": needs.runtime,
        **({f"second models{each}": needs.beside} if needs.beside else {}),
        "total for one replica": needs.total,
    }
    rows = [["parameters", f"{shape.parameters:,}"]]
    rows += [[part, f"{size:.2f} GB"] for part, size in sizes.items()]
    if needs.shards > 1:
        rows.append(["shards", str(needs.shards)])
    if gpu_gb is not None:
        rows += _placement(needs, arguments.gpus)
    notes = [needs.warning] if needs.warning else []
    if needs.beside < load.beside_gb:
        notes.append("The second models find no room on these GPUs, and run on CPUs.")
    return Grid(f"{model.name} on {arguments.gpu}", ["part", "size"], rows, notes)


def _second_models_gb(config: Config) -> float:
    """The larger of the tagger, for summaries, and the models of the detectors and rules."""
    scorer = scorer_part(config)
    tagger = TAGGERS.get(config.tagger.name)
    shares_model = tagger and tagger.asks_language_model
    tagger_gb = 0 if shares_model else tagger_part(config).needs.memory_gb
    return max(tagger_gb, scorer.needs.memory_gb + second_models_gb(scorer.model_names))


def _placement(needs: MemoryPlan, gpus: int | None) -> list[list[str]]:
    if gpus is not None and gpus < needs.gpus:
        raise InsideRayError(
            f"one replica needs {needs.gpus} of these GPUs, not {gpus}. Try model.quantization=nf4, "
            "or set model.gpus to offload the rest"
        )
    return [["GPUs for one replica", str(needs.gpus)], ["replicas", str((gpus or needs.gpus) // needs.gpus)]]
