"""Linear layers that multiply in 8 bits, which an x86 CPU does at twice its rate in float32 or more.

Each token and each row of the weights has its own scale, so no token's result depends on the others.
A few features of an encoder's states are far larger than the rest, and would leave those no steps.
So states and weights are first turned by the same Hadamard matrix, which spreads a feature over its
block and leaves their product as it is (Ashkboos et al., 2024).
"""

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from inside_ray.models.heap import return_freed_memory
from inside_ray.models.packing import has_onednn_on_x86

BLOCK = 32
WEIGHT_STEPS = 127
STATE_STEPS = 63  # 7 bits: without VNNI, the sum of two products must fit in 16
ZERO = STATE_STEPS + 1  # the kernel takes unsigned states
_ROTATION = torch.tensor(hadamard(BLOCK) / BLOCK**0.5, dtype=torch.float32)


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.bias = linear.bias
        weight, scales = _in_steps(linear.weight.detach(), WEIGHT_STEPS)
        self._scales = scales[:, 0]
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(weight.round().to(torch.int8), None)

    def forward(self, states: Tensor) -> Tensor:
        """[tokens, d]"""
        steps, scales = _in_steps(states, STATE_STEPS)
        product = torch.ops.onednn.qlinear_pointwise(
            steps.add_(ZERO + 0.5).to(torch.uint8),
            x_scale=1.0,
            x_zero_point=ZERO,
            qw=self._packed,
            w_scale=self._scales,
            w_zero_point=self._zeros,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        return product.mul_(scales).add_(self.bias)


def to_int8(module: nn.Module) -> None:
    """For inference, of a float32 module whose linear layers have biases. Off an x86 CPU it stays as it is."""
    on_cpu = next(module.parameters()).device.type == "cpu"
    if not on_cpu or not has_onednn_on_x86():
        return
    # By name: a list of the layers would keep every weight twice.
    for name in [name for name, inner in module.named_modules() if _suits(inner)]:
        module.set_submodule(name, Int8Linear(module.get_submodule(name)))
        return_freed_memory()


def _suits(layer: nn.Module) -> bool:
    return type(layer) is nn.Linear and layer.in_features % BLOCK == 0


def _in_steps(rows: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The turned rows, each divided by its scale to lie within ±steps, and the [rows, 1] scales."""
    turned = (rows.reshape(-1, BLOCK) @ _ROTATION).view(rows.shape)
    scales = turned.abs().amax(1, keepdim=True).clamp_min_(1e-12) / steps
    return turned.div_(scales), scales
