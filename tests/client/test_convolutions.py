import copy

import pytest
import torch
from torch import nn

from cellfed_client.learning.convolutions import pooled_features


@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 32, 32), (1, 16, 16), (2, 19, 31), (1, 45, 17)])
def test_the_features_and_gradients_are_those_of_torch_s_layers_in_float64(shape):
    torch.manual_seed(0)
    first, second, images = nn.Conv2d(shape[0], 32, 5), nn.Conv2d(32, 64, 5), torch.randn(3, *shape)
    pool = nn.ReLU(), nn.MaxPool2d(2)
    plain = nn.Sequential(first, *pool, second, *pool)
    exact = copy.deepcopy(plain).double()
    ours, theirs = pooled_features(images, first, second), exact(images.double())
    upstream = torch.randn(theirs.shape)
    found = ours, *torch.autograd.grad(ours, list(plain.parameters()), upstream)
    wanted = theirs, *torch.autograd.grad(theirs, list(exact.parameters()), upstream.double())
    for one, other in zip(found, wanted, strict=True):
        assert one.shape == other.shape
        assert (one - other).norm() < 5e-6 * other.norm()
