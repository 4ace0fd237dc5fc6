"""Linear layers that multiply in 16 bits, among others that keep 32."""

import torch
from torch import Tensor, nn


class Bfloat16Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear.to(torch.bfloat16)

    def forward(self, states: Tensor) -> Tensor:
        return self.linear(states.to(torch.bfloat16)).float()


def has_bfloat16(device: torch.device) -> bool:
    """Of a GPU. A CPU that has it multiplies faster still in 8 bits."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def to_bfloat16(module: nn.Module) -> None:
    for name, inner in list(module.named_modules()):
        if type(inner) is nn.Linear:
            module.set_submodule(name, Bfloat16Linear(inner))
