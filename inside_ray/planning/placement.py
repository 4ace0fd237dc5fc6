"""Fits a plan to the hardware: each model's precision, device and cache, and each stage's workers.

Only the precision changes a result. It goes into the plan's settings, so that all workers and
later resumes agree.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from inside_ray.backends import BackendPart
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.planning.defaults import with_dtype
from inside_ray.planning.hardware import Gpu, Hardware, Pool
from inside_ray.planning.plan import Answering, Checking, Plan, Summarising, Tagging
from inside_ray.taggers.registry import PromptedPart

EFFORT_BESIDE_IDLE_SAMPLERS = 100
TAGGER_SHARE = 0.25  # of a worker's reserved CPUs, where it also holds the summariser


def place(plan: Plan, hardware: Hardware) -> Plan:
    if plan.answering and plan.scan and plan.scan.questions.count:
        plan = _place_answering(plan, plan.answering, hardware)
    if plan.summarising:
        plan = _place_summarising(plan, plan.summarising, hardware)
    if plan.checking:
        plan = _place_checking(plan, plan.checking, hardware)
    elif plan.tagging:
        plan = _place_tagging(plan, plan.tagging, hardware)
    if job := plan.rescoring:
        device = Model(device=plan.config.model.device)
        on_gpu = job.scorer.has_models and hardware.finds_gpu(device)
        scorers = hardware.pool(device) if on_gpu else job.scorers
        job = replace(job, scorer=job.scorer.placed(on_gpu=on_gpu), scorers=scorers)
        plan = replace(plan, rescoring=job)
    return plan


def _place_answering(plan: Plan, job: Answering, hardware: Hardware) -> Plan:
    scorer = job.scorer
    plan, backend, pool = _place_model(
        plan, hardware, job.backend, job.batch_rows, scorer.needs.memory_gb, scorer.model_names
    )
    scorers = scoring_pool(pool, has_models=scorer.has_models, samplers_idle=not backend.needs.gpu)
    scorer = scorer.placed(on_gpu=pool.has_room)
    job = replace(job, backend=backend, scorer=scorer, samplers=pool, scorers=scorers)
    return replace(plan, answering=job)


def _place_checking(plan: Plan, job: Checking, hardware: Hardware) -> Plan:
    """One process holds all of it, and a server's tagger too, which `risk` then shares."""
    answering = job.answering
    tagging = plan.tagging
    scorers = [replace(scorer, tagger=tagging.tagger) if tagging else scorer for scorer in job.scorers.values()]
    beside_gb = max(scorer.needs.memory_gb for scorer in scorers)
    needs_gpu = answering.backend.needs.gpu or answering.scorer.has_models or (tagging and tagging.tagger.needs.gpu)
    # Nothing is known of the room beside the user's own model, or beside a second copy of one. And
    # where only a row with a context would load a model, PyTorch is not imported to look for a GPU.
    if job.is_loaded or math.isinf(beside_gb) or not needs_gpu:
        model = plan.config.model if needs_gpu else Model(device="cpu")
        answering = replace(answering, samplers=hardware.pool(model))
        return replace(plan, checking=replace(job, answering=answering))
    names = list(dict.fromkeys(name for scorer in scorers for name in scorer.model_names))
    plan, backend, pool = _place_model(plan, hardware, answering.backend, answering.batch_rows, beside_gb, names)
    scorer = answering.scorer.placed(on_gpu=pool.has_room)
    job = replace(
        job,
        answering=replace(answering, backend=backend, scorer=scorer, samplers=pool),
        scorers={given: part.placed(on_gpu=pool.has_room) for given, part in job.scorers.items()},
    )
    if tagging:
        tagging = replace(tagging, tagger=tagging.tagger.placed(on_gpu=pool.has_room))
    return replace(plan, checking=job, tagging=tagging)


def _place_tagging(plan: Plan, job: Tagging, hardware: Hardware) -> Plan:
    tagger = job.tagger
    if isinstance(tagger, PromptedPart):
        plan, backend, pool = _place_model(plan, hardware, tagger.backend, job.batch_rows)
        tagger = replace(tagger, backend=backend)
    else:
        pool = hardware.pool(tagger.model if tagger.needs.gpu else tagger.model.replace(device="cpu"))
    return replace(plan, tagging=replace(job, tagger=tagger, taggers=pool))


