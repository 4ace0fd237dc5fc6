"""Tensor parallelism: one model over several processes of a node, by transformers' own plan for its architecture.

Each process holds a slice of every large weight, and of the attention heads. All of them run the same code on the same
rows, and all see whole hidden states and logits, so little above the model knows that it is split.
"""

import math
import os
import re
import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from inside_ray.config.schema import Model
from inside_ray.errors import InsideRayError
from inside_ray.records import Floats

MOST_SHARDS = 16
LEAST_SPLIT = 0.95  # of the weights; a plan that leaves a mixture's experts whole saves next to nothing
PATIENCE = timedelta(hours=2)  # for a shard that is still loading. A dead one is noticed by whoever started it
_MEETING_FILE = "INSIDE_RAY_SHARDS"


def shard_environment(rank: int, shards: int, meeting_file: str) -> dict[str, str]:
    """For each process of a group. They meet in a new file, and talk over the loopback interface."""
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    ranks = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": str(shards)}
    return ranks | {_MEETING_FILE: meeting_file, "GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}


def is_shard() -> bool:
    return _MEETING_FILE in os.environ


def shard_counts(model: Any) -> tuple[int, ...]:
    """The numbers of shards, above one, that give each shard whole heads. `model` may be on the meta device."""
    config = model.config
    plan = model.tp_plan or {}
    by_heads = any(name.endswith(".k_proj") and style == "colwise" for name, style in plan.items())
    if config.get_text_config() is not config or not by_heads:
        return ()
    split = sum(
        weight.numel()
        for name, weight in model.named_parameters()
        if "wise" in plan.get(re.sub(r"\.\d+\.", ".*.", name).rpartition(".")[0], "")
    )
    if split < LEAST_SPLIT * model.num_parameters():
        return ()
    heads = math.gcd(config.num_attention_heads, getattr(config, "num_key_value_heads", None) or 0)
    return tuple(count for count in range(2, MOST_SHARDS + 1) if heads % count == 0)


def usable_counts(model: Model, counts: tuple[int, ...], *, quantised: bool, adapter: bool) -> tuple[int, ...]:
    """Those of the `shard_counts` that the settings allow. Raises if they ask for one that cannot be."""
    obstacle = None
    if quantised:
        obstacle = "it is quantised"
    elif adapter:
        obstacle = "it is an adapter"
    elif model.gpu_gb or model.cpu_gb:
        obstacle = "model.gpu_gb and model.cpu_gb offload weights, which shards do not"
    elif not counts:
        obstacle = "transformers has no plan that splits both its attention heads and its weights"
    if model.shard_count == 1:
        return () if obstacle else tuple(n for n in counts if n == (model.shards or model.gpus or n))
    if obstacle:
        raise InsideRayError(
            f"{model.name} cannot be cut into model.shards={model.shards}: {obstacle}. "
            "Leave model.shards unset; model.gpus spreads its layers over several GPUs"
        )
    if model.shards not in counts:
        raise InsideRayError(
            f"model.shards={model.shards} does not divide the attention heads of {model.name}. "
            f"These counts do: {', '.join(map(str, (1, *counts)))}"
        )
    if model.gpus not in (None, model.shards):
        raise InsideRayError(f"each of model.shards={model.shards} takes one GPU, so leave model.gpus unset")
    return (model.shard_count,)


def join_shards(shards: int, device: str) -> dict[str, Any]:
    """Waits for the other processes of the group. Returns the options that make `from_pretrained` load one shard."""
    import torch
    from transformers.distributed import DistributedConfig

    if not is_shard():
        raise InsideRayError(f"model.shards={shards} needs Ray's actors: use a command, and leave executor unset")
    if not torch.distributed.is_initialized():
        rank = int(os.environ["RANK"])
        gpu = torch.device("cuda", rank) if device == "cuda" else None
        if gpu:
            torch.cuda.set_device(gpu)
        store = torch.distributed.FileStore(os.environ[_MEETING_FILE], shards)
        torch.distributed.init_process_group(
            "nccl" if gpu else "gloo", store=store, rank=rank, world_size=shards, timeout=PATIENCE, device_id=gpu
        )
    return {"distributed_config": DistributedConfig(tp_size=shards)}


def of_all_heads(local: Any) -> Any:
    """From a tensor [..., this shard's heads] to [..., all heads]. What is read inside attention must go through it."""
    if not is_shard():
        return local
    import torch

    slices = [torch.empty_like(local) for _ in range(torch.distributed.get_world_size())]
    torch.distributed.all_gather(slices, local.contiguous())
    return torch.cat(slices, dim=-1)


def on_first_shard(work: Callable[[], Floats]) -> Floats:
    """Does it once for the group, and gives each shard the result [n]: shards that see different things part ways."""
    if not is_shard():
        return work()
    import torch

    device = "cuda" if torch.distributed.get_backend() == "nccl" else "cpu"
    result = torch.tensor(work() if torch.distributed.get_rank() == 0 else [], dtype=torch.float32, device=device)
    size = torch.tensor([len(result)], device=device)
    torch.distributed.broadcast(size, src=0)
    if int(size):
        torch.distributed.broadcast(result.resize_(int(size)), src=0)
    return result.cpu().numpy()
