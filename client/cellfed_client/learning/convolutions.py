"""The paper CNN's two pooled convolutions with fewer multiplications, for float32 on x86 processors.

Activations are laid out as (row, column, sample, channel), so that oneDNN sees long rows however small the
images are. Each layer then needs only 5×1 convolutions: the first takes five columns as channels, and the
second uses Winograd's F(4, 5), in which 8 products stand for 20. That costs about 1e-6 of relative error.
"""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from cellfed_client.learning.linear import HAS_ONEDNN

_TAPS, _TILE = 5, 4
_POINTS = _TAPS + _TILE - 1
_FEWEST_SAMPLES = 50  # below this the extra calls cost more than they save


def is_worthwhile(images: Tensor) -> bool:
    is_plain = images.is_cpu and images.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return HAS_ONEDNN and is_plain and len(images) >= _FEWEST_SAMPLES


def pooled_features(images: Tensor, first: nn.Conv2d, second: nn.Conv2d) -> Tensor:
    """Each layer with its 2×2 max pooling and ReLU. Takes and gives (sample, channel, row, column)."""
    hidden = _pool(_by_unfolding(images.permute(2, 3, 0, 1), first.weight), first.bias).relu_()
    return _pool(_by_winograd(hidden, second.weight), second.bias).permute(2, 3, 0, 1).contiguous().relu_()


def _by_unfolding(planes: Tensor, weight: Tensor) -> Tensor:
    windows = planes.unfold(1, _TAPS, 1).flatten(3).contiguous()
    return _along_rows(windows[None], weight.transpose(1, 2).flatten(2)).squeeze(0)


def _by_winograd(planes: Tensor, weight: Tensor) -> Tensor:
    rows, columns, samples, channels = planes.shape
    of_inputs, of_kernel, to_outputs = _winograd_matrices(rows)
    inputs = (of_inputs @ planes.flatten(1)).view(_POINTS, -1, columns, samples, channels)
    kernels = (of_kernel @ weight.permute(2, 0, 3, 1).flatten(1)).view(_POINTS, -1, _TAPS, channels)
    products = torch.cat([_along_rows(*pair) for pair in zip(inputs, kernels, strict=True)])
    return (to_outputs @ products.flatten(1)).view(-1, *products.shape[1:])


def _along_rows(stack: Tensor, kernel: Tensor) -> Tensor:
    """Slide an (output, tap, channel) kernel along the second axis of (any, any, ..., channel)."""
    as_images = stack.flatten(2, -2).permute(0, 3, 1, 2)
    slid = nn.functional.conv2d(as_images, kernel[:, :, None].permute(0, 3, 1, 2))
    return torch.unflatten(slid.permute(0, 2, 3, 1), 2, stack.shape[2:-1])


def _pool(planes: Tensor, bias: Tensor | None) -> Tensor:
    """The bias commutes with the maximum, and after it has a quarter of the work."""
    pooled = torch.max_pool2d(planes.flatten(2)[None].permute(0, 3, 1, 2), 2)
    # Through one flat axis, so that the gradient comes back in this layout too.
    pooled = pooled.permute(0, 2, 3, 1).flatten().view(*pooled.shape[2:], *planes.shape[2:])
    return pooled if bias is None else pooled + bias


@cache
def _winograd_matrices(rows: int) -> tuple[Tensor, ...]:
    """Toom–Cook's, tiled over `rows`. Points spread evenly round the projective line keep rounding small."""
    angles = np.pi * (np.arange(_POINTS)[:, None] + 0.5) / _POINTS

    def evaluation(terms: int) -> np.ndarray:
        return np.asarray(np.sin(angles) ** np.arange(terms) * np.cos(angles) ** np.arange(terms)[::-1])

    outputs = rows - _TAPS + 1
    tiles = -(-outputs // _TILE)
    of_inputs = np.zeros((_POINTS, tiles, tiles * _TILE + _TAPS - 1))
    to_outputs = np.zeros((tiles * _TILE, _POINTS, tiles))
    for tile, start in enumerate(range(0, outputs, _TILE)):
        of_inputs[:, tile, start : start + _POINTS] = np.linalg.inv(evaluation(_POINTS)).T
        to_outputs[start : start + _TILE, :, tile] = evaluation(_TILE).T
    matrices = (
        of_inputs[..., :rows].reshape(-1, rows),
        evaluation(_TAPS),
        to_outputs[:outputs].reshape(outputs, -1),
    )
    return tuple(torch.tensor(matrix, dtype=torch.float32) for matrix in matrices)
