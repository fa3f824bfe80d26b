"""Linear layers through oneDNN. torch would use MKL, which runs at under half speed on AMD processors."""

import platform
from typing import Any

import torch
from torch import Tensor, nn

HAS_ONEDNN = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


def _product(left: Tensor, right_transposed: Tensor, bias: Tensor | None = None) -> Tensor:
    if torch.is_grad_enabled():  # a model that differentiates its own gradient
        return nn.functional.linear(left, right_transposed, bias)
    product: Tensor = torch.ops.mkldnn._linear_pointwise(left, right_transposed, bias, "none", [], "")
    return product


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), needed = context.saved_tensors, context.needs_input_grad
        return (
            _product(gradient, weight.t()) if needed[0] else None,
            _product(gradient.t(), inputs.t()) if needed[1] else None,
            gradient.sum(0) if needed[2] else None,
        )


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if input.ndim != 2 or input.dtype != torch.float32 or not input.numel():
            return super().forward(input)
        outputs: Tensor = _Affine.apply(input.contiguous(), self.weight, self.bias)
        return outputs


def speed_up_linear_layers(module: nn.Module) -> None:
    """For float32 on the CPU. The layers keep their weights and their names."""
    for layer in module.modules() if HAS_ONEDNN else ():
        if type(layer) is nn.Linear and layer.weight.is_contiguous():
            layer.__class__ = _Linear
