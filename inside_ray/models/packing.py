"""Linear layers whose weights lie in the order in which the CPU's matrix kernels read them.

PyTorch reorders a weight in every product, which costs most where a pass has few tokens.
"""

import platform
from typing import Any

import torch

from inside_ray.models.heap import return_freed_memory

TYPICAL_ROWS = 256
PANEL_WIDTHS = range(128, 2049)  # in outputs
BEST_WIDTH = 400
PANEL_BYTES = 2**23  # of the outputs in one call
FAMILIES = ("llama", "opt", "qwen2", "qwen3", "mistral", "phi3", "gemma2", "gemma3_text")


class PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.bias = linear.bias
        weight = linear.weight.detach()
        if weight.dtype == torch.float32 and torch.backends.cpu.get_cpu_capability() == "AVX2":
            # Without AVX-512, MKL on a weight that lies by columns is a tenth faster than oneDNN.
            self._packed = weight.unflatten(0, (_panel_count(len(weight)), -1)).mT.contiguous()
        else:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        if self._packed.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(states, self._packed, self.bias, "none", [], "")
        if len(self._packed) == 1:
            return torch.nn.functional.linear(states, self._packed[0].T, self.bias)
        outputs = _by_panels(states.flatten(0, -2), self._packed).unflatten(0, states.shape[:-1])
        return outputs if self.bias is None else outputs.add_(self.bias)


def _panel_count(outputs: int) -> int:
    """MKL's threads share one product of few rows badly, so each gets panels of the weight to itself, if all can."""
    threads = torch.get_num_threads()
    widths = [width for width in PANEL_WIDTHS if outputs % (width * threads) == 0]
    if threads == 1 or not widths:
        return 1
    return outputs // min(widths, key=lambda width: abs(width - BEST_WIDTH))


def _by_panels(rows: torch.Tensor, panels: torch.Tensor) -> torch.Tensor:
    """[rows, inputs] times [panels, inputs, width]. Some at a time, or an LM head's logits would be there twice."""
    outputs = rows.new_empty(len(rows), len(panels), panels.shape[2])
    threads = torch.get_num_threads()
    round_bytes = threads * outputs[:, 0].nbytes
    at_once = threads * max(1, PANEL_BYTES // max(1, round_bytes))
    for some, places in zip(panels.split(at_once), outputs.transpose(0, 1).split(at_once), strict=True):
        places.copy_(rows.expand(len(some), -1, -1).bmm(some))
    return outputs.flatten(1)


def has_onednn_on_x86() -> bool:
    return torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")


def _has_kernels(dtype: torch.dtype) -> bool:
    """The operators are private to PyTorch, so they are tried first: if they have changed, nothing is packed."""
    if not has_onednn_on_x86():
        return False
    trial = torch.nn.utils.skip_init(torch.nn.Linear, 8, 8, bias=False, dtype=dtype).requires_grad_(False)
    trial.weight.copy_(torch.arange(64).view(8, 8))
    try:
        if dtype != torch.float32 and not (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
            return False
        return PackedLinear(trial)(torch.eye(8, dtype=dtype)).equal(trial.weight.T)
    except (AttributeError, RuntimeError, TypeError):
        return False


def packed(model: Any) -> Any:
    """For inference alone, on a model that nothing else uses. Other architectures, and adapters, read weights.

    A shard's layers also talk to the other shards, so they stay as they are.
    """
    known = model.config.model_type in FAMILIES
    if known and not hasattr(model, "peft_config") and not model.is_distributed_loading_by_transformers:
        pack_layers(model)
    return model


def pack_layers(module: torch.nn.Module) -> None:
    """Where all its weights are on a CPU that has kernels for them."""
    dtype = next(module.parameters()).dtype
    if _has_kernels(dtype) and all(weight.device.type == "cpu" for weight in module.parameters()):
        # By name: a list of the layers would keep every weight twice.
        for name in [name for name, inner in module.named_modules() if type(inner) is torch.nn.Linear]:
            module.set_submodule(name, PackedLinear(module.get_submodule(name)))
            return_freed_memory()  # the holes would add up to the model's size again