def _place_summarising(plan: Plan, job: Summarising, hardware: Hardware) -> Plan:
    beside = [job.chooser] if job.shares_model else [job.tagger, job.chooser]
    beside_gb = sum(part.needs.memory_gb for part in beside if part)
    plan, writer, pool = _place_model(plan, hardware, job.summariser.backend, job.batch_rows, beside_gb)
    tagger = replace(job.tagger, backend=writer) if isinstance(job.tagger, PromptedPart) else job.tagger
    job = replace(
        job,
        summariser=replace(job.summariser, backend=writer),
        tagger=tagger if job.shares_model else tagger.placed(on_gpu=pool.has_room),
        chooser=job.chooser and job.chooser.placed(on_gpu=pool.has_room),
        writers=pool if job.shares_model else replace(pool, share=1 - TAGGER_SHARE),
        taggers=replace(pool, gpus=pool.gpus if pool.has_room else 0, share=TAGGER_SHARE, shards=1),
    )
    return replace(plan, summarising=job)


def _place_model(
    plan: Plan,
    hardware: Hardware,
    backend: BackendPart,
    batch_rows: int,
    beside_gb: float = 0,
    second_models: Sequence[str] = (),
) -> tuple[Plan, BackendPart, Pool]:
    """Places a language model. The plan gets its precision, and any notes.

    Second models share each worker's GPUs, if there is room. They are given by their size, or by name.
    """
    model = backend.settings.model
    if model.shard_count > 1 and not backend.can_be_sharded:
        raise InsideRayError(f"model.shards is for a local model, not {backend.title}")
    if model.shard_count > 1 and not hardware.has_shards:
        raise InsideRayError(
            f"model.shards={model.shards} needs Ray's actors: use a command that writes a run, and leave executor unset"
        )
    if not (backend.needs.gpu or beside_gb or second_models):
        model = model.replace(device="cpu")
    pool = hardware.pool(model)
    gpu = hardware.gpu() if pool.gpus else None
    if model.dtype == "auto":
        model = model.replace(dtype=gpu.dtype if gpu else "float32")
        plan = replace(plan, config=with_dtype(plan.config, model.dtype))
    if gpu is None:
        return plan, backend.with_model(model.replace(device="cpu")), pool
    if second_models:
        from inside_ray.models.memory import second_models_gb

        beside_gb += second_models_gb(second_models)
    # With the device named, a worker whose PyTorch finds no GPU fails, and does not take its CPU.
    model = model.replace(device="cuda")
    if not (model.shards or (hardware.has_shards and backend.can_be_sharded)):
        model = model.replace(shards=1)
    try:
        return _fit(plan, hardware, gpu, backend.with_model(model), batch_rows, beside_gb)
    except InsideRayError:  # shards must divide the heads, so they may take more GPUs than a node has
        if model.shards:
            raise
        unsharded = backend.with_model(model.replace(shards=1))
        return _fit(plan, hardware, gpu, unsharded, batch_rows, beside_gb)


def _fit(
    plan: Plan, hardware: Hardware, gpu: Gpu, backend: BackendPart, batch_rows: int, beside_gb: float
) -> tuple[Plan, BackendPart, Pool]:
    backend, has_room, note = backend.placed(gpu.memory_gb, beside_gb, batch_rows)
    model = backend.settings.model
    pool = replace(hardware.pool(model), has_room=has_room and beside_gb > 0)
    notes = [note] if note else []
    if beside_gb and not has_room:
        notes.append(f"The GPUs have no room for the second models beside {model.name}, so those run on CPUs.")
    return replace(plan, notes=(*plan.notes, *notes)), backend, pool


def scoring_pool(samplers: Pool, *, has_models: bool = False, samplers_idle: bool = False) -> Pool:
    """Scorers reserve nothing. Without second models, one keeps up with four samplers on CPUs."""
    if not (has_models or samplers.gpus):
        workers = 1 + samplers.workers // 4
        return Pool(workers, more=1 + samplers.most // 4 - workers, share=0)
    pool = Pool(samplers.workers, gpus=samplers.gpus if samplers.has_room else 0, more=samplers.more, share=0)
    if not has_models:
        return pool
    threads = samplers.threads if samplers.gpus or samplers_idle else 1  # else the cores are busy
    return replace(pool, threads=threads, effort=EFFORT_BESIDE_IDLE_SAMPLERS if samplers_idle else 1)
