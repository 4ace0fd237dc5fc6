"""Linear layers that multiply in 8 bits, which an x86 CPU does at twice its rate in float32 or more.

Each token and each row of the weights has its own scale, so no token's result depends on the others.
A few features of an encoder's states are far larger than the rest, and would leave those no steps.
So states and weights are first turned by the same Hadamard matrix, which spreads a feature over its
block and leaves their product as it is (Ashkboos et al., 2024).
"""

from typing import Any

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


class _Product:
    """States times a fixed matrix's transpose."""

    def __init__(self, matrix: Tensor) -> None:
        steps, scales = _in_steps(matrix, WEIGHT_STEPS)
        self._scales = scales[:, 0]
        self._zeros = torch.zeros(len(steps), dtype=torch.long)
        self._packed = torch.ops.onednn.qlinear_prepack(steps.round().to(torch.int8), None)

    def __call__(self, states: Tensor) -> Tensor:
        steps, scales = _in_steps(states.flatten(0, -2), STATE_STEPS)
        product = torch.ops.onednn.qlinear_pointwise(
            steps.add_(ZERO + 0.5).int().to(torch.uint8),  # straight from floats, it takes three times as long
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
        return product.mul_(scales).unflatten(0, states.shape[:-1])


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, forth: _Product, back: _Product) -> Tensor:
        ctx.back = back
        return forth(states)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.back(gradient), None, None


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear, *, passes_gradients: bool = False) -> None:
        """Its weights are fixed. To pass gradients on, to adapters below it, it keeps them twice."""
        super().__init__()
        self.bias = linear.bias
        self._forth = _Product(linear.weight.detach())
        self._back = _Product(linear.weight.detach().T) if passes_gradients else None

    def forward(self, states: Tensor) -> Tensor:
        if states.requires_grad:
            return _Differentiable.apply(states, self._forth, self._back) + self.bias
        return self._forth(states).add_(self.bias)


def to_int8(module: nn.Module, *, passes_gradients: bool = False) -> None:
    """Of a float32 module whose linear layers are frozen and have biases. Off an x86 CPU it stays as it is."""
    on_cpu = next(module.parameters()).device.type == "cpu"
    if not on_cpu or not _has_kernels():
        return
    # By name: a list of the layers would keep every weight twice.
    for name in [name for name, inner in module.named_modules() if _suits(inner)]:
        module.set_submodule(name, Int8Linear(module.get_submodule(name), passes_gradients=passes_gradients))
        return_freed_memory()


def _has_kernels() -> bool:
    """The operators are private to PyTorch, so they are tried first."""
    matrix = torch.arange(float(BLOCK * BLOCK)).view(BLOCK, BLOCK).sin()
    try:
        return has_onednn_on_x86() and _Product(matrix)(torch.eye(BLOCK)).allclose(matrix.T, atol=0.1)
    except (AttributeError, RuntimeError, TypeError):
        return False


def _suits(layer: nn.Module) -> bool:
    return type(layer) is nn.Linear and layer.in_features % BLOCK == layer.out_features % BLOCK == 0


def _in_steps(rows: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The turned rows, each divided by its scale to lie within ±steps, and the [rows, 1] scales."""
    turned = (rows.reshape(-1, BLOCK) @ _ROTATION).view(rows.shape)
    scales = turned.abs().amax(1, keepdim=True).clamp_min_(1e-12) / steps
    return turned.div_(scales), scales
