"""Linear layers whose weights lie in the order in which the CPU's matrix kernels read them.

PyTorch reorders a weight in every product, which costs most where a pass has few tokens.
"""

import platform
from typing import Any

import torch

TYPICAL_ROWS = 256


class PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.bias = linear.bias
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), TYPICAL_ROWS)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(states, self._packed, self.bias, "none", [], "")


def packed(model: Any) -> Any:
    """For inference alone, on a model that nothing else uses. Other architectures may read a layer's weight."""
    suits = model.config.model_type in ("llama", "opt", "qwen2", "qwen3", "mistral") and model.dtype == torch.float32
    kernels = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
    if suits and kernels and all(weight.device.type == "cpu" for weight in model.parameters()):
        # By name: a list of the layers would keep every weight twice.
        for name in [name for name, module in model.named_modules() if type(module) is torch.nn.Linear]:
            model.set_submodule(name, PackedLinear(model.get_submodule(name)))
    return model
