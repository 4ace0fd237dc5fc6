"""Fits a plan to the hardware: each model's precision, device and cache, and each stage's workers.

Only the precision changes a result. It goes into the plan's settings, so that all workers and
later resumes agree.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from inside_ray.backends import BackendPart
from inside_ray.backends.local import LocalPart
from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.planning.defaults import with_dtype
from inside_ray.planning.hardware import Gpu, Hardware, Pool
from inside_ray.planning.plan import Answering, Checking, Plan, Rescoring, Summarising, Tagging
from inside_ray.taggers.registry import PromptedPart

EFFORT_BESIDE_IDLE_SAMPLERS = 100
TAGGER_SHARE = 0.25  # of a worker's reserved CPUs, where it also holds the summariser
IDLE_GB = 2  # a GPU's driver, and a process that has loaded nothing, take less


def place(plan: Plan, hardware: Hardware) -> Plan:
    if plan.answering and plan.scan and plan.scan.questions.count:
        plan = _place_answering(plan, plan.answering, hardware)
    if plan.summarising:
        plan = _place_summarising(plan, plan.summarising, hardware)
    if plan.checking:
        plan = _place_checking(plan, plan.checking, hardware)
    elif plan.tagging:
        plan = _place_tagging(plan, plan.tagging, hardware)
    if plan.rescoring:
        plan = _place_rescoring(plan, plan.rescoring, hardware)
    return plan


def _place_rescoring(plan: Plan, job: Rescoring, hardware: Hardware) -> Plan:
    scorer = job.scorer
    model = Model(device=plan.config.model.device if scorer.has_models else "cpu")
    if hardware.finds_gpu(model):
        plan, model = _place_alone(plan, hardware, model, scorer.needs.memory_gb + _size_gb(scorer.model_names))
    on_gpu = hardware.finds_gpu(model)
    job = replace(job, scorer=scorer.placed(on_gpu=on_gpu), scorers=hardware.pool(model) if on_gpu else job.scorers)
    return replace(plan, rescoring=job)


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
    needs_gpu = answering.backend.needs.gpu or answering.scorer.has_models
    # Where only a row with a context would load a model, a `Detector` does not import PyTorch to look for a GPU.
    # Its tagger takes one when it loads, whereas a server's replica has only what it reserved.
    if not (needs_gpu or (plan.command == "serve" and any(scorer.has_models for scorer in scorers))):
        answering = replace(answering, samplers=hardware.pool(Model(device="cpu")))
        return replace(plan, checking=replace(job, answering=answering))
    names = list(dict.fromkeys(name for scorer in scorers for name in scorer.model_names))
    place_model = _place_loaded if job.is_loaded else _place_model
    plan, backend, pool = place_model(plan, hardware, answering.backend, answering.batch_rows, beside_gb, names)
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
        model = tagger.model if tagger.needs.gpu else tagger.model.replace(device="cpu")
        if hardware.finds_gpu(model):
            plan, model = _place_alone(plan, hardware, model, tagger.needs.memory_gb)
            tagger = replace(tagger, model=model)
        pool = hardware.pool(model)
    return replace(plan, tagging=replace(job, tagger=tagger, taggers=pool))


def _place_alone(plan: Plan, hardware: Hardware, model: Model, needed_gb: float) -> tuple[Plan, Model]:
    """Second models with no language model beside them take the GPU, unless others have filled it."""
    if model.gpu_setting:
        return plan, model
    hardware.pool(model)  # it raises if a cluster is busy, where looking at a GPU would wait for one
    gpu = hardware.gpu()
    if gpu.used_gb < IDLE_GB or needed_gb <= gpu.memory_gb:
        return plan, model
    note = f"Only {gpu.memory_gb:.1f} GB of a GPU are free, so this runs on CPUs. model.device=cuda takes the GPU."
    return replace(plan, notes=(*plan.notes, note)), model.replace(device="cpu")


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
    if math.isinf(beside_gb) and plan.tagging and pool.gpus == 1:
        beside_gb = gpu.memory_gb / 2  # a server's prompted tagger is a second copy, which needs what the first does
    beside_gb += _size_gb(second_models)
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
    in_use = f"{gpu.used_gb:.0f} GB of a GPU are in use, so the plan has only its other {gpu.memory_gb:.0f} GB."
    notes = [in_use] if gpu.used_gb >= IDLE_GB else []
    try:
        placed, has_room, note = backend.placed(gpu.memory_gb, beside_gb, batch_rows)
        model = placed.settings.model
        pool = replace(hardware.pool(model), has_room=has_room and beside_gb > 0)
        fullest = hardware.gpu(pool.gpus)
    except InsideRayError as error:
        raise InsideRayError(". ".join([str(error), *notes]).removesuffix(".")) from error
    if fullest.memory_gb < gpu.memory_gb:  # among the further ones that it turned out to need
        return _fit(plan, hardware, fullest, backend, batch_rows, beside_gb)
    if note:
        notes.append(note)
    if beside_gb and not has_room:
        notes.append(_no_room(model))
    return replace(plan, notes=(*plan.notes, *notes)), placed, pool


def _place_loaded(
    plan: Plan,
    hardware: Hardware,
    backend: BackendPart,
    batch_rows: int,
    beside_gb: float,
    second_models: Sequence[str],
) -> tuple[Plan, BackendPart, Pool]:
    """The user's own model stays as it is. Its cache and the second models share what is free beside it."""
    model = backend.settings.model
    pool = hardware.pool(model)
    if not (pool.gpus and isinstance(backend, LocalPart) and backend.users_own):
        return plan, backend, pool
    from inside_ray.models.memory import Load, needs_beside

    loaded, _ = backend.users_own
    sampling = backend.settings.sampling
    beside_gb += _size_gb(second_models)
    used = {weight.device.index for weight in loaded.parameters() if weight.device.type == "cuda"}
    free_gb = hardware.gpu(max(used, default=0) + 1).memory_gb
    if used:
        load = Load(sampling.cache_gb, batch_rows, backend.settings.clipping.source != "off", beside_gb=beside_gb)
        needs = needs_beside(loaded, free_gb, load)
        backend = replace(backend, settings=replace(backend.settings, sampling=sampling.replace(cache_gb=needs.cache)))
        free_gb = needs.beside
    if beside_gb > free_gb:
        plan = replace(plan, notes=(*plan.notes, _no_room(model)))
    return plan, backend, replace(pool, has_room=0 < beside_gb <= free_gb)


def _size_gb(second_models: Sequence[str]) -> float:
    if not second_models:
        return 0
    from inside_ray.models.memory import second_models_gb

    return second_models_gb(second_models)


def _no_room(model: Model) -> str:
    return f"The GPUs have no room for the second models beside {model.name}, so those run on CPUs."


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
