"""An optimiser loop that keeps its workers' weights equal, and can be stopped and taken up again."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import torch
import torch.distributed as distributed
from safetensors import safe_open
from safetensors.torch import save_file

from inside_ray.errors import InsideRayError, check_version

CHECKPOINT_VERSION = 1
CHECKPOINT_FILE = "state.safetensors"
WARM_UP = 0.06
HEAD_RATE = 10  # a new head starts from noise, and needs larger steps than the pretrained body

Point = dict[str, float]  # one step's figures


class Loop:
    def __init__(self, model: torch.nn.Module, head: torch.nn.Module | None, rate: float, steps: int) -> None:
        self._weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        new = list(head.parameters()) if head else []
        body = [weight for weight in self._weights.values() if weight not in set(new)]
        groups = [{"params": body, "peak": rate}, {"params": new, "peak": rate * HEAD_RATE}]
        self._optimizer = torch.optim.AdamW(groups, fused=True)
        self.steps = steps
        self.history: list[Point] = []

    @property
    def step(self) -> int:
        return len(self.history)

    @property
    def is_over(self) -> bool:
        return self.step >= self.steps

    def advance(self, backward: Callable[[], float]) -> Point:
        """One step. `backward` adds this worker's gradients, and returns its loss."""
        for weight in self._weights.values():
            weight.grad = torch.zeros_like(weight)
        gradients = [weight.grad for weight in self._weights.values()]
        loss = torch.tensor(backward(), device=gradients[0].device)
        # Averaged by hand: a step makes a varying number of forward passes, which DDP does not allow.
        if distributed.is_initialized() and (workers := distributed.get_world_size()) > 1:
            for tensor in [loss, *gradients]:
                distributed.all_reduce(tensor)
                tensor /= workers
        norm = torch.nn.utils.clip_grad_norm_(self._weights.values(), 1.0)
        if not math.isfinite(loss + norm):
            raise InsideRayError(
                f"the loss is not a number at step {self.step + 1}; any checkpoint before it is kept. "
                "Lower train.learning_rate"
            )
        share = min((self.step + 1) / math.ceil(WARM_UP * self.steps), 1 - self.step / self.steps)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * share
        self._optimizer.step()
        self.history.append({"step": self.step + 1, "loss": float(loss)})
        return self.history[-1]

    def check_agreement(self) -> None:
        """Workers that drift apart train on in silence, so each checkpoint looks."""
        if distributed.is_initialized():
            sums = torch.stack([weight.detach().double().sum() for weight in self._weights.values()])
            highest = sums.clone()
            distributed.all_reduce(highest, distributed.ReduceOp.MAX)
            assert torch.allclose(sums, highest, rtol=1e-9, atol=1e-9), "the workers' weights differ"

    def save(self, folder: Path) -> None:
        tensors = {}
        for name, weight in self._weights.items():
            tensors[f"weight/{name}"] = weight.detach()
            tensors.update({f"{kind}/{name}": value for kind, value in self._optimizer.state[weight].items()})
        metadata = {"format_version": str(CHECKPOINT_VERSION), "history": json.dumps(self.history)}
        save_file(tensors, folder / CHECKPOINT_FILE, metadata)

    def restore(self, folder: Path) -> None:
        with safe_open(folder / CHECKPOINT_FILE, "pt") as file, torch.no_grad():
            check_version("the checkpoint", file.metadata()["format_version"], str(CHECKPOINT_VERSION))
            self.history = json.loads(file.metadata()["history"])
            for key in file.keys():  # noqa: SIM118 - not a dict
                kind, name = key.split("/")
                weight = self._weights[name]
                if kind == "weight":
                    weight.copy_(file.get_tensor(key))
                else:
                    self._optimizer.state[weight][kind] = file.get_tensor(key).to(weight.device, copy=True)
