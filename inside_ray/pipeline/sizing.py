"""Settles a language model's precision, GPUs and cache for the cluster at hand, by the sums of `plan`."""

from contextlib import suppress

import ray

from inside_ray.config.load import changed, public_settings
from inside_ray.config.schema import Config
from inside_ray.errors import InsideRayError
from inside_ray.models.hub import describe_model
from inside_ray.pipeline.resources import Plan, plan_for
from inside_ray.pipeline.run import Run

TAGGER_GB = 4  # the default tagger's two models, and their activations


def sized(run: Run, config: Config, *, beside_tagger: bool) -> tuple[Config, Plan]:
    """The precision is stored, so that all workers and later resumes agree. The placement changes no result."""
    hosted = config.api.base_url and not beside_tagger
    plan = plan_for(changed(config, {"model.device": "cpu"}) if hosted else config)
    dtype, gpu_gb = "float32", 0.0
    if plan.gpus:
        run.progress.update("waiting for a GPU", 0, 1)
        dtype, gpu_gb = ray.get(ray.remote(_gpu_facts).options(num_cpus=0, num_gpus=1).remote())
    config = changed(config, {"model.dtype": dtype} if config.model.dtype == "auto" else {})
    run.manifest.settings = public_settings(config)
    run.spend()
    if not plan.gpus or config.api.base_url:
        return config, plan
    config = placed(run, config, gpu_gb, TAGGER_GB * beside_tagger)
    return config, plan_for(config)


def placed(run: Run, config: Config, gpu_gb: float, beside_gb: float) -> Config:
    from inside_ray.models.memory import needs_on_gpus, shape_of

    info, shape = describe_model(config.model), None
    with suppress(InsideRayError):  # a model with code of its own
        shape = shape_of(info.config) if info.kind == "causal" else None
    if shape is None:
        return config
    needs = needs_on_gpus(shape, config, gpu_gb, beside_gb)
    if needs.offloaded:
        run.note(f"{needs.offloaded:.0f} GB of the weights did not fit the GPUs, and were offloaded, which is slow.")
    return changed(
        config, {"model.gpus": needs.gpus, "model.gpu_gb": needs.weights_on_each, "sampling.cache_gb": needs.cache}
    )


def _gpu_facts() -> tuple[str, float]:
    import torch

    from inside_ray.models.loading import choose_device, choose_dtype

    dtype = choose_dtype("auto", choose_device("cuda"))
    return str(dtype).removeprefix("torch."), torch.cuda.get_device_properties(0).total_memory / 1e9
